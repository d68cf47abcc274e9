"""Work in every state, much of it unfinished, and the check that it has come through whole."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from unittest.mock import patch

from django.test import override_settings
from django.utils import timezone

from digests.models import Digest, Entry
from digests.operations import release_quarantined
from digests.sending import dispatcher
from messages_project.core.caching import forget_configuration
from messages_project.core.queue.wakeups import Queue
from messages_project.monitoring import counters
from messages_project.monitoring.audit import audit
from messages_project.setup.applying import apply_setup
from publications.delivery.discovery import discover
from tests.support import world
from tests.support.clients import Follower, Person, Publisher, event, identity, ok
from tests.support.environment import scratch_folder
from tests.support.mail import MailServer
from tests.support.recounting import assert_statistics_equal_outcomes
from tests.support.threads import assert_threads_equal_items, threads
from tests.support.workers import Clock, Workers

FILLED_AT, SOON = "2027-03-01T12:00:00Z", "2027-03-01T12:05:00Z"
NEXT_DAY, NEXT_WEEK = "2027-03-02T13:00:00Z", "2027-03-08T13:00:00Z"

# Each of these people is named after the state of their digest, or the reason why they are skipped.
DIGESTED = ["retried", "abandoned", "deferred", "closed", "rendered", "quarantined", "summarized"]
SKIPPED = ["inactive", "inbox-off", "mail-off", "no-address"]

EVENTS = {
    each["id"]: each
    for each in [
        event("Läs mig ✓", id="read", type="alert", groups=["finance"], attributes={"total": 1.5}),
        event("Buffered", id="buffered", body="Two\nlines", subject="invoice/7"),
        event("Retracted", id="retracted"),
        event("Unswept", id="unswept"),
        event("Incomplete", id="incomplete", people=["grace", "nobody"]),
        event("Scheduled", id="scheduled", deliver_at="2027-03-02T12:00:00Z"),
        event("Unprocessed", id="unprocessed", people=["ada", *SKIPPED]),
        event("Waiting", id="waiting", subject="invoice/7"),
        event("Snoozed", id="snoozed", people=["grace"], subject="invoice/8"),
        event("Archived", id="archived", people=["grace"]),
        event("Skipped", id="skipped", people=SKIPPED),
        event("Retried", id="retried", type="alert", people=["retried"]),
        event("Abandoned", id="abandoned", type="alert", people=["abandoned"]),
        event("Deferred", id="deferred", type="alert", people=["deferred"]),
        event("Rendered", id="rendered", type="alert", people=["rendered"]),
        event("Closed", id="closed", people=["closed"]),
        event("Quarantined", id="quarantined", type="broken", people=["quarantined"]),
        event("Beside it", id="beside", people=["quarantined"]),
        event("Summarized", id="summarized", people=["summarized"]),
        event("To summarize", id="to-summarize", people=["summarized"]),
        event("Failed", id="failed", type="alert", tenant="globex"),
        event("Kept", id="kept", tenant="globex"),
        event("Spilled", id="spilled", tenant="globex"),
    ]
}
BROADCASTS = {
    id: event(title, id=id, tenant=None, source="/status", roles=["admin"], tenants="all")
    for id, title in {"broadcast": "Broadcast", "childless": "Childless"}.items()
}

# What is still to be mailed when `fill` ends, and so all that may be mailed afterwards.
MAIL_TO_COME = {
    "ada@example.org": ["Broadcast", "Buffered", "Childless", "New", "Scheduled", "Unprocessed", "Waiting"],
    "grace@example.org": ["Archived", "Incomplete", "Snoozed"],
    "nobody@example.org": ["Incomplete"],
    "inbox-off@example.org": ["Skipped", "Unprocessed"],
    "retried@example.org": ["Retried"],
    "abandoned@example.org": ["Abandoned"],
    "deferred@example.org": ["Deferred"],
    "closed@example.org": ["Closed"],
    "rendered@example.org": ["Rendered"],
    "quarantined@example.org": ["Quarantined"],
    "ada@globex.example": ["Failed", "Spilled"],
}


def at(instant):
    return patch.object(timezone, "now", return_value=Clock(instant).now)


@contextmanager
def mail_server():
    with MailServer() as server, override_settings(EMAIL_URL=server.url):
        yield server


@contextmanager
def _broken_template():
    template = (folder := scratch_folder()) / "categories/broken/entry.html"
    template.parent.mkdir(parents=True)
    template.write_text("{% if %}")
    with override_settings(TEMPLATES_DIR=str(folder)):
        forget_configuration()
        yield
    forget_configuration()


class DyingAdapter:
    """It sends nothing. Its result is then dropped, as if its worker had died."""

    def __init__(self, url):
        pass

    def send(self, outgoing):
        raise SystemExit

    def close(self):
        pass


def _publisher_of(sent):
    return Publisher("billing" if sent["tenant"] == "acme" else "rival")


def _operators():
    return Publisher("backend"), Publisher("rival", "globex")


def _digests():
    return [digest for operator in _operators() for digest in operator.digests()]


def _answers():
    people = [Person("ada"), Person("grace"), Person("summarized"), Person("ada", "globex")]
    return {
        "receipts": [ok(_publisher_of(each).receipt(each)) for each in EVENTS.values()],
        "outcomes": [_publisher_of(each).outcomes(each) for each in EVENTS.values()],
        "broadcasts": [_broadcast_receipt(each) for each in BROADCASTS.values()],
        "people": Publisher("backend").all("/tenants/acme/people"),
        "digests": _digests(),
        "items": [person.items() for person in people],
        "put_away": [people[1].items(status=status) for status in ("snoozed", "archived")],
        "counts": [person.counts() for person in people],
        "preferences": [ok(person.get("/preferences")) for person in people],
        "cursor": ok(people[0].get("/inbox/items"))["changes_cursor"],
    }


def _broadcast_receipt(sent):
    return ok(Publisher("status").get("/broadcasts/receipt", **identity(sent)))


def _publish(*ids):
    for id in ids:
        ok(_publisher_of(EVENTS[id]).publish(EVENTS[id]), 202)


def _close_buffer(operator, person):
    buffer = operator.digest(person=person, state="buffering")
    ok(operator.post(f"{operator.tenant}/digests/{buffer['id']}/transitions", {"to": "closed"}))


def _set_up():
    world.build()
    alerts = {"alert": {"email": "instant"}}
    world.configure(categories=alerts)
    limits = {"instant": {"max_send_attempts": 1}, "daily": {"max_buffer_events": 1}}
    world.configure("globex", categories=alerts, digests=limits)
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    for id in DIGESTED + SKIPPED:
        address = None if id == "no-address" else f"{id}@example.org"
        Publisher("backend").put_person(id, email=address, active=id != "inactive")
    Person("ada").prefer(timezone="Europe/Berlin", default={"email": "daily"})
    Person("deferred").prefer(quiet_hours={"from": "11:00", "until": "12:30"})
    Person("summarized").prefer(default={"inbox": "daily", "email": "off"})
    Person("inbox-off").prefer(default={"inbox": "off"})
    Person("mail-off").prefer(default={"email": "off"})


def _do_what_workers_finish():
    (backend, rival), ada, grace = _operators(), Person("ada"), Person("grace")
    _publish("read", "buffered", "retracted", "unswept", "incomplete", "scheduled", "snoozed", "archived", "skipped")
    _publish("retried", "deferred", "closed", "quarantined", "beside", "summarized", "failed", "kept", "spilled")
    ok(Publisher("status").post("/broadcasts", BROADCASTS["broadcast"]), 202)
    Workers().drain()
    ok(Publisher("billing").retract(EVENTS["retracted"]))
    _close_buffer(backend, "quarantined")
    _close_buffer(backend, "summarized")
    with _broken_template():
        Workers().drain()
    ada.change(ada.items(type="alert")[0], read=True)
    items = {item["title"]: item for item in grace.items()}
    grace.change(items["Snoozed"], snoozed_until="2027-03-02T09:00:00Z")
    grace.change(items["Archived"], archived=True)
    _close_buffer(rival, "ada")


def _leave_work_half_done():
    _publish("abandoned")
    Workers().drain(Queue.DELIVERY, Queue.DIGESTS)
    with (
        override_settings(MAIL_ADAPTER=f"{__name__}.DyingAdapter"),
        patch.object(dispatcher, "store_results", lambda *_: []),
    ):
        Workers().drain(Queue.MAIL)
    _publish("rendered", "to-summarize")
    Workers().drain(Queue.DELIVERY, Queue.DIGESTS)
    _close_buffer(Publisher("backend"), "closed")
    ok(Publisher("billing").retract(EVENTS["unswept"]))
    _publish("unprocessed")
    discover(now=timezone.now())
    _publish("waiting")
    ok(Publisher("status").post("/broadcasts", BROADCASTS["childless"]), 202)


def fill():
    """Fills an empty database. Returns what the API then says."""
    with at(FILLED_AT), mail_server() as server:
        _set_up()
        server.refused_addresses = {"retried@example.org", "ada@globex.example"}
        _do_what_workers_finish()
        server.refused_addresses = set()
        Workers().drain()
        _leave_work_half_done()
        return _answers()


def as_it_was(now, before):
    """Leaves out the members that answers have gained since."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {name: as_it_was(value, before[name]) for name, value in now.items() if name in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(as_it_was, now, before))
    return now


def _finish_the_work():
    backend, rival = _operators()
    with at(SOON):
        Publisher("billing").send("New")
        backend.put_person("nobody", email="nobody@example.org")
        ok(rival.post(f"{rival.tenant}/digests/carry-over", {"ids": [rival.digest(state="failed")["id"]]}))
        assert len(release_quarantined(Entry.objects.all(), close=True, actor="test", now=timezone.now()).entries) == 1
    for instant in (SOON, NEXT_DAY, NEXT_WEEK):
        with at(instant):
            Workers().drain()


def _titles_by_address(mails):
    titles = {"New", *(each["data"]["title"] for each in (EVENTS | BROADCASTS).values())}
    mailed = defaultdict(list)
    for mail in mails:
        mailed[mail.to] += [line for line in mail.text.splitlines() if line in titles]
    return {address: sorted(found) for address, found in mailed.items()}


def _assert_digests_finished(before, mails):
    after = {digest["id"]: digest for digest in _digests()}
    message_ids = [mail["Message-ID"] for mail in mails]
    assert {digest["state"] for digest in after.values()} == {"sent", "failed"}
    for was in before:
        now = after[was["id"]]
        if was["state"] in ("sent", "failed"):
            assert (now["state"], len(now["attempts"])) == (was["state"], len(was["attempts"]))
            continue
        outcomes = [attempt["outcome"] for attempt in now["attempts"]]
        assert outcomes == [*(attempt["outcome"] for attempt in was["attempts"]), "sent"]
        assert was["send_token"] in (None, now["send_token"]) and was["render_hash"] in (None, now["render_hash"])
        assert sum(now["send_token"] in each for each in message_ids) == (now["channel"] == "email")


def _assert_inboxes_caught_up(cursor):
    changes = Follower(Person("ada"), cursor).catch_up()
    arrived = [change["item"]["title"] for change in changes if change["op"] == "upsert"]
    assert sorted(arrived) == ["Childless", "New", "Scheduled", "Unprocessed", "Waiting"]
    assert [title for title in arrived if title in ("Waiting", "New", "Scheduled")] == ["Waiting", "New", "Scheduled"]
    assert [change["op"] for change in changes].count("remove") == 1
    assert Person("ada").titles(subject="invoice/7") == ["Waiting", "Buffered"]
    assert [thread["count"] for thread in threads(Person("ada"), subject="invoice/7")] == [2]
    assert_threads_equal_items(Person("ada"))
    assert Person("grace").titles(status="unread") == ["Snoozed", "Incomplete", "Läs mig ✓"]
    assert Person("grace").titles(status="archived") == ["Archived"]
    assert Person("nobody").titles() == ["Incomplete"]
    summaries = [[entry["title"] for entry in item["entries"]] for item in Person("summarized").items()]
    assert summaries == [["To summarize"], ["Summarized"]]


def _assert_deliveries_ended():
    for id, sent in EVENTS.items():
        expected = "retracted" if id in ("retracted", "unswept") else "complete"
        assert _publisher_of(sent).delivery(sent)["state"] == expected, id
    for sent in BROADCASTS.values():
        receipt = _broadcast_receipt(sent)
        assert (receipt["delivery"]["state"], len(receipt["children"])) == ("complete", 2)
    for id, others in (("skipped", 0), ("unprocessed", 1)):
        outcomes = Publisher("billing").outcomes(EVENTS[id])
        assert outcomes["inbox"] == {"ineligible": 1, "off": 1, "unread": 2 + others}
        assert outcomes["email"] == {"ineligible": 1, "off": 1, "no_address": 1, "sent": 1 + others}


def _assert_counters_equal_the_ledger():
    finished = Counter(
        ("digests", *row) for row in Digest.objects.exclude(finished_at=None).values_list("channel", "state")
    )
    assert {key: count for key, count in counters.totals().items() if key[0] == "digests"} == finished


def assert_whole(answers):
    """The API says what it said, identities are remembered, and the unfinished work gets done, once."""
    with at(FILLED_AT):
        assert as_it_was(_answers(), answers) == answers
        assert not any(audit().values())
        ok(Publisher("billing").publish(EVENTS["read"]), 200)
        ok(Publisher("billing").publish(event("Other content", id="read")), 409)
    with mail_server() as server:
        _finish_the_work()
    with at(NEXT_WEEK):
        assert _titles_by_address(server.calls) == MAIL_TO_COME
        _assert_digests_finished(answers["digests"], server.calls)
        _assert_inboxes_caught_up(answers["cursor"])
        _assert_deliveries_ended()
        assert_statistics_equal_outcomes()
        _assert_counters_equal_the_ledger()
        assert not any(audit().values())
