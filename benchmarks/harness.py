"""What every part shares: installations to drive, and ratios taken within one run."""

import math
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psycopg

from tests.support.installation import Installation

R = TypeVar("R")

ROOT = Path(__file__).parents[1]
ROUNDS = 3
FULL = bool(os.environ.get("FULL"))
# Below 1, every size shrinks. That checks the benchmark itself, and its figures mean nothing.
SCALE = float(os.environ.get("SCALE", "1"))


class Side(threading.local):
    """Whose code this thread measures. Beside an earlier commit there are two such threads, which take turns."""

    code = ROOT

    def hand_over(self) -> None:
        """Lets the other side make a measurement, if there is one."""


side = Side()


def measured(measurement: Callable[[], R]) -> R:
    """Leave nothing running after it, since the other side may be next."""
    side.hand_over()
    return measurement()


def scaled(size: int) -> int:
    return max(round(size * SCALE), 1)


@dataclass(frozen=True)
class Row:
    """`ours` and `theirs` hold one figure for each round. With no `theirs`, the target is for `ours` itself."""

    work: str
    unit: str
    ours: list[float]
    against: str = ""
    theirs: list[float] | None = None
    at_least: float | None = None
    at_most: float | None = None
    at_least_beside: float | None = None  # As a multiple of the earlier commit's figure.

    @property
    def results(self) -> list[float]:
        if not self.theirs:
            return self.ours
        return [a / b if b else math.inf if a else 1 for a, b in zip(self.ours, self.theirs, strict=True)]

    @property
    def result(self) -> float:
        return statistics.median(self.results)

    @property
    def is_met(self) -> bool:
        return (self.at_least is None or self.result >= self.at_least) and (
            self.at_most is None or self.result <= self.at_most
        )


def alternate(rounds: int = ROUNDS, /, **contenders: Callable[[], object]) -> dict[str, list]:
    """Runs each once a round, in an order that reverses from round to round."""
    figures = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            figures[name].append(measured(contenders[name]))
    return figures


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def wait_until(check: Callable[[], object], *, every: float = 0.02, limit: float = 600) -> None:
    deadline = time.monotonic() + limit
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError("The benchmark's work did not finish.")
        time.sleep(every)


@contextmanager
def installation(
    code: Path | None = None, *, demo: bool = False, audited: bool = True, **settings: str
) -> Iterator[Installation]:
    """A fresh `messages up`, with durable commits and production's logging. The audit must pass at the end."""
    with tempfile.TemporaryDirectory(prefix="messages-bench-") as folder:
        Path(folder).chmod(0o711)
        ours = ("MESSAGES_", "DATABASE_URL", "MIGRATION_", "MAINTENANCE_", "CELERY_", "EMAIL_URL")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        command = [sys.executable, str((code or side.code) / "manage.py")]
        settings = {"MESSAGES_LOG_LEVEL": "INFO"} | settings
        arguments = ["--demo"] if demo else []
        with Installation(folder, *arguments, environment=environment, command=command, **settings) as running:
            yield running
            if audited:
                running.run("audit")


def as_superuser(running: Installation) -> psycopg.Connection:
    url = running.data.announced()["DATABASE_URL"]
    return psycopg.connect(url, user="postgres", password=running.data.secret("postgres"), autocommit=True)


def bytes_stored(database: psycopg.Connection, tables: str) -> int:
    """In the tables whose names match this pattern, with their indexes."""
    statement = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname ~ %s"
    return int(database.execute(statement, [tables]).fetchone()[0])
