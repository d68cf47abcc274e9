"""Steps that go through deliveries a batch at a time, under the locks of the batch's people.

None of them waits long for a person. A delivery whose people are held, as by an import, is set aside unchanged.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.queue.wakeups import Queue, wake_later
from messages_project.core.queue.work import work_on
from publications.delivery.ownership import StepLine
from publications.models import Delivery
from publications.models.ledger import LARGEST_SMALL

# A transaction takes so many small deliveries, or so many of their people, and one batch of a large delivery.
SMALL_PER_TRANSACTION, PEOPLE_PER_TRANSACTION = 100, 2000
# How many claims one run of a step makes to get past deliveries that it has set aside, and when it tries those again.
MOST_CLAIMS, RETRY_SECONDS = 4, 0.25

# Relies on a_batch_is_made_once.
_BATCHES = Prepared("""
    SELECT delivery, batch.id, batch.people
    FROM unnest(%(deliveries)s::bigint[], %(numbers)s::int[]) AS wanted(delivery, place)
    JOIN publications_batch batch ON delivery_id = delivery AND number = place
""")


class NextBatch(NamedTuple):
    delivery: Delivery
    id: int
    people: list[int]


def batches_numbered(numbers: Mapping[Delivery, int]) -> list[NextBatch]:
    rows = fetch(_BATCHES, deliveries=[delivery.pk for delivery in numbers], numbers=list(numbers.values()))
    found = {pk: batch for pk, *batch in rows}
    return [NextBatch(delivery, *found[delivery.pk]) for delivery in numbers]


def people_in(batches: Sequence[NextBatch]) -> set[int]:
    return set().union(*(batch.people for batch in batches))


class SetAside:
    """What one run of a step has passed over. The next run starts from the head of the line again."""

    def __init__(self) -> None:
        self.deliveries: set[int] = set()
        # By priority: the people who have yet to get a small delivery, which no later one may overtake.
        self._behind: dict[bool, set[int]] = defaultdict(set)

    def sift(self, batches: Sequence[NextBatch], held: Collection[int]) -> list[NextBatch]:
        """Returns those that can go on, given the people whose locks could not be had."""
        if not held and not self.deliveries:
            return list(batches)
        free = []
        for batch in batches:
            is_small = batch.delivery.audience <= LARGEST_SMALL
            behind = self._behind[batch.delivery.urgent] if is_small else set()
            if any(person in held or person in behind for person in batch.people):
                self.deliveries.add(batch.delivery.pk)
                behind.update(batch.people)
            else:
                free.append(batch)
        return free


class BatchStep:
    """Small deliveries have a line of their own, so they wait for one batch of a large one at most."""

    def __init__(self, step: Delivery.NextStep, queue: Queue, *, people: str | None = None) -> None:
        """`people` is SQL for how many a small delivery has for this step. Without it, they are taken one by one."""
        self._queue, self._lines = queue, [StepLine(step)]
        if people:
            small = StepLine(step, limit=SMALL_PER_TRANSACTION, size=people, budget=PEOPLE_PER_TRANSACTION)
            self._lines = [small, StepLine(step, large=True)]

    def run(self, do: Callable[[list[Delivery], SetAside], object], *, now: datetime) -> int:
        """Owns its transactions. Returns how many deliveries it took and did not set aside."""
        aside = SetAside()

        def claim(among: list[int] | None) -> list[Delivery]:
            lines = self._lines[:1] if among else self._lines
            return [each for line in lines for each in line.claim(among, now=now, set_aside=aside.deliveries)]

        claimed = 0
        for _ in range(MOST_CLAIMS):
            before = len(aside.deliveries)
            claimed += work_on(self._lines[0].due(now), claim=claim, do=lambda some: do(some, aside), now=now).claimed
            if len(aside.deliveries) == before:
                break
        if aside.deliveries:
            wake_later(self._queue, RETRY_SECONDS)
        return claimed - len(aside.deliveries)
