"""Run by test_example.py inside the example project, once on each database, against the real server."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import httpx
import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import AnonymousUser, Group, Permission, User
from django.core.management import CommandError, call_command
from django.core.management.base import SystemCheckError
from django.db import connection, models, transaction
from django.test.utils import CaptureQueriesContext, isolate_apps
from django.urls import reverse_lazy
from django.utils import timezone, translation
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext_lazy

from messages_client import (
    Action,
    Actor,
    Attachment,
    Audience,
    Client,
    Invalid,
    Malformed,
    Message,
    MessagesError,
    NotFound,
    TooLarge,
)
from messages_django import connect, publish, relay, retract
from messages_django.models import OutboxEntry, OutboxFile
from tests.packages.client.proxy import Proxy, answer, lose_the_answer, lose_the_request, refuse

pytestmark = pytest.mark.django_db(transaction=True)
concurrently = pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time")
SERVER, TOKEN = os.environ["SHOP_MESSAGES_URL"], os.environ["SHOP_MESSAGES_TOKEN"]
HTTP = httpx.Client(trust_env=False, timeout=60)
ADMIN = "/admin/messages_django/outboxentry/"


def eventually(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def proxy(settings):
    with Proxy(SERVER) as proxy:
        settings.MESSAGES = settings.MESSAGES | {"URL": proxy.url, "HTTP": HTTP}
        yield proxy


class Reader:
    def __init__(self):
        self.id = str(uuid4())
        self.call("PUT", f"/tenants/shop/people/{self.id}", TOKEN, json={})

    def call(self, method, path, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        return HTTP.request(method, f"{SERVER}/api/messages/v1{path}", headers=headers, **options).json()

    def tell(self, title="Hello", **fields):
        return publish(**{"type": "note", "title": title, "to": self.id} | fields)

    def items(self):
        """Oldest first, once the server has dealt with all that was sent."""
        for entry in OutboxEntry.objects.filter(state="sent").order_by("-pk")[:4]:
            connect().wait(entry.source, entry.event_id)
        token = self.call("POST", "/tenants/shop/sign-in", TOKEN, json={"person": self.id})["token"]
        return self.call("GET", "/inbox/items?limit=100", token)["items"][::-1]

    def titles(self):
        return [item["title"] for item in self.items()]


@pytest.fixture
def ada():
    return Reader()


def command(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def relay_once():
    command("messages_relay", "--once")


def states():
    return list(OutboxEntry.objects.order_by("pk").values_list("state", flat=True))


def resolve(subject, title="Done", **fields):
    return publish(type="done", subject=subject, title=title, resolves=["note"], **fields)


def backlog(count=250):
    with transaction.atomic():
        for _ in range(count):
            publish(type="other", title="Other", to=[])


def batches(proxy):
    """The titles in each request that published."""
    return [[each["data"]["title"] for each in json.loads(request.body)] for request in proxy.requests if request.body]


def resolutions(reader):
    return {item["title"]: item["resolved"] and item["resolved"]["title"] for item in reader.items()}


def refuse_all(count):
    problem = {"type": "urn:messages:problem:forbidden", "status": 403}
    return answer(200, json.dumps({"results": [{"status": 403, "problem": problem}] * count}).encode())


def correct(id, title, **fields):
    return publish(type="note", title=title, replaces=id, **fields)


@contextmanager
def uncommitted(function):
    """Runs it in a transaction on another connection, which commits when the block ends."""
    written, may_commit = threading.Event(), threading.Event()

    def run():
        with transaction.atomic():
            function()
            written.set()
            may_commit.wait(60)
        connection.close()

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run)
        assert written.wait(60)
        try:
            yield
        finally:
            may_commit.set()
        future.result()


def test_the_migrations_are_complete():
    assert "No changes" in command("makemigrations", "--check", "--dry-run")


def test_a_rollback_sends_nothing_and_publishing_calls_nobody(ada, proxy, django_assert_num_queries):
    with transaction.atomic():
        with django_assert_num_queries(1):
            ada.tell("Kept")
        with pytest.raises(ZeroDivisionError), transaction.atomic():
            ada.tell("Undone")
            raise ZeroDivisionError
        with pytest.raises(RuntimeError, match="durable"):
            relay_once()
    assert proxy.requests == []

    relay_once()

    assert ada.titles() == ["Kept"]


@pytest.mark.parametrize(
    "fault", [lose_the_request, lose_the_answer, answer(502), answer(413), refuse(401, "unauthenticated")]
)
def test_an_outage_loses_nothing_and_doubles_nothing(ada, proxy, fault):
    first, _ = ada.tell("A"), ada.tell("B")
    proxy.will(fault)

    with pytest.raises(CommandError, match="The outbox waits"):
        relay_once()
    first.refresh_from_db()
    assert (states(), first.failures, bool(first.problem)) == (["waiting"] * 2, 1, True)
    relay_once()

    assert [len(json.loads(request.body)) for request in proxy.requests] == [2, 1, 1]
    assert ada.titles() == ["A", "B"]


def test_the_outbox_says_that_its_token_has_ended_and_goes_on_with_a_new_one(ada, settings, admin_client):
    ada.tell("A")
    working = settings.MESSAGES
    settings.MESSAGES = working | {"TOKEN": os.environ["SHOP_ENDED_TOKEN"]}

    with pytest.raises(CommandError, match=r"The outbox waits.*the token ended at 2"):
        relay_once()
    assert "the token ended at 2" in admin_client.get(ADMIN).text
    settings.MESSAGES = working
    relay_once()

    assert ada.titles() == ["A"]


@pytest.mark.parametrize("refusal", [(429, "rate-limited"), (503, "unavailable")])
def test_every_relay_keeps_the_pause_that_the_server_asked_for(ada, proxy, monkeypatch, refusal):
    ada.tell()
    proxy.will(refuse(*refusal, retry_after="90"))
    with pytest.raises(MessagesError):
        relay.send_batch(relay.relay_client())

    for seconds, sent in [(80, 0), (100, 1)]:
        monkeypatch.setattr(timezone, "now", lambda seconds=seconds: datetime.now(UTC) + timedelta(seconds=seconds))
        assert relay.send_batch(relay.relay_client()) == sent


def test_a_second_relay_leaves_the_line_to_the_first_until_its_lease_ends(ada, proxy, monkeypatch):
    ada.tell()
    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(relay, "_record", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        relay.send_batch(relay.relay_client())

    assert relay.send_batch(relay.relay_client()) == 0
    monkeypatch.setattr(timezone, "now", lambda: datetime.now(UTC) + relay.LEASE)
    assert relay.send_batch(relay.relay_client()) == 1
    assert ada.titles() == ["Hello"]


def test_it_sends_in_batches_and_in_order(ada, proxy):
    withdrawn = ada.tell("Withdrawn")
    relay_once()
    proxy.requests.clear()
    with transaction.atomic():
        entries = [ada.tell(str(number), to=[]) for number in range(120)]
        retract(withdrawn.event_id)
        correct(ada.tell("Wrong").event_id, "Right")

    relay_once()

    batches = [json.loads(request.body or "[]") for request in proxy.requests]
    assert list(map(len, batches)) == [100, 20, 0, 2]
    assert [event["id"] for event in batches[0]] == [entry.event_id for entry in entries[:100]]
    assert ada.titles() == ["Right"]


@concurrently
def test_an_entry_that_commits_late_is_sent_with_what_follows_it_in_order(ada):
    wrong, withdrawn = uuid4(), uuid4()
    with uncommitted(lambda: [ada.tell("Late"), ada.tell("Wrong", id=wrong), ada.tell("Withdrawn", id=withdrawn)]):
        ada.tell("Early")
        correct(correct(wrong, "Second").event_id, "Third")
        retract(withdrawn)
        relay_once()
        assert states() == ["sent", "held", "held", "held"]
    correct(wrong, "Last")

    relay_once()

    assert states() == ["sent", "sent", "cancelled", "sent", "sent", "sent", "cancelled", "sent"]
    assert ada.titles() == ["Early", "Late", "Last"]


def test_what_was_stored_before_its_original_goes_behind_it(ada):
    withdrawn, wrong = uuid4(), uuid4()
    retract(withdrawn)
    correct(wrong, "Right")
    ada.tell("Withdrawn", id=withdrawn)
    ada.tell("Wrong", id=wrong)

    relay_once()

    assert (states(), ada.titles()) == (["cancelled", "sent", "cancelled", "sent"], ["Right"])


@pytest.mark.parametrize("keep_days", [7, 0])
@pytest.mark.parametrize("outage", [False, True])
def test_what_is_retracted_before_the_relay_sends_it_never_leaves(ada, proxy, settings, outage, keep_days):
    settings.MESSAGES = settings.MESSAGES | {"KEEP_DAYS": keep_days}
    first, second = ada.tell("First"), ada.tell("Second")
    if outage:
        proxy.will(lose_the_request)
        with pytest.raises(CommandError):
            relay_once()
    backlog()
    retract(first.event_id)
    retract(correct(second.event_id, "Corrected").event_id)

    relay_once()

    for entry in (first, second):
        with pytest.raises(NotFound):
            connect().receipt(entry.source, entry.event_id)
    left = OutboxEntry.objects.exclude(type="other").values_list("state", "event")
    assert list(left) == [("cancelled", "")] * (5 if keep_days else 0)
    assert "Differences: 0" in command("messages_reconcile")


def test_a_cancelled_event_is_retracted_if_it_arrived_after_all(ada, proxy):
    entry = ada.tell()
    proxy.will(lose_the_answer)
    with pytest.raises(CommandError):
        relay_once()
    retract(entry.event_id)

    relay_once()

    assert (states(), ada.titles()) == (["cancelled", "sent"], [])


def test_a_retraction_is_repeated_if_it_overtook_another_relays_request(ada):
    entry = ada.tell()

    def meanwhile(request):
        retract(entry.event_id)
        relay_once()
        assert states() == ["cancelled"] * 2

    with httpx.Client(trust_env=False, event_hooks={"request": [meanwhile]}) as slow:
        relay.send_batch(Client(SERVER, TOKEN, http=slow))
    relay_once()

    assert (states(), ada.titles()) == (["cancelled", "sent"], [])


def test_reconciling_finds_a_cancelled_event_that_the_server_has(ada):
    entry = ada.tell()
    retract(entry.event_id)
    relay_once()
    connect().publish_events([json.loads(entry.event)])

    assert "Put back in line: 1" in command("messages_reconcile", "--resend")
    relay_once()

    assert ada.titles() == []


@pytest.mark.parametrize("outage", [False, True])
def test_corrections_and_resolutions_go_in_their_originals_request(ada, proxy, outage):
    subject = str(uuid4())
    first = ada.tell("Asked", subject=subject)
    backlog()
    ada.tell("Reminded", subject=subject)
    correct(first.event_id, "Asked nicely", subject=subject)
    resolve(subject)
    ada.tell("Asked again", subject=subject)
    if outage:
        proxy.will(lose_the_request)
        with pytest.raises(CommandError):
            relay_once()
        proxy.requests.clear()

    relay_once()

    assert batches(proxy)[0][:4] == ["Asked", "Asked nicely", "Reminded", "Done"]
    assert sum(map(len, batches(proxy))) == 255
    assert resolutions(ada) == {"Asked nicely": "Done", "Reminded": "Done", "Asked again": None}


def test_a_full_batch_does_not_part_an_event_from_its_resolution(ada, proxy):
    backlog(99)
    resolve(ada.tell("Asked", subject=uuid4()).subject)

    relay_once()

    assert batches(proxy) == [["Other"] * 99, ["Asked", "Done"]]


def test_after_a_failure_no_request_is_larger_than_an_event_may_be(ada, proxy):
    large = {"attributes": {"blob": "x" * 300_000}}
    correct(ada.tell("Wrong", **large).event_id, "Right", **large)
    proxy.will(answer(413))
    with pytest.raises(CommandError):
        relay_once()

    relay_once()

    assert batches(proxy) == [["Wrong", "Right"], ["Wrong"], ["Right"]]


@concurrently
def test_a_resolution_covers_an_original_that_commits_late(ada):
    subject = str(uuid4())
    with uncommitted(lambda: ada.tell("Late", subject=subject)):
        resolve(subject)
        relay_once()
    ada.tell("Next round", subject=subject)

    relay_once()

    assert resolutions(ada) == {"Late": "Done", "Next round": None}


@pytest.mark.parametrize(
    ("since", "expected"),
    [
        (lambda ada, done: None, {"Asked": "Done"}),
        (lambda ada, done: ada.tell("Next round", subject=done.subject), {"Next round": None}),
        (lambda ada, done: retract(done.event_id), {}),
    ],
)
def test_an_event_that_is_sent_again_after_its_resolution_is_never_open(ada, proxy, since, expected):
    asked = ada.tell("Asked", subject=uuid4())
    proxy.will(refuse_all(1))
    relay_once()
    done = resolve(asked.subject)
    relay_once()
    since(ada, done)
    relay_once()

    relay.send_again(OutboxEntry.objects.filter(pk=asked.pk))
    relay_once()

    assert resolutions(ada) == expected
    assert "Differences: 0" in command("messages_reconcile")


def test_an_idle_relay_reads_no_refused_rows(ada):
    with transaction.atomic():
        for _ in range(1000):
            ada.tell(tenant="elsewhere")
    relay_once()
    cursor = connection.cursor()
    cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")

    with CaptureQueriesContext(connection) as idle:
        assert not relay.work(relay.relay_client())

    assert len(idle) == 2
    for query in idle:
        if connection.vendor == "postgresql":
            cursor.execute(f"EXPLAIN ANALYZE {query['sql']}")
            assert "Rows Removed" not in str(cursor.fetchall())
        else:
            steps = []
            connection.connection.set_progress_handler(lambda steps=steps: steps.append(1), 1)
            cursor.execute(query["sql"]).fetchall()
            connection.connection.set_progress_handler(None, 1)
            assert len(steps) < 1000


def test_it_retracts_what_was_published_without_the_outbox(ada):
    id = str(uuid4())
    message = Message(source="/shop", tenant="shop", type="note", title="Direct", audience=Audience(people=[ada.id]))
    connect().publish(message.with_id(id))

    retract(id)
    relay_once()

    assert connect().receipt("/shop", id).delivery.state == "retracted"
    publish(message, id=id)
    relay_once()
    assert states() == ["sent", "sent"]  # The same content as the client's, so a replay.


def test_an_event_that_the_contract_refuses_raises_at_the_call(ada):
    for fields, error, named in [
        ({"title": ""}, Invalid, "/data/title"),
        ({"titel": "Hello"}, Invalid, "/data/titel"),
        ({"to": None}, Invalid, "/data/audience"),
        ({"to": [True]}, Invalid, "/data/audience/people/0"),
        ({"tenant": None}, Invalid, "/tenant"),
        ({"url": "/invoices/7"}, Invalid, "/data/url"),
        ({"deliver_at": datetime.fromisoformat("2030-01-01T08:00")}, Invalid, "/data/deliver_at"),
        ({"translations": {"not a tag": {"title": "Hello"}}}, Invalid, "/data/translations"),
        ({"body": "a\0b"}, Malformed, "/data/body"),
        ({"attributes": {"blob": "x" * 600_000}}, TooLarge, "512 KiB"),
        ({"to": User()}, ValueError, "Save it first"),
        ({"audience": {"people": ["grace"]}}, TypeError, "either"),
    ]:
        with pytest.raises(error, match=named):
            ada.tell(**fields)
    with pytest.raises(Invalid, match="/id"):
        retract("x" * 256)

    assert states() == []


def test_djangos_values_just_work(ada):
    one, two = User.objects.create(pk=10, username="one"), User.objects.create(pk=9, username="two")
    id, yes = uuid4(), gettext_lazy("Yes")
    connect().put_people("shop", [{"id": "9"}, {"id": "10"}])
    with translation.override("pl"):
        entry = publish(
            id=id,
            type="note",
            subject=42,
            title=yes,
            language="fr",
            to=[ada.id, SimpleLazyObject(lambda: one), two.pk],
            audience=Audience(except_=User.objects.order_by("pk")),
            actor=Actor(one.pk, yes),
            actions=[Action(yes, "https://shop.example/")],
            attributes={"key": id, "total": Decimal("1.50"), "count": 3, "huge": 1e16, "word": yes, "none": None},
            translations={"de": {"title": yes}},
        )

    relay_once()

    data, [item] = json.loads(entry.event)["data"], ada.items()
    assert data["audience"] == {"people": [ada.id, "10", "9"], "except": ["10", "9"]}
    assert data["translations"] == {"de": {"title": "Ja"}}
    assert (item["publication_id"], item["subject"], item["title"]) == (str(id), "42", "Oui")
    assert item["actor"] == {"id": "10", "name": "Oui"}
    assert item["attributes"] == {
        "key": str(id),
        "total": "1.50",
        "count": 3,
        "huge": 1e16,
        "word": "Oui",
        "none": None,
    }


def stored(entry):
    return json.loads(entry.event)["data"]


def test_only_a_model_of_people_names_a_person(ada, settings, fake_outbox):
    user, group = User.objects.create(pk=7, username="seven"), Group.objects.create(pk=7, name="staff")
    user.groups.add(group)
    groups = Group.objects.all()
    mistakes = [{"to": to} for to in (group, [user, group], {group}, groups, SimpleLazyObject(lambda: group))]
    mistakes += [
        {"to": groups.none()},
        {"to": groups.values_list("pk", flat=True)},
        {"to": User.objects.values_list("groups", flat=True)},
        {"to": None, "audience": {"people": groups}},
        {"audience": Audience(except_=[group])},
        {"audience": {"except": groups}},
        {"actor": Actor(group, "Staff")},
    ]

    for fields in mistakes:
        with pytest.raises(TypeError, match=r"auth\.Group is not a model of people.*PEOPLE"):
            ada.tell(**fields)
    with pytest.raises(TypeError, match=r"auth\.Group"):
        fake_outbox.sent(to=group)
    with pytest.raises(TypeError, match="anonymous"):
        ada.tell(to=SimpleLazyObject(AnonymousUser))
    assert states() == []

    settings.MESSAGES = settings.MESSAGES | {"PEOPLE": ["auth.Group"]}
    for fields in [*mistakes, {"to": user}]:
        ada.tell(**fields)
    assert len(fake_outbox.sent(to=group)) == 9


@isolate_apps("invoices")
def test_a_user_is_named_in_any_of_djangos_ways(ada):
    class Staff(User):
        class Meta:
            app_label, proxy = "invoices", True

    class Courier(User):
        badge = models.IntegerField(primary_key=True)

        class Meta:
            app_label = "invoices"

    user = User.objects.create(pk=7, username="7")
    user.groups.add(group := Group.objects.create(pk=8, name="staff"))
    LogEntry.objects.create(user=user, action_flag=1, object_repr="7")

    for to in [
        Staff.objects.get(),
        Staff.objects.all(),
        Courier(badge=99, id=7),
        group.user_set.all(),
        (each for each in [user]),
        User.objects.values_list("pk", flat=True),
        User.objects.values_list("username", flat=True),
        Group.objects.values_list("user", flat=True),
        LogEntry.objects.values_list("user_id", flat=True),
        LogEntry.objects.values_list("object_repr", flat=True),
    ]:
        assert stored(ada.tell(to=to))["audience"] == {"people": ["7"]}
    assert stored(ada.tell(to=None, audience={"groups": [group]}))["audience"] == {"groups": ["8"]}


def test_the_main_text_is_in_the_events_language_whichever_is_active(ada, settings):
    settings.LANGUAGE_CODE, yes = "en", gettext_lazy("Yes")
    with translation.override("pl"):
        ada.tell(yes)
        ada.tell(yes, language="de")
        everywhere = ada.tell(yes, translations={tag: {"title": yes} for tag in ("en", "pl")})
        reworded = ada.tell(yes, translations={"EN": {"title": "Aye"}})
        labelled = ada.tell(actions=[Action(yes, "https://shop.example/")])
        literal = ada.tell("Hallo", attributes={"path": reverse_lazy("admin:index")})
        assert translation.get_language() == "pl"

    relay_once()

    shown = [(item["title"], item["language"]) for item in ada.items()]
    assert shown[:4] == [("Yes", "en"), ("Ja", "de"), ("Yes", "en"), ("Aye", "en")]
    assert (stored(everywhere)["language"], stored(everywhere)["translations"]) == ("en", {"pl": {"title": "Tak"}})
    assert [stored(entry).get("language") for entry in (reworded, labelled, literal)] == [None, "en", None]


def test_a_sensitive_event_is_blanked_once_it_is_accepted(ada, admin_client):
    reset = ada.tell("Code 4711", type="password.reset")
    publish(type="password.reset", title="Code 4712", replaces=reset.event_id)
    plain, refused = ada.tell("Plain"), ada.tell("Code 4713", type="password.reset", id=reset.event_id)

    relay_once()

    assert ada.titles() == ["Code 4712", "Plain"]
    assert "Code 47" not in str(list(OutboxEntry.objects.filter(state="sent").values()))
    assert "Code 47" not in admin_client.get(f"{ADMIN}{refused.pk}/change/").text
    refused.delete()
    assert "compared: 3. Differences: 0" in command("messages_reconcile")
    page = admin_client.post(ADMIN, {"action": "send_again", "_selected_action": [reset.pk, plain.pk]}, follow=True)
    assert "Put back in line: 1." in page.text and "content is gone: 1." in page.text
    assert states() == ["sent", "sent", "waiting"]

    OutboxEntry.objects.filter(pk=reset.pk).update(event_id="lost-in-a-restore")
    with pytest.raises(CommandError, match=r"Differences: 1\. Put back in line: 0"):
        call_command("messages_reconcile", "--resend", stdout=(output := io.StringIO()))
    assert output.getvalue().startswith("lost: publish /shop lost-in-a-restore")


def test_a_refused_event_shows_in_the_admin_and_stops_no_other(ada, admin_client):
    sent = ada.tell("A secret")
    conflict = ada.tell("<b>Other</b>", id=sent.event_id)
    ada.tell(tenant="elsewhere")
    ada.tell("After")

    relay_once()

    assert (states(), ada.titles()) == (["sent", "refused", "refused", "sent"], ["A secret", "After"])
    listed = admin_client.get(ADMIN, {"state__exact": "refused"}).text
    assert "409 identity-conflict" in listed and "not enrolled" in listed
    assert "&lt;b&gt;Other" in admin_client.get(f"{ADMIN}{conflict.pk}/change/").text
    assert "A secret" not in admin_client.get(f"{ADMIN}{sent.pk}/change/").content.decode()


def test_sending_again_takes_the_retraction_along_and_needs_its_permission(ada, proxy, client):
    entry = ada.tell()
    proxy.will(refuse_all(1))
    relay_once()
    retract(entry.event_id)
    proxy.will(refuse(403, "forbidden"))
    relay_once()
    client.force_login(staff := User.objects.create(username="staff", is_staff=True))

    for permission, expected in [("view", "refused"), ("change", "waiting")]:
        staff.user_permissions.add(Permission.objects.get(codename=f"{permission}_outboxentry"))
        client.post(ADMIN, {"action": "send_again", "_selected_action": entry.pk})
        assert states() == [expected] * 2
    relay_once()

    assert (states(), ada.titles()) == (["cancelled"] * 2, [])


def test_reconciling_names_each_difference_and_resends_what_the_server_lost(ada):
    kept, changed, stranger = ada.tell("Kept"), ada.tell("Changed"), ada.tell(to="stranger")
    relay_once()
    ada.items()
    OutboxEntry.objects.filter(pk=changed.pk).update(event=changed.event.replace("Changed", "Other"))
    # As after the server was restored from a backup.
    lost = [ada.tell("Lost"), retract(kept.event_id)]
    OutboxEntry.objects.filter(pk__in=[each.pk for each in lost]).update(state="sent", sent_at=timezone.now())
    refused, held = ada.tell(tenant="elsewhere"), retract("never")
    relay_once()
    overdue = ada.tell("Overdue")
    OutboxEntry.objects.filter(pk=overdue.pk).update(created_at=timezone.now() - timedelta(hours=9))

    with pytest.raises(CommandError, match=r"compared: 8\. Differences: 7"):
        call_command("messages_reconcile", "--hours=1", stdout=(output := io.StringIO()))

    kinds = ["different", "incomplete", "missing", "missing", "refused", "held", "overdue"]
    expected = zip(kinds, [changed, stranger, *lost, refused, held, overdue], strict=True)
    assert [line.partition(". ")[0] for line in output.getvalue().splitlines()] == [f"{a}: {b}" for a, b in expected]
    OutboxEntry.objects.filter(pk__in=[each.pk for each in (changed, stranger, refused, held, overdue)]).delete()
    assert "Put back in line: 2" in command("messages_reconcile", "--resend")
    relay_once()
    assert "Differences: 0" in command("messages_reconcile")
    assert ada.titles() == ["Changed", "Lost"]


def test_only_what_was_finished_long_ago_is_deleted(ada, monkeypatch):
    ada.tell(), retract("never")
    correct(ada.tell(tenant="elsewhere").event_id, "Held for a refused one")
    OutboxEntry.objects.update(created_at=timezone.now() - timedelta(days=30))
    relay_once()

    for days, left in [(6, ["sent", "held", "refused", "held"]), (8, ["held"])]:
        monkeypatch.setattr(timezone, "now", lambda days=days: datetime.now(UTC) + timedelta(days=days))
        relay_once()
        assert states() == left


def test_an_outbox_of_the_first_schema_is_carried_on(ada, monkeypatch):
    ada.tell(tenant="elsewhere")
    relay_once()
    OutboxEntry.objects.update(sent_at=None)
    subject = ada.tell("Asked", subject=uuid4()).subject
    resolve(subject)

    command("migrate", "messages_django", "0001")
    command("migrate")

    waiting = OutboxEntry.objects.filter(state="waiting").order_by("pk")
    assert list(waiting.values_list("subject", "resolves")) == [(subject, None), (subject, ["note"])]
    monkeypatch.setattr(timezone, "now", lambda: datetime.now(UTC) + timedelta(days=8))
    relay_once()
    assert states() == ["sent", "sent"]


def test_mistaken_settings_are_named(settings):
    for given, named in [
        ({"SORCE": "/shop"}, "no key SORCE"),
        ({"PEOPLE": ["shop.Nobody"]}, "PEOPLE.*shop.Nobody"),
        ({"PEOPLE": "auth.Group"}, "PEOPLE.*list"),
    ]:
        settings.MESSAGES = given
        with pytest.raises(SystemCheckError, match=named):
            command("check")
    for given, named in [({}, "Set MESSAGES"), ({"URL": "localhost", "TOKEN": "t"}, "base URL")]:
        settings.MESSAGES = given
        with pytest.raises(CommandError, match=named):
            relay_once()


@contextmanager
def running(*arguments, **variables):
    process = subprocess.Popen([sys.executable, *arguments], env=os.environ | variables)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def test_the_command_outlasts_an_outage_of_either_side_and_stops_when_asked(ada, proxy):
    proxy.will(lose_the_answer)
    ada.tell("First")

    with running("manage.py", "messages_relay", SHOP_MESSAGES_URL=proxy.url) as process:
        eventually(lambda: states() == ["sent"])
        if connection.vendor == "postgresql":
            others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            connection.cursor().execute(f"SELECT pg_terminate_backend(pid) {others}")
        ada.tell("Second")
        eventually(lambda: states() == ["sent"] * 2)

    assert (process.returncode, ada.titles()) == (0, ["First", "Second"])


def test_celery_runs_the_relay_on_the_examples_schedule(ada):
    ada.tell()
    # A broker in memory serves only one process, so beat runs on a thread of the worker's.
    worker = (
        "from shop.celery import app; app.conf.broker_url = 'memory://';"
        "from celery.beat import EmbeddedService; EmbeddedService(app, thread=True).start();"
        "app.worker_main(['--quiet', 'worker', '--pool=solo'])"
    )

    with running("-c", worker):
        eventually(lambda: states() == ["sent"])

    assert ada.titles() == ["Hello"]


@pytest.mark.django_db
def test_the_fixture_relays_to_a_fake_and_fails_on_a_refusal(fake_outbox, proxy):
    user = User.objects.create(username="ada")
    entry = publish(type="note", title="Hello", to=user)
    correct(entry.event_id, "Better")
    retract(publish(type="note", title="Withdrawn", to=user).event_id)

    assert [sent.title for sent in fake_outbox.sent(to=user)] == ["Better"]
    assert (len(fake_outbox.events), proxy.requests) == (2, [])
    with pytest.raises(NotFound):
        connect().receipt("/shop", "never")
    publish(id=entry.event_id, type="note", title="Other", to=user)
    with pytest.raises(AssertionError, match="identity-conflict"):
        fake_outbox.sent()


def test_files_are_stored_with_the_transaction_and_uploaded_by_the_relay(ada, proxy, tmp_path):
    (path := tmp_path / "invoice.pdf").write_bytes(b"\xff\x00")
    files = [Attachment(path=path), Attachment(content=b"", name=gettext_lazy("Empty"))]
    with transaction.atomic():
        ada.tell("Rolled back", attachments=files)
        transaction.set_rollback(True)
    ada.tell(attachments=files)
    path.unlink()
    assert (OutboxFile.objects.count(), proxy.requests) == (2, [])

    relay_once()
    relay.send_again(OutboxEntry.objects.all())
    relay_once()

    [item] = ada.items()
    downloaded = [
        (each["name"], HTTP.get(SERVER + httpx.URL(each["url"]).path).content) for each in item["attachments"]
    ]
    assert (downloaded, states()) == ([("invoice.pdf", b"\xff\x00"), ("Empty", b"")], ["sent"])
    OutboxEntry.objects.update(sent_at=timezone.now() - timedelta(days=8))
    relay.prune()
    assert not OutboxFile.objects.exists()


def test_files_go_when_their_event_is_blanked_and_a_refused_one_holds_up_nothing(ada, proxy):
    files = {name: {"attachments": [Attachment(content=name.encode(), name="a")]} for name in "abcd"}
    ada.tell(**files["a"])
    ada.tell(type="password.reset", **files["b"])
    ada.tell(**files["c"])
    proxy.faults.append(answer(413, b"<h1>Too large</h1>"))
    relay_once()
    retract(ada.tell(**files["d"]).event_id)
    relay_once()

    assert states()[:4] == ["refused", "sent", "sent", "cancelled"]
    assert sorted(bytes(each.content) for each in OutboxFile.objects.all()) == [b"a", b"c"]


@pytest.mark.parametrize(("sizes", "error"), [([7 * 2**20 + 1], TooLarge), ([2**22] * 2, Invalid), ([1] * 6, Invalid)])
def test_files_past_a_limit_are_refused_at_the_call(sizes, error):
    with pytest.raises(error):
        publish(type="note", title="A", to=[], attachments=[Attachment(content=bytes(n), name="a") for n in sizes])

    assert (states(), OutboxFile.objects.count()) == ([], 0)


def test_the_fake_outbox_takes_files_and_an_event_with_no_title(fake_outbox):
    file = Attachment(content=b"%PDF", name="a.pdf", content_type="application/pdf")
    publish(type="invoice", attributes={"total": 1}, to="ada", attachments=[file])

    assert [(each.title, each.attachments) for each in fake_outbox.sent(to="ada")] == [(None, [file])]
