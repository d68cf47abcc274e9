"""Rows as a queue: bounded steps, and isolation of the row that keeps raising."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import ClassVar, Generic, NamedTuple, TypeVar

from django.db import models, transaction

logger = logging.getLogger(__name__)

LONGEST_BACKOFF_SECONDS = 900

# A step that catches an exception and carries on adds it here, so that its task fails and the metrics count it.
step_errors: ContextVar[list[Exception]] = ContextVar("step_errors")


@dataclass(frozen=True)
class Step:
    name: str  # Logs and metrics show it, so it does not change.
    # Takes `now`, and does a bounded amount of due work. Returns 0 if there was none.
    function: Callable[..., int]
    # If it did less than this, it rests for a moment. That suits one that is seldom needed, or best done in bulk.
    rests_below: int = 0

    def __call__(self, *, now: datetime) -> int:
        return self.function(now=now)


class Work(models.Model):
    due_at = models.DateTimeField(null=True)
    # Faults of our own steps, not of a provider.
    failures = models.PositiveIntegerField(db_default=0, default=0)
    error = models.TextField(db_default="", default="", blank=True)

    # The fields that no step changes. Steps save all the others, so a new field cannot be forgotten.
    FIXED: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    @classmethod
    @cache
    def progress_columns(cls) -> list[str]:
        unsaved = (*cls.FIXED, "failures", "error")
        return [field.attname for field in cls._meta.concrete_fields if field.name not in unsaved]

    @classmethod
    def progress_assignments(cls) -> str:
        """For an UPDATE from the rows `given`. A step that gets as far as saving has also ended a run of failures."""
        return ", ".join([*(f"{name} = given.{name}" for name in cls.progress_columns()), "failures = 0, error = ''"])

    def progress(self) -> dict[str, object]:
        """As a row for `json_populate_recordset`, which takes a missing member for null."""
        stored, names = vars(self), (self._meta.pk.attname, *self.progress_columns())
        return {name: value for name in names if (value := stored[name]) is not None}


W = TypeVar("W", bound=Work)
R = TypeVar("R")


class Worked(NamedTuple, Generic[R]):
    claimed: int
    results: list[R]  # One for each transaction that committed.


def describe(error: BaseException) -> str:
    """An exception as text that a column can hold."""
    return storable(f"{type(error).__name__}: {error}")


def storable(text: str) -> str:
    return text[:1000].replace("\x00", "").encode(errors="replace").decode()


def work_on(
    due: models.QuerySet[W],
    *,
    claim: Callable[[list[int] | None], list[W]],
    do: Callable[[list[W]], R],
    now: datetime,
    among: list[int] | None = None,
) -> Worked[R]:
    """Owns its transactions. Claimed rows share one; if that raises, each is tried in its own.

    `claim` locks rows that are due: any of them, or only those whose ids it is given.
    """
    claimed: list[W] = []
    try:
        with transaction.atomic(durable=True):
            results = [do(claimed)] if (claimed := claim(among)) else []
    except Exception as error:
        if not claimed:
            raise
        results = []
        if len(claimed) == 1:
            _back_off(due, claimed[0], error, now)
        else:
            for row in claimed:
                results += work_on(due, claim=claim, do=do, now=now, among=[row.pk]).results
    return Worked(len(claimed), results)


def _back_off(due: models.QuerySet[W], row: W, error: Exception, now: datetime) -> None:
    logger.error("%s %s failed and will be tried again", row._meta.verbose_name, row.pk, exc_info=error)
    step_errors.get([]).append(error)
    # The lines after a database error's first can quote a row.
    described = describe(error).partition("\n")[0]
    stored = due.filter(pk=row.pk)
    for failures in stored.values_list("failures", flat=True):
        backoff = timedelta(seconds=min(2**failures, LONGEST_BACKOFF_SECONDS))
        stored.update(failures=failures + 1, error=described, due_at=now + backoff)
