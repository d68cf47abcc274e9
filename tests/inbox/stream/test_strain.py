"""Many readers, a slow one, a database that goes away, and a server that stops."""

import signal
import socket
from contextlib import ExitStack
from http.client import HTTPResponse
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from inbox.items import changes
from inbox.stream import hub, reading
from messages_project.site.asgi import streams
from tests.support.clients import Person, event, ok
from tests.support.stream import STREAM, Listener, listen
from tests.support.workers import eventually
from tests.support.world import SETUP


def spy(monkeypatch, owner, name):
    """The first argument of each call."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda first, *rest: calls.append(first) or original(first, *rest))
    return calls


def until_two_more_roll_calls(monkeypatch):
    roll_calls = spy(monkeypatch, hub, "need_attention")
    eventually(lambda: len(roll_calls) >= 2)


def test_a_large_fanout_makes_only_its_own_peoples_streams_read(
    live, backend, billing, workers, superuser, monkeypatch
):
    def connections():
        return superuser.execute("SELECT FROM pg_stat_activity WHERE backend_type = 'client backend'").rowcount

    people, before = backend.add_people(hub.CROWD + 10), connections()
    with ExitStack() as stack:
        listeners = [stack.enter_context(listen(live, Person(id).token)) for id in people]
        for listener in listeners:
            listener.next("counts")
        until_two_more_roll_calls(monkeypatch)
        reads = spy(monkeypatch, hub, "next_events")
        monkeypatch.setattr(changes, "_NOTIFY_BYTES", 0)

        billing.send("Announcement", people=people[5:])
        workers.fan_out()

        assert {listener.titles(1)[0] for listener in listeners[5:]} == {"Announcement"}
        assert len({position.person.id for position in reads}) == len(people) - 5
        assert connections() - before <= 4
    eventually(lambda: not streams.hub._readers)


def stalled_reader(url, token):
    """Has asked for its stream, and takes none of it."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    client.settimeout(60)
    client.connect(("127.0.0.1", urlsplit(url).port))
    client.sendall(f"GET {STREAM} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    client.recv(1, socket.MSG_PEEK)
    return client


def test_a_slow_reader_is_waited_for_and_never_gets_what_was_retracted_meanwhile(
    live, billing, ada, workers, monkeypatch
):
    with stalled_reader(live, ada.token) as client:
        for number in range(30):  # More than the kernel's buffers hold.
            billing.send(f"Heavy {number}", attributes={"filler": "x" * 400_000})
        secret = billing.send("Secret")
        reads = spy(monkeypatch, reading, "read_feed")
        workers.fan_out()

        def has_stalled():
            so_far = len(reads)
            until_two_more_roll_calls(monkeypatch)
            return len(reads) == so_far

        eventually(has_stalled)
        assert 0 < len(reads) < 25
        ok(billing.retract(secret))

        response = HTTPResponse(client)
        response.begin()
        stream = Listener(SimpleNamespace(iter_bytes=lambda: iter(response.read1, b"")))
        assert stream.titles(30) == [f"Heavy {number}" for number in range(30)]
        assert stream.next("change").data["op"] == "remove"
        response.close()


@pytest.mark.long
def test_a_real_server_keeps_its_streams_through_a_database_restart_and_ends_them_on_sigterm(install):
    with install() as running:
        running.apply(SETUP)
        billing, backend = running.publisher("billing"), running.publisher("backend")
        ok(backend.post("/tenants/acme/people", json=[{"id": "ada"}]))
        token = ok(backend.post("/tenants/acme/sign-in", json={"person": "ada"}))["token"]
        [web] = running.children("serve")

        with listen(running.url, token) as stream:
            stream.next("counts")
            [database] = running.children("postgres")
            database.send_signal(signal.SIGINT)
            database.wait(60)
            after = event("After the restart")
            eventually(lambda: billing.post("/publications", json=after).is_success)
            assert stream.titles(1) == ["After the restart"]

            web.terminate()
            assert stream.rest() == ["counts"]  # Cut off at the end of the grace period, it would raise.
        web.wait(60)
        assert "timeout graceful shutdown exceeded" not in running.output
