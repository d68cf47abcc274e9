"""Whether a stored render still says what a new one would.

A render stores the inputs that it was made from, by name. Only those that it stored are compared, so adding an input
here makes no earlier render stale.
"""

from collections.abc import Callable, Sequence

from pydantic import JsonValue

from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.buffering.upcoming import overflow_of
from digests.composing.mail import can_sign_in, thread_of
from digests.composing.senders import reply_address_of, sender_of
from digests.models import Digest, Render
from digests.tracking.content import message_of, tracked_among
from inbox.threads.titles import revisions_of

# It is read before each attempt, so it should need no query. None is not stored, and so is never read again.
Input = Callable[[Digest, Sequence[WaitingEntry], Cohort], JsonValue]


def _overflow(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    overflow = overflow_of(digest, cohort)
    return {"total": overflow.total, "send_at": overflow.send_at.isoformat()} if overflow else None


def _labels(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    labels = {entry.type: cohort.choices.category(entry.type).label for entry in entries}
    return {name: label for name, label in labels.items() if label}


def _corrections(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    every = (each for entry in entries for each in (entry, *entry.folded))  # A folded one still gives its actor.
    return {str(entry.publication_id): entry.correction_id for entry in every if entry.correction_id} or None


def _actors(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    """An erasure lowers it. Their names would be one more copy to erase."""
    return sum(each.actor_id is not None for entry in entries for each in (entry, *entry.folded)) or None


def _languages(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    """Whatever `speaking` and a category's label depend on."""
    labels = {entry.type: cohort.choices.category(entry.type).labels for entry in entries}
    inputs: dict[str, JsonValue] = {
        "person": digest.person.own_language,
        "tenant": cohort.tenant.language,
        "labels": {name: dict(translated) for name, translated in labels.items() if translated},
    }
    return {name: value for name, value in inputs.items() if value} or None


def _tracking(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> JsonValue:
    """A new signing key changes it too, since the old one may be dropped."""
    if not (tracked := tracked_among(digest, entries, cohort)):
        return None
    return [message_of(digest), *sorted({entry.type for entry in tracked})]


_OF_EVERY_RENDER: dict[str, Input] = {"overflow": _overflow}
_OF_A_TEXT: dict[str, Input] = _OF_EVERY_RENDER | {
    "zone": lambda digest, entries, cohort: cohort.zone,
    "tenant": lambda digest, entries, cohort: cohort.tenant.display_name,
    "person": lambda digest, entries, cohort: digest.person.name,
    "locked": lambda digest, entries, cohort: all(entry.is_locked(cohort) for entry in entries),
    "labels": _labels,
    "corrections": _corrections,
    "actors": _actors,
    "can_sign_in": lambda digest, entries, cohort: can_sign_in(digest, entries),
    "folded": lambda digest, entries, cohort: sum(len(entry.folded) for entry in entries),
    "languages": _languages,
    "brand": lambda digest, entries, cohort: cohort.tenant.brand,
    "unsubscribe": lambda digest, entries, cohort: cohort.tenant.unsubscribe,
    "tracking": _tracking,
    # These two become headers.
    "reply_to": lambda digest, entries, cohort: reply_address_of(cohort.tenant, entries),
    "thread": lambda digest, entries, cohort: thread_of(digest, entries),
}


def _inputs(digest: Digest) -> dict[str, Input]:
    return _OF_A_TEXT if digest.channel_record.composer else _OF_EVERY_RENDER


def inputs_of(digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> dict[str, JsonValue]:
    values = {name: read(digest, entries, cohort) for name, read in _inputs(digest).items()}
    return {name: value for name, value in values.items() if value is not None}


def is_stale(render: Render, digest: Digest, entries: Sequence[WaitingEntry], cohort: Cohort) -> bool:
    if render.pruned_at or render.publications != [entry.publication_id for entry in entries]:
        return True
    if render.sender and render.sender != sender_of(cohort.tenant, entries):
        return True
    if (quoted := render.made_from.get("quoted")) and quoted != revisions_of(list(map(int, quoted))):
        return True
    # One that names none of these was made with none.
    inputs = {"corrections": None, "languages": None, "tracking": None} | render.inputs
    stored = ((inputs[name], read) for name, read in _inputs(digest).items() if name in inputs)
    return any(value != read(digest, entries, cohort) for value, read in stored)
