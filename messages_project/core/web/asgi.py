"""From an ASGI call to Django, which runs on threads that keep their database connections."""

import asyncio
import contextvars
import logging
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple, TypeVar, cast

from a2wsgi.wsgi import build_environ
from cachetools import LRUCache
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.db import close_old_connections
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from messages_project.core.problems import TooLarge
from messages_project.core.web.api import API_PATHS, ON_AUTHENTICATED
from messages_project.core.web.bodies import SMALL_BYTES, Body, Message
from messages_project.core.web.callers import STRANGER, Sender
from messages_project.core.web.lanes import Lane, Lanes
from messages_project.core.web.rendering import as_problem

logger = logging.getLogger(__name__)

T = TypeVar("T")
Send = Callable[[Message], Awaitable[None]]

_TENANT_IN_PATH = re.compile(r"(?:/tenants|^/scim/v2)/([^/]+)")


class Answer(NamedTuple):
    start: Message
    body: bytes
    response: HttpResponseBase


class DjangoThreads:
    """A request and its answer each change threads whole. So neither a slow sender nor a slow reader holds one.

    Django runs each request once. Where its body or its lane depends on who sent it, `identify` is asked first.
    """

    def __init__(
        self,
        django: WSGIHandler,
        name: str,
        *,
        shared: int = 1,
        reserved: int = 0,
        identify: Callable[[HttpRequest], Sender] | None = None,
    ) -> None:
        self._django, self._identify = django, identify
        self._lanes = Lanes(shared, reserved)
        self._threads = ThreadPoolExecutor(self._lanes.threads, name)
        # Where a credential's last request turned out to belong. It picks a queue, and authenticates nobody.
        self._known: LRUCache[int, Lane] = LRUCache(10_000)

    async def answer(self, scope: Message, body: Body | None = None) -> Answer:
        """Raises a problem if the body cannot be had."""
        credential, lane = _credential(scope)
        known = self._known.get(credential)
        lane, is_page = known or lane, not scope["path"].startswith(API_PATHS)
        # A call to the API that finds a shared thread free needs no lane yet, and its view will say whose it is.
        needs_lane = not known and (is_page or self._lanes.is_crowded)
        sender: Sender | None = STRANGER
        if self._identify and (needs_lane or (body and not body.is_whole)):
            async with self._lanes.turn(lane):
                sender = await self._on_thread(partial(_sender, self._identify, scope))
        if sender and sender.parties:
            lane = Lane(sender.parties, lane.kind)
        if sender and sender.is_authenticated:
            self._known[credential] = lane
            if body:
                await body.take_all()
        elif sender and is_page and body and not body.is_whole:
            raise TooLarge(f"Sign in before you send more than {SMALL_BYTES // 1024} KiB.")
        return await self._answer_in_turn(scope, body, credential, lane)

    async def _answer_in_turn(self, scope: Message, body: Body | None, credential: int, lane: Lane) -> Answer:
        loop = asyncio.get_running_loop()
        async with self._lanes.turn(lane) as move:

            def settle(own: Lane) -> None:
                self._known[credential] = own
                move(own)

            def on_authenticated(parties: tuple[str, ...]) -> None:
                if parties != lane.parties:
                    loop.call_soon_threadsafe(settle, Lane(parties, lane.kind))

            return await self._on_thread(partial(self._answer, scope, body, on_authenticated))

    def _on_thread(self, work: Callable[[], T]) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)

    def _answer(self, scope: Message, body: Body | None, on_authenticated: object) -> Answer:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]]) -> None:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]

        environ = _environ(scope, body) | {ON_AUTHENTICATED: on_authenticated}
        response: Any = self._django(environ, cast(Any, start_response))
        with closing(response):
            return Answer(start, b"".join(response), response)


def _credential(scope: Message) -> tuple[int, Lane]:
    """What requests that belong in one lane have in common, and their lane for as long as nobody has checked it."""
    headers, tenant = dict(scope["headers"]), _TENANT_IN_PATH.search(scope["path"])
    token = headers.get(b"authorization")
    # Reads wait for no lock, so they do not queue behind the same caller's writes.
    kind = "read" if scope["method"] in ("GET", "HEAD") else "write"
    # A token's first part names its key, so those that wait for one key set hold up no others.
    parties = ("unchecked tokens", f"key {hash(token.partition(b'.')[0])}") if token else ("visitors",)
    # One cookie can be both a person's and an operator's.
    place = tenant[1] if tenant else scope["path"][1:].partition("/")[0]
    return hash((token or headers.get(b"cookie"), place, kind)), Lane(parties, kind)


def _environ(scope: Message, body: Body | None = None) -> dict[str, Any]:
    file, length = body.as_file() if body else (BytesIO(), 0)
    return {**build_environ(cast(Any, scope), cast(Any, file)), "CONTENT_LENGTH": str(length)}


def _sender(identify: Callable[[HttpRequest], Sender], scope: Message) -> Sender | None:
    """None if the check fails. The view then meets the same failure, and answers it in its own words."""
    try:
        close_old_connections()
        return identify(WSGIRequest(_environ(scope)))
    except Exception as error:
        if not as_problem(error):
            logger.exception("The sender of a request could not be identified")
        return None
