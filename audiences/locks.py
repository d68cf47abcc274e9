"""The lock on a person, and the hook that tells higher apps that people have changed.

Take every person that a transaction needs in one call, after any delivery, and read what is
theirs in a later statement. A request waits for a lock, and a worker's step only tries.
"""

import threading
import time
from collections.abc import Collection
from datetime import datetime
from itertools import islice

from django.conf import settings
from django.db.models import F
from django.utils.module_loading import import_string

from audiences.models import Person
from messages_project.core.database.sql import Prepared, fetch

PEOPLE_AT_A_TIME = 1000
# Most locks are held for a moment, so a step tries again after each of these waits. Once that has been in vain,
# it tries only once for a while.
WAITS_SECONDS, IMPATIENT_SECONDS = (0.005, 0.015, 0.03), 1
_waited_in_vain = threading.local()

_LOCK = Prepared("""
    SELECT count(*) FROM (
        SELECT FROM audiences_person WHERE id = ANY(%(ids)s::bigint[]) ORDER BY id FOR NO KEY UPDATE
    ) locked
""")
_HELD = Prepared("""
    SELECT wanted FROM unnest(%(ids)s::bigint[]) wanted
    WHERE wanted NOT IN (
        SELECT id FROM audiences_person WHERE id = ANY(%(ids)s::bigint[]) FOR NO KEY UPDATE SKIP LOCKED
    ) AND (SELECT true FROM audiences_person WHERE id = wanted)
""")


def lock_people(ids: Collection[int]) -> int:
    """Returns how many of them still exist."""
    [(locked,)] = fetch(_LOCK, ids=list(ids))
    return int(locked)


def try_to_lock_people(ids: Collection[int]) -> set[int]:
    """Locks those who are free, and returns the others. It never joins a lock's queue, so it cannot deadlock."""
    is_patient = time.monotonic() > _waited_in_vain.__dict__.get("at", -IMPATIENT_SECONDS) + IMPATIENT_SECONDS
    held = set(ids)
    for wait in (0, *WAITS_SECONDS) if is_patient else (0,):
        time.sleep(wait)
        if not (held := {person for (person,) in fetch(_HELD, ids=list(held))}):
            return held
    if is_patient:
        _waited_in_vain.at = time.monotonic()
    return held


def people_changed(ids: Collection[int], *, now: datetime, is_undoable: bool = False) -> None:
    """Called inside the writing transaction, which holds their locks. `is_undoable` if they are offered an Undo."""
    remaining = iter(ids)
    while some := list(islice(remaining, PEOPLE_AT_A_TIME)):
        Person.objects.filter(pk__in=some, active=False).update(session_version=F("session_version") + 1)
        for path in settings.PEOPLE_CHANGED:
            import_string(path)(some, now=now, is_undoable=is_undoable)
