"""The real ASGI application on loopback, in a thread of the tests' process."""

import asyncio
import threading
from contextlib import contextmanager

import uvicorn

from messages_project.launcher.postgres import free_port
from tests.support.workers import eventually

_running = []


@contextmanager
def serving():
    """Gives the base URL."""
    port = free_port()
    options = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config("messages_project.site.asgi:application", port=port, **options))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    _running.append(server)
    yield f"http://127.0.0.1:{port}"
    _running.remove(server)
    server.should_exit = True
    thread.join(30)


def end_requests():
    """A closed page's last request may still be at work, and would deadlock with the emptying of the database."""

    async def hang_up(state):
        for client in list(state.connections):
            client.transport.abort()
        await asyncio.gather(*state.tasks, return_exceptions=True)

    for server in _running:
        asyncio.run_coroutine_threadsafe(hang_up(server.server_state), server.servers[0].get_loop()).result(60)
