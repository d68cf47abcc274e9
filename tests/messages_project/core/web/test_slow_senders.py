"""Headers and bodies have deadlines, and a large body is taken only from a caller who is authenticated."""

import asyncio
import json
import socket
from base64 import b64encode

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import Value
from django.db.models.functions import Concat
from django.http import HttpResponse
from django.test import Client
from django.urls import path as route

from audiences.models import Tenant
from messages_project.core.problems import Unavailable
from messages_project.core.web import bodies
from messages_project.core.web.api import PublisherView
from messages_project.setup.applying import apply_setup
from messages_project.site import asgi
from messages_project.site.management.commands import serve
from publications import rate_limits
from publications.acceptance import authentication
from publications.models import Publisher
from tests.support.clients import event
from tests.support.live_server import in_a_thread
from tests.support.turns import CSRF_TOKEN, cookies_of

PUBLISH, LARGE = "/api/messages/v1/publications", 100_000


class Upload:
    """A request whose body arrives only as the test says."""

    def __init__(self, path, length, **headers):
        headers = {"content-type": "application/json", "host": "localhost"} | headers
        headers |= {"content-length": str(length)} if length else {}
        self.scope = {"method": "POST", "path": path, "query_string": b"", "http_version": "1.1"}
        self.scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        self.chunks, self.times_asked = asyncio.Queue(), 0

    def give(self, chunk, *, more=False):
        self.chunks.put_nowait({"type": "http.request", "body": chunk, "more_body": more})
        return self

    async def _receive(self):
        self.times_asked += 1
        return await self.chunks.get()

    async def status(self):
        sent = asyncio.Queue()
        await asgi.application(self.scope, self._receive, sent.put)
        return sent.get_nowait()["status"]


def padded_event():
    return json.dumps(event(people=["ada"])).encode().ljust(LARGE)


@pytest.mark.parametrize("length", [9, LARGE])
def test_a_stalled_body_is_refused(billing, monkeypatch, length):
    monkeypatch.setattr(bodies, "DEADLINE_SECONDS", 0.01)
    assert asyncio.run(Upload(PUBLISH, length, authorization=f"Bearer {billing.token}").status()) == 408


FORM = {"content-type": "application/x-www-form-urlencoded", "cookie": f"messages_csrf={CSRF_TOKEN}"}


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        (PUBLISH, {}, 401),
        ("/api/messages/v1/tenants/acme/people", {"authorization": "Bearer wrong"}, 401),
        ("/api/messages/v1/providers/relay/feedback", {}, 401),
        ("/scim/v2/acme/Users", {}, 401),
        ("/inbox/preferences", FORM, 413),
        ("/admin/login/", FORM, 413),
        ("/inbox/", FORM | {"cookie": "messages_session=" + "a" * 32}, 413),
        ("/healthz", FORM, 413),
        (f"{PUBLISH}/", {}, 404),
    ],
)
def test_a_strangers_large_body_is_never_asked_for(world, path, headers, status):
    upload = Upload(path, LARGE, **headers).give(b"x" * LARGE)
    assert (asyncio.run(upload.status()), upload.times_asked) == (status, 0)


def test_of_a_strangers_chunks_only_the_first_are_taken(world):
    upload = Upload(PUBLISH, None)
    for _ in range(100):
        upload.give(b" " * 40_000, more=True)
    assert (asyncio.run(upload.status()), upload.times_asked) == (401, 2)


def test_a_large_form_is_taken_with_a_session(world):
    upload = Upload("/inbox/sign-out", LARGE, **FORM | cookies_of("ada")).give(b"padding=".ljust(LARGE, b"x"))
    assert (asyncio.run(upload.status()), upload.times_asked) == (303, 1)


def operators_form(user):
    browser = Client()
    browser.force_login(user)
    cookie = f"{FORM['cookie']}; messages_session={browser.session.session_key}"
    return lambda: Upload("/admin/logout/", LARGE, **FORM | {"cookie": cookie, "x-csrftoken": CSRF_TOKEN})


def outcome(upload, body=b"padding="):
    return asyncio.run(upload.give(body.ljust(LARGE)).status()), upload.times_asked


def test_an_operators_large_form_is_taken_until_their_password_changes(world):
    olive = User.objects.create(username="olive", is_staff=True, is_superuser=True)
    first, second = operators_form(olive), operators_form(olive)
    assert outcome(first()) == (200, 1)

    User.objects.update(password="changed")
    assert outcome(second()) == (413, 0)
    assert Session.objects.count() == 1, "the check itself changes no session"


def test_a_large_body_is_taken_with_a_grant_and_only_then(backend, billing):
    user = json.dumps({"schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"], "userName": "lin"}).encode()
    uploads = [Upload("/scim/v2/acme/Users", LARGE, authorization=f"Bearer {by.token}") for by in (backend, billing)]
    assert [outcome(upload, user) for upload in uploads] == [(201, 1), (403, 0)]


def test_large_feedback_is_taken_with_its_secret(world):
    secret = "s" * 32
    apply_setup({"providers": {"relay": {"kind": "smtp", "url": "smtp://127.0.0.1:1", "feedback_secret": secret}}})
    headers = {"authorization": f"Basic {b64encode(f':{secret}'.encode()).decode()}", "content-type": "message/rfc822"}
    upload = Upload("/api/messages/v1/providers/relay/feedback", LARGE, **headers)
    assert outcome(upload, b"From: ada@example.org\r\nSubject: Away\r\n\r\nBack soon.") == (200, 1)


def test_a_large_request_counts_once_against_the_rate_limit(billing):
    rate_limits._bucket.cache_clear()
    Publisher.objects.filter(name="billing").update(rate_limit="2/h")
    uploads = [Upload(PUBLISH, LARGE, authorization=f"Bearer {billing.token}") for _ in range(3)]
    assert [outcome(upload, padded_event())[0] for upload in uploads] == [202, 202, 429]


def test_a_sender_whose_first_check_fails_by_chance_is_told_to_try_again(billing, monkeypatch):
    verify = authentication.verify

    def failing_once(*_):
        monkeypatch.setattr(authentication, "verify", verify)
        raise Unavailable("The key set has yet to come.")

    monkeypatch.setattr(authentication, "verify", failing_once)
    uploads = [Upload(PUBLISH, LARGE, authorization=f"Bearer {billing.token}") for _ in range(2)]
    assert [outcome(upload, padded_event()) for upload in uploads] == [(503, 0), (202, 1)]


class WritesFirst(PublisherView):
    def post(self, request):
        Tenant.objects.update(name=Concat("name", Value("!")))
        return HttpResponse(status=201 if len(request.body) == LARGE else 400)


urlpatterns = [route("api/writes-first", WritesFirst.as_view())]


def test_a_view_that_writes_before_it_reads_a_large_body_writes_once(billing, settings):
    settings.ROOT_URLCONF = __name__
    assert outcome(Upload("/api/writes-first", LARGE, authorization=f"Bearer {billing.token}")) == (201, 1)
    assert Tenant.objects.get(key="acme").name.count("!") == 1


@pytest.mark.parametrize("length", [LARGE, None], ids=["of a stated length", "in chunks"])
def test_stalled_uploads_hold_no_thread(billing, length):
    async def statuses():
        uploads = [Upload(PUBLISH, length, authorization=f"Bearer {billing.token}") for _ in range(20)]
        stalled = [asyncio.create_task(upload.give(padded_event()[:-1], more=True).status()) for upload in uploads]
        async with asyncio.timeout(50):
            while any(upload.times_asked < 2 for upload in uploads):
                await asyncio.sleep(0.01)
        threads_in_use = asgi._views._lanes._in_use
        for upload in uploads:
            upload.give(b" ")
        return threads_in_use, set(await asyncio.gather(*stalled))

    assert asyncio.run(statuses()) == (0, {202})


@pytest.fixture(scope="module")
def slow_server():
    async def slow(scope, receive, send):
        await asyncio.sleep(1.5 * serve.HEADERS_SECONDS)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    with in_a_thread(slow, http=serve.HeadersDeadline, timeout_keep_alive=600) as server:
        yield server


@pytest.fixture
def port(slow_server, monkeypatch):
    monkeypatch.setattr(serve, "HEADERS_SECONDS", 0.2)
    return slow_server.config.port


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: loc"])
def test_a_connection_without_whole_headers_is_closed(port, sent):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(sent)
        assert client.recv(1000) == b""


def test_the_deadline_spares_a_slow_answer_and_holds_for_the_next_request(port):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert client.recv(1000).startswith(b"HTTP/1.1 204")
        client.sendall(b"GET / HT")
        assert client.recv(1000) == b""
