import asyncio
import resource
import socket
import sys
from contextlib import suppress
from typing import Any

import uvicorn
from django.core.management.base import CommandParser
from django.db import connection
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from messages_project.site.asgi import application, streams
from messages_project.site.celery import start_waking
from messages_project.site.management.base import ServiceCommand

HEADERS_SECONDS = 20.0
# Other requests wait this long for a busy one, such as an import, at each of their reads and writes.
SWITCH_SECONDS = 0.001


class HeadersDeadline(HttpToolsProtocol):
    """Closes a connection that sends no whole headers in time, or goes on sending a body that was refused."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_deadline()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._start_deadline()

    def on_headers_complete(self) -> None:
        self._end_deadline()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_deadline()
        super().connection_lost(exc)

    def _start_deadline(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(HEADERS_SECONDS, self.transport.close)

    def _end_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A graceful shutdown waits for every answer to end and be taken, which a stream would never do by itself."""
        streams.hub.close()
        for client in list(self.server_state.connections):
            if isinstance(client, HttpToolsProtocol) and client.flow.write_paused:
                client.transport.abort()
        await super().shutdown(sockets)


def _allow_many_sockets() -> None:
    """Each stream is one, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports no hard limit, and refuses that as a soft one.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Command(ServiceCommand):
    help = "Run the web server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        connection.close()
        sys.setswitchinterval(SWITCH_SECONDS)
        start_waking()
        _allow_many_sockets()
        config = uvicorn.Config(
            application,
            host=host,
            port=port,
            http=HeadersDeadline,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=15,
        )
        with suppress(KeyboardInterrupt):
            Server(config).run()
