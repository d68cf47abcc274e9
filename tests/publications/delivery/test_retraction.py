from functools import partial

import pytest
from django.utils import timezone

from inbox.models import Item
from messages_project.core.caching import forget_configuration
from publications.delivery import discovery, fanout
from tests.support.clients import Follower, Person, ok, problem
from tests.support.workers import Gate, in_background, until_someone_waits_for_a_lock
from tests.support.world import configure


@pytest.fixture
def two_batches(billing, ada, monkeypatch):
    """Discovered, with Ada in the first batch and Grace in the second, and mail that leaves at once."""
    monkeypatch.setattr(discovery, "BATCH_SIZE", 1)
    configure(default={"email": "instant"})
    sent = billing.send("Secret", everyone=True)
    discovery.discover(now=timezone.now())
    discovery.discover_large(now=timezone.now())
    return sent


def assert_sees_nothing(person):
    assert [person.items(status=status) for status in (None, "unread", "read", "archived", "snoozed")] == [[]] * 5
    assert person.items(q="secret") == []
    assert person.counts() == {"unread": 0, "unseen": 0}
    assert {change["op"] for change in Follower(person).catch_up()} <= {"remove"}


def test_a_retraction_between_two_batches_hides_the_first_and_stops_the_second(
    two_batches, billing, ada, grace, workers, smtp
):
    fanout.deliver(now=timezone.now())
    follower = Follower(ada)
    [change] = follower.catch_up()

    assert ok(billing.retract(two_batches))["delivery"]["state"] == "retracted"

    for _ in ("before the sweep", "after it"):
        assert_sees_nothing(ada)
        assert_sees_nothing(grace)
        problem(ada.get(f"/inbox/items/{change['item']['id']}"), 404)
        problem(ada.patch(f"/inbox/items/{change['item']['id']}", {"read": True}), 404)
        assert ok(ada.post("/inbox/mark", {"as": "read"}))["marked"] == 0
        assert billing.outcomes(two_batches) == {"inbox": {"retracted": 1}, "email": {"retracted": 1}}
        workers.drain()
    assert follower.catch_up() == [{"op": "remove", "id": change["item"]["id"]}]
    assert smtp.calls == []


def test_a_retraction_that_races_a_batch_waits_for_it_and_covers_it(
    two_batches, billing, ada, grace, workers, smtp, monkeypatch
):
    gate = Gate(monkeypatch, fanout, "cohorts_of")
    batch = gate.hold(partial(fanout.deliver, now=timezone.now()))

    retraction = in_background(lambda: billing.retract(two_batches))
    until_someone_waits_for_a_lock()
    gate.open()

    assert ok(retraction.result(60))["delivery"]["processed"] == batch.result(60) == 1
    assert_sees_nothing(ada)
    workers.drain()
    assert_sees_nothing(grace)
    assert smtp.calls == []


def test_replaying_a_retracted_publication_answers_retracted_and_delivers_nothing(billing, workers):
    sent = billing.send()
    ok(billing.retract(sent))

    assert ok(billing.publish(sent))["delivery"]["state"] == "retracted"
    workers.drain()
    assert not Item.objects.exists()


def test_a_retracted_delivery_is_not_taken_up_again_when_the_directory_changes(billing, backend, workers, clock):
    sent = billing.send(people=["hedy"])
    workers.drain()
    ok(billing.retract(sent))
    backend.put_person("hedy")
    clock.advance(minutes=1)
    workers.drain()

    assert_sees_nothing(Person("hedy"))


def test_retraction_takes_the_same_statements_whatever_the_audience(
    billing, backend, workers, django_assert_max_num_queries, django_assert_num_queries
):
    small, large = billing.send(), billing.send(people=backend.add_people(1500))
    workers.drain()
    ok(billing.receipt(small))

    forget_configuration()
    with django_assert_max_num_queries(30) as for_one:
        billing.retract(small)
    assert len(for_one)
    forget_configuration()
    with django_assert_num_queries(len(for_one)):
        billing.retract(large)


def test_expiry_stores_the_same_boundary_when_it_is_due(billing, ada, workers, clock, smtp):
    sent = billing.send("Secret", expires_at="2027-03-01T13:00:00Z")
    workers.drain()
    ada.change(ada.items()[0], snoozed_until="2027-03-01T14:00:00Z")

    clock.advance(days=1)
    workers.drain()

    assert_sees_nothing(ada)
    assert billing.delivery(sent)["state"] == "expired"
    assert billing.outcomes(sent) == {"inbox": {"expired": 1}, "email": {"expired": 1}}
    assert smtp.calls == []


def test_one_that_has_already_expired_is_accepted_and_reaches_nobody(billing, workers):
    sent = billing.send(expires_at="2020-01-01T00:00:00Z")
    workers.drain()

    assert billing.delivery(sent)["state"] == "expired"
    assert not Item.objects.exists()
