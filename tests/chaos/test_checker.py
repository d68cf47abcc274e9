"""The checker, on histories written for the purpose."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from chaos.checker import check
from chaos.faults import KINDS, schedule
from chaos.history import (
    Attempt,
    Batch,
    Change,
    Event,
    History,
    Item,
    Mark,
    Mute,
    Notification,
    Offer,
    Pause,
    Read,
    Receipt,
    Record,
    Retraction,
    Send,
)
from chaos.verdict import Verdict
from tests.support.environment import ROOT

KEPT, GONE = "hook-1", "hook-2"
ITEM, GONE_ITEM = Item("1", "message", (KEPT,)), Item("2", "message", (GONE,))
MAIL = Send("email", "first", "ada", "ada@test", 3, (KEPT,), "accepted")
GONE_MAIL = Send("email", "second", "ada", "ada@test", 11, (GONE,), "accepted")


def tried(started, outcome):
    return Attempt("ada@test", started, outcome)


@pytest.fixture
def past():
    """Ada gets two publications. One is retracted at time 10, with a read and a mail of it under way."""
    return History(
        readers=["ada"],
        takers={"email": ["ada"], "chat": []},
        events={name: Event(name, ("ada",), 1, f"task/{name}", offered=1) for name in (KEPT, GONE)},
        offers=[Offer(KEPT, "rest", "accepted", "r1"), Offer(GONE, "amqp", "queued")],
        retractions=[Retraction(GONE, 10)],
        reads=[Read("ada", "feed", 9, (KEPT, GONE))],
        changes=[Change("ada", "1", ITEM), Change("ada", "2", GONE_ITEM), Change("ada", "2", None)],
        notifications=[Notification("n1", "hook", KEPT, "r1"), Notification("n2", "hook", GONE, "r2")],
        sends=[MAIL, GONE_MAIL],
        receipts={KEPT: Receipt("r1", "complete"), GONE: Receipt("r2", "retracted")},
        inboxes={"ada": [ITEM], "bob": []},
        unread={"ada": 1, "bob": 0},
        attempts={"email": {"first": [tried(2, "sent")], "second": [tried(9, "sent")]}},
    )


def amend(past, **additions):
    for name, more in additions.items():
        if name == "chat_attempts":
            rows = past.attempts.setdefault("chat", {})
        else:
            rows = past.attempts["email"] if name == "attempts" else getattr(past, name)
        rows.update(more) if isinstance(rows, dict) else rows.extend(more)
    return {violation[:2] for violation in check(past) if violation.subject not in ("records", "batches")}


def amended(name, held, shown, revision=0):
    """The kept event is corrected or resolved, and the feed and the list come to show that."""
    return {
        "events": {name: Event(name, (), 0, amends=KEPT, revision=revision)},
        "receipts": {name: Receipt("r4", "complete")},
        "notifications": [Notification("n4", "hook", name, "r4")],
        "held": {name: held},
        "changes": [Change("ada", "1", shown)],
        "inboxes": {"ada": [shown]},
    }


def corrected(held):
    return amended(REVISED, held, ITEM._replace(titles=(REVISED,)), revision=1)


def resolved(held):
    return amended(f"{KEPT}-done", held, ITEM._replace(resolved=(KEPT,)))


def chatted(*sends):
    """Each is from an attempt that began a moment before."""
    attempts = [Attempt(send.address, send.arrived - 0.5, "sent") for send in sends]
    return {"takers": {"chat": ["ada"]}, "sends": sends, "chat_attempts": {"chat": attempts}}


REVISED = f"{KEPT}-r1"
CHAT = Send("chat", "chat", "ada", "ada.1", 6, (KEPT,), "accepted")
SCHEDULED = {KEPT: Event(KEPT, ("ada",), 1, deliver_at=4)}
NEW = {"hook-3": Event("hook-3", ("bob",), 1)}
ALLOWED = {
    "nothing more": {},
    "an unanswered event that never shows": {"events": NEW, "offers": [Offer("hook-3", "rest", "unknown")]},
    "an unanswered retraction that did nothing": {"retractions": [Retraction(KEPT, None)]},
    "an unanswered mark that did nothing": {"marks": [Mark("ada", "1", False)]},
    "a notification again, with its id": {"notifications": [Notification("n1", "hook", KEPT, "r1")]},
    "a removal again, by the sweep": {"changes": [Change("ada", "2", None)]},
    "a mail again, after an unknown attempt": {
        "sends": [MAIL._replace(arrived=1.5, answer="none")],
        "attempts": {"first": [tried(1, "unknown"), tried(2, "sent")]},
    },
    "a mail after a refusal": {
        "sends": [MAIL._replace(arrived=1.5, answer="refused")],
        "attempts": {"first": [tried(1, "failed"), tried(2, "sent")]},
    },
    "earlier text in a read and a mail that began before the correction held": corrected(9.5),
    "earlier text that a partition delayed until after the retry": corrected(9.5)
    | {
        "takers": {"chat": ["ada"]},
        "sends": [CHAT._replace(arrived=11, titles=(REVISED,)), CHAT._replace(arrived=14)],
        "chat_attempts": {"chat": [Attempt("ada.1", 5, "unknown"), Attempt("ada.1", 10, "sent")]},
    },
    "the new text after a correction": corrected(9.5) | {"reads": [Read("ada", "list", 12, (REVISED,))]},
    "a corrected item again, by its announcement": corrected(9.5)
    | {"changes": [Change("ada", "1", ITEM._replace(titles=(REVISED,)))] * 2},
    "an item that is shown as resolved": resolved(9.5) | {"reads": [Read("ada", "list", 12, (KEPT,), (KEPT,))]},
    "no chat about what was resolved": resolved(9.5) | {"takers": {"chat": ["ada"]}},
    "no chat about what was muted": {"mutes": [Mute("ada", f"task/{KEPT}", 2.5)], "takers": {"chat": ["ada"]}},
    "no chat for someone whose addresses change": {"movers": ["ada"], "takers": {"chat": ["ada"]}},
    "a mail that began before a pause, and one after it": {"pauses": [Pause("ada", 2.5, 8)]},
    "a mail that began before its address was suppressed": {"suppressed": {"ada@test": 9.5}},
    "one chat message at each of two addresses": chatted(CHAT, CHAT._replace(address="ada.2")),
    "a corrected event that a chat message lists with no title": corrected(9.5)
    | chatted(CHAT._replace(arrived=12, titles=(), listed=(KEPT,))),
}
FORBIDDEN = {
    "items after correction": [corrected(9.5) | {"reads": [Read("ada", "list", 9.6, (KEPT,))]}],
    "changes after correction": [corrected(8)],
    "mails after correction": [
        corrected(9.5)
        | {"sends": [MAIL._replace(arrived=12)], "attempts": {"first": [tried(2, "unknown"), tried(11, "sent")]}}
    ],
    "chats after correction": [corrected(9.5) | chatted(CHAT._replace(arrived=12))],
    "items after resolution": [resolved(9.5) | {"reads": [Read("ada", "item", 9.6, (KEPT,))]}],
    "changes after resolution": [resolved(8)],
    "chats after resolution": [resolved(9.5) | chatted(CHAT._replace(arrived=12))],
    "items after mute": [
        {"events": {KEPT: Event(KEPT, ("ada",), 1, "task/1", offered=2.6)}, "mutes": [Mute("ada", "task/1", 2.5)]}
    ],
    "mails after mute": [{"mutes": [Mute("ada", f"task/{KEPT}", 1.5)]}],
    "mails during pause": [{"pauses": [Pause("ada", 1.5, 4)]}],
    "mails to a suppressed address": [{"suppressed": {"ada@test": 8}}],
    "chats to a suppressed address": [chatted(CHAT, CHAT._replace(address="ada.2")) | {"suppressed": {"ada.2": 5}}],
    "mails early": [{"events": SCHEDULED}],
    "items early": [
        {"events": {KEPT: SCHEDULED[KEPT]._replace(deliver_at=2)}, "reads": [Read("ada", "list", 1, (KEPT,), ended=1)]}
    ],
    "chats lost": [{"takers": {"chat": ["ada"]}}],
    "chats duplicated": [chatted(CHAT) | {"sends": [CHAT, CHAT]}],
    "publications lost": [
        {"events": NEW, "offers": [Offer("hook-3", "rest", "accepted", "r3")]},
        {"events": NEW, "offers": [Offer("hook-3", "amqp", "queued")]},
        {"receipts": {KEPT: Receipt("r1", "delivering")}},
    ],
    "publications duplicated": [
        {"offers": [Offer(KEPT, "rest", "accepted", "r1")]},
        {"offers": [Offer(KEPT, "rest", "replayed", "another")]},
    ],
    "publications unexpected": [
        {"offers": [Offer(KEPT, "rest", "conflict")]},
        {"offers": [Offer(KEPT, "rest", "replayed", "r1", altered=True)]},
        {"receipts": {GONE: Receipt("r2", "complete")}},
    ],
    "items lost": [
        {"events": {KEPT: Event(KEPT, ("ada", "bob"), 2)}},
        {"receipts": {KEPT: Receipt("r1", "complete", reached=0)}},
    ],
    "items duplicated": [
        {"changes": [Change("ada", "3", Item("3", "summary", (KEPT,))), Change("ada", "3", None)]},
        {"receipts": {KEPT: Receipt("r1", "complete", reached=2)}},
    ],
    "items unexpected": [{"inboxes": {"bob": [ITEM]}, "unread": {"bob": 1}}, {"unread": {"ada": 2}}],
    "items after retraction": [{"reads": [Read("ada", "list", 10.1, (GONE,))]}],
    "changes lost": [
        {"changes": [Change("ada", "1", None)]},
        {"marks": [Mark("ada", "1", True)]},
        {"marks": [Mark("ada", "1", True)], "inboxes": {"ada": [ITEM._replace(read=True)]}, "unread": {"ada": 0}},
    ],
    "changes duplicated": [
        corrected(9.5) | {"changes": [Change("ada", "1", ITEM._replace(titles=(REVISED,)))] * 3},
        {"changes": [Change("ada", "1", ITEM)]},
        {"changes": [Change("ada", "2", None)] * 2},
    ],
    "changes unexpected": [
        {
            "changes": [Change("ada", "2", GONE_ITEM._replace(read=True)), Change("ada", "2", None)],
            "marks": [Mark("ada", "2", True)],
        },
        {
            "changes": [Change("ada", "1", ITEM._replace(read=True))],
            "inboxes": {"ada": [ITEM._replace(read=True)]},
            "unread": {"ada": 0},
        },
    ],
    "changes after retraction": [{"reads": [Read("ada", "stream", 10.1, (GONE,))]}],
    "notifications lost": [
        {"offers": [Offer(KEPT, "amqp", "queued", altered=True)]},
        {"events": {"hook-3": Event("hook-3", (), 0)}, "receipts": {"hook-3": Receipt("r3", "complete")}},
    ],
    "notifications duplicated": [{"notifications": [Notification("another", "hook", KEPT, "r1")]}],
    "notifications unexpected": [
        {"notifications": [Notification("n3", "hook", "hook-3", "r3")]},
        {"notifications": [Notification("n3", "hook", KEPT, None)]},
        {"notifications": [Notification("n1", "queue", KEPT, "r1")]},
    ],
    "mails lost": [
        {"attempts": {"third": [tried(1, "sent")]}},
        {
            "takers": {"email": ["ada", "cyd"]},
            "events": {KEPT: Event(KEPT, ("ada", "cyd"), 2)},
        },
    ],
    "mails duplicated": [
        {"sends": [MAIL]},
        {"sends": [MAIL._replace(arrived=1.5)], "attempts": {"first": [tried(1, "failed"), tried(2, "sent")]}},
        {"sends": [MAIL._replace(token="third")], "attempts": {"third": [tried(1, "unknown")]}},
    ],
    "mails unexpected": [
        {"attempts": {"first": [tried(2, "failed")]}},
        {
            "sends": [Send("email", "third", "bob", "bob@test", 3, (KEPT,), "accepted")],
            "attempts": {"third": [Attempt("bob@test", 1, "sent")]},
        },
    ],
    "mails after retraction": [
        {"attempts": {"second": [tried(10.1, "sent")]}},
        {"attempts": {"second": [tried(9, "failed"), tried(10.1, "sent")]}},
        {
            "sends": [GONE_MAIL._replace(arrived=9.5, answer="none")],
            "attempts": {"second": [tried(9, "unknown"), tried(10.1, "sent")]},
        },
    ],
}


@pytest.mark.parametrize("case", ALLOWED)
def test_what_the_promises_allow_is_no_violation(past, case):
    assert amend(past, **ALLOWED[case]) == set()


@pytest.mark.parametrize(("name", "additions"), [(name, each) for name, cases in FORBIDDEN.items() for each in cases])
def test_each_violation_is_reported_as_its_own_kind_and_no_other(past, name, additions):
    assert amend(past, **additions) == {tuple(name.split(" ", 1))}


COMPLETED = Record("a", "completed", (KEPT,), state="complete")
SENT, SENT_GONE = Record("b", "sent", (KEPT,), "ada", "email"), Record("c", "sent", (GONE,), "ada", "email")
READ = Record("d", "read", (KEPT,), "ada", "inbox")
FEED = [COMPLETED, SENT, SENT_GONE, READ]


def feed(*records):
    """The follower and the subscriber got just what the feed holds."""
    batches = [Batch(str(place), (record,)) for place, record in enumerate(records)]
    return {"records": list(records), "followed": list(records), "batches": {"hook": batches}}


def pushed(*batches):
    return {"batches": {"hook": [Batch(id, tuple(records)) for id, *records in batches]}}


ACTIVITY = {
    "": [
        {},
        pushed(("1", COMPLETED, SENT), ("1", COMPLETED, SENT), ("2", SENT, SENT_GONE, READ)),
        feed(*FEED, Record("e", "completed", (GONE,), state="complete")),
        feed(*FEED[:-1], READ._replace(events=(KEPT, GONE)), SENT._replace(id="e", channel="inbox"))
        | {"summarised": ["ada"]},
        feed(COMPLETED, SENT, READ)
        | {"attempts": {"email": {"first": [tried(2, "sent")], "second": [tried(9, "unknown")]}}},
    ],
    "records lost": [
        {"followed": FEED[1:]},
        {"summarised": ["ada"]},
        feed(SENT, SENT_GONE, READ),
        feed(COMPLETED, SENT, READ),
        feed(COMPLETED, SENT, SENT_GONE),
    ],
    "records duplicated": [
        {"followed": [*FEED, READ]},
        {"records": [*FEED, READ]},
        *(feed(*FEED, record._replace(id="e")) for record in (COMPLETED, SENT, READ)),
    ],
    "records unexpected": [
        {"followed": [*FEED, READ._replace(id="e")]},
        feed(*FEED, SENT._replace(id="e", person="bob")),
        feed(*FEED, SENT._replace(id="e", channel="chat")),
        feed(*FEED, SENT._replace(id="e", type="bounced")),
        feed(*FEED, SENT._replace(id="e", type="failed")) | {"movers": ["ada"]},
        feed(*FEED, READ._replace(id="e", events=(GONE,))),
        feed(*FEED, COMPLETED._replace(id="e", events=("hook-3",))),
        feed(COMPLETED._replace(state="incomplete"), *FEED[1:]),
    ],
    "records out of order": [{"followed": FEED[::-1]}],
    "batches lost": [pushed(("1", COMPLETED), ("2", SENT_GONE, READ))],
    "batches duplicated": [pushed(("1", *FEED, READ))],
    "batches unexpected": [pushed(("1", COMPLETED), ("1", *FEED)), pushed(("1", *FEED, READ._replace(id="e")))],
    "batches out of order": [pushed(("2", SENT_GONE, READ), ("1", COMPLETED, SENT), ("2", SENT_GONE, READ))],
}


@pytest.mark.parametrize(("name", "changes"), [(name, each) for name, cases in ACTIVITY.items() for each in cases])
def test_the_activity_must_agree_with_what_clients_saw(past, name, changes):
    read = ITEM._replace(read=True)
    amend(
        past,
        marks=[Mark("ada", "1", True)],
        changes=[Change("ada", "1", read)],
        inboxes={"ada": [read]},
        unread={"ada": 0},
    )

    found = {f"{subject} {kind}" for subject, kind, _ in check(replace(past, **feed(*FEED) | changes))}

    assert found == {name} - {""}


def test_a_run_that_did_too_little_fails_with_no_violation(past):
    past.wrong_answers.append("500 to GET /inbox/items")

    verdict = Verdict(replace(past, **feed(COMPLETED, SENT, SENT_GONE)), faults=2)

    assert (verdict.violations, verdict.exit_status) == ([], 1)
    for trouble in ("accepted over REST, 1 of 15", "Only 0 of 2 faults landed", "The API answered 500"):
        assert trouble in str(verdict)


def test_the_checker_works_where_nothing_of_messages_and_no_library_can_be_imported(past, tmp_path):
    (tmp_path / "chaos").mkdir()
    for name in ("checker.py", "history.py"):
        shutil.copy(ROOT / "chaos" / name, tmp_path / "chaos")
    past.sends.append(MAIL)
    script = "import pickle, sys; from chaos.checker import check; print(check(pickle.load(sys.stdin.buffer)))"

    printed = subprocess.check_output([sys.executable, "-ES", "-c", script], cwd=tmp_path, input=pickle.dumps(past))

    assert check(past) and printed.decode().strip() == str(check(past))


def test_a_seed_fixes_the_schedule_and_every_kind_comes_before_any_comes_twice():
    assert schedule(7, 200) == schedule(7, 200) != schedule(8, 200)
    assert len(schedule(7, 200)) == 200
    assert {fault.kind for fault in schedule(7, len(KINDS))} == set(KINDS)
