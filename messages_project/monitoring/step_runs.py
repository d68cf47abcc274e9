"""Each step's runs, time and errors. A worker counts in memory, and now and then adds to the database's totals."""

import logging
import threading
from datetime import UTC, datetime, timedelta

from django.db import Error

from messages_project.core.database.sql import execute

logger = logging.getLogger(__name__)

SAVE_EVERY = timedelta(seconds=15)

# In order, so that two workers do not deadlock.
_ADD = """
    INSERT INTO messages_site_steptotal AS total (queue, step, runs, seconds, errors)
    SELECT * FROM unnest(
        %(queues)s::text[], %(steps)s::text[], %(runs)s::bigint[], %(seconds)s::float8[], %(errors)s::bigint[]
    ) ORDER BY 1, 2
    ON CONFLICT (queue, step) DO UPDATE
    SET runs = total.runs + excluded.runs, seconds = total.seconds + excluded.seconds,
        errors = total.errors + excluded.errors
"""


class StepRuns:
    def __init__(self) -> None:
        self._unsaved: dict[tuple[str, str], tuple[int, float, int]] = {}
        self._save_at = datetime.min.replace(tzinfo=UTC)
        self._lock = threading.Lock()

    def add(self, queue: str, step: str, runs: int, seconds: float, errors: int) -> None:
        with self._lock:
            earlier = self._unsaved.get((queue, step), (0, 0.0, 0))
            self._unsaved[queue, step] = (earlier[0] + runs, earlier[1] + seconds, earlier[2] + errors)

    def save_if_due(self, *, now: datetime) -> None:
        with self._lock:
            if now < self._save_at or not self._unsaved:
                return
            rows = [(str(queue), step, *counts) for (queue, step), counts in self._unsaved.items()]
            self._unsaved, self._save_at = {}, now + SAVE_EVERY
        queues, steps, runs, seconds, errors = map(list, zip(*rows, strict=True))
        try:
            execute(_ADD, queues=queues, steps=steps, runs=runs, seconds=seconds, errors=errors)
        except Error as error:
            logger.warning("The steps' metrics were not saved, and wait for the next try: %s", error)
            for row in rows:
                self.add(*row)


step_runs = StepRuns()
