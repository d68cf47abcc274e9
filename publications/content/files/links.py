"""Links that download an attachment with no token. Each is signed, and names a publication and one of its files."""

import zlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.core import signing

from messages_project.core import clock
from publications.content.files.storage import Attached
from publications.models import Publication

LIFETIME_SECONDS = 3600
# A link's end is rounded up to this, so that an item that is read twice is nearly always the same.
STEP_SECONDS = 600
_NEVER = 0


class Link(NamedTuple):
    publication_id: int
    hash_prefix: str
    # Tells apart two attachments that have the same bytes.
    name_checksum: int
    ends_at: int

    def has_ended(self, now: datetime) -> bool:
        return self.ends_at != _NEVER and self.ends_at <= now.timestamp()

    def choose(self, attachments: list[Attached]) -> Attached | None:
        """A correction that only renames the file keeps its links."""
        same = [each for each in attachments if each.sha256.startswith(self.hash_prefix)]
        return min(same, key=lambda each: _checksum(each.name) != self.name_checksum, default=None)


def _signer() -> signing.Signer:
    return signing.Signer(salt="file", sep=".")


def _checksum(name: str) -> int:
    return zlib.crc32(name.encode())


def _url(publication: Publication, attachment: Mapping[str, Any], ends_at: int) -> str:
    link = f"{publication.pk:x}-{attachment['sha256'][:16]}-{_checksum(attachment['name']):x}-{ends_at:x}"
    # It does not end in the signature, since a mail program would leave a last `-` or `_` out of the link.
    return f"{settings.BASE_URL}/inbox/files/{_signer().sign(link)}/download"


def lasting_url(publication: Publication, attachment: Mapping[str, Any]) -> str:
    """For mail and chat. It works for as long as the publication's content stands and names the file."""
    return _url(publication, attachment, _NEVER)


def brief_url(publication: Publication, attachment: Mapping[str, Any]) -> str:
    """For an item or a page. It works for an hour, and for less than one step longer."""
    next_step = (int(clock.now().timestamp()) // STEP_SECONDS + 1) * STEP_SECONDS
    return _url(publication, attachment, next_step + LIFETIME_SECONDS)


def read_link(key: str) -> Link | None:
    try:
        publication_id, hash_prefix, name_checksum, ends_at = _signer().unsign(key).split("-")
    except signing.BadSignature:
        return None
    return Link(int(publication_id, 16), hash_prefix, int(name_checksum, 16), int(ends_at, 16))
