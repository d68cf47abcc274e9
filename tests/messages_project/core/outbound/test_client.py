import gzip
import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import requests

from messages_project.core.outbound import Client, MaybeReceived, NotSent, TooLong, send_through
from messages_project.core.outbound.connections import Pool
from tests.messages_project.core.outbound.support import Proxy, reply, use_proxy
from tests.support.webhook import WebhookServer, hang


@pytest.fixture
def server():
    with WebhookServer() as server:
        yield server


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(Pool, "IDLE_SECONDS", 3600)
    with Client(seconds=60, most_bytes=1000, use_proxy=False) as client:
        yield client


def test_an_answer_has_its_status_headers_and_body(client, server):
    server.answers = [reply(b"slow down", 429, X_Id="7")]

    answer = client.call("POST", server.url, headers={"X-Key": "k"}, body=b"hello")

    assert (answer.status, answer.headers["x-id"], answer.body) == (429, "7", b"slow down")
    [call] = server.calls
    assert (call.body, call.headers["X-Key"], call.headers["User-Agent"]) == (b"hello", "k", "Messages")


def test_retry_after_is_read_as_seconds_or_as_a_date(client, server):
    def asked(value):
        server.answers = [reply(Retry_After=value)]
        return client.call("GET", server.url).retry_after

    assert asked("90") == timedelta(seconds=90)
    assert asked("Sun, 06 Nov 1994 08:49:37 GMT") == timedelta(0)
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert timedelta(minutes=50) < asked(in_an_hour) <= timedelta(hours=1)
    assert asked("9" * 400) == timedelta(hours=6)
    assert [asked(useless) for useless in ("", "soon", "-1", "9" * 5000)] == [None] * 4
    assert client.call("GET", server.url).retry_after is None


def test_a_refused_connection_is_not_sent(client):
    with socket.socket() as deaf, pytest.raises(NotSent, match="ConnectionRefusedError"):
        deaf.bind(("127.0.0.1", 0))
        client.call("POST", f"http://127.0.0.1:{deaf.getsockname()[1]}/")


@pytest.mark.parametrize("hangs", [False, True])
def test_a_name_lookup_that_fails_or_hangs_is_not_sent(server, monkeypatch, hangs):
    def look_up(*_):
        if hangs:
            server.released.wait()
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with pytest.raises(NotSent) as caught:
        Client(seconds=0.2 if hangs else 60, use_proxy=False).call("POST", server.url)

    assert caught.value.timed_out == hangs


def test_an_untrusted_certificate_is_not_sent(client, secure):
    with secure(WebhookServer(), trusted_by=None) as server, pytest.raises(NotSent, match="CERTIFICATE_VERIFY_FAILED"):
        client.call("POST", server.url)

    assert server.calls == []


def test_a_malformed_request_is_not_sent_or_quoted(client, server):
    for url, headers in [(server.url, {"X-Key": "secret\nmore"}), ("file:///secret", {}), ("http:///secret", {})]:
        with pytest.raises(NotSent) as caught:
            client.call("POST", url, headers=headers)
        assert "secret" not in str(caught.value)

    assert server.calls == []


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        pytest.param(lambda handler: None, None, id="dropped"),
        pytest.param(reply(b"plain text", Content_Encoding="gzip"), 200, id="not gzip"),
        pytest.param(lambda each: each.wfile.write(b"HTTP/1.1 201 \r\nContent-Length: 9\r\n\r\n{"), 201, id="cut off"),
    ],
)
def test_a_call_that_breaks_on_a_kept_connection_may_have_been_received_and_is_not_repeated(
    client, server, answer, status
):
    server.answers = [200, answer]
    client.call("GET", server.url)

    with pytest.raises(MaybeReceived) as caught:
        client.call("GET", server.url)

    assert (caught.value.status, caught.value.timed_out, len(server.calls)) == (status, False, 2)


def trickle(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while not handler.server.released.wait(0.02):
        handler.wfile.write(b" ")


@pytest.mark.parametrize("answer", [hang, trickle])
def test_the_deadline_is_for_the_whole_call(server, answer):
    server.answers = [answer]

    with pytest.raises(MaybeReceived) as caught:
        Client(seconds=1, use_proxy=False).call("POST", server.url)

    assert caught.value.timed_out


@pytest.mark.parametrize(("pack", "headers"), [(bytes, {}), (gzip.compress, {"Content_Encoding": "gzip"})])
def test_a_body_is_limited_by_its_full_size(client, server, pack, headers):
    server.answers = [reply(pack(b"a" * size), **headers) for size in (1000, 1001)]

    assert client.call("GET", server.url).body == b"a" * 1000
    with pytest.raises(TooLong) as caught:
        client.call("GET", server.url)
    assert caught.value.status == 200


def test_a_connection_is_kept_until_the_server_closes_it_or_it_has_idled(client, server, monkeypatch):
    peers, closed = [], threading.Event()

    def note(handler):
        peers.append(handler.connection)
        reply(b"body")(handler)
        if len(peers) == 2:
            handler.connection.shutdown(socket.SHUT_RDWR)
            closed.set()

    server.answer = lambda call: note
    client.call("POST", server.url)
    client.call("POST", server.url)
    closed.wait(60)
    client.call("POST", server.url)
    monkeypatch.setattr(Pool, "IDLE_SECONDS", 0)
    client.call("POST", server.url)

    assert [peers.index(peer) for peer in peers] == [0, 0, 2, 3]


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_a_proxy_gets_its_credentials_and_tunnels_tls(secure, monkeypatch, proxy_has_tls):
    server = secure(WebhookServer())
    proxy = secure(Proxy(server)) if proxy_has_tls else Proxy(server)
    use_proxy(monkeypatch, proxy.url.replace("//", "//a:b@"))
    plain_url = server.url.replace("https:", "http:")

    with server, proxy, Client(seconds=60, use_proxy=True) as client:
        assert [client.call("GET", url).status for url in (server.url, server.url, plain_url)] == [200] * 3

    assert proxy.tunnels == [(f"127.0.0.1:{server.server_port}", "Basic YTpi")]
    assert [(call.path, call.headers["Proxy-Authorization"]) for call in proxy.calls] == [(plain_url, "Basic YTpi")]
    assert ["Proxy-Authorization" in call.headers for call in server.calls] == [False, False]


def test_no_proxy_is_heeded(server, monkeypatch):
    with Proxy(server) as proxy, Client(seconds=60, use_proxy=True) as client:
        use_proxy(monkeypatch, proxy.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        client.call("GET", server.url)

    assert (len(proxy.calls), len(server.calls)) == (0, 1)


def test_a_session_works_as_usual_through_the_client(client, server):
    session = send_through(client, requests.Session())
    server.answers = [reply(b'{"ok": true}', Set_Cookie="node=2")]

    assert session.post(server.url, data={"to": "é"}, auth=("a", "b")).json() == {"ok": True}
    session.get(server.url)

    first, second = server.calls
    assert (first.body, first.headers["Authorization"]) == (b"to=%C3%A9", "Basic YTpi")
    assert (second.headers["Cookie"], second.headers["User-Agent"]) == ("node=2", "Messages")


def test_a_redirect_is_followed_by_neither_the_client_nor_a_session(client, server):
    server.answers = [307, 307]

    assert client.call("POST", server.url).status == 307
    with pytest.raises(requests.RequestException, match="redirects are not followed"):
        send_through(client, requests.Session()).post(server.url)
    assert len(server.calls) == 2
