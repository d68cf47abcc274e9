import base64
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from messages_project.core.problems import Invalid
from messages_project.core.queue import wakeups
from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import free_port
from messages_project.setup.applying import apply_setup
from publications.models import Subscriber
from publications.outbox import schedule, webhooks
from publications.outbox.sending import notify
from tests.support.clients import Publisher, event, ok
from tests.support.subscribers import checked, pending, subscribe
from tests.support.webhook import SECRET, WebhookServer, hang
from tests.support.workers import eventually, in_background, together


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(webhooks, "CALL_SECONDS", 1.5)


@pytest.fixture
def run_for(clock, workers):
    """Lets time pass, with a wake-up every five seconds, as beat gives."""

    def run(seconds):
        for _ in range(seconds // 5):
            clock.advance(seconds=5)
            workers.drain(Queue.OUTBOX)

    return run


def test_an_acceptance_is_notified_once_with_its_receipt(billing, hook, workers):
    receipt = ok(billing.publish(invoice := event()), 202)
    workers.drain()

    [call] = hook.calls
    notification = checked(call.body)
    assert notification["type"] == "messages.receipt.accepted"
    assert notification["data"] == {
        "source": "/billing",
        "id": invoice["id"],
        "tenant": "acme",
        "acceptance": receipt["acceptance"],
    }
    assert call.headers["Content-Type"] == "application/cloudevents+json"
    assert not pending()


def test_a_webhook_that_answers_500_then_hangs_then_200_gets_one_signed_notification(
    clock, billing, hook, workers, run_for, impatient
):
    hook.answers = [500, hang, 200]
    billing.send(id="größe-7")
    workers.drain()
    assert pending().get().error == "The webhook answered 500."

    run_for(10)
    assert len(hook.calls) == 2
    assert pending().get().error == "The webhook did not answer in time."

    run_for(60)
    assert not pending()
    first, *resends = [Webhook(SECRET).verify(call.body, call.headers) for call in hook.calls]
    assert resends == [first, first]
    assert {call.headers["webhook-id"] for call in hook.calls} == {first["id"]}
    assert Subscriber.objects.values_list("failures", "error").get() == (0, "")


def test_a_replay_sends_the_same_notification_again(billing, hook, workers):
    invoice = billing.send()
    workers.drain()
    ok(billing.publish(invoice))
    workers.drain()

    first, second = hook.calls
    assert first.body == second.body


def test_a_replay_during_the_call_is_not_settled_by_it(billing, hook, workers):
    invoice = billing.send()

    def replay_first(call):
        if len(hook.calls) == 1:
            in_background(lambda: ok(billing.publish(invoice))).result(60)
        return 200

    hook.answer = replay_first
    workers.drain()

    assert len(hook.calls) == 2
    assert not pending()


def test_no_transaction_is_open_during_a_call(billing, hook, workers, superuser):
    billing.send()
    states, query = [], "SELECT state FROM pg_stat_activity WHERE pid = %s"
    backend = connection.connection.info.backend_pid
    hook.answer = lambda call: states.append(superuser.execute(query, [backend]).fetchone()) or 200
    workers.drain()

    assert states == [("idle",)]


def test_only_the_parent_of_a_broadcast_is_notified(hook, workers):
    permit = {"sources": ["/status"], "tenants": "all", "subscriber": "billing"}
    apply_setup({"publishers": {"status": {"broadcast": permit}}})
    outage = event(tenant=None, source="/status", everyone=True, tenants="all")
    ok(Publisher("status").post("/broadcasts", outage), 202)
    workers.drain()

    [data] = [checked(call.body)["data"] for call in hook.calls]
    assert (data["id"], data["tenant"]) == (outage["id"], None)


def test_racing_workers_send_each_notification_once(billing, hook, workers):
    sent = billing.send_all([event() for _ in range(60)])
    together([lambda: workers.drain(Queue.OUTBOX)] * 4)

    assert sorted(each["data"]["id"] for each in hook.events) == sorted(each["id"] for each in sent)


def test_a_dead_workers_lease_runs_out_within_a_minute(clock, billing, hook, run_for):
    billing.send()
    assert schedule.claim_subscriber(clock.now)

    run_for(30)
    assert not hook.calls
    run_for(30)
    assert len(hook.calls) == 1


def test_a_dead_subscriber_is_not_hammered_and_then_gets_its_backlog(clock, billing, hook, run_for):
    hook.answer = lambda call: 503
    billing.send_all([event() for _ in range(100)])

    run_for(900)
    assert len(hook.calls) <= webhooks.CALLS_AT_ONCE + 2 * 8
    assert pending().count() == 100

    hook.answer = lambda call: 200
    run_for(310)
    assert not pending()


@pytest.mark.parametrize(("failures", "seconds"), [(1, 5), (2, 10), (6, 160), (7, 300), (10**9, 300)])
def test_a_pause_doubles_up_to_five_minutes(failures, seconds):
    assert schedule.backoff_after(failures) == timedelta(seconds=seconds)


def test_notifications_that_are_always_refused_do_not_block_the_others(clock, billing, hook, run_for):
    hook.answer = lambda call: 400 if call.event["data"]["id"].startswith("bad") else 200
    billing.send_all([event(id=f"bad-{number}") for number in range(30)])
    clock.advance(seconds=1)
    billing.send(id="good")
    run_for(15)

    assert {each.publication.event_id for each in pending()} == {f"bad-{number}" for number in range(30)}


def test_one_that_has_been_refused_for_long_does_not_slow_a_new_one(clock, billing, hook, run_for):
    hook.answer = lambda call: 400 if call.event["data"]["id"] == "bad" else 200
    billing.send(id="bad")
    run_for(700)
    assert len(hook.calls) <= 8

    billing.send(id="good")
    run_for(10)
    assert pending().get().publication.event_id == "bad"


def test_a_hanging_subscriber_delays_nobody_else(billing, rival, hook, monkeypatch):
    woken = []
    hook.answer = lambda call: hang
    with WebhookServer() as other:
        subscribe("rival", "globex", other.subscriber)
        billing.send()
        rival.send(tenant="globex")
        monkeypatch.setattr(wakeups, "wake", woken.append)

        stuck = in_background(lambda: notify(now=timezone.now()))
        eventually(lambda: hook.calls)
        assert woken == [Queue.OUTBOX]
        assert notify(now=timezone.now()) == 1
        assert len(other.calls) == 1
        assert not stuck.done()
    hook.released.set()
    stuck.result(60)


def drip(first, piece, pause):
    def answer(handler):
        handler.wfile.write(first)
        while not handler.server.released.is_set():
            handler.wfile.write(piece)
            time.sleep(pause)

    return answer


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (302, "redirects are not followed"),
        (307, "redirects are not followed"),
        (drip(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a", 0.05), "did not answer in time"),
        (drip(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 100, 0), "could not be called"),
        (drip(b"", b"not\x00http\xff\r\n", 0.05), "could not be called"),
        (lambda handler: None, "could not be called"),
    ],
    ids=["302", "307", "dripping headers", "endless preamble", "not HTTP", "no answer"],
)
def test_a_bad_answer_ends_the_call_and_leaves_it_pending(clock, billing, hook, workers, impatient, answer, error):
    hook.answers = [answer]
    billing.send()
    workers.drain()

    assert len(hook.calls) == 1
    assert error in pending().get().error


def test_an_endless_body_is_not_read(billing, hook, workers, monkeypatch):
    monkeypatch.setattr(webhooks, "CALL_SECONDS", 3600)
    hook.answer = lambda call: drip(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", b"a" * 8192, 0.001)
    billing.send_all([event() for _ in range(10)])
    in_background(workers.drain).result(60)

    assert len(hook.calls) == 10
    assert not pending()


def test_the_whole_url_is_used(billing, hook, workers):
    url = hook.url.replace("//", "//ada:p%40ss@") + "/größe?key=a%2Fb"
    subscribe("billing", "acme", hook.subscriber | {"url": url})
    billing.send()
    workers.drain()

    [call] = hook.calls
    assert call.path == "/receipts/gr%C3%B6%C3%9Fe?key=a%2Fb"
    assert call.headers["Authorization"] == "Basic " + base64.b64encode(b"ada:p@ss").decode()


def test_mending_a_subscriber_ends_its_pause(clock, billing, hook, workers):
    subscribe("billing", "acme", hook.subscriber | {"url": f"http://127.0.0.1:{free_port()}/"})
    billing.send()
    workers.drain()
    assert "ConnectionRefusedError" in pending().get().error

    subscribe("billing", "acme", hook.subscriber)
    workers.drain()
    assert not pending()


def test_a_queue_without_rabbitmq_stays_pending_and_says_why(clock, billing, workers):
    subscribe("billing", "acme", {"queue": "billing.receipts"})
    billing.send()
    workers.drain()

    assert pending().count() == 1
    assert "Set CELERY_BROKER_URL" in Subscriber.objects.get().error


@pytest.mark.parametrize(
    ("subscriber", "advice"),
    [
        ({"queue": "messages.work.delivery"}, "reserved"),
        ({"queue": "messages.ingress"}, "reserved"),
        ({"queue": "amq.rabbitmq.reply-to"}, "reserved"),
        ({"queue": "ß" * 200}, "255 bytes"),
        ({"url": "https://billing.example", "secret": "whsec_"}, "base64"),
        ({"url": "https://billing.example", "secret": "!!!!"}, "base64"),
        ({"url": "https://billing.example"}, "either"),
        ({"url": "https://billing.example", "secret": SECRET, "queue": "both"}, "either"),
        ({"url": "ftp://billing.example", "secret": SECRET}, "http or https"),
    ],
)
def test_a_subscriber_that_could_not_work_is_refused(db, subscriber, advice):
    with pytest.raises(Invalid, match=advice):
        apply_setup({"subscribers": {"bad": subscriber}})


def test_retry_after_pauses_the_whole_subscriber_for_that_long(clock, billing, hook, workers):
    hook.answers = [lambda call: call.wfile.write(b"HTTP/1.1 429 \r\nRetry-After: 900\r\nContent-Length: 0\r\n\r\n")]
    billing.send()
    workers.drain()
    billing.send()

    clock.advance(seconds=899)
    workers.drain()
    assert (len(hook.calls), Subscriber.objects.get().error) == (
        1,
        "The webhook answered 429, and asked to wait 900 s.",
    )

    clock.advance(seconds=60)
    workers.drain()
    assert not pending()


def test_during_a_rotation_either_secret_verifies_a_call(billing, hook, workers):
    new = base64.b64encode(b"n" * 32).decode()
    for secrets in ({"secret": new, "previous_secret": SECRET}, {"secret": new}):
        subscribe("billing", "acme", hook.subscriber | secrets)
        billing.send()
        workers.drain()

    during, after = hook.calls
    for secret, call in ((SECRET, during), (new, during), (new, after)):
        assert Webhook(secret).verify(call.body, call.headers) == call.event
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(after.body, after.headers)


@pytest.mark.parametrize("size", [1, 23, 24])
def test_a_short_secret_is_taken_with_a_warning(db, caplog, size):
    secret = "whsec_" + base64.b64encode(b"s" * size).decode()

    assert apply_setup({"subscribers": {"hook": {"url": "https://billing.example", "secret": secret}}})

    assert ("under 24 bytes" in caplog.text) == (size < 24)
