"""What became of an entry, or will, in sentences for an operator."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

from audiences.routing.channels import PAUSED
from audiences.routing.cohorts import Cohort, cohort_of
from digests.admin.names import noun_of
from digests.buffering.outcomes import entry_outcome
from digests.buffering.prospects import FINAL, GOES, OBSTACLES, WAITS, prospects_in
from digests.buffering.upcoming import first_chance
from digests.buffering.waiting import is_delayed
from digests.lines import providers_of
from digests.models import Attempt, Digest, Entry
from digests.sending.sent_texts import SentCopy, copies_in, is_corrected, is_latest, last_text, view_of_text
from digests.states import State
from messages_project.explain.trace.explanations import (
    cause_of,
    explain_click,
    explain_early_expiry,
    explain_skip,
    in_zone,
    is_urgent,
)
from messages_project.explain.trace.providers import explain_feedback, explain_wait
from messages_project.explain.trace.schemas import ChannelTrace
from publications.models import Publication


def _name_of(digest: Digest) -> str:
    if digest.mode == PAUSED:
        return "the catch-up after their pause"
    if digest.is_gathered:
        return f"one {noun_of(digest.channel_record)} with all that was waiting when their mode became instant"
    return f"their {noun_of(digest.channel_record)}" if digest.mode == "instant" else f"their {digest.mode} digest"


def _last_words(digest: Digest) -> str:
    attempt = digest.attempts.order_by("number").last()
    return f" Attempt {attempt.number}, to {attempt.to}{_by_fallback(attempt)}: {attempt.detail}" if attempt else ""


def _by_fallback(attempt: Attempt) -> str:
    digest = attempt.digest
    is_own = attempt.provider in ("", *providers_of(digest.tenant, digest.channel_record))
    return "" if is_own else f" through {attempt.provider}"


def _texts(publication: Publication, copies: Sequence[SentCopy]) -> Iterator[str]:
    """Which text each message had, where that is not simply the title that the trace shows."""
    for copy in {(copy.is_shown, copy.text): copy for copy in copies}.values():
        verb = "had" if copy.attempt.outcome == Attempt.Outcome.SENT else "may have arrived with"
        start = f"Attempt {copy.attempt.number} {verb}"
        if not copy.is_shown:
            yield f"Attempt {copy.attempt.number} only counted it, under “and more”, with a link."
        elif not copy.text:
            yield f"{start} a text of it that is no longer on record."
        elif not is_latest(copy.text, publication):
            yield f"{start} an earlier text, “{view_of_text(copy.text, publication).title}”, which was corrected later."
        elif is_corrected(publication):
            yield f"{start} the corrected text."
        if copy.text and copy.text.attachments:
            names = ", ".join(f"“{each['name']}”" for each in copy.text.attachments)
            files = "its files" if publication.is_sensitive else names
            yield (
                f"{start} {files} attached."
                if copy.has_files
                else f"Attempt {copy.attempt.number} did not attach {files}: only an instant mail of one event does."
            )


def _responses(entry: Entry) -> Iterator[str]:
    if entry.opened_at:
        yield f" It was first opened at {in_zone(entry.opened_at)}."
    if entry.clicked_at:
        yield explain_click(entry.clicked_at)
    if entry.unsubscribed_at:
        yield f" They unsubscribed by its link at {in_zone(entry.unsubscribed_at)}."


def _wait(entry: Entry, cohort: Cohort) -> str:
    digest, name = entry.digest, _name_of(entry.digest)
    if digest.state == State.BUFFERING:
        moved = " It was spilled or carried over to it." if entry.pinned else ""
        follows = f" It follows their new preferences at {in_zone(digest.due_at)}, unless they undo the change."
        return f"It waits in {name}, which closes at {in_zone(digest.cutoff)}.{moved}{follows * digest.awaits_undo}"
    if is_delayed(digest) and digest.state == State.CLOSED:
        delay = f"The category's `after` holds {name} until {in_zone(digest.cutoff)}."
        return f"{delay} If they have read it in their inbox by then, it is not sent."
    if digest.state == State.DEFERRED:
        if digest.due_at == cohort.preferences.paused_until:
            return f"Their pause holds {name} until {in_zone(digest.due_at)}."
        return f"Quiet hours hold {name} until {in_zone(digest.due_at)}."
    due = f"It is in {name}, which is due to be sent at {in_zone(digest.due_at)}."
    return f"{due}{explain_wait(digest)}{_last_words(digest)}"


class EntryExplainer:
    """Serves one trace, whose entries share a few people and digests."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._cohort_of, self._obstacles_in = cache(cohort_of), cache(self._read_obstacles)

    def _read_obstacles(self, digest: Digest) -> dict[int, str]:
        prospects = prospects_in([digest], self.now).items()
        return {entry.pk: verdict.outcome for entry, verdict in prospects if verdict not in (GOES, WAITS)}

    def explain(self, entry: Entry) -> ChannelTrace:
        digest, publication = entry.digest, entry.publication
        outcome = entry_outcome(entry.outcome, digest.state, publication.delivery)
        copies = copies_in(digest, [publication]).get(publication.pk, [])
        text, texts = last_text(copies), list(_texts(publication, copies))
        if outcome == "sent":
            left = " ".join([f"It left in {_name_of(digest)} at {in_zone(digest.finished_at)}.", *texts])
            again = f" Another address is due to be tried at {in_zone(digest.due_at)}." if digest.due_at else ""
            explanation = f"{left}{_last_words(digest)}{again}{explain_feedback(digest)}"
        else:
            explanation = " ".join([*texts, self._unsent(entry, outcome, copies)])
        return ChannelTrace(
            outcome=outcome,
            cause=cause_of(outcome, entry.rule),
            explanation=explanation + "".join(_responses(entry)),
            digest=str(digest.pk),
            sent_text=view_of_text(text, publication) if text else None,
        )

    def _unsent(self, entry: Entry, outcome: str, copies: Sequence[SentCopy]) -> str:
        digest, name = entry.digest, _name_of(entry.digest)
        if outcome in ("buffered", "pending"):
            return self._waiting(entry)
        if outcome in ("bounced", "failed") and entry.publication.is_sensitive and entry.publication.pruned_at:
            said = f"{digest.cause}{explain_feedback(digest)}"
            return f"It was in {name}, which {outcome}. Its sensitive content has been removed since. {said}".strip()
        if outcome == "bounced":
            return f"It was in {name}, which bounced.{explain_feedback(digest)}{self._carrying_over(entry)}"
        if outcome == "failed":
            return f"It was in {name}, which failed.{self._carrying_over(entry)} {digest.cause}{_last_words(digest)}"
        if outcome == "quarantined":
            return f"It could not be rendered: {entry.detail}"
        if copies and outcome in OBSTACLES:
            return f"Attempt {copies[-1].attempt.number} may have delivered it, and was the last. {OBSTACLES[outcome]}"
        return explain_skip(outcome, entry.rule)

    def _waiting(self, entry: Entry) -> str:
        digest, cohort = entry.digest, self._cohort_of(entry.person_id)
        if digest.lease_until:  # It is on its way.
            return _wait(entry, cohort)
        leaves = max(first_chance(digest, cohort, is_urgent=is_urgent(entry.publication, cohort)), self.now)
        if expiry := explain_early_expiry(entry.publication.delivery, leaves):
            held = f"It is in {_name_of(digest)}, which cannot leave until {in_zone(leaves)}."
            return f"It will not be sent. {held} {expiry}{_last_words(digest)}"
        if obstacle := self._obstacles_in(digest).get(entry.pk):
            return f"It is in {_name_of(digest)}, but as things stand it will not be sent. {OBSTACLES[obstacle]}"
        return _wait(entry, cohort)

    def _carrying_over(self, entry: Entry) -> str:
        if entry.digest.state != State.FAILED:
            return ""
        if obstacle := self._obstacles_in(entry.digest).get(entry.pk):
            return f" It cannot be sent again{'' if obstacle in FINAL else ' yet'}. {OBSTACLES[obstacle]}"
        return " It can be sent again."
