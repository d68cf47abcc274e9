import pytest

from audiences.queries import tenant_named
from messages_project.setup.applying import apply_setup
from publications.acceptance import templating
from publications.content.templates import engine
from publications.content.templates.versions import recent_fallbacks, remove_template
from publications.models import Publication, Wording
from tests.support.amending import correction, resolution
from tests.support.clients import Person, Publisher, ok, pointers, problem
from tests.support.console import operator, page_of, without_csrf
from tests.support.maintenance import maintain
from tests.support.templates import TYPE, save, untitled
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")
NUMBER = "{{ attributes.number }}"


@pytest.fixture
def status(world):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    return Publisher("status")


def notice(*arguments, **options):
    everywhere = {"tenant": None, "source": "/status", "everyone": True, "tenants": "all", "subject": "outage/1"}
    return untitled(*arguments, **everywhere | options)


def broadcast(publisher, event):
    ok(publisher.post("/broadcasts", event), 202)
    return event


def readers():
    return Person("ada"), Person("grace"), Person("ada", "globex")


def titles(**query):
    return [title for reader in readers() for title in reader.titles(**query)]


def test_each_tenant_gets_its_own_template_as_it_was_at_acceptance(status, backend, workers, clock):
    backend.put_person("grace", language="de")
    save(f"Shared {NUMBER}", body="Only here", de=f"Geteilt {NUMBER}")
    save(f"Own {NUMBER}", tenant="acme", de=f"Eigen {NUMBER}")
    save(f"Own {NUMBER} for {{{{ person.name }}}}", tenant="acme", de=f"Eigen {NUMBER}")
    receipt = ok(status.post("/broadcasts", sent := notice(deliver_at="2027-03-01T13:00:00Z")), 202)
    assert receipt["acceptance"]["template_version"] == 1
    [traced] = ok(backend.get("/tenants/acme/trace", person="ada", id=sent["id"]))["items"]
    assert (traced["title"], traced["template"]["version"]) == ("Own 7 for [name]", 2)

    save("Edited")
    remove_template(tenant_named("acme"), TYPE, based_on=None)
    clock.advance(hours=2)
    workers.drain()
    assert titles() == ["Own 7 for Ada", "Eigen 7", "Shared 7"]
    assert [item["body"] for reader in readers() for item in reader.items()] == [None, None, "Only here"]
    assert (titles(q="eigen"), titles(q="geteilt")) == (["Eigen 7"], [])
    remove_template(None, TYPE, based_on=None)
    assert ok(status.post("/broadcasts", sent))["acceptance"] == receipt["acceptance"]


def test_corrections_and_resolutions_are_each_tenants_own_too(status, backend, workers, smtp):
    backend.put_person("grace", language="de")
    for tenant in ("acme", "globex"):
        configure(tenant, default={"email": "instant"})
    save(f"{{{{ tenant.name }}}} {NUMBER}", de=f"{{{{ tenant.key }}}} Nummer {NUMBER}")
    save("Over at {{ tenant.name }}{{ attributes.end }}", type="done", sample={"end": ""})
    sent = broadcast(status, notice())
    broadcast(status, correction(sent, None, attributes={"number": 8}))
    workers.drain()
    assert titles() == ["Acme Ltd 8", "acme Nummer 8", "globex 8"]
    assert sorted(mail["Subject"] for mail in smtp.accepted) == sorted(titles())
    assert (titles(q="nummer 8")[-2:], titles(q="globex"), titles(q="7")) == (titles()[-2:], ["globex 8"], [])
    page = operator("op", tenants=["globex"]).read(page_of(Publication.objects.get(tenant__key="globex")))
    assert "globex 8" in page and "globex Nummer 7" in page and "Acme" not in without_csrf(page)
    [traced] = ok(backend.get("/tenants/acme/trace", person="ada"))["items"]
    assert traced["title"] == traced["channels"]["email"]["sent_text"]["title"] == "Acme Ltd 8"

    def resolved():
        workers.drain()
        return [item["resolved"]["title"] for reader in readers()[::2] for item in reader.items()]

    done = broadcast(status, resolution(sent, None, attributes={"end": "."}))
    assert resolved() == ["Over at Acme Ltd.", "Over at globex."]
    broadcast(status, correction(done, None, attributes={"end": "!"}))
    assert resolved() == ["Over at Acme Ltd!", "Over at globex!"]


def test_a_resolution_knows_the_tenants_of_a_broadcast_in_its_own_batch(status, workers):
    save("Down")
    save("Up at {{ tenant.key }}", type="done")
    batch = [sent := notice(tenants=["globex"]), resolution(sent, None)]
    ok(status.post("/broadcasts", batch, content_type="application/cloudevents-batch+json"))
    workers.drain()
    assert [item["resolved"]["title"] for item in Person("ada", "globex").items()] == ["Up at globex"]


def test_one_tenant_without_a_working_template_refuses_it_all(status):
    save("Own", tenant="acme")
    refused = status.post("/broadcasts", notice())
    assert pointers(refused) == ["/data/title"] and "globex" in refused.json()["detail"]
    save("{{ attributes.total }}", tenant="globex", sample={"total": 1})
    assert "tenant globex" in problem(status.post("/broadcasts", notice()), 422)["detail"]
    assert not Publication.objects.exists()


def test_a_fallback_in_one_tenant_is_told_to_its_operators(status, workers):
    save("Shared")
    save("Old", tenant="acme")
    template = save("{{ attributes.total }}", tenant="acme", sample={"total": 1}).template
    broadcast(status, notice())
    workers.drain()
    assert titles() == ["Old", "Old", "Shared"]
    assert [(each.failed, each.used) for each in recent_fallbacks(template)] == [(2, 1)]
    told = ["attributes.total" in operator(key, tenants=[key]).read("/admin/") for key in ("acme", "globex")]
    assert told == [True, False]


def test_it_is_rendered_once_for_all_the_tenants_that_a_template_cannot_tell_apart(status, workers, monkeypatch):
    apply_setup({"tenants": {f"t{number}": {} for number in range(20)}})
    configure(timezone="Asia/Tokyo")
    uses, fill = [], engine.Template.fill
    monkeypatch.setattr(engine.Template, "fill", lambda *arguments: uses.append(1) or fill(*arguments))
    late = {"at": "2027-03-01T23:00:00Z"}
    for title, rendered, worded in [
        ("Plain", 1, 0),
        ("{{ attributes.at | date }}", 2, 1),
        ("{{ tenant.key }}", 22, 22),
    ]:
        save(title, sample=late)
        uses.clear()
        sent = broadcast(status, notice(attributes=late))
        assert (len(uses), Wording.objects.filter(publication__event_id=sent["id"]).count()) == (rendered, worded)
    workers.drain()
    assert titles()[:3] + titles()[-3:] == ["acme", "2 March 2027", "Plain", "globex", "1 March 2027", "Plain"]


@pytest.mark.parametrize("limit", ["BROADCAST_SECONDS", "LARGEST_WORDINGS"])
def test_a_broadcast_that_costs_too_much_is_refused(status, monkeypatch, limit):
    save("{{ tenant.name }}")
    monkeypatch.setattr(templating, limit, 0)
    assert pointers(status.post("/broadcasts", notice())) == ["/data/tenants"]


def test_pruning_removes_each_tenants_wording(status, workers, clock, tables_holding):
    save("{{ tenant.key }} {{ attributes.number | plus: 1000 }}th", de="{{ attributes.number | plus: 1000 }}th")
    broadcast(status, correction(broadcast(status, notice()), None, attributes={"number": 7}))
    workers.drain()
    assert "publications_wording" in tables_holding("1007th")
    for tenant in ("acme", "globex"):
        configure(tenant, retention={"items": "30d", "digests": "30d", "content": "30d"})
    clock.advance(days=400)
    workers.drain()
    clock.advance(days=400)
    maintain("prune")
    assert not tables_holding("1007th")
