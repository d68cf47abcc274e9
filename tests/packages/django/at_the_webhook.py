"""Run by test_example.py inside the example project, once on each database. It calls the webhook as the server does."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group, User
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.db import connection
from django.test import Client
from standardwebhooks import Webhook

from messages_client.contract import BATCH, STRUCTURED
from messages_django import publish
from messages_django.models import ReceivedEvent
from messages_django.signals import activity_received, notification_received
from tests.support.webhook import SECRET

pytestmark = pytest.mark.django_db(transaction=True)
OTHER = "YW5vdGhlciBzZWNyZXQgb2YgdGhlIHRlc3Rz"


@pytest.fixture(autouse=True)
def strict_site(settings, monkeypatch):
    settings.MESSAGES = settings.MESSAGES | {"WEBHOOK_SECRET": SECRET}
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"]
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)


@pytest.fixture
def connect():
    """Keeps a receiver alive until the test ends."""
    connected = []

    def connect(receiver, signal=activity_received):
        signal.connect(receiver)
        connected.append((signal, receiver))

    yield connect
    for signal, receiver in connected:
        signal.disconnect(receiver)


@pytest.fixture
def heard(connect):
    people = []
    connect(lambda record, **_: people.append(record.data.person))
    return people


def event(type, **data):
    return {"specversion": "1.0", "id": str(uuid4()), "type": type, "time": "2027-03-01T12:00:00Z", "data": data}


def records(*people):
    return [event("messages.sent", tenant="shop", person=each, channel="email", entries=[]) for each in people]


def call(document, *, secret=SECRET, minutes_ago=0, content_type=BATCH, body=None, **headers):
    text, at = json.dumps(document), datetime.now(UTC) - timedelta(minutes=minutes_ago)
    signed = {"id": "1", "timestamp": str(int(at.timestamp())), "signature": Webhook(secret).sign("1", at, text)}
    return Client(enforce_csrf_checks=True, raise_request_exception=False).post(
        "/messages/webhook",
        body or text,
        content_type=content_type,
        headers={f"webhook-{name}": value for name, value in (signed | headers).items()},
    )


def test_each_record_is_one_signal_in_order_however_often_it_comes(heard):
    batch = records("c", "a", "b")

    assert [call(each).status_code for each in (batch[:2], batch, batch)] == [204] * 3
    assert heard == ["c", "a", "b"]


def test_a_receiver_that_raises_is_rolled_back_and_the_signals_go_on_from_there(connect):
    batch, failing = records("a", "b", "c"), {"b"}

    def store(record, **_):
        Group.objects.create(name=record.data.person)  # A repeat would break its unique name.
        assert record.data.person not in failing

    connect(store)
    assert (call(batch).status_code, [each.name for each in Group.objects.all()]) == (500, ["a"])

    failing.clear()
    assert (call(batch).status_code, [each.name for each in Group.objects.order_by("pk")]) == (204, ["a", "b", "c"])


def test_a_repeat_that_overlaps_a_slow_call_waits_for_it(connect):
    batch, handled, begun = records("a", "b", "c"), [], threading.Event()

    def slowly(record, **_):
        begun.set()
        time.sleep(0.2)
        handled.append(record.data.person)

    def call_and_close():
        try:
            return call(batch).status_code
        finally:
            connection.close()

    connect(slowly)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(call_and_close)
        assert begun.wait(30)
        assert (call(batch).status_code, first.result(), handled) == (204, 204, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("options", "status", "why"),
    [
        ({"secret": OTHER}, 401, "No matching signature"),
        ({"body": json.dumps(records("b"))}, 401, "No matching signature"),
        ({"body": b"\xff"}, 401, "No matching signature"),
        ({"signature": "v1,é no-comma"}, 401, "No matching signature"),
        ({"signature": ""}, 401, "Missing required headers"),
        ({"minutes_ago": 6}, 401, "too old"),
        ({"minutes_ago": -6}, 401, "too new"),
        ({"timestamp": "nan"}, 401, "Invalid"),
        ({"content_type": "application/json"}, 415, BATCH),
        ({"content_type": STRUCTURED}, 400, "not what a subscriber is sent"),
    ],
)
def test_a_bad_call_is_refused_and_logged(heard, caplog, options, status, why):
    answer = call(records("a"), **options)

    assert (answer.status_code, heard) == (status, [])
    assert why in answer.text and why in caplog.text


def test_a_record_from_a_newer_server_is_taken_and_a_broken_one_stops_its_batch(heard):
    assert call([event("messages.new", tenant="shop", entries=[], person="a", more=1)]).status_code == 204
    assert "/1/data/tenant" in call([*records("b"), event("messages.sent", entries=[])]).text
    assert heard == ["a"]


def test_any_listed_secret_may_sign(settings, heard):
    settings.MESSAGES |= {"WEBHOOK_SECRET": [OTHER, SECRET, None]}

    assert [call(records("a"), secret=each).status_code for each in (SECRET, OTHER, "YWJj")] == [204, 204, 401]


@pytest.mark.parametrize("secret", [None, "", [], [None, ""], "whsec_", "not base64!", 7])
def test_it_does_not_work_without_a_usable_secret(settings, client, secret):
    settings.MESSAGES |= {"WEBHOOK_SECRET": secret}

    with pytest.raises(ImproperlyConfigured, match="WEBHOOK_SECRET"):
        client.post("/messages/webhook")
    if secret:
        with pytest.raises(SystemCheckError, match="WEBHOOK_SECRET"):
            call_command("check")


def test_a_terminal_notification_has_its_own_signal(connect, heard):
    problem = {"type": "urn:messages:problem:invalid", "title": "Invalid", "status": 422, "detail": "No."}
    rejected, told = event("messages.receipt.rejected", source="/shop", id=None, tenant=None, problem=problem), []
    assert (call(rejected, content_type=STRUCTURED).status_code, ReceivedEvent.objects.count()) == (204, 0)

    connect(lambda notification, **_: told.append(notification.data.problem.status), notification_received)

    assert [call(rejected, content_type=STRUCTURED).status_code for _ in range(2)] == [204, 204]
    assert (told, heard) == ([422], [])


def test_ids_are_forgotten_after_30_days():
    for days in (29, 31):
        ReceivedEvent.objects.create(id=days, received_at=datetime.now(UTC) - timedelta(days=days))

    call([])

    assert [each.id for each in ReceivedEvent.objects.all()] == ["29"]


def test_the_fake_outbox_gives_a_record_to_the_receivers(fake_outbox, heard):
    ada = User.objects.create(username="ada")
    publish(type="note", title="Hello", to=[ada, "bea"])

    fake_outbox.record("messages.read", *fake_outbox.sent(), person=ada, channel="inbox")

    assert heard == [str(ada.pk)]
