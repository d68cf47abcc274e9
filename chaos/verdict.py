"""Whether a run passes, and its report. A run that did too little proves nothing, and fails."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chaos.checker import CHANNELS, KINDS, SUBJECTS, Violation, check
from chaos.history import History

EXAMPLES = 5


class Effort(NamedTuple):
    what: str
    done: int
    needed: int


def efforts(history: History, faults: int) -> list[Effort]:
    """What clients got done. The need grows with the faults, so that a long run cannot rest on its first minute."""
    offers = Counter((offer.via, offer.answer) for offer in history.offers)
    stages = Counter(retraction.stage for retraction in history.retractions)
    reads = Counter(read.via for read in history.reads)
    notified = Counter(subscriber for subscriber, _ in {(each.subscriber, each.id) for each in history.notifications})
    summaries = {change.id for change in history.changes if change.item and change.item.kind == "summary"}
    accepted = [send for send in history.sends if send.answer == "accepted"]
    mails = {send.token: len(send.titles) for send in accepted if send.channel == "email"}
    chats = Counter(token for token, _ in {(send.token, send.address) for send in accepted if send.channel == "chat"})
    amended = Counter(bool(history.events[event].revision) for event in list(history.held))
    probes = Counter(history.probes)
    answered = {offer.event for offer in history.offers if offer.answer != "unknown"}
    crowds = [event for event in answered if history.events[event].audience > 1000]
    records = Counter(record.type for record in history.followed)
    batches = min(map(len, history.batches.values()), default=0)
    plenty, some, few, rare = 15 + faults // 3, 3 + faults // 15, 1 + faults // 50, 1 + faults // 300
    return [
        Effort("accepted over REST", offers["rest", "accepted"], plenty),
        Effort("confirmed over AMQP", offers["amqp", "queued"], plenty),
        Effort("replays answered over REST", offers["rest", "replayed"], few),
        Effort("altered replays", sum(offer.altered and offer.answer != "unknown" for offer in history.offers), few),
        Effort("audiences of several batches", len(crowds), few),
        Effort("retractions before fanout", stages["before"], few),
        Effort("retractions during fanout", stages["during"], rare - 1),
        Effort("retractions after fanout", stages["after"], some),
        Effort("corrections", amended[True], some),
        Effort("resolutions", amended[False], some),
        Effort("events on a muted subject", probes["mute"], rare),
        Effort("events during a pause", probes["pause"], rare),
        Effort("events for a suppressed mailbox", probes["email"], rare),
        Effort("events for a suppressed chat address", probes["chat"], rare),
        Effort("pages of the feed", reads["feed"], plenty),
        Effort("changes by the stream", reads["stream"], some),
        Effort("pages of the list", reads["list"], plenty),
        Effort("items marked read", reads["item"], some),
        Effort("summaries", len(summaries), some),
        Effort("notifications by webhook", notified["hook"], some),
        Effort("notifications by queue", notified["queue"], some),
        Effort("mails of one entry", sum(entries == 1 for entries in mails.values()), some),
        Effort("mails of several", sum(entries > 1 for entries in mails.values()), few),
        Effort("chat messages to several addresses", sum(addresses > 1 for addresses in chats.values()), some),
        Effort("records of completions", records["completed"], plenty),
        Effort("records of sends", records["sent"], some),
        Effort("records of reads", records["read"], some),
        Effort("batches of records to each subscriber", batches, few),
    ]


def shortfalls(history: History, faults: int) -> list[str]:
    return [
        f"Too little was done: {what}, {done} of {needed}."
        for what, done, needed in efforts(history, faults)
        if done < needed
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class Verdict:
    history: History
    faults: int
    troubles: list[str] = field(default_factory=list)  # Of the run itself, such as a failed audit.
    violations: list[Violation] = field(init=False)

    def __post_init__(self) -> None:
        history = self.history
        self.violations = check(history)
        self.troubles += shortfalls(history, self.faults)
        self.troubles += [f"The API answered {answer}." for answer in sorted(set(history.wrong_answers))[:EXAMPLES]]
        if len(history.faults) < self.faults:
            self.troubles.append(f"Only {len(history.faults)} of {self.faults} faults landed.")

    @property
    def exit_status(self) -> int:
        return 1 if self.violations or self.troubles else 0

    def count(self, subject: str, kind: str) -> int:
        return sum(violation[:2] == (subject, kind) for violation in self.violations)

    def __str__(self) -> str:
        history = self.history
        checked = {
            "publications": len(history.events),
            "items": sum(map(len, history.inboxes.values())),
            "changes": len(history.changes),
            "notifications": len(history.notifications),
            **{name: sum(send.channel == each for send in history.sends) for name, each in CHANNELS.items()},
            "records": len(history.followed),
            "batches": sum(map(len, history.batches.values())),
        }
        counts = [
            [kind, *(self.count(subject, kind) if subject in subjects else "" for subject in SUBJECTS)]
            for kind, subjects in KINDS.items()
        ]
        examples = [
            f"{subject}, {kind}: {violation.detail}"
            for subject in SUBJECTS
            for kind in KINDS
            for violation in [each for each in self.violations if each[:2] == (subject, kind)][:EXAMPLES]
        ]
        parts = [
            _table(["fault", "landed"], sorted(Counter(kind for kind, _ in history.faults).items())),
            _table(["work", "done", "needed"], efforts(history, self.faults)),
            _table(["", *SUBJECTS], [["checked", *map(checked.get, SUBJECTS)], *counts]),
            self._doubts(),
            "\n".join([*examples, *self.troubles, "FAILED" if self.exit_status else "PASSED, and so did the audit"]),
        ]
        return "\n\n".join(parts)

    def _doubts(self) -> str:
        history = self.history
        taken = [(send.channel, send.token, send.address) for send in history.sends if send.answer != "refused"]
        copies = Counter(channel for channel, _, _ in taken) - Counter(channel for channel, _, _ in set(taken))
        digests = [attempts for by_token in history.attempts.values() for attempts in by_token.values()]
        unanswered = sum(offer.answer == "unknown" for offer in history.offers)
        unknown = sum(attempt.outcome == "unknown" for attempts in digests for attempt in attempts)
        repeats = len(history.notifications) - len({each.id for each in history.notifications})
        return (
            f"Tries at publishing with no answer, or a 503: {unanswered}. Unknown send attempts: {unknown}.\n"
            f"Second copies with the same id: {repeats} notifications, {copies['email']} mails, {copies['chat']} chats."
        )
