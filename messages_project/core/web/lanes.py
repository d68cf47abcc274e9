"""Shares a web process's threads between callers, so that those who wait for something cannot hold them all."""

import asyncio
import math
from collections import Counter, deque
from typing import NamedTuple

# Whom a request counts against, such as a publisher and a tenant.
Parties = tuple[str, ...]


class Lane(NamedTuple):
    """Requests that wait behind each other."""

    parties: Parties
    kind: str


class Lanes:
    """Any lane may fill the shared threads. A reserved one is for a lane that has none, and no party gets over half."""

    def __init__(self, shared: int, reserved: int) -> None:
        self.threads = shared + reserved
        self._shared, self._most_for_a_party = shared, shared + math.ceil(reserved / 2)
        self._in_use = 0
        self._held: Counter[Lane | str] = Counter()
        self._waiting: dict[Lane, deque[asyncio.Future[None]]] = {}

    async def enter(self, lane: Lane) -> None:
        if lane not in self._waiting and self._has_room(lane):
            self._count(lane, 1)
            return
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(lane, deque()).append(admitted)
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self.leave(lane)
            raise

    def leave(self, left: Lane) -> None:
        """The lane that holds the fewest threads goes next, and lanes that hold as many take turns."""
        self._count(left, -1)
        while lane := min(filter(self._has_room, self._waiting), key=self._held.__getitem__, default=None):
            queue = self._waiting.pop(lane)
            if not (admitted := queue.popleft()).cancelled():
                self._count(lane, 1)
                admitted.set_result(None)
            if queue:
                self._waiting[lane] = queue

    def _has_room(self, lane: Lane) -> bool:
        if self._in_use < self._shared:
            return True
        is_owed_one = not self._held[lane] and all(self._held[party] < self._most_for_a_party for party in lane.parties)
        return is_owed_one and self._in_use < self.threads

    def _count(self, lane: Lane, change: int) -> None:
        self._in_use += change
        holders: list[Lane | str] = [lane, *lane.parties]
        for holder in holders:
            self._held[holder] += change
            if not self._held[holder]:
                del self._held[holder]
