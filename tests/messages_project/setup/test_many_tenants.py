from functools import partial

import pytest
from django.utils import timezone

from audiences.models import Tenant
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from publications.delivery import broadcasts
from publications.events import CHILD_SOURCE
from publications.models import Notification, Publication
from tests.support import world as the_world
from tests.support.clients import Person, Publisher, event, identity, ok, pointers, problem
from tests.support.workers import Gate, in_background, together, until_someone_waits_for_a_lock


@pytest.fixture
def status(world):
    apply_setup(
        {
            "subscribers": {"status": {"queue": "status.receipts"}},
            "publishers": {
                "status": {"broadcast": {"sources": ["/status", "/billing"], "tenants": "all", "subscriber": "status"}},
                "regional": {"broadcast": {"sources": ["/status"], "tenants": ["acme"]}},
            },
        }
    )
    return Publisher("status")


def notice(tenants="all", **options):
    return event("Maintenance", **{"tenant": None, "source": "/status", "everyone": True} | options, tenants=tenants)


def progress(publisher, sent):
    receipt = ok(publisher.get("/broadcasts/receipt", **identity(sent)))
    return receipt["delivery"]["state"], {child["tenant"]: child["delivery"]["state"] for child in receipt["children"]}


def test_a_broadcast_reaches_the_tenants_that_existed_at_acceptance_under_its_own_identity(status, ada, workers):
    sent = notice()
    first = ok(status.post("/broadcasts", sent), 202)
    the_world.configure("later")
    workers.fan_out()

    assert progress(status, sent) == ("complete", {"acme": "complete", "globex": "complete"})
    for person in (ada, Person("ada", "globex")):
        assert [(item["source"], item["publication_id"]) for item in person.items()] == [("/status", sent["id"])]
    assert ok(status.post("/broadcasts", sent))["acceptance"] == first["acceptance"]
    assert Notification.objects.exclude(subscriber=None).get().publication.tenant is None


def test_a_broadcast_is_incomplete_while_a_child_is(status, workers):
    the_world.configure("globex", directory={"ready": False})
    ok(status.post("/broadcasts", sent := notice()), 202)
    workers.fan_out()

    assert progress(status, sent) == ("incomplete", {"acme": "complete", "globex": "incomplete"})


def test_a_broadcast_killed_half_way_ends_with_one_child_per_tenant(status, workers, clock, superuser, monkeypatch):
    apply_setup({"tenants": {f"t{number}": {} for number in range(118)}})
    ok(status.post("/broadcasts", sent := notice()), 202)
    broadcasts.make_children(now=timezone.now())
    gate = Gate(monkeypatch, broadcasts, "execute")
    worker = gate.hold(partial(broadcasts.make_children, now=timezone.now()))
    superuser.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE state = 'idle in transaction'"
    )
    gate.open()
    worker.result(60)
    assert Publication.objects.exclude(parent=None).count() == 50

    clock.advance(minutes=1)
    workers.fan_out()

    children = Publication.objects.exclude(parent=None).values_list("tenant", flat=True)
    assert sorted(children) == sorted(Tenant.objects.values_list("pk", flat=True))
    assert progress(status, sent)[0] == "complete"


def test_retracting_a_broadcast_covers_children_made_being_made_and_not_yet_made(status, ada, workers, monkeypatch):
    the_world.configure("third")
    ok(status.post("/broadcasts", sent := notice()), 202)
    broadcasts.make_children(now=timezone.now(), limit=1)
    gate = Gate(monkeypatch, broadcasts, "execute")
    making = gate.hold(partial(broadcasts.make_children, now=timezone.now(), limit=1))

    retracting = in_background(lambda: status.post("/broadcasts/retract", **identity(sent)))
    until_someone_waits_for_a_lock()
    gate.open()
    assert making.result(60) and ok(retracting.result(60))
    workers.fan_out()

    assert progress(status, sent) == ("retracted", dict.fromkeys(["acme", "globex", "third"], "retracted"))
    assert Publication.objects.exclude(parent=None).count() == 2
    assert ada.items() == Person("ada", "globex").items() == []


def test_a_broadcast_is_a_controlled_request(status, billing):
    regional = Publisher("regional")
    ok(regional.post("/broadcasts", notice(["acme"])), 202)
    ok(status.post("/broadcasts", everywhere := notice(source="/billing", id="1")), 202)

    problem(regional.post("/broadcasts", notice()), 403)
    problem(regional.post("/broadcasts", notice(["acme", "globex"])), 403)
    problem(status.post("/broadcasts", notice(source="/other")), 403)
    problem(billing.post("/broadcasts", notice(source="/billing")), 403)
    problem(billing.publish(event(id="1")), 409)
    problem(billing.receipt(everywhere), 404)
    assert pointers(status.post("/broadcasts", notice(["acme", "nowhere"]))) == ["/data/tenants/1"]
    assert pointers(status.post("/broadcasts", notice(tenant="acme"))) == ["/tenant"]
    assert pointers(status.post("/broadcasts", notice(people=["ada"]))) == ["/data/audience/people"]
    with pytest.raises(Invalid, match="reserved"):
        apply_setup({"publishers": {"status": {"broadcast": {"sources": [CHILD_SOURCE], "tenants": "all"}}}})


def define_template(**changes):
    template = {
        "provisioners": ["backend"],
        "settings": {"default": {"email": "weekly"}, "timezone": "Asia/Tokyo"},
        "enrollments": [{"publisher": "billing", "source": "/billing", "capabilities": ["publish", "receipt"]}],
        "grants": [{"publisher": "backend", "capabilities": ["directory"]}],
    }
    return apply_setup({"tenant_templates": {"customer": template | changes}})


def test_one_call_makes_a_tenant_that_can_be_used_at_once(backend, billing, workers):
    define_template()
    problem(billing.publish(event(tenant="initech")), 403)
    request = {"template": "customer", "name": "Initech"}

    answers = together([partial(backend.put, "/tenants/initech", request)] * 4)
    ok(backend.put("/tenants/initech/people/ada", {"email": "ada@initech.example"}), 201)
    sent = billing.send(tenant="initech")
    workers.drain()

    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201]
    assert ok(backend.get("/tenants/initech")) == request | {"id": "initech", "timezone": "Asia/Tokyo", "settings": {}}
    assert Person("ada", "initech").titles() == ["Hello"]
    problem(billing.retract(sent), 404)


def test_tenants_follow_their_template_and_keep_their_own_settings(backend, billing):
    define_template()
    ok(backend.put("/tenants/initech", {"template": "customer", "timezone": "Europe/Rome"}), 201)
    assert define_template() == apply_setup(the_world.SETUP) == []
    billing.send(tenant="initech")

    define_template(settings={"timezone": "UTC", "mail_from": "a@example.org"}, enrollments=[])

    tenant = Tenant.objects.get(key="initech")
    assert (tenant.timezone, tenant.default, tenant.mail_from) == ("Europe/Rome", {}, "a@example.org")
    problem(billing.publish(event(tenant="initech")), 403)
    billing.send()


def test_what_a_file_says_of_a_tenant_beats_what_it_says_of_its_template(backend):
    define_template()
    ok(backend.put("/tenants/initech", {"template": "customer"}), 201)

    template = {"settings": {"default": {"email": "daily"}}}
    apply_setup({"tenants": {"initech": {"default": {"email": "off"}}}, "tenant_templates": {"customer": template}})

    assert Tenant.objects.get(key="initech").default == {"email": "off"}


def test_a_template_never_takes_over_another_tenant(backend, rival):
    define_template()

    problem(backend.put("/tenants/globex", {"template": "customer"}), 409)
    problem(backend.get("/tenants/globex"), 404)
    problem(backend.get("/tenants/globex/people"), 403)
    problem(rival.put("/tenants/new", {"template": "customer"}), 403)
    assert pointers(backend.put("/tenants/a b", {"template": "customer"})) == ["/tenant"]
    assert sorted(Tenant.objects.values_list("key", flat=True)) == ["acme", "globex"]
