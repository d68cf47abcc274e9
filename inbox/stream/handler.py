"""The ASGI side of a stream. An open one costs no thread and no database connection."""

import asyncio
import time
from contextlib import suppress

from django.core.handlers.wsgi import WSGIHandler

from inbox.stream.hub import Hub, Listener, is_set_within
from inbox.stream.view import AdmittedStream
from messages_project.core.problems import Problem
from messages_project.core.web.api import API_PREFIX
from messages_project.core.web.asgi import DjangoThreads, Identify, Send
from messages_project.core.web.bodies import Message, Receive

HEARTBEAT_SECONDS = 15.0
HEARTBEAT = b": heartbeat\n\n"


class Streams:
    """Holds four database connections at most: the hub's two, and those of the two threads which admit readers."""

    path = f"/{API_PREFIX}inbox/stream"

    def __init__(self, django: WSGIHandler, identify: Identify) -> None:
        self.hub = Hub()
        # Not the API's threads: when a restart brings every reader back at once, they delay only each other.
        # The second thread is for the others, while one reader waits for a key set.
        self._door = DjangoThreads(django, "stream-admissions", identify, reserved=1)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        start, body, response = await self._door.answer(scope)
        position = response.position if isinstance(response, AdmittedStream) else None
        del response  # Or every open stream would keep its request.
        await send(start)
        if position:
            with self.hub.join(position) as reader:
                await self._hold_open(reader, receive, send)
        await send({"type": "http.response.body", "body": body})

    async def _hold_open(self, reader: Listener, receive: Receive, send: Send) -> None:
        async def until_the_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        expires_at = reader.position.person.expires_at
        endings = (self._write(reader, send), until_the_client_leaves(), reader.dismissed.wait())
        tasks = [asyncio.create_task(ending) for ending in endings]
        try:
            lifetime = expires_at.timestamp() - time.time() if expires_at else None
            done, _ = await asyncio.wait(tasks, timeout=lifetime, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        # A problem is a reason to end, which the client is told when it reconnects. Anything else is our fault.
        with suppress(Problem):
            for task in done:
                task.result()

    async def _write(self, reader: Listener, send: Send) -> None:
        async def write(body: bytes) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": True})

        heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            if await is_set_within(reader.woken, heartbeat_at - time.monotonic()):
                # An empty write waits for a slow reader. Only then is the feed read, so nothing queues or goes stale.
                await write(b"")
                await write(await self.hub.read_for(reader))
            if time.monotonic() >= heartbeat_at:
                await write(HEARTBEAT)
                heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
