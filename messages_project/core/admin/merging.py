"""Carries an operator's edit over to a value that someone else may have changed in the meantime."""

from typing import Any

_ABSENT: Any = object()


def merge(shown: Any, edited: Any, stored: Any) -> Any:
    """`stored`, with only the differences between `shown` and `edited`: key by key, and member by member."""
    if edited == shown:
        return stored
    if isinstance(edited, list) and isinstance(shown, list) and isinstance(stored, list) and stored != shown:
        kept = [each for each in stored if each in edited or each not in shown]
        return kept + [each for each in edited if each not in shown and each not in kept]
    if isinstance(edited, dict):
        return _merge_keys(_as_dict(shown), edited, _as_dict(stored))
    if edited is _ABSENT and isinstance(shown, dict):
        return _merge_keys(shown, {}, _as_dict(stored)) or _ABSENT
    return edited


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _merge_keys(*versions: dict[str, Any]) -> dict[str, Any]:
    _, edited, stored = versions
    merged = {name: merge(*(version.get(name, _ABSENT) for version in versions)) for name in stored | edited}
    return {name: value for name, value in merged.items() if value is not _ABSENT}
