"""From an ASGI call to Django, which runs on threads that keep their database connections."""

import asyncio
import contextvars
import logging
import re
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple, TypeVar, cast

from a2wsgi.wsgi import build_environ
from cachetools import LRUCache
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.db import close_old_connections
from django.http import HttpRequest, StreamingHttpResponse
from django.http.response import HttpResponseBase

from messages_project.core.problems import TooLarge
from messages_project.core.web.api import API_PATHS
from messages_project.core.web.bodies import SMALL_BYTES, Body, Message, Receive
from messages_project.core.web.callers import Sender
from messages_project.core.web.lanes import Lane, Lanes, Parties
from messages_project.core.web.rendering import as_problem

logger = logging.getLogger(__name__)

T = TypeVar("T")
Send = Callable[[Message], Awaitable[None]]
Identify = Callable[[HttpRequest], Sender]

_TENANT_IN_PATH = re.compile(r"(?:/tenants|^/scim/v2)/([^/]+)")
_DOWNLOADS: Parties = ("downloads",)


class Download(StreamingHttpResponse):
    """Each piece is made in a turn of its own, on any thread, once the reader has taken the one before it."""


class FinishedResponse(NamedTuple):
    start: Message
    body: bytes
    response: HttpResponseBase


class DjangoThreads:
    """A request and its answer each change threads whole. So neither a slow sender nor a slow reader holds one."""

    def __init__(
        self, django: WSGIHandler, name: str, identify: Identify, *, shared: int = 1, reserved: int = 0
    ) -> None:
        self._django, self._identify = django, identify
        self._lanes = Lanes(shared, reserved)
        self._threads = ThreadPoolExecutor(self._lanes.threads, name)
        # Whose a credential turned out to be. It picks a lane, and authenticates nobody.
        self._known: LRUCache[int, Parties] = LRUCache(10_000)

    async def answer(self, scope: Message, body: Body | None = None) -> FinishedResponse:
        """Identifies the sender, takes the body, and runs Django once. Raises a problem if the body cannot be had."""
        credential, unchecked = _credential(scope)
        parties = self._known.get(credential, unchecked)
        is_large = body is not None and not body.is_whole
        if is_large or credential not in self._known:
            sender = await self._in_turn(parties, scope, partial(self._sender, scope))
            if sender and sender.parties:
                parties = sender.parties
            if sender and sender.is_authenticated:
                self._known[credential] = parties
                if body and is_large:
                    await body.take_all()
            elif sender and is_large and not scope["path"].startswith(API_PATHS):
                # Django reads a form, for its CSRF token, before any view could refuse it.
                raise TooLarge(f"Sign in before you send more than {SMALL_BYTES // 1024} KiB.")
        return await self._in_turn(parties, scope, partial(self._answer, scope, body))

    async def send_pieces(self, scope: Message, download: Download, receive: Receive, send: Send) -> None:
        """A slow reader holds one piece and no thread. If a piece cannot be had, the answer breaks off."""
        # The request has been read whole, so the next message says that the reader has left.
        pieces, has_left = iter(download), asyncio.ensure_future(receive())
        try:
            while not has_left.done() and (piece := await self._in_turn(_DOWNLOADS, scope, partial(_next, pieces))):
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                # An empty write waits for a slow reader.
                await send({"type": "http.response.body", "body": b"", "more_body": True})
        finally:
            has_left.cancel()

    async def _in_turn(self, parties: Parties, scope: Message, work: Callable[[], T]) -> T:
        # Reads wait for no lock, so they do not queue behind the same caller's writes.
        lane = Lane(parties, "read" if scope["method"] in ("GET", "HEAD") else "write")
        await self._lanes.enter(lane)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)
        finally:
            self._lanes.leave(lane)

    def _sender(self, scope: Message) -> Sender | None:
        """None if the check fails. The view then meets the same failure, and answers it in its own words."""
        try:
            close_old_connections()
            return self._identify(WSGIRequest(_environ(scope)))
        except Exception as error:
            if not as_problem(error):
                logger.exception("The sender of a request could not be identified")
            return None

    def _answer(self, scope: Message, body: Body | None) -> FinishedResponse:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]]) -> None:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]

        response: Any = self._django(_environ(scope, body), cast(Any, start_response))
        if isinstance(response, Download):  # Closing it would end its pieces, and it holds nothing else.
            return FinishedResponse(start, b"", response)
        with closing(response):
            return FinishedResponse(start, b"".join(response), response)


def _next(pieces: Iterator[bytes]) -> bytes:
    close_old_connections()
    return next(pieces, b"")


def _credential(scope: Message) -> tuple[int, Parties]:
    """What one sender's requests have in common, and whom they count against until it has been checked."""
    headers, tenant = dict(scope["headers"]), _TENANT_IN_PATH.search(scope["path"])
    token = headers.get(b"authorization")
    # A token's first part names its key, so those that wait for one key set hold up no others.
    parties = ("unchecked tokens", f"key {hash(token.partition(b'.')[0])}") if token else ("visitors",)
    # One cookie can be both a person's and an operator's.
    place = tenant[1] if tenant else scope["path"][1:].partition("/")[0]
    return hash((token or headers.get(b"cookie"), place)), parties


def _environ(scope: Message, body: Body | None = None) -> dict[str, Any]:
    file, length = body.as_file() if body else (BytesIO(), 0)
    return {**build_environ(cast(Any, scope), cast(Any, file)), "CONTENT_LENGTH": str(length)}
