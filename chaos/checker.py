"""Compares what clients were told with what they saw. It knows only the history, and nothing of the product."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, pairwise
from math import inf
from typing import Any, NamedTuple

from chaos.history import Attempt, History, Item, Record, Send

SUBJECTS = ("publications", "items", "changes", "notifications", "mails", "chats", "records", "batches")
CHANNELS = {"mails": "email", "chats": "chat"}

LOST, DUPLICATED, UNEXPECTED, EARLY = "lost", "duplicated", "unexpected", "early"
AFTER_RETRACTION, AFTER_CORRECTION, AFTER_RESOLUTION = "after retraction", "after correction", "after resolution"
AFTER_MUTE, DURING_PAUSE, SUPPRESSED = "after mute", "during pause", "to a suppressed address"
OUT_OF_ORDER = "out of order"
# Each kind of violation, and the subjects in which it is looked for.
KINDS = {
    **dict.fromkeys((LOST, DUPLICATED, UNEXPECTED), SUBJECTS),
    **dict.fromkeys((EARLY, AFTER_RETRACTION, AFTER_CORRECTION, AFTER_RESOLUTION), ("items", "changes", *CHANNELS)),
    AFTER_MUTE: ("items", *CHANNELS),
    **dict.fromkeys((DURING_PAUSE, SUPPRESSED), tuple(CHANNELS)),
    OUT_OF_ORDER: ("records", "batches"),
}

Findings = Iterator[tuple[str, str]]


class Violation(NamedTuple):
    subject: str
    kind: str
    detail: str


class _Fact(NamedTuple):
    """What a record says of one of its events."""

    type: str
    event: str
    person: str = ""
    channel: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


# What clients saw happen, each with whether it is certain to have a record. Otherwise it may have one.
Facts = Iterator[tuple[_Fact, bool]]


def check(history: History) -> list[Violation]:
    checker = _Checker(history)
    return [Violation(subject, *finding) for subject in SUBJECTS for finding in getattr(checker, subject)()]


def _grouped(rows: Iterable[Any], key: Callable[[Any], Hashable]) -> defaultdict[Any, list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _differences(name: str, got: list[Record], feed: list[Record]) -> Findings:
    """Between what someone got and the whole feed. A repeat is the caller's to judge."""
    firsts, places = dict.fromkeys(got), {record: place for place, record in enumerate(feed)}
    for record in feed:
        if record not in firsts:
            yield LOST, f"{name} never got {record}"
    for record in firsts:
        if record not in places:
            yield UNEXPECTED, f"{name} got {record}, which the feed does not hold"
    for earlier, later in pairwise(record for record in firsts if record in places):
        if places[earlier] > places[later]:
            yield OUT_OF_ORDER, f"{name} got {earlier.id} before {later.id}"


class _Checker:
    def __init__(self, history: History) -> None:
        self.history = history
        self.retracted_at: dict[str, float] = {}
        for retraction in history.retractions:
            if retraction.returned is not None:
                self.retracted_at.setdefault(retraction.event, retraction.returned)
        # A call that got no answer may have gone either way. The receipt says which, and all else must agree with it.
        self.standing = {
            event
            for event, receipt in history.receipts.items()
            if receipt.state != "retracted" and event not in self.retracted_at
        }
        accepted = (history.events[event] for event in history.receipts)
        self.amendments = _grouped((event for event in accepted if event.amends), lambda event: event.amends)
        self.muted_at: dict[tuple[str, str | None], float] = {}
        for person, subject, returned in history.mutes:
            self.muted_at[person, subject] = min(returned, self.muted_at.get((person, subject), inf))
        self.pauses = _grouped(history.pauses, lambda pause: pause.person)

    def original(self, title: str) -> str:
        """The event that a reader holds, who is shown this title."""
        event = self.history.events.get(title)
        return event.amends if event and event.amends and event.revision else title

    def events_in(self, shown: Item | Send) -> list[str]:
        return [self.original(title) for title in shown.titles]

    def carried_by(self, send: Send) -> list[str]:
        return [*self.events_in(send), *send.listed]

    def is_for(self, person: str, event: str) -> bool:
        return event in self.history.receipts and person in self.history.events[event].people

    def is_resolved(self, event: str) -> bool:
        return any(not amendment.revision for amendment in self.amendments[event])

    def may_be_called_off(self, event: str) -> bool:
        """A resolution ends a scheduled delivery, with nobody."""
        return self.is_resolved(event) and bool(self.history.events[event].deliver_at)

    def owed_to(self, person: str, *, as_item: bool = False) -> list[str]:
        """A resolution may stop all but an item of its own, and a mute may stop that too."""
        may_be_stopped = self.may_be_called_off if as_item else self.is_resolved
        return sorted(
            event
            for event in self.standing
            if self.is_for(person, event)
            and not may_be_stopped(event)
            and (person, self.history.events[event].subject) not in self.muted_at
        )

    def untimely(self, title: str, began: float, ended: float, *, shown_resolved: bool = False) -> Iterator[str]:
        """What is wrong with a read or a send of this title at that time."""
        history, event = self.history, self.original(title)
        if event not in history.events:
            return
        if ended < history.events[event].deliver_at:
            yield EARLY
        if self.retracted_at.get(event, inf) < began:
            yield AFTER_RETRACTION
        revisions = [each.revision for each in self.amendments[event] if history.held.get(each.id, inf) < began]
        if max(revisions, default=0) > history.events[title].revision:
            yield AFTER_CORRECTION
        if 0 in revisions and not shown_resolved:
            yield AFTER_RESOLUTION

    def is_muted(self, person: str, event: str, moment: float) -> bool:
        return self.muted_at.get((person, self.history.events[event].subject), inf) < moment

    def publications(self) -> Findings:
        history = self.history
        asked_to_retract = {retraction.event for retraction in history.retractions}
        for event, offers in _grouped(history.offers, lambda offer: offer.event).items():
            answers = Counter(offer.answer for offer in offers if not offer.altered)
            receipt = history.receipts.get(event)
            if answers["conflict"] or any(offer.altered and offer.receipt_id for offer in offers):
                yield UNEXPECTED, f"{event}: the same content was a conflict, or other content was not"
            if receipt is None:
                if answers.keys() - {"unknown"}:
                    yield LOST, f"{event} was {', '.join(answers)}, and has no receipt"
                continue
            if answers["accepted"] > 1 or {offer.receipt_id for offer in offers} - {"", receipt.id}:
                yield DUPLICATED, f"{event} was accepted more than once"
            if receipt.state == "retracted":
                if self.original(event) not in asked_to_retract:
                    yield UNEXPECTED, f"{event} is retracted, and nobody asked for that"
            elif event in self.retracted_at:
                yield UNEXPECTED, f"{event} was retracted, and its receipt says {receipt.state}"
            elif receipt.state != "complete":
                yield LOST, f"{event} is still {receipt.state}"

    def items(self) -> Findings:
        history = self.history
        changes = _grouped((change for change in history.changes if change.item), lambda change: change.person)
        for person, inbox in history.inboxes.items():
            held = Counter(event for item in inbox for event in self.events_in(item))
            holders = defaultdict(set)
            for item in [*inbox, *(change.item for change in changes[person])]:
                for event in self.events_in(item):
                    holders[event].add(item.id)
            for event in self.owed_to(person, as_item=person not in history.summarised):
                if not held[event]:
                    yield LOST, f"{person} never got {event}"
            for event, items in holders.items():
                if len(items) > 1 or held[event] > 1:
                    yield DUPLICATED, f"{person} got {event} more than once, in items {sorted(items)}"
                if not self.is_for(person, event) or (held[event] and event not in self.standing):
                    yield UNEXPECTED, f"{person} has {event}, which is not theirs to see"
                elif self.is_muted(person, event, history.events[event].offered):
                    yield AFTER_MUTE, f"{person} has {event}, whose subject they had muted"
            if (unread := sum(not item.read for item in inbox)) != history.unread[person]:
                yield UNEXPECTED, f"{person} has {unread} unread items, and a count of {history.unread[person]}"
        for event in sorted(self.standing):
            reached, meant = history.receipts[event].reached, history.events[event].audience
            spared = meant if self.may_be_called_off(event) else len(history.summarised) * self.is_resolved(event)
            if reached is not None and not meant - spared <= reached <= meant:
                yield LOST if reached < meant else DUPLICATED, f"{event} reached {reached} inboxes of {meant}"
        yield from self._untimely_reads("list", "item")

    def _untimely_reads(self, *ways: str) -> Findings:
        for read in self.history.reads:
            for title in read.titles if read.via in ways else ():
                for kind in self.untimely(title, read.began, read.ended, shown_resolved=title in read.resolved):
                    yield kind, f"{read.person} was shown {title} by the {read.via} route"

    def changes(self) -> Findings:
        history = self.history
        versions = _grouped(history.changes, lambda change: (change.person, change.id))
        marks = _grouped(history.marks, lambda mark: (mark.person, mark.item))
        final = {(person, item.id): item for person in history.readers for item in history.inboxes[person]}
        for key in sorted(versions.keys() | final.keys()):
            name = f"item {key[1]} of {key[0]}"
            seen: list[Item | None] = [change.item for change in versions[key]]
            last, actual = seen[-1] if seen else None, final.get(key)
            if last != actual:
                yield LOST, f"the feed left {name} as {last}, and the list has {actual}"
            if actual and not actual.read and any(mark.confirmed for mark in marks[key]):
                yield LOST, f"{name} was marked read, and is unread"
            # A summary is announced again for each sweep. A message is for each amendment, which the feed may have
            # shown ahead of its announcement, and its removal is if the feed had hidden the item before the sweep.
            if messages := [item for item in seen if item and item.kind == "message"]:
                repeats = len(messages) - len(set(messages)) + max(seen.count(None) - 2, 0)
                if repeats > len(self.amendments[self.events_in(messages[0])[0]]):
                    yield DUPLICATED, f"the feed gave the same change to {name} again"
            if None in seen and any(seen[seen.index(None) :]):
                yield UNEXPECTED, f"{name} came back after its removal"
            if any(item and item.read for item in seen) and not marks[key]:
                yield UNEXPECTED, f"{name} became read, and nobody marked it"
        yield from self._untimely_reads("feed", "stream")

    def notifications(self) -> Findings:
        history = self.history
        accepted = _grouped((each for each in history.notifications if each.receipt_id), lambda each: each.event)
        rejected = _grouped((each for each in history.notifications if not each.receipt_id), lambda each: each.event)
        refusable = [offer for offer in history.offers if offer.altered and offer.via == "amqp"]
        for event in sorted(history.receipts.keys() - accepted.keys()):
            yield LOST, f"the acceptance of {event} was never notified"
        for event in sorted({offer.event for offer in refusable if offer.answer == "queued"} - rejected.keys()):
            yield LOST, f"the rejection of an altered {event} was never notified"
        for event in sorted(rejected.keys() - {offer.event for offer in refusable}):
            yield UNEXPECTED, f"{event} was rejected with no cause"
        for event, copies in accepted.items():
            receipt = history.receipts.get(event)
            if not receipt or any(copy.receipt_id != receipt.id for copy in copies):
                yield UNEXPECTED, f"an acceptance of {event} was notified that its receipt does not show"
        for event, copies in [*accepted.items(), *rejected.items()]:
            if len({copy.id for copy in copies}) > 1:
                yield DUPLICATED, f"{event} was notified under more than one id"
            if any(not event.startswith(copy.subscriber) for copy in copies):
                yield UNEXPECTED, f"{event} was notified to another's subscriber"

    def mails(self) -> Findings:
        return self._sends(CHANNELS["mails"])

    def chats(self) -> Findings:
        return self._sends(CHANNELS["chats"])

    def _sends(self, channel: str) -> Findings:
        history = self.history
        sends, takers = [send for send in history.sends if send.channel == channel], history.takers.get(channel, [])
        carrying = defaultdict(list)
        for send in sends:
            for event in self.carried_by(send) if send.answer != "refused" else ():
                carrying[send.person, event].append(send)
        for person in sorted(set(takers) - set(history.movers)):
            for event in self.owed_to(person):
                if not any(send.answer == "accepted" for send in carrying.get((person, event), ())):
                    yield LOST, f"{person} was never sent {event}"
        for (person, event), copies in carrying.items():
            if len({send.token for send in copies}) > 1 or self.carried_by(copies[0]).count(event) > 1:
                yield DUPLICATED, f"{person} was sent {event} more than once, and not as a copy of one message"
            if person not in takers or not self.is_for(person, event):
                yield UNEXPECTED, f"{person} was sent {event}, which is not theirs to get"

        arrived, attempted = _grouped(sends, lambda send: (send.token, send.address)), defaultdict(list)
        for token, attempts in history.attempts.get(channel, {}).items():
            for attempt in attempts:
                attempted[token, attempt.address].append(attempt)
        for key in sorted(arrived.keys() | attempted.keys()):
            yield from self._copies(" to ".join(key), arrived[key], attempted[key])
            yield from self._untimely_sends(arrived[key], attempted[key])

    def _copies(self, name: str, sends: list[Send], attempts: list[Attempt]) -> Findings:
        outcomes = [attempt.outcome for attempt in attempts]
        copies = sum(send.answer != "refused" for send in sends)
        if "sent" in outcomes and not any(send.answer == "accepted" for send in sends):
            yield LOST, f"{name} is recorded as sent, and the provider never accepted it"
        if copies > outcomes.count("unknown") + ("sent" in outcomes):
            yield DUPLICATED if copies > 1 else UNEXPECTED, f"{name} arrived {copies} times, by attempts {outcomes}"

    def _untimely_sends(self, sends: list[Send], attempts: list[Attempt]) -> Findings:
        """A send is from the last attempt begun, or from an earlier one that is `unknown`: a partition can delay it.

        Each attempt can excuse one send. Those that need the earliest attempts choose first.
        """
        cases = []
        for send in sends:
            begun = [attempt for attempt in attempts if attempt.started <= send.arrived]
            possible = [each for each in begun if each.outcome == "unknown" or each == begun[-1]]
            excuses = [each for each in possible if not any(self._untimely_send(send, each.started))]
            cases.append((excuses[-1:], send.arrived, send, excuses, begun[-1].started if begun else send.arrived))
        unclaimed = list(attempts)
        for _, _, send, excuses, latest_start in sorted(cases):
            if free := [attempt for attempt in excuses if attempt in unclaimed]:
                unclaimed.remove(free[0] if free[-1].outcome == "unknown" else free[-1])
            else:
                yield from self._untimely_send(send, latest_start)

    def _untimely_send(self, send: Send, started: float) -> Findings:
        name = f"an attempt of {send.token} to {send.address}"
        if self.history.suppressed.get(send.address, inf) < started:
            yield SUPPRESSED, f"{name} began when that address was on the list"
        if any(pause.returned < started and send.arrived < pause.until for pause in self.pauses[send.person]):
            yield DURING_PAUSE, f"{name} began while {send.person} was away"
        for title in (*send.titles, *send.listed):
            for kind in self.untimely(title, started, send.arrived):
                if kind != AFTER_CORRECTION or title in send.titles:
                    yield kind, f"{name} carried {title}"
        for event in self.carried_by(send):
            if event in self.history.events and self.is_muted(send.person, event, started):
                yield AFTER_MUTE, f"{name} carried {event}"

    def records(self) -> Findings:
        history = self.history
        yield from _differences("the follower", history.followed, history.records)
        for name, records in (("the follower", history.followed), ("the second read", history.records)):
            for id, copies in _grouped(records, lambda record: record.id).items():
                if len(copies) > 1:
                    yield DUPLICATED, f"{name} got {id} {len(copies)} times"

        told = Counter(
            _Fact(record.type, event, record.person, record.channel)
            for record in dict.fromkeys(history.records)
            for event in record.events
        )
        certain, possible = set(), set()
        for fact, is_certain in chain(self._completions(), self._first_reads(), self._endings()):
            (certain if is_certain else possible).add(fact)
        for fact in sorted(certain - told.keys()):
            yield LOST, f"no record tells of {fact}"
        for fact, count in told.items():
            if fact not in certain and fact not in possible:
                yield UNEXPECTED, f"a record tells of {fact}, which nobody saw"
            # A message to several addresses can bounce at each.
            elif count > 1 and fact.type != "bounced":
                yield DUPLICATED, f"{count} records tell of {fact}"
            elif fact.type == "failed" and fact._replace(type="sent") in told:
                yield UNEXPECTED, f"a record tells of {fact}, and another that it was sent"
        for record in history.records:
            if record.type == "completed" and record.state != "complete":
                yield UNEXPECTED, f"{record.events} completed as {record.state}, though all its people exist"

    def _completions(self) -> Facts:
        for event, receipt in self.history.receipts.items():
            yield _Fact("completed", event), receipt.state == "complete" and not self.history.events[event].amends

    def _first_reads(self) -> Facts:
        history = self.history
        marked = {(mark.person, mark.item) for mark in history.marks}
        shown = [(change.person, change.item) for change in history.changes if change.item]
        for person, item in [*shown, *((person, item) for person, inbox in history.inboxes.items() for item in inbox)]:
            for event in self.events_in(item):
                if (person, item.id) in marked:
                    yield _Fact("read", event, person, "inbox"), item.read
        # A summary holds a retracted entry until the sweep, though its reader is no longer shown that.
        for person in {person for person, _ in marked}.intersection(history.summarised):
            for event in history.receipts.keys() - self.standing:
                if self.is_for(person, event):
                    yield _Fact("read", event, person, "inbox"), False

    def _endings(self) -> Facts:
        """Of digests. A provider may have accepted one and not been heard, and a retry may have left an event out."""
        history = self.history
        for (channel, token), sends in _grouped(history.sends, lambda send: (send.channel, send.token)).items():
            person, attempts = sends[0].person, history.attempts.get(channel, {}).get(token, [])
            is_reported_sent = any(attempt.outcome == "sent" for attempt in attempts)
            accepted = [set(self.carried_by(send)) for send in sends if send.answer == "accepted"]
            for event in set().union(*accepted):
                is_in_all = all(event in carried for carried in accepted)
                yield _Fact("sent", event, person, channel), is_reported_sent and is_in_all
        for event in history.receipts:
            for person in history.events[event].people:
                if person in history.summarised:
                    is_shown = any(event in self.events_in(item) for item in history.inboxes.get(person, ()))
                    yield _Fact("sent", event, person, "inbox"), is_shown
                for channel in history.takers if person in history.movers else ():
                    yield from ((_Fact(type, event, person, channel), False) for type in ("failed", "bounced"))

    def batches(self) -> Findings:
        for subscriber, batches in self.history.batches.items():
            name = f"the subscriber {subscriber}"
            yield from _differences(name, [each for batch in batches for each in batch.records], self.history.records)
            for id, copies in _grouped(batches, lambda batch: batch.id).items():
                if len(set(copies)) > 1:
                    yield UNEXPECTED, f"{name} got different records under the id {id}"
                if len(set(copies[0].records)) < len(copies[0].records):
                    yield DUPLICATED, f"{name} got a record twice in the batch {id}"
