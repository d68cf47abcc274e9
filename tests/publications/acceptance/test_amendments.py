import pytest

from messages_project.core.caching import forget_configuration
from messages_project.setup.applying import apply_setup
from tests.support.amending import correction, resolution
from tests.support.clients import Publisher, event, ok, pointers, problem
from tests.support.world import EVERYTHING

pytestmark = pytest.mark.usefixtures("clock", "smtp")

SOON = "2027-04-01T00:00:00Z"


def enroll(name, capabilities, tenants=("acme",)):
    enrollments = [{"tenant": tenant, "source": "/billing", "capabilities": capabilities} for tenant in tenants]
    apply_setup({"publishers": {name: {"enrollments": enrollments}}})
    forget_configuration()
    return Publisher(name)


@pytest.mark.parametrize(
    ("make", "options", "pointer"),
    [
        (correction, {"people": ["ada"]}, "/data/audience"),
        (correction, {"priority": "normal"}, "/data/priority"),
        (correction, {"dedup_key": "key"}, "/data/dedup_key"),
        (correction, {"deliver_at": SOON}, "/data/deliver_at"),
        (correction, {"expires_at": SOON}, "/data/expires_at"),
        (correction, {"type": "other"}, "/type"),
        (correction, {"subject": "task/2"}, "/subject"),
        (correction, {"subject": None}, "/subject"),
        (correction, {"replaces": "never-sent"}, "/data/replaces"),
        (correction, {"replaces": "itself", "id": "itself"}, "/data/replaces"),
        (resolution, {"subject": None}, "/subject"),
        (resolution, {"people": ["ada"]}, "/data/audience"),
        (resolution, {"replaces": "any"}, "/data/replaces"),
        (resolution, {"deliver_at": SOON}, "/data/deliver_at"),
        (resolution, {"expires_at": SOON}, "/data/expires_at"),
        (resolution, {"resolves": []}, "/data/resolves"),
        (resolution, {"resolves": None}, "/data/audience"),
    ],
)
def test_a_refusal_names_the_member(billing, make, options, pointer):
    assert pointers(billing.publish(make(billing.send(subject="task/1"), **options))) == [pointer]


def test_both_need_retract_but_a_replay_is_never_refused(billing, send):
    original = billing.send(subject="task/1")
    earlier = [send(correction(original)), send(resolution(original))]
    enroll("billing", ["publish"])

    for make, replay in zip((correction, resolution), earlier, strict=True):
        assert "`retract`" in problem(billing.publish(make(original)), 403)["detail"]
        assert ok(billing.publish(replay))["id"] == replay["id"]


def test_they_reach_nothing_of_another_publisher_or_tenant(billing, ada, workers):
    original = billing.send("Mine", subject="task/1")
    enroll("billing", EVERYTHING, ["acme", "globex"])

    for publisher, tenant in ((enroll("neighbour", EVERYTHING), "acme"), (billing, "globex")):
        assert pointers(publisher.publish(correction(original, tenant=tenant))) == ["/data/replaces"]
        ok(publisher.publish(resolution(original, tenant=tenant)), 202)
    workers.drain()

    assert [(item["title"], item["resolved"]) for item in ada.items()] == [("Mine", None)]


def test_an_original_earlier_in_the_batch_will_do_unless_it_lost_its_identity(billing, rival, ada, workers):
    original, later, taken = event("First"), event("Later"), event(id=rival.send(tenant="globex")["id"])
    first = correction(original, "Second")
    batch = [original, first, correction(first, "Third"), first, correction(later), later, taken, correction(taken)]

    results = ok(billing.post("/publications", batch))["results"]
    workers.drain()

    assert [result["status"] for result in results] == [202, 202, 202, 200, 422, 202, 409, 422]
    assert ada.titles() == ["Later", "Third"]
