"""How a call is declared, and what type checkers see of it on each client."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from messages_client.answers import Page
from messages_client.contract import Route
from messages_client.errors import NotFound
from messages_client.transport import Steps, Transport, encode, read

P = ParamSpec("P")
T = TypeVar("T")
Names = str | Iterable[str] | None
# Fetches the page at a cursor.
Pages = Callable[[str | None], Steps[Page[T]]]


class Blocking:
    """Marks a client whose calls return their answers."""


class Awaiting:
    """Marks a client whose calls are awaited."""


@dataclass(frozen=True)
class Call(Generic[P, T]):
    """Marks what becomes a plain method of `Client`, and a coroutine of `AsyncClient`."""

    function: Callable[Concatenate[Any, P], Steps[T]]

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
        @overload
        def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
        def __get__(self, client: object, owner: type) -> object: ...


@dataclass(frozen=True)
class Listing(Generic[P, T]):
    """Marks what becomes an iterator, or an async one, that fetches pages as they are needed."""

    function: Callable[Concatenate[Any, P], Pages[T]]

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
        @overload
        def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
        @overload
        def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
        def __get__(self, client: object, owner: type) -> object: ...


def listed_names(parameter: str, names: Names) -> list[str] | None:
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else list(names)
    if not (listed and all(listed)):  # The server would read it as no filter.
        raise ValueError(f"`{parameter}` is empty, or has an empty name. Give names, or leave it out.")
    return listed


def given(**members: object) -> dict[str, object]:
    return {name: value for name, value in members.items() if value is not None}


def as_list(names: Iterable[str] | None) -> list[str] | str | None:
    """One name in place of several is left for the server to refuse, and not split into letters."""
    return names if names is None or isinstance(names, str) else list(names)


class Calls:
    _transport: Transport

    def _ask(
        self, route: Route, shape: type[T], *, query: Mapping[str, object] = {}, body: object = None, **path: str
    ) -> Steps[T]:
        content = None if body is None else encode(body)
        return self._transport.call(route, partial(read, shape), path=path, query=query, body=content)

    def _remove(self, route: Route, **path: str) -> Steps[None]:
        try:
            yield from self._transport.call(route, lambda _: None, path=path)
        except NotFound as error:
            if error.attempts == 1:  # Otherwise an attempt whose answer was lost may have removed it.
                raise

    def _pages(self, route: Route, shape: type[Page[T]], query: Mapping[str, object], **path: str) -> Pages[T]:
        for name, value in query.items():
            if value == "":  # The server would read it as no filter, and list everything.
                raise ValueError(f"`{name}` is empty. Give a value, or leave it out.")
        return lambda cursor: self._ask(
            route, shape, query={**query, "limit": 100, "cursor": cursor}, body=None, **path
        )
