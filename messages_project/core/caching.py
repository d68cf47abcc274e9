"""Configuration that a request reads is kept for a second, so a running server follows changes by itself."""

from collections.abc import Callable
from threading import Lock
from typing import Any, ParamSpec, TypeVar, cast

from cachetools import TLRUCache, cached

P = ParamSpec("P")
R = TypeVar("R")

KEPT_SECONDS = 1

_clearers: list[Callable[[], None]] = []


def briefly_cached(function: Callable[P, R]) -> Callable[P, R]:
    """Exceptions are not kept, so a lookup that raises on a miss sees a new row at once."""
    wrapper: Any = cached(TLRUCache(10_000, lambda key, value, now: now + KEPT_SECONDS), lock=Lock())(function)
    _clearers.append(wrapper.cache_clear)
    return cast(Callable[P, R], wrapper)


def forget_configuration() -> None:
    for clear in _clearers:
        clear()
