import pytest

from messages_project.setup.applying import apply_setup
from publications.delivery import amending, broadcasts, discovery, fanout
from publications.models import Publication
from tests.messages_project.setup.test_many_tenants import notice, progress
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, Publisher, identity, ok, pointers
from tests.support.maintenance import maintain
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def status(world):
    apply_setup({"publishers": {name: {"broadcast": {"sources": ["/status"], "tenants": "all"}} for name in "ab"}})
    return Publisher("a")


def broadcast(publisher, event):
    ok(publisher.post("/broadcasts", event), 202)
    return event


def delivery(publisher, sent):
    return ok(publisher.get("/broadcasts/receipt", **identity(sent)))["delivery"]


def test_children_made_and_not_yet_made_read_through_their_parent(status, workers, clock, smtp):
    configure(default={"email": "instant"})
    configure("globex", default={"email": "instant"})
    sent, followers = (
        broadcast(status, notice(subject="outage/1")),
        [Follower(Person("ada", t)) for t in ("acme", "globex")],
    )
    broadcasts.make_children(now=clock.now, limit=1)
    assert discovery.discover(now=clock.now) == fanout.deliver(now=clock.now) == 1
    assert [len(follower.catch_up()) for follower in followers] == [1, 0]

    def followed(member):
        workers.drain()
        return [change["item"][member] for follower in followers for change in follower.catch_up()]

    broadcast(status, correction(sent, "At ten"))
    assert amending.amend(now=clock.now) == 1
    assert followed("title") == ["At ten"] * 2
    assert [mail["Subject"] for mail in smtp.accepted] == ["At ten"] * 3
    fix = broadcast(status, correction(sent, "At eleven"))
    assert followed("title") == ["At eleven"] * 2 and Person("ada", "globex").titles(q="eleven")
    assert delivery(status, fix).items() >= {"state": "complete", "already_sent": {"email": 3}}.items()
    broadcast(status, resolution(sent, "Over"))
    assert [resolved["title"] for resolved in followed("resolved")] == ["Over"] * 2
    assert delivery(status, sent)["resolved_at"]

    ok(status.post("/broadcasts/retract", **identity(fix)))
    assert progress(status, sent) == ("retracted", {"acme": "retracted", "globex": "retracted"})


def test_a_scheduled_one_that_is_resolved_makes_no_children(status, ada, workers, clock):
    sent = broadcast(status, notice(subject="outage/1", deliver_at="2027-03-01T12:10:00Z"))
    broadcast(status, resolution(sent))
    for _ in range(2):
        workers.drain()
        clock.advance(minutes=20)

    assert progress(status, sent)[0] == "complete" and ada.items() == []


def test_it_takes_no_tenants_and_only_its_own_publishers_amendments(status, ada, workers):
    sent = broadcast(status, notice(subject="outage/1"))

    for amend in (correction, resolution):
        assert pointers(status.post("/broadcasts", amend(sent, tenants="all"))) == ["/data/tenants"]
    assert pointers(Publisher("b").post("/broadcasts", correction(sent))) == ["/data/replaces"]
    broadcast(Publisher("b"), resolution(sent))
    workers.drain()
    assert ada.items()[0]["resolved"] is None


def test_its_amendments_are_pruned_with_its_last_child(status, workers, clock):
    sent = broadcast(status, notice(subject="outage/1"))
    broadcast(status, correction(sent))
    broadcast(status, resolution(sent))
    left = []
    for tenant in ("acme", "globex"):
        configure(tenant, retention={"content": "1d"})
        for _ in range(3):
            workers.drain()
            clock.advance(days=4)
        maintain("prune")
        left.append(Publication.objects.filter(pruned_at=None).count())

    assert left == [4, 0]


def test_a_correction_in_its_originals_batch_holds_before_any_child_is_made(status, clock):
    sent = notice()
    results = ok(status.post("/broadcasts", [sent, correction(sent)]))["results"]

    for step in (broadcasts.make_children, discovery.discover, fanout.deliver):
        step(now=clock.now)

    assert results[1]["receipt"]["delivery"]["state"] == "delivering"
    assert Person("ada").titles() == Person("ada", "globex").titles() == ["Corrected"]
