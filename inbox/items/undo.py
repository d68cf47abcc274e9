"""Undo for callers of the API. They have no session, so they keep the way back themselves, as a signed token."""

from datetime import datetime, timedelta

from django.core import signing
from django.db.models import QuerySet

from inbox.items.operations import markable, patch_reversibly, reverse_patch
from inbox.items.schemas import ItemPatch, Mark
from inbox.models import Item
from messages_project.core.problems import Invalid
from messages_project.core.web.callers import PersonCaller

LIFETIME = timedelta(hours=1)


def _signer(person: PersonCaller) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"undo:{person.id}")


def mark_undoably(person: PersonCaller, mark: Mark, *, now: datetime) -> tuple[int, str | None]:
    return patch_undoably(person, markable(person, mark), ItemPatch.model_validate({mark.state: True}), now=now)


def patch_undoably(
    person: PersonCaller, chosen: QuerySet[Item], patch: ItemPatch, *, now: datetime
) -> tuple[int, str | None]:
    """Owns its transaction. Returns how many items changed and, if any did, the token that puts them back."""
    reversals = patch_reversibly(person, chosen, patch, now=now)
    token = _signer(person).sign_object(reversals) if reversals else None
    return sum(reversal["count"] for reversal in reversals), token


def undo_mark(person: PersonCaller, token: str, *, now: datetime) -> int:
    """Owns its transaction. Returns how many items were put back."""
    try:
        reversals = _signer(person).unsign_object(token, max_age=LIFETIME)
    except signing.BadSignature:
        raise Invalid.at("undo", detail="This is not the `undo` of a mark that you made in the last hour.") from None
    return reverse_patch(person, reversals, now=now)
