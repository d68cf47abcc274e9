"""An ASGI application on loopback, in a thread of the tests' process."""

import asyncio
import threading
from contextlib import contextmanager

import uvicorn

from messages_project.launcher.postgres import free_port
from tests.support.workers import eventually

_running = []


@contextmanager
def in_a_thread(application, **options):
    options |= {"port": free_port(), "lifespan": "off", "ws": "none", "log_config": None}
    server = uvicorn.Server(uvicorn.Config(application, **options))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield server
    server.should_exit = True
    thread.join(30)


@contextmanager
def serving():
    """Gives the base URL of the real application."""
    with in_a_thread("messages_project.site.asgi:application", timeout_graceful_shutdown=1) as server:
        _running.append(server)
        yield f"http://127.0.0.1:{server.config.port}"
        _running.remove(server)


def end_requests():
    """A closed page's last request may still be at work, and would deadlock with the emptying of the database."""

    async def hang_up(state):
        for client in list(state.connections):
            client.transport.abort()
        await asyncio.gather(*state.tasks, return_exceptions=True)

    for server in _running:
        asyncio.run_coroutine_threadsafe(hang_up(server.server_state), server.servers[0].get_loop()).result(60)
