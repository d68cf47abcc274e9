"""A call is one request. It follows no redirect, is never repeated, and ends by its deadline."""

import http.client
import io
import socket
import string
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, cast
from urllib.parse import SplitResult, quote, urlsplit

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from messages_project.core.outbound.connections import (
    BoundedReader,
    Origin,
    Pool,
    connect,
    credentials_in,
    proxy_for,
    send_all,
)
from messages_project.core.outbound.errors import MaybeReceived, NotSent, TooLong
from messages_project.core.queue.work import describe

USER_AGENT = "Messages"
MIB = 1024 * 1024
MOST_HEADER_BYTES = 64 * 1024

_FAILURES = (OSError, ValueError, http.client.HTTPException, HTTPError)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage  # Names match in any letter case.
    body: bytes  # Decompressed.

    @property
    def retry_after(self) -> timedelta | None:
        """How long the server asks us to wait, whether it gave seconds or a date. Six hours is the most."""
        try:
            return timedelta(seconds=urllib3.Retry().parse_retry_after(self.headers.get("Retry-After", "")))
        except (InvalidHeader, ValueError):
            return None


class Client:
    """Threads may share one. It keeps connections between calls until it is closed.

    `seconds` is for a whole call, from the name lookup to the last byte. Within that, `connect_seconds` is for each
    address of the host, and again for TLS. `most_bytes` limits an answer's body, also once it is decompressed.
    `use_proxy` says whether to heed the environment's `HTTPS_PROXY` and its like.
    """

    def __init__(
        self, *, seconds: float, use_proxy: bool, connect_seconds: float | None = None, most_bytes: int = MIB
    ) -> None:
        self._seconds, self._connect_seconds = seconds, connect_seconds or seconds
        self._use_proxy, self._most_bytes = use_proxy, most_bytes
        self._pool = Pool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def call(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> Answer:
        """Returns the answer, whatever its status. Raises `NotSent` or `MaybeReceived`."""
        deadline = time.monotonic() + self._seconds
        try:
            address = urlsplit(url)
            origin = Origin.of(address)
            proxy = proxy_for(origin) if self._use_proxy else None
            request = _encode(method, address, origin, proxy, headers or {}, body)
            sock = self._pool.take(origin) or connect(
                origin, proxy, seconds_each=self._connect_seconds, deadline=deadline
            )
        except _FAILURES as error:
            raise NotSent(describe(error)) from error

        is_reusable = False
        try:
            answer, is_reusable = self._exchange(sock, method, request, deadline)
            return answer
        finally:
            if is_reusable:
                self._pool.keep(origin, sock)
            else:
                sock.close()

    def _exchange(self, sock: socket.socket, method: str, request: bytes, deadline: float) -> tuple[Answer, bool]:
        """Also returns whether the connection can take another request."""
        reader = BoundedReader(sock, deadline, MOST_HEADER_BYTES)
        response = http.client.HTTPResponse(cast(socket.socket, reader), method=method)
        status = None
        try:
            send_all(sock, request, deadline)
            response.begin()
            status = response.status
            reader.allowance += 8 * self._most_bytes  # With room for the framing of the smallest chunks.
            body = self._read(response)
            if response.length:
                raise http.client.IncompleteRead(body, response.length)
            if encoding := response.headers.get("Content-Encoding"):
                headers = {"Content-Encoding": encoding}
                body = self._read(urllib3.HTTPResponse(io.BytesIO(body), headers, preload_content=False))
        except TooLong as error:
            error.status = status
            raise
        except _FAILURES as error:
            failure = MaybeReceived(describe(error))
            failure.status = status
            raise failure from error
        return Answer(status, response.headers, body), status >= 200 and not response.will_close

    def _read(self, stream: http.client.HTTPResponse | urllib3.HTTPResponse) -> bytes:
        body = io.BytesIO()
        while piece := stream.read(min(MIB, self._most_bytes + 1 - body.tell())):
            body.write(piece)
            if body.tell() > self._most_bytes:
                raise TooLong(f"The answer is longer than {self._most_bytes:,} bytes.")
        return body.getvalue()


class _Encoder(http.client.HTTPConnection):
    """Collects what `http.client` would send, so that a request is checked whole before any of it leaves."""

    encoded = b""

    def send(self, data: Any) -> None:
        self.encoded += data


def _encode(
    method: str,
    address: SplitResult,
    origin: Origin,
    proxy: SplitResult | None,
    headers: Mapping[str, str],
    body: bytes | None,
) -> bytes:
    target = quote((address.path or "/") + (f"?{address.query}" if address.query else ""), safe=string.punctuation)
    defaults = {"Host": origin.authority, "User-Agent": USER_AGENT} | credentials_in(address, as_header="Authorization")
    if proxy and origin.scheme == "http":  # An https call goes through a tunnel, and the proxy sees none of this.
        target = origin.url + target
        defaults |= credentials_in(proxy, as_header="Proxy-Authorization")
    given = {name.lower() for name in headers}
    defaults = {name: value for name, value in defaults.items() if name.lower() not in given}
    encoder = _Encoder(origin.host, origin.port)
    try:
        encoder.request(method, target, body, {**defaults, **headers})
    except ValueError:  # Its text would quote the header.
        raise ValueError("A header holds a character that HTTP does not allow.") from None
    return encoder.encoded
