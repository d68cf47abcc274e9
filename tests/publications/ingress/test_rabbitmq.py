"""Ingress and queue subscribers. One file, so that one server is started for them."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import product

import amqp
import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import RUNTIME, SUPERUSER
from messages_project.setup.applying import apply_setup
from publications.acceptance import accepting
from publications.ingress import topology
from publications.models import ActivityCursor, Notification, Publication, Refusal, Subscriber
from publications.outbox import queues
from tests.support import environment
from tests.support.amending import correction, resolution
from tests.support.clients import Publisher, in_base64, ok
from tests.support.downloads import download
from tests.support.installation import MESSAGES
from tests.support.rabbitmq import DEAD_LETTERS, EXCHANGE, INGRESS, message
from tests.support.subscribers import ACTIVITY, BUILDS, RECEIPTS, build, happen, pending, receipts, record_ids
from tests.support.templates import save, untitled
from tests.support.workers import eventually, until_someone_waits_for_a_lock

pytestmark = pytest.mark.long


def until_accepted(*events):
    ids = [each["id"] for each in events]
    eventually(lambda: Publication.objects.filter(event_id__in=ids).count() == len(ids))


def test_events_reach_the_inbox_in_order_and_are_notified(broker, consuming, ada, workers):
    events = [build(f"Build {number}") for number in range(150)]
    with consuming():
        broker.publish("builds", *events)
        until_accepted(*events)
    workers.drain()

    assert ada.titles() == [each["data"]["title"] for each in reversed(events)]
    assert sorted(each["data"]["id"] for each in receipts(broker)) == sorted(each["id"] for each in events)
    assert not pending()
    assert not broker.take(INGRESS) + broker.take(DEAD_LETTERS)


def test_corrections_and_resolutions_follow_their_original_through_the_queue(broker, consuming, ada, workers):
    original = build("Tpyo", subject="build/1")
    early, fix, done = correction(original, "Too early"), correction(original, "Typo"), resolution(original, "Green")
    with consuming():
        broker.publish("builds", early, original, fix, done)
        until_accepted(done)
        [dead] = broker.take(DEAD_LETTERS, 1)
    workers.drain()

    assert [(item["title"], item["resolved"]["title"]) for item in ada.items()] == [("Typo", "Green")]
    assert json.loads(dead.body) == early
    told = {each["data"]["id"]: each["type"].rpartition(".")[2] for each in receipts(broker)}
    assert told == {early["id"]: "rejected"} | {each["id"]: "accepted" for each in (original, fix, done)}


def test_templated_events_keep_their_order_behind_slow_ones(broker, consuming, ada, workers):
    loops = "{% for a in (1..attributes.number) %}{% for b in (1..300) %}{% assign c = b | money: 'EUR' %}"
    save(loops + "{% endfor %}{% endfor %}Build {{ attributes.number }}")
    endless = [untitled(300, source="/builds") for _ in range(16)]  # Together they outlast a round.
    events = [untitled(1, source="/builds"), *endless, untitled(2, source="/builds"), build("Titled")]
    with consuming():
        broker.publish("builds", *events)
        until_accepted(events[-1])
        dead = broker.take(DEAD_LETTERS, len(endless))
    workers.drain()

    assert ada.titles() == ["Titled", "Build 2", "Build 1"]
    assert [json.loads(each.body) for each in dead] == endless and not broker.take(INGRESS)
    assert set(Refusal.objects.values_list("code", "times")) == {("invalid", 1)}


def test_data_in_base64_is_the_same_event_over_amqp(broker, consuming, ada, workers):
    sent = build("Größe")
    with consuming():
        broker.publish("builds", in_base64(sent))
        until_accepted(sent)
    ok(Publisher("builds").publish(sent), 200)
    workers.drain()

    assert ada.titles() == ["Größe"]


def test_the_same_event_over_rest_and_amqp_is_one_publication(broker, consuming, ada, workers):
    rest_first, amqp_first = build("By REST first"), build("By AMQP first")
    receipt = ok(Publisher("builds").publish(rest_first), 202)
    workers.drain()
    with consuming():
        broker.publish("builds", rest_first, amqp_first)
        until_accepted(amqp_first)
    ok(Publisher("builds").publish(amqp_first), 200)
    workers.drain()

    assert ada.titles() == ["By AMQP first", "By REST first"]
    first, again = [each for each in receipts(broker) if each["data"]["id"] == rest_first["id"]]
    assert first == again
    assert first["data"]["acceptance"] == receipt["acceptance"]


def test_each_refusal_is_recorded_and_dead_lettered_and_the_next_message_is_accepted(broker, consuming, workers):
    ok(Publisher("builds").publish(build(id="taken")), 202)
    workers.drain()
    [receipt] = receipts(broker)
    untitled = build(id="untitled")
    del untitled["data"]["title"]
    cases = [
        # The user, its user_id, the body, the problem, and whether the sender is told.
        ("builds", None, build(id="anonymous"), "unauthenticated", False),
        ("monitor", "monitor", build(id="unenrolled"), "forbidden", False),
        ("builds", "builds", build(id="wrong tenant", tenant="globex"), "forbidden", False),
        ("builds", "builds", build(id="may only watch", source="/watched"), "forbidden", True),
        ("builds", "builds", b"\xff\x00 not JSON", "malformed", False),
        ("builds", "builds", b"", "malformed", False),
        ("builds", "builds", b"[" * 100_000, "malformed", False),
        ("builds", "builds", [build(id="in a batch")], "invalid", False),
        ("builds", "builds", build(id="nul\x00\ud800"), "malformed", True),
        ("builds", "builds", untitled, "invalid", True),
        ("builds", "builds", build(id="large", attributes={"log": "x" * 600_000}), "too-large", True),
        ("builds", "builds", build("Other content", id="taken"), "identity-conflict", True),
        ("builds", "builds", receipt, "invalid", False),
        ("builds", "builds", receipt | {"source": "/builds", "tenant": "acme"}, "invalid", False),
    ]
    with consuming():
        for user, user_id, body, code, is_told in cases:
            broker.publish(user, body, user_id=user_id)
            [dead] = broker.take(DEAD_LETTERS, 1)
            broker.publish("builds", good := build())
            until_accepted(good)
            workers.drain(Queue.OUTBOX)

            refusal = Refusal.objects.latest("pk")
            assert (refusal.sender, refusal.code, refusal.times) == (user_id or "", code, 1)
            assert (dead.body or b"") == message(body).body
            told = [each["data"] for each in receipts(broker) if each["type"] == "messages.receipt.rejected"]
            claims = {"source": refusal.source, "id": refusal.event_id, "tenant": "acme"}
            assert told == [claims | {"problem": refusal.problem}] * is_told

    assert Refusal.objects.count() == len(cases)
    assert Publication.objects.count() == len(cases) + 1


def test_a_repeated_refusal_is_one_record_with_one_notification_id(broker, consuming, workers):
    with consuming():
        for _ in range(2):
            broker.publish("builds", build("", id="empty title"))
            broker.take(DEAD_LETTERS, 1)
            workers.drain()

    first, second = receipts(broker)
    assert first == second
    assert first["data"]["id"] == "empty title"
    assert first["data"]["problem"]["errors"][0]["pointer"] == "/data/title"
    assert Refusal.objects.get().times == 2


def test_an_inactive_publisher_is_refused_and_can_send_again_once_active(broker, consuming):
    apply_setup({"publishers": {"builds": BUILDS["publishers"]["builds"] | {"active": False}}})
    with consuming():
        broker.publish("builds", passed := build())
        broker.take(DEAD_LETTERS, 1)
        assert (Refusal.objects.get().code, Notification.objects.count()) == ("forbidden", 0)

        apply_setup({"publishers": {"builds": BUILDS["publishers"]["builds"] | {"active": True}}})
        broker.publish("builds", passed)
        until_accepted(passed)


def test_no_property_but_the_sender_matters(broker, consuming):
    odd = {
        "content_type": "application/x-python-serialize",
        "content_encoding": "utf-16",
        "application_headers": {"compression": "application/x-gzip", "CC": ["messages.work.mail"]},
        "priority": 3,
        "correlation_id": b"\xff\xfe binary",
        "reply_to": "nowhere",
        "expiration": "600000",
        "message_id": b"\x80",
        "timestamp": 2**62,
        "type": "build",
        "app_id": b"\xff",
    }
    with consuming():
        broker.publish("builds", passed := build(), **odd)
        until_accepted(passed)


def test_an_event_that_trips_a_fault_of_ours_does_not_hold_up_its_neighbours(broker, consuming, workers, monkeypatch):
    read_event = accepting.read_event
    monkeypatch.setattr(accepting, "read_event", lambda value, **_: 1 / 0 if value["id"] == "b" else read_event(value))
    with broker.channel() as channel:
        topology.declare(channel)
    broker.publish("builds", *(build(id=id) for id in "abc"))
    with consuming():
        broker.take(DEAD_LETTERS, 1)
    workers.drain()

    outcomes = {each["data"]["id"]: each["data"].get("problem", {}).get("status") for each in receipts(broker)}
    assert outcomes == {"a": None, "b": 500, "c": None}


@contextmanager
def database_away(superuser):
    superuser.execute(f"ALTER ROLE {RUNTIME} NOLOGIN")
    try:
        superuser.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s", [RUNTIME])
        yield
    finally:
        superuser.execute(f"ALTER ROLE {RUNTIME} LOGIN")
        connection.close()


def test_a_database_outage_uses_up_no_delivery_limit(broker, consuming, superuser, monkeypatch, caplog):
    # One return to the queue would now make a dead letter.
    monkeypatch.setitem(topology._DEAD_LETTERING, "x-delivery-limit", 0)
    events = [build() for _ in range(120)]
    with consuming():
        with database_away(superuser):
            broker.publish("builds", *events)
            eventually(lambda: "The database cannot be used" in caplog.text)
            eventually(lambda: broker.look_at(INGRESS).message_count == 20)
        until_accepted(*events)

    assert not Refusal.objects.exists()
    assert not broker.take(DEAD_LETTERS)


def test_a_consumer_that_loses_rabbitmq_during_a_database_outage_recovers(broker, consuming, superuser, caplog):
    with consuming():
        with database_away(superuser):
            broker.publish("builds", held := build())
            eventually(lambda: "The database cannot be used" in caplog.text)
            broker.delete(INGRESS)
        eventually(broker.is_consumed)
        broker.publish("builds", later := build())
        until_accepted(held, later)


@pytest.mark.parametrize("committed", [False, True], ids=["before commit", "between commit and acknowledgement"])
def test_a_killed_consumer_leaves_one_publication_and_one_notification_id(
    broker, consuming, ada, workers, superuser, committed
):
    with (
        subprocess.Popen(
            [*MESSAGES, "consume"], env=os.environ | {"CELERY_BROKER_URL": broker.url("messages")}
        ) as doomed,
        psycopg.connect(environment.postgres.url(SUPERUSER)) as obstacle,
    ):
        try:
            eventually(broker.is_consumed)
            # The four rows are written, and then the check of their foreign keys waits for this lock.
            obstacle.execute("SELECT FROM publications_subscriber FOR UPDATE")
            broker.publish("builds", build())
            backend = until_someone_waits_for_a_lock()
            if committed:
                doomed.send_signal(signal.SIGSTOP)
                obstacle.rollback()
                eventually(Publication.objects.exists)
        finally:
            doomed.kill()
        superuser.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])
    workers.drain()
    assert Publication.objects.count() == committed
    eventually(lambda: not broker.is_consumed())

    with consuming():
        eventually(pending().exists)
    workers.drain()

    assert ada.titles() == ["Build passed"]
    assert [each["id"] for each in receipts(broker)] == [str(Notification.objects.get().event_id)] * (1 + committed)
    assert not broker.take(INGRESS) + broker.take(DEAD_LETTERS)


def test_consume_without_rabbitmq_says_what_to_set(db):
    result = subprocess.run([*MESSAGES, "consume"], capture_output=True, text=True)

    assert result.returncode == 1
    assert "Set CELERY_BROKER_URL to an amqp://" in result.stderr


def test_an_unroutable_notification_stays_pending_until_its_queue_exists(clock, broker, builds, workers):
    broker.delete(RECEIPTS)
    Publisher("builds").send_all([build() for _ in range(5)])
    workers.drain()
    assert [each.error for each in pending()] == [queues.UNROUTABLE] * 5

    broker.declare(RECEIPTS, "builds", **{"x-queue-type": "quorum"})
    clock.advance(minutes=1)
    workers.drain()
    taken = broker.take(RECEIPTS, 5)
    assert not pending()
    assert all((each.message_id, each.delivery_mode) == (json.loads(each.body)["id"], 2) for each in taken)


def test_what_a_full_queue_refuses_stays_pending(clock, broker, builds, workers):
    broker.delete(RECEIPTS)
    broker.declare(RECEIPTS, "builds", **{"x-max-length": 3, "x-overflow": "reject-publish"})
    Publisher("builds").send_all([build() for _ in range(5)])
    workers.drain()
    assert [each.error for each in pending()] == [queues.REFUSED] * 2

    taken = receipts(broker)
    clock.advance(minutes=1)
    workers.drain()
    assert len({each["id"] for each in taken + receipts(broker)}) == 5


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_activity_keeps_its_order_through_a_missing_and_a_full_queue(clock, broker, workers, kind):
    apply_setup({"subscribers": {"warehouse": {"queue": ACTIVITY, "activity": {"tenants": "all"}}}})
    # The last batch is so small that it would fit where the one before it is refused.
    ids = happen(601)
    workers.drain()
    assert ActivityCursor.objects.get().error == queues.UNROUTABLE

    limits = {"x-queue-type": kind, "x-max-length-bytes": 60_000, "x-overflow": "reject-publish"}
    broker.declare(ACTIVITY, "analyst", **limits)
    taken, errors = [], set()
    for _ in range(7):
        clock.advance(minutes=1)
        workers.drain()
        errors.add(ActivityCursor.objects.get().error)
        taken += broker.take(ACTIVITY, None, "analyst")

    assert errors == {queues.REFUSED, ""}
    assert list(dict.fromkeys(record_ids(taken))) == ids
    assert len({each.message_id for each in taken}) == 7
    assert {(each.content_type, each.delivery_mode) for each in taken} == {("application/cloudevents-batch+json", 2)}


@contextmanager
def frozen(broker):
    os.kill(broker.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(broker.pid, signal.SIGCONT)


def test_an_unconfirmed_notification_stays_pending(clock, broker, builds, workers, monkeypatch):
    Publisher("builds").send(source="/builds")
    with ExitStack() as thaw, monkeypatch.context() as patch:
        publish = amqp.Channel.basic_publish

        def publish_to_a_frozen_broker(*arguments, **options):
            thaw.enter_context(frozen(broker))
            publish(*arguments, **options)

        patch.setattr(amqp.Channel, "basic_publish", publish_to_a_frozen_broker)
        patch.setattr(queues, "CONFIRM_SECONDS", 0.3)
        workers.drain()
    assert "did not confirm" in pending().get().error
    assert "did not confirm" in Subscriber.objects.get().error

    clock.advance(minutes=1)
    workers.drain()
    assert not pending()
    assert len({each["id"] for each in receipts(broker)}) == 1


FORBIDDEN = {
    "write to Celery's queue": lambda channel: channel.basic_publish(message(b""), "", "messages.work.mail"),
    "write to Celery's exchange": lambda channel: channel.basic_publish(message(b""), "messages.work.mail"),
    "read Celery's queue": lambda channel: channel.basic_get("messages.work.mail"),
    "forge a receipt": lambda channel: channel.basic_publish(message(b""), "", "billing.receipts"),
    "read another's receipts": lambda channel: channel.basic_get("billing.receipts"),
    "delete another's queue": lambda channel: channel.queue_delete("billing.receipts"),
    "read others' events": lambda channel: channel.basic_get(INGRESS),
    "read the dead letters": lambda channel: channel.basic_get(DEAD_LETTERS),
    "copy others' events": lambda channel: channel.queue_bind(RECEIPTS, EXCHANGE),
    "feed Celery's traffic to ingress": lambda channel: channel.exchange_bind(EXCHANGE, "messages.work.mail"),
    "dead-letter into another queue": lambda channel: channel.queue_declare(
        RECEIPTS, arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": INGRESS}
    ),
}


def test_the_documented_permissions_keep_a_publisher_to_its_own(broker):
    with broker.channel() as channel:
        topology.declare(channel)
        channel.exchange_declare("messages.work.mail", "direct", durable=True, auto_delete=False)
    broker.declare("messages.work.mail")
    broker.declare("billing.receipts")

    refused = set()
    for user, (name, attempt) in product(("builds", "monitor"), FORBIDDEN.items()):
        with broker.channel(user) as channel:
            try:
                attempt(channel)
            except amqp.AccessRefused:
                refused.add((user, name))
    assert refused == set(product(("builds", "monitor"), FORBIDDEN))

    with pytest.raises(amqp.PreconditionFailed, match="user_id"):
        broker.publish("monitor", build(), user_id="builds")


def test_everything_recovers_from_a_restart_of_rabbitmq_by_itself(broker, install):
    with install(CELERY_BROKER_URL=broker.url("messages")) as running:
        running.apply(BUILDS | {"tenants": {"acme": {}}})
        (running.folder / "people.csv").write_text("id\nada\n")
        running.run("people", "import", "acme", "people.csv")
        broker.declare(RECEIPTS, "builds")
        publisher, ada = running.publisher("builds"), running.person("acme", "ada")
        processes = set(running.children())

        def until_ada_has(count):
            eventually(lambda: ada.get("/inbox/counts").json()["unread"] == count, seconds=120)

        eventually(broker.is_consumed)
        broker.publish("builds", build(id="before"))
        until_ada_has(1)

        broker.stop()
        try:
            assert publisher.post("/publications", json=build(id="during")).status_code == 202
        finally:
            broker.start()
        until_ada_has(2)
        broker.publish("builds", build(id="after"))
        until_ada_has(3)
        # Only beat wakes the workers for this one.
        soon = (timezone.now() + timedelta(seconds=2)).isoformat()
        assert publisher.post("/publications", json=build(id="scheduled", deliver_at=soon)).status_code == 202
        until_ada_has(4)

        told = set()
        eventually(lambda: told.update(each["data"]["id"] for each in receipts(broker)) or len(told) == 4)
        assert set(running.children()) == processes
        running.run("audit")
    assert running.process.returncode == 0
    assert "ACCESS_REFUSED" not in running.output


def test_an_event_names_only_files_that_its_publisher_has_put(broker, consuming, billing, ada, workers):
    own, foreign = Publisher("builds").attachment(b"log"), billing.attachment(b"invoice")
    refused, sent = build("Refused", attachments=[foreign]), build("Built", attachments=[own])
    with consuming():
        broker.publish("builds", refused, sent)
        until_accepted(sent)
        [dead] = broker.take(DEAD_LETTERS, 1)
    workers.drain()

    [item] = ada.items()
    assert (json.loads(dead.body), download(item["attachments"][0]["url"]).getvalue()) == (refused, b"log")
