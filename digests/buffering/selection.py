"""Which of a digest's entries go out."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from publications.events import canonical_form


def dedup_identity(keys: Sequence[str], fields: Mapping[str, Any], attributes: Mapping[str, Any]) -> bytes | None:
    """Entries that share it fold into the newest. One that lacks any key has none, and never folds."""
    values = [
        attributes.get(key.removeprefix("attributes.")) if key.startswith("attributes.") else fields[key]
        for key in keys
    ]
    return canonical_form(values) if values and None not in values else None


def send_token(installation: str, person_id: int, channel: str, mode: str, period: str) -> str:
    key = hashlib.sha256(installation.encode()).digest()
    return hashlib.blake2b(f"{person_id} {channel} {mode} {period}".encode(), key=key, digest_size=16).hexdigest()
