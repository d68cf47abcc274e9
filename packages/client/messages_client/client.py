"""The two clients. They differ only in how they run a call: see `calls/` for the calls themselves."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import wraps
from typing import Any, Self
from urllib.parse import urlsplit

import httpx

from messages_client.calls.base import Awaiting, Blocking, Call, Listing
from messages_client.calls.observing import Observing
from messages_client.calls.operating import Operating
from messages_client.calls.people import People, PersonFields, PersonRecord
from messages_client.calls.publishing import Publishing
from messages_client.calls.tenants import Tenants
from messages_client.transport import AsyncToken, Retry, Token, Transport, run, run_async

__all__ = ["AsyncClient", "Client", "PersonFields", "PersonRecord"]

_TIMEOUT = httpx.Timeout(30, connect=5)
_Function = Callable[..., Any]


class _EveryCall(Publishing, People, Operating, Observing, Tenants):
    pass


def _check_base_url(base_url: str) -> None:
    address = urlsplit(base_url)
    if address.scheme not in ("http", "https") or not address.hostname or address.query or address.fragment:
        raise ValueError("Give the server's base URL, such as https://messages.example.org.")


class Client(_EveryCall, Blocking):
    """A publisher's connection to Messages. Threads may share one.

    `token` may be a function, which is asked before each attempt. Give `http` to choose timeouts, certificates or
    a proxy; it is then yours to close.
    """

    def __init__(
        self, base_url: str, token: Token, *, retry: Retry | None = None, http: httpx.Client | None = None
    ) -> None:
        _check_base_url(base_url)
        self._http, self._owns_http, self._token = http or httpx.Client(timeout=_TIMEOUT), http is None, token
        self._transport = Transport(base_url, retry or Retry(), self._http)

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_EveryCall, Awaiting):
    """`Client` for asyncio. Await its calls, and use `async for` on its lists. `token` may be an async function."""

    def __init__(
        self, base_url: str, token: AsyncToken, *, retry: Retry | None = None, http: httpx.AsyncClient | None = None
    ) -> None:
        _check_base_url(base_url)
        self._http, self._owns_http, self._token = http or httpx.AsyncClient(timeout=_TIMEOUT), http is None, token
        self._transport = Transport(base_url, retry or Retry(), self._http)

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _calling(function: _Function) -> tuple[_Function, _Function]:
    def blocking(self: Client, /, *arguments: Any, **options: Any) -> Any:
        return run(function(self, *arguments, **options), self._http, self._token)

    async def awaited(self: AsyncClient, /, *arguments: Any, **options: Any) -> Any:
        return await run_async(function(self, *arguments, **options), self._http, self._token)

    return blocking, awaited


def _iterating(function: _Function) -> tuple[_Function, _Function]:
    def blocking(self: Client, /, *arguments: Any, **options: Any) -> Iterator[Any]:
        page_at, cursor = function(self, *arguments, **options), None
        while True:
            page = run(page_at(cursor), self._http, self._token)
            yield from page.items
            if (cursor := page.next) is None:
                return

    async def awaited(self: AsyncClient, /, *arguments: Any, **options: Any) -> AsyncIterator[Any]:
        page_at, cursor = function(self, *arguments, **options), None
        while True:
            page = await run_async(page_at(cursor), self._http, self._token)
            for item in page.items:
                yield item
            if (cursor := page.next) is None:
                return

    return blocking, awaited


def _add_methods() -> None:
    """As ordinary functions, so that `help`, subclasses and `mock.create_autospec` see ordinary methods."""
    for name, declared in inspect.getmembers(_EveryCall, lambda member: isinstance(member, Call | Listing)):
        twins = (_calling if isinstance(declared, Call) else _iterating)(declared.function)
        for client, method in zip((Client, AsyncClient), twins, strict=True):
            setattr(client, name, wraps(declared.function)(method))


_add_methods()
