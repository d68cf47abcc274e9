"""Opens connections, directly or through a proxy, and holds everything that is done with one to a deadline."""

import base64
import http.client
import io
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from requests.utils import get_environ_proxies, select_proxy
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url, wait_for_read

from messages_project.core.domains import ascii_domain

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    @lru_cache
    def of(cls, url: SplitResult) -> "Origin":
        if url.scheme not in _DEFAULT_PORTS or not url.hostname:
            raise ValueError("The address of a server or a proxy needs http:// or https://, and a host.")
        return cls(url.scheme, ascii_domain(url.hostname), url.port or _DEFAULT_PORTS[url.scheme])

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}"


@cache
def trust_store() -> ssl.SSLContext:
    """The system's authorities, or those in `SSL_CERT_FILE`."""
    return ssl.create_default_context()


def proxy_for(origin: Origin) -> SplitResult | None:
    """By `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`."""
    proxy = select_proxy(origin.url, get_environ_proxies(origin.url))
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def credentials_in(url: SplitResult, *, as_header: str) -> dict[str, str]:
    if url.username is None:
        return {}
    credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return {as_header: f"Basic {base64.b64encode(credentials).decode()}"}


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


def connect(origin: Origin, proxy: SplitResult | None, *, seconds_each: float, deadline: float) -> socket.socket:
    """Connects on another thread, since no socket's timeout covers a name lookup or a host with many addresses."""
    opened: Future[socket.socket] = Future()

    def run() -> None:
        try:
            opened.set_result(_open(origin, proxy, seconds_each))
        except HTTPError as error:  # urllib3 wraps the socket's own error, which says more.
            opened.set_exception(error.__cause__ or error)
        except Exception as error:
            opened.set_exception(error)

    threading.Thread(target=run, name="connect", daemon=True).start()
    try:
        return opened.result(_time_left(deadline))
    except TimeoutError:
        opened.add_done_callback(lambda late: None if late.exception() else late.result().close())
        raise


def _open(origin: Origin, proxy: SplitResult | None, seconds: float) -> Any:
    first = Origin.of(proxy) if proxy else origin
    connection: HTTPConnection
    if proxy and origin.scheme == "https":
        connection = HTTPSConnection(
            first.host,
            first.port,
            timeout=seconds,
            ssl_context=trust_store(),
            proxy=parse_url(first.url),
            proxy_config=ProxyConfig(trust_store(), False, None, None),
        )
        headers = credentials_in(proxy, as_header="Proxy-Authorization")
        connection.set_tunnel(origin.host, origin.port, headers, first.scheme)
    elif first.scheme == "https":
        connection = HTTPSConnection(first.host, first.port, timeout=seconds, ssl_context=trust_store())
    else:
        connection = HTTPConnection(first.host, first.port, timeout=seconds)
    try:
        connection.connect()
    except Exception:
        connection.close()
        raise
    return connection.sock


def send_all(sock: socket.socket, data: bytes, deadline: float) -> None:
    """Over TLS, the timeout of `sendall` starts again with each piece."""
    unsent = memoryview(data)
    while unsent:
        sock.settimeout(_time_left(deadline))
        unsent = unsent[sock.send(unsent) :]


class BoundedReader(io.RawIOBase):
    """Stands in for the socket of one answer. A socket's own timeout starts again with every byte that drips in."""

    def __init__(self, sock: socket.socket, deadline: float, allowance: int) -> None:
        self._sock, self._deadline = sock, deadline
        self.allowance = allowance

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.allowance <= 0:
            raise http.client.HTTPException("the answer is too long")
        self._sock.settimeout(_time_left(self._deadline))
        count = self._sock.recv_into(buffer, len(buffer))
        self.allowance -= count
        return count


class _Idle(NamedTuple):
    origin: Origin
    sock: socket.socket
    since: float


class Pool:
    """The connections that are open between calls."""

    # Many servers close an idle connection after five seconds, and a request that crosses the close is lost.
    IDLE_SECONDS = 4.0

    def __init__(self) -> None:
        self._idle: list[_Idle] = []  # Oldest first.
        self._is_closed = False
        self._lock = threading.Lock()

    def take(self, origin: Origin) -> socket.socket | None:
        while sock := self._pop_newest(origin):
            # Between calls, the only thing there can be to read is that the server has hung up.
            if not wait_for_read(sock, timeout=0):
                return sock
            sock.close()
        return None

    def _pop_newest(self, origin: Origin) -> socket.socket | None:
        with self._lock:
            while self._idle and self._idle[0].since < time.monotonic() - self.IDLE_SECONDS:
                self._idle.pop(0).sock.close()
            for index in reversed(range(len(self._idle))):
                if self._idle[index].origin == origin:
                    return self._idle.pop(index).sock
        return None

    def keep(self, origin: Origin, sock: socket.socket) -> None:
        with self._lock:
            if self._is_closed:
                sock.close()
            else:
                self._idle.append(_Idle(origin, sock, time.monotonic()))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().sock.close()
