"""A request's body, within a size and a deadline. A large one is taken only for a caller who is authenticated."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from io import BytesIO
from typing import Any, NoReturn

from messages_project.core.problems import RequestTimeout, TooLarge, Unavailable

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]

MIB = 1024 * 1024
# The server holds this much for any connection anyway.
SMALL_BYTES = 64 * 1024
DEADLINE_SECONDS = 60.0


class _NotTaken:
    """A view refuses a stranger before it reads. It gets this far only if the sender's first check failed by chance."""

    def read(self, size: int = -1) -> NoReturn:
        raise Unavailable("The sender could not be checked in time, so the body was not read. Send it again.")

    readline = read


class Body:
    def __init__(self, scope: Message, receive: Receive, limit: int) -> None:
        self._receive, self._limit = receive, limit
        self._declared = int(dict(scope["headers"]).get(b"content-length", 0))
        self._deadline = asyncio.get_running_loop().time() + DEADLINE_SECONDS
        self._buffer = BytesIO()
        self._whole: bytes | None = None

    @property
    def is_whole(self) -> bool:
        return self._whole is not None

    def as_file(self) -> tuple[object, int]:
        """With its length. A chunked request states none, and would read as empty."""
        if self._whole is None:
            return _NotTaken(), self._declared or self._limit
        return BytesIO(self._whole), len(self._whole)

    async def take_if_small(self) -> None:
        await self._take(SMALL_BYTES)

    async def take_all(self) -> None:
        await self._take(self._limit)

    async def _take(self, most: int) -> None:
        is_whole = False
        try:
            async with asyncio.timeout_at(self._deadline):
                while (size := max(self._declared, self._buffer.tell())) <= most and not is_whole:
                    message = await self._receive()
                    if message["type"] == "http.disconnect":
                        raise RequestTimeout("The connection closed before the body had arrived.")
                    self._buffer.write(message["body"])
                    is_whole = not message.get("more_body")
        except TimeoutError:
            raise RequestTimeout(f"The body did not arrive within {DEADLINE_SECONDS:g} s. Send it again.") from None
        if size > self._limit:
            raise TooLarge(f"This route takes at most {self._limit // MIB} MiB. Send less at a time, or link to it.")
        if is_whole:
            self._whole = self._buffer.getvalue()
