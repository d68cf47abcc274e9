"""What an issuer's claims say of an operator."""

from collections.abc import Mapping
from typing import Any

from messages_project.core.validation import CONTROL_CHARACTERS


def claim_at(claims: Mapping[str, Any], name: str) -> Any:
    """None if it is absent. A dot leads into an object, unless it is part of a name, as in `https://acme.example/roles`."""
    if name in claims:
        return claims[name]
    for key, inner in claims.items():
        if name.startswith(f"{key}.") and isinstance(inner, dict):
            return claim_at(inner, name.removeprefix(f"{key}."))
    return None


def values_of(claim: Any) -> set[str]:
    """A text is one value, whatever is in it: split, the group `not platform` would give the role of `platform`."""
    values = claim if isinstance(claim, list | dict) else [claim]
    return {str(value) for value in values if type(value) in (str, int)}


def text_of(claims: Mapping[str, Any], *names: str) -> str:
    """The first of these claims that is a line of text."""
    texts = (value.strip() for value in map(claims.get, names) if isinstance(value, str))
    return next((text for text in texts if text and not CONTROL_CHARACTERS.search(text)), "")
