import pickle
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from messages_client import (
    Action,
    Audience,
    Client,
    Forbidden,
    IdentityConflict,
    Invalid,
    Malformed,
    NotFound,
    PartlyRefused,
    TooLarge,
    Unauthenticated,
    WaitTimeout,
    batches,
)
from messages_client.contract import MOST_BYTES_IN_A_BATCH
from messages_project.setup.applying import apply_setup
from tests.packages.client.proxy import rewrite
from tests.packages.client.samples import publication
from tests.support.clients import Publisher, event, ok
from tests.support.workers import eventually, in_background


def test_every_field_reaches_the_inbox(client, workers, ada, grace):
    content = {
        "subject": "invoice/1042",
        "body": "Fällig am 1. Dezember 🧾",
        "url": "https://billing.example.org/1042",
        "priority": "urgent",
        "attributes": {"total": 12.5, "note": None, "lines_": [1]},
    }
    pay = Action("Pay", "https://billing.example.org/pay")
    times = {"deliver_at": datetime(2020, 1, 1, tzinfo=UTC), "expires_at": datetime(2999, 1, 1, tzinfo=UTC)}
    audience = Audience(groups=["finance"], roles=["admin"], except_=["grace"])

    receipt = client.publish(publication(audience=audience, actions=[pay], dedup_key="k", **times, **content))
    workers.fan_out()

    [item] = ada.items()
    assert {name: item[name] for name in content} == content
    assert item["actions"] == [{"label": "Pay", "url": pay.url}]
    assert grace.items() == []
    assert (receipt.replayed, receipt.delivery.state, receipt.acceptance.publisher) == (False, "pending", "billing")
    assert receipt.acceptance.accepted_at.utcoffset() == timedelta(0)


def test_the_same_event_written_by_hand_is_the_same_publication(client, billing):
    by_hand = ok(billing.publish(event("Hello", id="one")), 202)

    receipt = client.publish(publication("one", "Hello"))

    assert receipt.replayed
    assert receipt.acceptance.receipt_id == by_hand["acceptance"]["receipt_id"]


@pytest.mark.parametrize("id", ["acme/invoice|1042.v2", "..", "a+b &id=c#d?e%2F", "größe ✓"])
def test_an_id_is_read_and_retracted_exactly_as_it_was_published(client, workers, ada, id):
    client.publish(publication(id))
    workers.fan_out()

    assert client.receipt("/billing", id).id == id
    assert client.outcomes("/billing", id).inbox == {"unread": 1}
    assert client.retract("/billing", id).delivery.state == "retracted"
    assert ada.items() == []


@pytest.mark.parametrize(
    ("changes", "expected", "pointers"),
    [
        ({"title": "Changed"}, IdentityConflict, []),
        ({"tenant": "globex"}, Forbidden, []),
        ({"title": ""}, Invalid, ["/data/title"]),
        ({"audience": Audience(people="ada")}, Invalid, ["/data/audience/people"]),
        ({"deliver_at": datetime.fromisoformat("2027-03-14T08:00")}, Invalid, ["/data/deliver_at"]),
        ({"attributes": {"ratio": float("nan")}}, Malformed, []),
        ({"title": "half a pair \ud83d"}, Malformed, []),
        ({"attributes": {"blob": "x" * 600_000}}, TooLarge, []),
    ],
)
def test_a_refusal_raises_its_own_exception_and_is_not_retried(client, proxy, changes, expected, pointers):
    client.publish(publication())

    with pytest.raises(expected) as caught:
        client.publish(publication(**changes))

    assert [fault.pointer for fault in caught.value.errors] == pointers
    assert caught.value.detail in str(caught.value)
    assert not caught.value.retryable
    assert len(proxy.requests) == 2


def test_a_bad_token_and_an_unknown_id_have_their_own_exceptions(client, live):
    with pytest.raises(NotFound):
        client.receipt("/billing", "never")
    with Client(live, "not-a-token") as stranger, pytest.raises(Unauthenticated):
        stranger.publish(publication())


def test_a_publisher_that_may_not_read_receipts_gets_no_delivery(live, world):
    enrollment = {"tenant": "acme", "source": "/billing", "capabilities": ["publish"]}
    apply_setup({"publishers": {"blind": {"enrollments": [enrollment]}}})

    with Client(live, Publisher("blind").token) as blind:
        assert blind.publish(publication()).delivery is None
        with pytest.raises(Forbidden):
            blind.wait("/billing", "one")


def test_many_are_split_into_batches_and_answered_in_order(client, proxy):
    ids = [f"n{number}" for number in range(201)]

    assert [receipt.id for receipt in client.publish_many(map(publication, ids))] == ids
    assert client.publish_many([]) == []
    assert len(proxy.requests) == 3


def test_large_events_are_split_by_size(client, proxy):
    large = [publication(f"n{number}", attributes={"text": "é" * 250_000}) for number in range(9)]

    assert len(client.publish_many(large)) == 9
    assert len(proxy.requests) == 2


@pytest.mark.parametrize(("spare", "sizes"), [(0, [2]), (-1, [1, 1])])
def test_a_batch_is_filled_to_the_last_byte_and_no_further(spare, sizes):
    events = [b"1", b"2" * (MOST_BYTES_IN_A_BATCH - len("[1,]") - spare)]

    assert list(map(len, batches.split(events))) == sizes


def test_a_refused_one_among_many_stops_no_other_and_cannot_go_unnoticed(client, workers, ada):
    huge = publication("huge", attributes={"blob": "x" * MOST_BYTES_IN_A_BATCH})
    many = [publication("a", "A"), publication("a", "Other"), publication("b", ""), huge, publication("c", "C")]

    with pytest.raises(PartlyRefused, match="3 of 5") as caught:
        client.publish_many(many)
    workers.fan_out()

    # As a task queue would hand it on.
    first, conflict, invalid, too_large, last = pickle.loads(pickle.dumps(caught.value)).results
    assert (first.id, last.id) == ("a", "c")
    assert (type(conflict), type(invalid), type(too_large)) == (IdentityConflict, Invalid, TooLarge)
    assert invalid.errors[0].pointer == "/data/title"
    assert ada.titles() == ["C", "A"]


def test_wait_returns_when_the_delivery_is_complete(client, proxy, workers):
    client.publish(publication())
    waiting = in_background(lambda: client.wait("/billing", "one"))
    eventually(lambda: len(proxy.requests) >= 3)

    workers.fan_out()

    delivery = waiting.result(60).delivery
    assert (delivery.state, delivery.processed) == ("complete", 1)


def test_wait_returns_an_incomplete_delivery_as_it_is_unless_asked_to_outwait_it(client, workers, backend, clock):
    client.publish(publication(audience=Audience(people=["ada", "newcomer"])))
    workers.fan_out()

    delivery = client.wait("/billing", "one").delivery
    assert (delivery.state, delivery.reason) == ("incomplete", "unknown-recipients")
    assert delivery.unknown.people == ["newcomer"]
    with pytest.raises(WaitTimeout, match="still incomplete"):
        client.wait("/billing", "one", timeout=0.1, past_incomplete=True)

    backend.put_person("newcomer")
    clock.advance(minutes=1)
    workers.drain()
    assert client.wait("/billing", "one", past_incomplete=True).delivery.processed == 2


def test_wait_gives_up_on_a_scheduled_one_and_returns_a_retracted_one(client):
    client.publish(publication(deliver_at=timezone.now() + timedelta(days=1)))

    with pytest.raises(WaitTimeout) as caught:
        client.wait("/billing", "one", timeout=0)
    client.retract("/billing", "one")

    assert caught.value.receipt.delivery.state == "scheduled"
    assert client.wait("/billing", "one").delivery.state == "retracted"


def test_new_fields_and_states_are_tolerated_and_never_taken_for_the_end(client, proxy, workers):
    def from_the_future(receipt):
        receipt["novelty"] = receipt["acceptance"]["novelty"] = {"a": 1}
        receipt["delivery"] |= {"state": "throttled", "novelty": 1}

    proxy.will(rewrite(from_the_future), rewrite(from_the_future))

    assert client.publish(publication()).delivery.state == "throttled"
    workers.fan_out()
    assert client.wait("/billing", "one").delivery.state == "complete"
    assert len(proxy.requests) == 3
