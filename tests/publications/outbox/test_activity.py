"""Subscribers of the activity, by webhook. Queues are in ingress/test_rabbitmq.py."""

import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from standardwebhooks import Webhook

from messages_project.core.problems import Invalid
from messages_project.core.queue.wakeups import Queue
from messages_project.setup.applying import apply_setup
from publications.activity import feed
from publications.models import ActivityCursor, Subscriber
from publications.outbox import cursors, schedule, webhooks
from publications.outbox.cursors import send_activity
from publications.outbox.metrics import collect
from tests.publications.outbox.test_watching import operator, page
from tests.support.clients import ok
from tests.support.console import CONFIRMED
from tests.support.maintenance import maintain
from tests.support.subscribers import happen, pending, record_ids, subscribe
from tests.support.webhook import SECRET, WebhookServer, hang
from tests.support.workers import eventually, in_background, together

BATCH = "application/cloudevents-batch+json"
EVERYTHING = {"tenants": "all"}


def follow(server, activity=EVERYTHING, name="warehouse", **settings):
    return apply_setup({"subscribers": {name: server.subscriber | {"activity": activity} | settings}})


@pytest.fixture
def warehouse(world, clock):
    with WebhookServer() as server:
        follow(server)
        yield server


@pytest.fixture
def send(clock, workers):
    def after(**duration):
        clock.advance(**duration)
        workers.drain(Queue.OUTBOX)

    return after


def gauges(now):
    samples = [each for metric in collect(now) for each in metric.samples if "activity" in each.name]
    return {each.name.removeprefix("messages_outbox_activity_"): each.value for each in samples}


def overview(client):
    return " ".join(client.get("/admin/").text.split())


def test_it_gets_what_the_feed_lists_in_signed_batches(warehouse, billing, backend, ada, workers):
    apply_setup({"publishers": {"backend": {"grants": [{"tenant": "acme", "capabilities": ["observe"]}]}}})
    billing.send()
    workers.drain()
    happen(250)
    workers.drain()

    batches = [Webhook(SECRET).verify(call.body, call.headers) for call in warehouse.calls]
    assert [record for batch in batches for record in batch] == ok(backend.get("/activity"))["items"]
    assert batches[0][0]["type"] == "messages.completed"
    assert [len(batch) for batch in batches[-3:]] == [100, 100, 50]
    assert {call.headers["Content-Type"] for call in warehouse.calls} == {BATCH}
    assert len({call.headers["webhook-id"] for call in warehouse.calls}) == len(batches)


def test_one_that_is_down_for_a_day_holds_up_no_other_and_catches_up(clock, warehouse, send, monkeypatch):
    warehouse.answer, ids = lambda call: 503, []
    with WebhookServer() as other:
        follow(other, name="other")
        for _ in range(24):
            ids += happen(60)
            send(hours=1)
            assert record_ids(other.calls) == ids
    assert len(warehouse.calls) == 24

    connections = []
    monkeypatch.setattr(warehouse, "verify_request", lambda request, address: not connections.append(address))
    monkeypatch.setattr(webhooks, "TURN_SECONDS", 600)
    warehouse.answer, warehouse.calls = lambda call: 200, []
    clock.advance(minutes=6)

    assert [send_activity(now=clock.now) for _ in range(2)] == [1, 0]
    assert (record_ids(warehouse.calls), len(connections)) == (ids, 1)
    assert ActivityCursor.objects.filter(failures=0, error="").count() == 2


def test_one_that_hangs_calls_another_thread_and_holds_up_nobody(clock, warehouse, billing, hook, send, monkeypatch):
    woken, warehouse.answers = [], [hang]
    ids = happen(1)
    monkeypatch.setattr(cursors, "wake", woken.append)
    stuck = in_background(lambda: send_activity(now=clock.now))
    eventually(lambda: warehouse.calls)
    assert woken == [Queue.OUTBOX]

    billing.send()
    schedule.retry_now(Subscriber.objects.get(name="warehouse"))
    send()
    assert (len(hook.calls), len(warehouse.calls), stuck.done()) == (1, 1, False)

    warehouse.released.set()
    stuck.result(60)
    send()  # With no wait, because of the "retry now".
    assert record_ids(warehouse.calls) == ids * 2


def test_a_retry_is_the_same_batch_though_more_has_happened(warehouse, send):
    warehouse.answers = [200, 500, 500]
    ids = happen(130)
    send()
    ids += happen(20)
    for seconds, calls in ((4, 2), (2, 3), (9, 3), (2, 5)):
        send(seconds=seconds)
        assert len(warehouse.calls) == calls

    by_id = {(call.headers["webhook-id"], call.body): call for call in warehouse.calls}
    assert len(by_id) == len(dict(by_id.keys())) == 3
    assert record_ids(by_id.values()) == ids


def test_a_batch_that_a_new_filter_has_changed_has_a_new_id(warehouse, send):
    warehouse.answers = [500]
    first, _, last = happen(1) + happen(1, tenant="globex") + happen(1)
    send()
    follow(warehouse, {"tenants": ["acme"]})
    send()

    refused, taken = warehouse.calls
    assert record_ids([taken]) == [first, last]
    assert refused.headers["webhook-id"] != taken.headers["webhook-id"]


def test_a_worker_that_lost_its_lease_stops_and_its_successor_repeats_one_batch(clock, warehouse, send):
    warehouse.answers = [200, lambda handler: (hang(handler), handler.wfile.write(b"HTTP/1.1 204 \r\n\r\n"))]
    ids = happen(350)
    slow = in_background(lambda: send_activity(now=clock.now))
    eventually(lambda: len(warehouse.calls) == 2)

    send(seconds=39)
    assert len(warehouse.calls) == 2
    send(seconds=1)
    warehouse.released.set()
    slow.result(60)
    send(minutes=1)

    assert record_ids(warehouse.calls) == ids[:200] + ids[100:]


def test_racing_workers_with_short_turns_send_each_record_once_and_in_order(warehouse, send, monkeypatch):
    monkeypatch.setattr(webhooks, "TURN_SECONDS", 0)
    ids = happen(950)
    together([send] * 4)

    assert record_ids(warehouse.calls) == ids


@pytest.mark.parametrize("refused", [BATCH, "application/cloudevents+json"])
def test_activity_and_notifications_never_wait_for_each_other(billing, warehouse, send, refused):
    def wait_an_hour(handler):
        handler.wfile.write(b"HTTP/1.1 429 \r\nRetry-After: 3600\r\nContent-Length: 0\r\n\r\n")

    subscribe("billing", "acme", warehouse.subscriber | {"activity": EVERYTHING})
    follow(warehouse, None)
    warehouse.answer = lambda call: wait_an_hour if call.headers["Content-Type"] == refused else 200
    for minutes in (0, 30, 29):
        billing.send()
        happen(1)
        send(minutes=minutes)
    kinds = [call.headers["Content-Type"] for call in warehouse.calls]
    assert (kinds.count(refused), len(kinds)) == (1, 4)

    warehouse.answer = lambda call: 200
    send(minutes=2)
    assert not pending()
    assert ActivityCursor.objects.get().position == 3


def test_during_a_rotation_either_secret_verifies_a_batch(warehouse, send):
    new = base64.b64encode(b"n" * 32).decode()
    follow(warehouse, secret=new, previous_secret=SECRET)
    happen(1)
    send()

    [call] = warehouse.calls
    assert [Webhook(secret).verify(call.body, call.headers) for secret in (new, SECRET)] == [call.event] * 2


def test_a_batch_is_bounded_in_bytes_and_a_larger_record_goes_alone(warehouse, send):
    ids = happen(5, details={"category": "é" * 15_000}) + happen(1, details={"category": "a" * 150_000}) + happen(2)
    send()

    assert [(len(call.event), len(call.body) <= 100_000) for call in warehouse.calls] == [
        (3, True),
        (2, True),
        (1, False),
        (2, True),
    ]
    assert record_ids(warehouse.calls) == ids


def test_filters_choose_records_and_the_cursor_passes_the_rest_with_no_call(clock, warehouse, send, monkeypatch):
    monkeypatch.setattr(feed, "MOST_EXAMINED", 7)
    follow(warehouse, {"tenants": ["globex"], "types": ["messages.opened", "messages.clicked"]})
    happen(20, "opened")
    happen(20, tenant="globex")
    wanted = happen(1, "clicked", "globex")
    happen(20)
    send()

    assert [record_ids([call]) for call in warehouse.calls] == [wanted]
    with CaptureQueriesContext(connection) as statements:
        assert send_activity(now=clock.now) == 0
    assert len(statements) == 1


def test_it_begins_when_activity_is_set_and_keeps_its_place_until_that_is_removed(billing, workers, send):
    billing.send()
    workers.fan_out()  # Its record has no position yet.
    with WebhookServer() as server:
        follow(server)
        ids = happen(2)
        assert follow(server) == []
        assert follow(server, {"tenants": ["acme"]}) == ["changed subscriber warehouse: activity"]
        send()
        assert record_ids(server.calls) == ids

        happen(1)
        assert "removed from subscriber warehouse: activity" in follow(server, None)
        send()
        follow(server)
        ids += happen(1)
        send()
        assert record_ids(server.calls) == ids


def test_an_erased_persons_records_are_not_sent_by_a_retry(warehouse, send):
    warehouse.answers = [500]
    happen(2)
    kept = happen(1, tenant="globex")
    send()
    maintain("erase", "--tenant", "acme", "--person", "ada")
    send(minutes=1)

    assert record_ids(warehouse.calls[1:]) == kept


def test_one_that_fell_behind_pruning_goes_on_from_the_oldest_and_the_operator_is_told(clock, warehouse, send, caplog):
    with WebhookServer() as other:
        follow(other, {"tenants": ["globex"]}, name="uninterested")
        warehouse.answers = [500]
        happen(3)
        send()
    clock.advance(days=31)
    left = happen(2)
    maintain("prune")
    send()

    assert record_ids(warehouse.calls[1:]) == left
    assert "warehouse is so far behind that records were pruned" in caplog.text
    assert gauges(clock.now)["gap_timestamp_seconds"] == clock.now.timestamp()
    shown = overview(operator())
    assert "warehouse</bdi></a> missed records that were pruned" in shown
    assert "uninterested" not in shown
    clock.advance(days=7)
    assert "Nothing needs attention" in overview(operator())


def test_operators_see_how_far_behind_it_is_and_can_retry_now(clock, warehouse, send):
    client, pk = operator(), Subscriber.objects.get().pk
    assert "up to date" in page(client, "subscriber")
    warehouse.answers = [500]
    ids = happen(3)
    clock.advance(minutes=3)
    assert "Nothing needs attention" in overview(client)
    send()

    assert gauges(clock.now) == {"backlog": 3, "oldest_age_seconds": 180, "gap_timestamp_seconds": 0}
    for text in (page(client, "subscriber"), page(client, f"subscriber/{pk}/change")):
        assert "3 records and 3\xa0minutes behind" in text
        assert "The webhook answered 500." in text
    assert "is 3 records behind the activity, the oldest from 1 Mar 12:00. The webhook answered 500." in overview(
        client
    )
    assert "warehouse" not in overview(operator("acme"))

    client.post("/admin/publications/subscriber/", {"action": "retry", "_selected_action": pk, **CONFIRMED})
    send()
    assert record_ids(warehouse.calls[1:]) == ids
    assert set(gauges(clock.now).values()) == {0}

    happen(1)
    clock.advance(minutes=6)
    assert "is 1 record behind the activity" in overview(client)


@pytest.mark.parametrize(
    ("activity", "place", "advice"),
    [
        ({}, ("tenants",), "required"),
        ({"tenants": "acme"}, ("tenants",), "Give `all`, or a list"),
        ({"tenants": []}, ("tenants",), "Give `all`, or a list"),
        ({"tenants": ["acme", "acne"]}, ("tenants", 1), "There is no tenant acne"),
        ({"tenants": "all", "types": ["sent"]}, ("types", 0), "one of: messages.completed, messages.sent"),
        ({"tenants": "all", "types": []}, ("types",), "remove `types`"),
    ],
)
def test_activity_that_could_not_work_is_refused(world, activity, place, advice):
    with pytest.raises(Invalid, match=advice) as refusal:
        apply_setup({"subscribers": {"bad": {"queue": "activity", "activity": activity}}})

    assert [fault.location for fault in refusal.value.faults] == [("subscribers", "bad", "activity", *place)]
