"""What all the streams of a process share: one LISTEN connection, and one thread that reads for them."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import psycopg
from django.db import InterfaceError, OperationalError, close_old_connections, connection

from inbox.items.changes import CHANNEL, EVERYONE
from inbox.stream.reading import StreamPosition, need_attention, next_events

logger = logging.getLogger(__name__)

ROLL_CALL_SECONDS = 1.0
RECONNECT_SECONDS = 1.0
# Readers that are woken in greater numbers take turns, so that a note to one person does not queue behind them.
CROWD = 20

A = TypeVar("A")
R = TypeVar("R")


@dataclass(eq=False)
class Listener:
    position: StreamPosition
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    dismissed: asyncio.Event = field(default_factory=asyncio.Event)
    in_a_crowd: bool = False


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _wake(readers: Collection[Listener]) -> None:
    for reader in readers:
        reader.in_a_crowd = len(readers) > CROWD
        reader.woken.set()


class Hub:
    """Belongs to one event loop. It touches the database only once a stream has opened."""

    def __init__(self) -> None:
        self._readers: dict[int, set[Listener]] = {}
        self._thread = ThreadPoolExecutor(1, "stream-reads")
        self._turns = asyncio.Semaphore(2)
        self._roll_call_wanted = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._closed = False

    @contextmanager
    def join(self, position: StreamPosition) -> Iterator[Listener]:
        self._tasks = self._tasks or [asyncio.create_task(self._listen()), asyncio.create_task(self._call_rolls())]
        reader, person = Listener(position), position.person.id
        (reader.dismissed if self._closed else reader.woken).set()
        self._readers.setdefault(person, set()).add(reader)
        try:
            yield reader
        finally:
            self._readers[person].remove(reader)
            if not self._readers[person]:
                del self._readers[person]

    def close(self) -> None:
        self._closed = True
        for reader in self._everyone():
            reader.dismissed.set()

    async def read_for(self, reader: Listener) -> bytes:
        """Gives nothing while the database is away; the first roll call after its return wakes the reader again."""
        async with self._turns if reader.in_a_crowd else nullcontext():
            reader.woken.clear()
            try:
                events, reader.position = await self._ask(next_events, reader.position)
            except (OperationalError, InterfaceError):
                return b""
        if reader.position.caught_up_at is None:
            reader.woken.set()
        return events

    def _everyone(self) -> list[Listener]:
        return [reader for readers in self._readers.values() for reader in readers]

    async def _ask(self, question: Callable[[A], R], argument: A) -> R:
        def ask() -> R:
            close_old_connections()
            return question(argument)

        return await asyncio.get_running_loop().run_in_executor(self._thread, ask)

    async def _listen(self) -> None:
        # Django's cursors are not asynchronous. Keepalives find a connection that died without a word.
        parameters: dict[str, Any] = {
            **connection.get_connection_params(),
            "cursor_factory": None,
            "keepalives_idle": 30,
        }
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(autocommit=True, **parameters) as listener:
                    await listener.execute(f"LISTEN {CHANNEL}")
                    self._roll_call_wanted.set()  # For what was announced while nobody listened.
                    async for notice in listener.notifies():
                        self._hear(notice.payload)
            except psycopg.Error as error:
                logger.warning("The streams cannot listen to the database, and will try again: %s", error)
            await asyncio.sleep(RECONNECT_SECONDS)

    def _hear(self, hint: str) -> None:
        if hint == EVERYONE:
            self._roll_call_wanted.set()
        else:
            people = map(int, filter(str.isdecimal, hint.split(",")))
            _wake([reader for person in people for reader in self._readers.get(person, ())])

    async def _call_rolls(self) -> None:
        """Finds what no hint names: a large fanout's people, a lost hint, an ended membership or session."""
        while True:
            await is_set_within(self._roll_call_wanted, ROLL_CALL_SECONDS)
            self._roll_call_wanted.clear()
            if not (readers := self._everyone()):
                continue
            try:
                answers = await self._ask(need_attention, [reader.position for reader in readers])
            except (OperationalError, InterfaceError) as error:
                logger.warning("The streams cannot read the database, and will try again: %s", error)
            except Exception:
                logger.exception("The streams' roll call failed, and will be tried again")
            else:
                _wake([reader for reader, is_needed in zip(readers, answers, strict=True) if is_needed])
