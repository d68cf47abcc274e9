"""The addresses that leave the server, in mail and in answers. Old ones must keep working."""

from typing import Literal
from urllib.parse import quote
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.utils.crypto import constant_time_compare

from audiences.models import Person
from messages_project.core.web.cursors import parse_id

LONGEST_LINK = 2048


def inbox_url() -> str:
    return f"{settings.BASE_URL}/inbox/"


def sign_in_url(secret: str) -> str:
    return f"{inbox_url()}sign-in/{secret}"


def preferences_url(tenant_key: str, reader: int | None = None) -> str:
    """The tenant tells where a signed-out visitor signs in. With `reader`, another person's session will not do."""
    return f"{inbox_url()}preferences?tenant={tenant_key}" + (f"&reader={reader}" if reader else "")


def own_preferences_url(person: Person) -> str | None:
    """None for a guest, who may have no account to sign in with."""
    return None if person.guest else preferences_url(person.tenant.key, person.pk)


def digest_url(tenant_key: str, send_token: str, show: Literal["more", "spilled"] | None = None) -> str:
    """`show` opens it at the entries that were only counted, or at those that were left to the weekly digest."""
    return f"{inbox_url()}digests/{send_token}?tenant={tenant_key}" + (f"&show={show}" if show else "")


def unsubscribe_url(person_id: int, key: UUID, digest_id: int, category: str | None = None) -> str:
    """Those of release 0.2.0 name no digest."""
    return f"{inbox_url()}unsubscribe/{person_id}-{digest_id}/{key.hex}{category_query(category)}"


def category_query(category: str | None) -> str:
    return f"?category={quote(category, safe='')}" if category else ""


def _subject_signer(person_id: int) -> signing.Signer:
    return signing.Signer(salt=f"mute:{person_id}")


def mute_url(person_id: int, key: UUID, subject: str) -> str:
    """The key mutes any subject. With `proof`, whoever was forwarded one mail cannot read other threads' titles."""
    proof = _subject_signer(person_id).signature(subject)
    return f"{inbox_url()}mute/{person_id}/{key.hex}?subject={quote(subject, safe='')}&proof={proof}"


def proves_subject(proof: str, person_id: int, subject: str) -> bool:
    try:
        return _subject_signer(person_id).unsign(f"{subject}:{proof}") == subject
    except signing.BadSignature:
        return False


def person_with_key(person_id: str, key: str) -> Person | None:
    """Whose link to unsubscribe or to mute it is."""
    person = Person.objects.select_related("tenant").filter(pk=parse_id(person_id) or 0).first()
    return person if person and constant_time_compare(key, person.unsubscribe_key.hex) else None


def _item_signer() -> signing.Signer:
    return signing.Signer(salt="read")


def read_url(item_id: str) -> str:
    """A POST to it marks the item as read, with no session."""
    return f"{inbox_url()}read/{_item_signer().sign(item_id)}"


def item_with_key(key: str) -> int | None:
    try:
        return int(_item_signer().unsign(key))
    except signing.BadSignature:
        return None
