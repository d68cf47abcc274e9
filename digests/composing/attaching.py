"""Which digests carry their entry's files. All others link to them."""

from collections.abc import Sequence

from digests.buffering.entries import WaitingEntry
from digests.models import Digest


def attaches_files(digest: Digest, entries: Sequence[WaitingEntry]) -> bool:
    """Whether it would, if its entry has any: only an instant mail of one event does."""
    return digest.channel_record.carries_files and digest.mode == "instant" and len(entries) == 1
