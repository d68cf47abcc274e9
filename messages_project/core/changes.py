"""Making a configuration row match given values, and saying what that changed."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db import models

from messages_project.core.audit_log.differences import values_of
from messages_project.core.audit_log.recording import record_change, record_removal


def store(row: models.Model, values: Mapping[str, Any]) -> list[str]:
    """Sets the fields and saves. Returns the names of those that differed."""
    changed = [name for name, value in values.items() if row._state.adding or getattr(row, name) != value]
    for name in changed:
        setattr(row, name, values[name])
    if row._state.adding:
        row.save()
    elif changed:
        row.save(update_fields=changed)
    return changed


def assign(row: models.Model, values: Mapping[str, Any]) -> list[str]:
    """Like `store`, with a record in the audit log."""
    before = None if row._state.adding else {name: getattr(row, name) for name in values}
    changed = store(row, values)
    record_change(row, before, values_of(row) if before is None else values)
    return changed


def remove(row: models.Model) -> str:
    """Returns a line for people."""
    line = f"removed {row._meta.verbose_name} {row}"
    record_removal(row)
    row.delete()
    return line


def match(row: models.Model, values: Mapping[str, Any]) -> Iterator[str]:
    """Like `assign`, but yields lines for people. It never gives a field's text, which may be secret."""
    is_new = row._state.adding
    before = {} if is_new else {name: getattr(row, name) for name in values}
    yield from report(row, assign(row, values), is_new=is_new)
    yield from report_removals(row, before, values)


def report(row: models.Model, changed: list[str], *, is_new: bool) -> Iterator[str]:
    if is_new:
        yield f"created {row._meta.verbose_name} {row}"
    elif changed:
        yield f"changed {row._meta.verbose_name} {row}: {', '.join(changed)}"


def report_removals(row: models.Model, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    if removed := list(_removed(before, after)):
        yield f"removed from {row._meta.verbose_name} {row}: {', '.join(removed)}"


def _removed(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The keys that are gone or emptied, and the names that a list has lost."""
    for key, old in before.items():
        new = after.get(key)
        if old not in (None, "") and new in (None, ""):
            yield f"{prefix}{key}"
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from _removed(old, new, f"{prefix}{key}.")
        elif isinstance(old, list) and isinstance(new, list):
            yield from (f"{prefix}{key}[{name}]" for name in old if isinstance(name, str) and name not in new)
