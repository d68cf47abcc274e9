"""Writes the audit log. Each function joins its caller's transaction, so a change is stored only with its record.

An operation records what it did, and the request or the command that called it says who is acting. Where nobody is,
as in a worker or on a person's own routes, nothing is recorded.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import psutil
from django.db.models import Model
from pydantic_core import to_jsonable_python

from messages_project.core import clock
from messages_project.core.audit_log.differences import differences, secrets_of, values_of
from messages_project.core.audit_log.models import PERSON, PLAIN_NOUNS, AuditRecord

# An action on more rows than this has one record for each tenant, which lists their ids.
MOST_RECORDED_SINGLY = 20

Changes = Mapping[str, Any] | None

_acting: ContextVar[tuple[str, str] | None] = ContextVar("acting", default=None)


@contextmanager
def acting(actor: str, via: str) -> Iterator[None]:
    """`actor` is such as "operator ada", and `via` one of `AuditRecord.Via`."""
    token = _acting.set((actor, via))
    try:
        yield
    finally:
        _acting.reset(token)


def as_this_user() -> AbstractContextManager[None]:
    """For a command: the system's user who runs it."""
    return acting(f"user {psutil.Process().username()}", AuditRecord.Via.COMMAND)


def is_recording() -> bool:
    return _acting.get() is not None


def _noun(row: Model) -> str:
    noun = str(row._meta.verbose_name).lower()
    return PLAIN_NOUNS.get(noun, noun)


def _tenant_of(row: Any) -> int | None:
    if row._meta.model_name == "tenant":
        return int(row.pk)
    if hasattr(row, "tenant_id"):
        return None if row.tenant_id is None else int(row.tenant_id)
    return _tenant_of(row.person) if hasattr(row, "person_id") else None


def _about(row: Model, person_id: int | None) -> dict[str, Any]:
    about = {"kind": row._meta.model_name, "tenant_id": _tenant_of(row)}
    if about["kind"] == PERSON:
        return about | {"person_id": row.pk, "row_id": "", "label": ""}
    person_id = person_id or getattr(row, "person_id", None)
    # The name of something that is a person's, such as an address, would outlast their erasure.
    label = f"{_noun(row)} {row.pk if person_id else str(row).removeprefix(f'{_noun(row)} ')}"
    return about | {"person_id": person_id, "row_id": str(row.pk), "label": label}


def _write(action: str, changes: Changes, about: Mapping[str, Any]) -> None:
    if who := _acting.get():
        plain = to_jsonable_python(changes or {}, fallback=str)
        AuditRecord.objects.create(at=clock.now(), actor=who[0], via=who[1], action=action, changes=plain, **about)


def record(
    action: str,
    row: Model | str,
    changes: Changes = None,
    *,
    person_id: int | None = None,
    tenant_id: int | None = None,
) -> None:
    """`action` is such as "token.made". `changes` holds no secret and no content.

    Its values are erased with the person whom the row is or belongs to, or else with `person_id`. In place of a row,
    words can name something of the installation, or of `tenant_id`.
    """
    if isinstance(row, str):
        _write(action, changes, {"label": row, "tenant_id": tenant_id})
    elif is_recording():
        _write(action, changes, _about(row, person_id))


def record_each(action: str, rows: Iterable[Model]) -> None:
    if not is_recording():
        return
    by_tenant = defaultdict[int | None, list[Model]](list)
    for row in rows:
        by_tenant[_tenant_of(row)].append(row)
    for tenant_id, some in by_tenant.items():
        if len(some) <= MOST_RECORDED_SINGLY:
            for row in some:
                record(action, row)
        else:
            about = {"tenant_id": tenant_id, "label": f"{len(some):,} {some[0]._meta.verbose_name_plural}"}
            ids = {} if some[0]._meta.model_name == PERSON else {"ids": sorted(row.pk for row in some)}
            _write(action, ids, about)


def record_change(row: Model, before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> None:
    """With None before, the row is new. With None after, it is about to be removed."""
    if not is_recording():
        return
    verb = "created" if before is None else "removed" if after is None else "changed"
    if (changes := differences(before or {}, after or {}, secrets_of(row))) or verb != "changed":
        record(f"{_noun(row).replace(' ', '_')}.{verb}", row, changes)


def record_removal(row: Model) -> None:
    record_change(row, values_of(row), None)


def opened(person: Model, what: Model | None = None) -> None:
    """An operator has been shown a person's messages, or one of them."""
    record("person.opened", person, {_noun(what): what.pk} if what else None)
