"""One request, sent again with the same bytes until it is answered."""

import asyncio
import json
import logging
import math
import random
import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from dataclasses import dataclass
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from messages_client.contract import API_PREFIX, Route
from messages_client.errors import MessagesError, NoAnswer, ProblemDocument, UnexpectedAnswer, is_transient, problem_for

logger = logging.getLogger("messages_client")

T = TypeVar("T")
Token = str | Callable[[], str]
AsyncToken = Token | Callable[[], Awaitable[str]]
# A call, without its I/O. It yields a request and is sent the response or the error, or yields the seconds to sleep.
Steps = Generator[httpx.Request | float, Any, T]


@dataclass(frozen=True, kw_only=True)
class Retry:
    """Pauses are in seconds and double each time. A `Retry-After` beyond `longest_pause` is left to the caller."""

    attempts: int = 6
    first_pause: float = 0.5
    longest_pause: float = 60

    def __post_init__(self) -> None:
        if self.attempts < 1 or not 0 <= self.first_pause <= self.longest_pause:
            raise ValueError("Give at least one attempt, and a first_pause from 0 to longest_pause.")

    def pause_after(self, attempt: int, error: MessagesError, *, never_give_up: bool = False) -> float | None:
        """None means giving up."""
        asked = error.retry_after or 0
        has_had_enough = attempt >= self.attempts or asked > self.longest_pause
        if not error.retryable or (has_had_enough and not never_give_up):
            return None
        backoff = min(self.first_pause * 2.0 ** min(attempt - 1, 64), self.longest_pause)
        return max(min(asked, self.longest_pause), random.uniform(backoff / 2, backoff))


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def encode(value: object) -> bytes:
    # Size limits count bytes, so text stays UTF-8. A lone surrogate becomes its JSON escape, for the server to name.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_json).encode(
        errors="backslashreplace"
    )


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def read(shape: type[T], response: httpx.Response) -> T:
    key: Any = shape
    try:
        answer: T = _adapter(key).validate_json(response.content)
    except ValidationError:
        raise unexpected(response) from None
    return answer


def unexpected(response: httpx.Response) -> UnexpectedAnswer:
    error = UnexpectedAnswer(
        f"{response.request.method} {response.url.path} got {response.status_code} "
        f"({response.headers.get('Content-Type', 'no content type')}), which is not an answer of Messages. "
        "Check the base URL, and any proxy in between."
    )
    error.status = response.status_code
    # A success that cannot be read may have been cut short, and hides whether the request took effect.
    error.retryable = is_transient(response.status_code) or response.is_success
    return error


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    if text.isdecimal():
        return float(text)
    date = parsedate_tz(text)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] <= 9999 else None


def _refusal(response: httpx.Response) -> MessagesError:
    error: MessagesError
    try:
        error = problem_for(read(ProblemDocument, response))
    except UnexpectedAnswer as other:
        error = other
    error.retry_after = _retry_after(response)
    return error


def _segment(text: str) -> str:
    # Unescaped, an id of `.` or `..` would be resolved as a step in the path.
    return quote(text, safe="").replace(".", "%2E")


def _bearer(token: str) -> str:
    token = token.strip()
    # Checked here because the HTTP library's own error would quote the secret.
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("The token is empty, or not one line of ASCII. Give what `messages token` printed.")
    return f"Bearer {token}"


def _query_value(value: object) -> str | list[str]:
    if isinstance(value, list):
        return value
    return value.isoformat() if isinstance(value, datetime) else str(value)


class Transport:
    """Decides what to send and when. `run` and `run_async` do the sending and the sleeping."""

    def __init__(self, base_url: str, retry: Retry, http: httpx.Client | httpx.AsyncClient) -> None:
        self._api = base_url.rstrip("/").removesuffix(API_PREFIX) + API_PREFIX
        self._retry, self._http = retry, http

    def call(
        self,
        route: Route,
        parse: Callable[[httpx.Response], T],
        *,
        path: Mapping[str, str] = {},
        query: Mapping[str, object] = {},
        body: bytes | None = None,
        content_type: str = "application/json",
        deadline: float = math.inf,
        never_give_up: bool = False,
    ) -> Steps[T]:
        """No retry begins after `deadline`, a reading of `time.monotonic`."""
        if "/" in path.get("tenant", ""):  # The server would take the rest for another route.
            raise ValueError(f"{path['tenant']!r} is not a tenant's key, which has no slash.")
        request = self._http.build_request(
            route.method,
            self._api + route.path.format_map({name: _segment(text) for name, text in path.items()}),
            params={name: _query_value(value) for name, value in query.items() if value is not None},
            content=body,
            headers={"Content-Type": content_type} if body else {},
        )
        attempt = 1
        while True:
            answer = yield request
            try:
                return parse(_success(request, answer))
            except MessagesError as error:
                error.attempts = attempt
                pause = self._retry.pause_after(attempt, error, never_give_up=never_give_up)
                if pause is None or time.monotonic() + pause > deadline:
                    raise
                logger.warning("Attempt %d failed; trying again in %.1f s. %s", attempt, pause, error)
            yield pause
            attempt += 1


def _success(request: httpx.Request, answer: httpx.Response | httpx.RequestError) -> httpx.Response:
    if isinstance(answer, httpx.RequestError):
        raise NoAnswer(f"{request.method} {request.url.path} got no answer: {answer!r}") from answer
    if not answer.is_success:
        raise _refusal(answer)
    return answer


def run(steps: Steps[T], http: httpx.Client, token: Token) -> T:
    answer: object = None
    while True:
        try:
            step = steps.send(answer)
        except StopIteration as end:
            return cast(T, end.value)
        if not isinstance(step, httpx.Request):
            time.sleep(step)
            continue
        step.headers["Authorization"] = _bearer(token() if callable(token) else token)
        try:
            answer = http.send(step, follow_redirects=False)
        except httpx.RequestError as error:
            answer = error


async def run_async(steps: Steps[T], http: httpx.AsyncClient, token: AsyncToken) -> T:
    answer: object = None
    while True:
        try:
            step = steps.send(answer)
        except StopIteration as end:
            return cast(T, end.value)
        if not isinstance(step, httpx.Request):
            await asyncio.sleep(step)
            continue
        given = token() if callable(token) else token
        step.headers["Authorization"] = _bearer(given if isinstance(given, str) else await given)
        try:
            answer = await http.send(step, follow_redirects=False)
        except httpx.RequestError as error:
            answer = error
