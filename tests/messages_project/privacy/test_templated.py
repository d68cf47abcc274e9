import pytest

from publications.models import MessageTemplate, TemplateVersion
from tests.publications.delivery.test_templated_broadcasts import broadcast, notice, status  # noqa: F401
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, ok
from tests.support.maintenance import maintain
from tests.support.templates import save, untitled
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")
SHOUTED = "{{ actor.name | split: ' ' | last | upcase }} sent {{ attributes.number }}"


@pytest.fixture
def actor(backend):
    backend.put_person("zed", name="Zed Quixley")
    backend.put_person("grace", language="de")
    return {"id": "zed", "name": "Zed Quixley"}


def erase():
    maintain("erase", "--tenant=acme", "--person=zed")


def test_a_name_that_a_template_wrote_goes_with_its_person(billing, ada, grace, actor, workers, tables_holding):
    configure(default={"email": "instant"})
    save(SHOUTED, body="By **{{ actor.name }}**", short="{{ actor.name }}", de="Von {{ actor.name }}")
    billing.publish(sent := untitled(people=["ada", "grace"], actor=actor))
    billing.publish(correction(sent, None, attributes={"number": 8}))
    billing.publish(other := untitled(1, actor=actor))
    billing.publish(correction(other, None, attributes={"number": 2}, actor={"id": "cy", "name": "Cy"}))
    billing.publish(correction(other, None, attributes={"number": 3}))
    save("A later version {{ actor.name }}")
    workers.drain()
    follower = Follower(ada)
    follower.catch_up()
    assert ada.titles() == ["CY sent 3", "QUIXLEY sent 8"]

    erase()
    assert not tables_holding("quixley")
    assert (ada.titles(), grace.titles()) == (["CY sent 3", "[ERASED] sent 8"], ["Von [erased]"])
    assert "[ERASED] sent 8" in [change["item"]["title"] for change in follower.catch_up()]
    ok(billing.publish(sent))
    ok(billing.publish(correction(sent, None)), 202)
    workers.drain()
    assert ada.titles()[-1] == "A later version [erased]"


@pytest.mark.parametrize(
    ("printed", "title"),
    [("actor.avatar_url", "[ERASED] sent 2"), ("attributes.nothing", "[erased]")],
)
def test_only_a_title_is_left_if_the_version_fails_without_them(
    billing, ada, grace, actor, workers, tables_holding, printed, title
):
    body = f"{{% if actor.id == 'erased' %}}{{{{ {printed} }}}}{{% endif %}}"
    save(SHOUTED, body=body, de={"title": SHOUTED, "body": "{{ actor.name }}"})
    billing.publish(
        untitled(
            people=["ada", "grace"], attributes={"number": 2}, actor=actor | {"avatar_url": "https://a.example/quixley"}
        )
    )
    workers.drain()
    erase()
    assert ada.titles() == grace.titles() == [title] and not tables_holding("quixley")


def test_it_goes_from_a_broadcast_in_every_tenant(status, ada, actor, workers, clock, tables_holding):  # noqa: F811
    save(SHOUTED, de=SHOUTED)
    save("{{ tenant.name }}: {{ actor.name }}", tenant="acme", de="{{ actor.name }}")
    broadcast(status, notice(1, actor=actor))
    broadcast(status, correction(broadcast(status, notice(2, actor=actor)), None, attributes={"number": 3}))
    broadcast(status, notice(4, actor=actor, deliver_at="2027-03-01T13:00:00Z"))
    workers.drain()
    erase()
    clock.advance(hours=2)
    workers.drain()
    assert not tables_holding("quixley")
    assert ada.titles() == ["Acme Ltd: [erased]"] * 3
    assert Person("ada", "globex").titles() == [f"[ERASED] sent {number}" for number in (4, 3, 1)]


def test_a_tenants_templates_and_words_go_with_it(status, billing, workers, tables_holding, monkeypatch):  # noqa: F811
    monkeypatch.setattr("time.sleep", lambda _: None)
    save("Shared")
    save("Quixley's own", tenant="acme", de="Quixley")
    billing.publish(untitled())
    broadcast(status, correction(broadcast(status, notice()), None))
    workers.drain()
    maintain("erase", "--tenant=acme", "--yes")
    assert not tables_holding("quixley") and MessageTemplate.objects.count() == TemplateVersion.objects.count() == 1
    assert Person("ada", "globex").titles() == ["Shared"]


def test_the_feed_tells_of_a_resolution_that_named_them(billing, ada, actor, workers):
    save("Approved by {{ actor.name }}", type="done")
    billing.publish(resolution(billing.send(subject="leave/1"), None, actor=actor))
    workers.drain()
    follower = Follower(ada)
    follower.catch_up()
    erase()
    assert [change["item"]["resolved"]["title"] for change in follower.catch_up()] == ["Approved by [erased]"]


def test_a_broadcasts_resolution_keeps_the_zone_of_its_dates(status, ada, actor, workers):  # noqa: F811
    configure(timezone="Asia/Tokyo")
    late = {"at": "2027-03-01T23:00:00Z"}
    save("Down")
    save("{{ actor.name }}, {{ attributes.at | date }}", type="done", sample=late)
    broadcast(status, resolution(broadcast(status, notice(tenants=["acme"])), None, actor=actor, attributes=late))
    workers.drain()
    erase()
    assert [item["resolved"]["title"] for item in ada.items()] == ["[erased], 2 March 2027"]
