"""Whatever a request waits for, the other callers and the probes are answered."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import jwt
import psycopg
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from audiences.identity import key_sets
from messages_project.core.database import group_commit
from messages_project.core.web.lanes import Lane, Lanes
from messages_project.launcher.postgres import SUPERUSER
from messages_project.setup.applying import apply_setup
from messages_project.site import asgi
from publications.acceptance import accepting, authentication
from tests.support.amending import correction
from tests.support.clients import Person, event, identity, ok, problem
from tests.support.environment import postgres
from tests.support.stream import STREAM, listen
from tests.support.turns import caller, cookies_of
from tests.support.workers import Gate, eventually

CROWD = asgi.THREADS + asgi.RESERVED_THREADS + 4
API = "/api/messages/v1"


@pytest.fixture
def ask(live):
    """Makes a request of the real server, and returns the future of its answer."""
    with httpx.Client(base_url=live, timeout=50, trust_env=False) as client, ThreadPoolExecutor(3 * CROWD) as pool:

        def request(method, path, token=None, headers=None, **options):
            headers = {"Authorization": f"Bearer {token}"} if token else headers
            return pool.submit(client.request, method, path, headers=headers, **options)

        yield request


@contextmanager
def holding(statement):
    with psycopg.connect(postgres.url(SUPERUSER)) as holder:
        holder.execute(statement)
        try:
            yield
        finally:
            holder.rollback()


def waiting_for_locks(superuser):
    return superuser.execute("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'").rowcount


def queued():
    return sum(map(len, list(asgi._views._lanes._waiting.values())))


def publish(ask, publisher, published):
    return ask("POST", f"{API}/publications", publisher.token, json=published)


@pytest.mark.parametrize("by", ["token", "cookie"])
def test_a_tenant_whose_people_are_locked_holds_only_its_share(ask, backend, billing, rival, superuser, by):
    backend.add_people(CROWD), rival.add_people(1)

    def marking(tenant, person):
        if by == "token":
            return lambda: ask("POST", f"{API}/inbox/mark", Person(person, tenant).token, json={"as": "read"})
        headers = cookies_of(person, tenant)
        cursor = ok(Person(person, tenant).get("/inbox/items"))["changes_cursor"]
        return lambda: ask("POST", "/inbox/edit", headers=headers, data={"do": "read:all", "up_to": cursor})

    marks, other = [marking("acme", f"p{n}") for n in range(CROWD)], marking("globex", "p0")
    acme = caller("ada").tenant_id
    with holding(f"SELECT FROM audiences_person WHERE tenant_id = {acme} FOR NO KEY UPDATE"):
        stuck = [mark() for mark in marks]
        eventually(lambda: (waiting_for_locks(superuser), queued()) == (asgi.THREADS, CROWD - asgi.THREADS))

        assert other().result().status_code < 400
        ok(ask("GET", f"{API}/inbox/counts", Person("p0").token).result())
        ok(publish(ask, billing, event()).result(), 202)
        assert not any(each.done() for each in stuck)
    assert all(each.result().status_code < 400 for each in stuck)


def test_the_probes_are_answered_while_every_thread_is_taken(ask, ada):
    threads, released = asgi._views._threads, threading.Event()
    for _ in range(CROWD):
        threads.submit(released.wait, 50)
    try:
        stuck = ask("GET", f"{API}/inbox/counts", ada.token)
        assert [ask("GET", probe).result().status_code for probe in ("/healthz", "/readyz")] == [200, 200]
        assert not stuck.done()
    finally:
        released.set()
    ok(stuck.result())


def test_no_party_gets_every_thread_by_using_many_lanes():
    async def admitted():
        lanes = Lanes(shared=8, reserved=4)
        greedy = [asyncio.create_task(lanes.enter(Lane(("greedy", f"tenant {n}"), "write"))) for n in range(20)]
        modest = [asyncio.create_task(lanes.enter(Lane(("modest",), "write"))) for _ in range(2)]
        await asyncio.sleep(0)
        at_first = [sum(task.done() for task in tasks) for tasks in (greedy, modest)]
        lanes.leave(Lane(("modest",), "write"))
        await asyncio.sleep(0)
        return at_first, [sum(task.done() for task in tasks) for tasks in (greedy, modest)]

    assert asyncio.run(admitted()) == ([10, 1], [10, 2])


@pytest.fixture
def locked_identity(billing):
    billing.send(id="first")
    accepting._lately_locked.clear()
    return holding("UPDATE publications_publication SET event_id = 'locked'")


def test_a_locked_identity_holds_no_thread_and_is_accepted_once(ask, billing, locked_identity, monkeypatch):
    counted = []
    monkeypatch.setattr(authentication, "count_request", lambda *_: counted.append(1))
    with locked_identity:
        stuck = [publish(ask, billing, event(id="locked")) for _ in range(CROWD)]
        stuck_batch = publish(ask, billing, [event(id="beside"), event(id="locked")])
        eventually(lambda: len(counted) > CROWD)

        ok(publish(ask, billing, event()).result(), 202)
        assert not any(each.done() for each in [*stuck, stuck_batch])

    beside, in_batch = (result["status"] for result in ok(stuck_batch.result())["results"])
    assert beside == 202
    assert sorted([in_batch, *(each.result().status_code for each in stuck)]) == [200] * CROWD + [202]
    assert len(counted) == CROWD + 2


def test_a_locked_identity_holds_none_that_share_its_insert(ask, billing, rival, locked_identity, monkeypatch):
    monkeypatch.setattr(group_commit, "PATIENCE_SECONDS", 60)
    with locked_identity:
        gate = Gate(monkeypatch, accepting, "fetch")
        gate.hold(billing.send)
        stuck, other = publish(ask, billing, event(id="locked")), publish(ask, rival, event(tenant="globex"))
        eventually(lambda: len(accepting._insert_together._waiting) == 2)
        gate.open()

        ok(other.result(), 202)
        assert not stuck.done()
    ok(stuck.result(), 202)


def test_a_batch_that_amends_itself_steps_aside_with_nothing_stored(ask, billing, locked_identity):
    original = event()
    with locked_identity:
        stuck = publish(ask, billing, [original, correction(original, id="locked")])
        eventually(lambda: accepting._lately_locked)

        problem(billing.get("/publications/receipt", **identity(original)), 404)
    assert [result["status"] for result in ok(stuck.result())["results"]] == [202, 202]


def test_such_batches_in_opposite_orders_do_not_deadlock(ask, billing, monkeypatch):
    pairs = [[original, correction(original)] for original in (event(), event())]
    both_began, judge = threading.Barrier(2), accepting.checked_amendment
    first_calls = iter(range(2))

    def judging(*arguments):
        if next(first_calls, None) is not None:
            both_began.wait(60)
        return judge(*arguments)

    monkeypatch.setattr(accepting, "checked_amendment", judging)
    answers = [publish(ask, billing, first + second) for first, second in (pairs, pairs[::-1])]

    statuses = [result["status"] for answer in answers for result in ok(answer.result())["results"]]
    assert sorted(statuses) == [200] * 4 + [202] * 4


def test_an_identity_that_stays_locked_is_refused_for_now(ask, billing, locked_identity, monkeypatch):
    monkeypatch.setattr(accepting, "LOCKED_SECONDS", 0)
    with locked_identity:
        assert "still writing" in problem(publish(ask, billing, event(id="locked")).result(), 503)["detail"]
    ok(publish(ask, billing, event(id="locked")).result(), 202)


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}"


def trust(**issuer):
    staff = {"for": "people", "audience": "inbox", "tenants": ["acme"], "algorithms": ["ES256"]}
    apply_setup({"issuers": {"staff": staff | issuer}})


def test_a_hanging_key_set_holds_neither_threads_nor_the_streams_door(ask, live, ada, silent_server, monkeypatch):
    server, url = silent_server
    for name in ("PATIENCE_SECONDS", "CALL_SECONDS", "PAUSE_SECONDS"):
        monkeypatch.setattr(key_sets, name, 100)
    trust(issuer=url, jwks_url=f"{url}/keys")
    key = ec.generate_private_key(ec.SECP256R1())
    token = jwt.encode({"iss": url, "aud": "inbox", "sub": "ada", "exp": time.time() + 600}, key, "ES256")

    stuck = [ask("GET", path, token) for path in (f"{API}/inbox/counts", STREAM) for _ in range(CROWD)]
    with server.accept()[0]:
        ok(ask("GET", f"{API}/inbox/counts", Person("grace").token).result())
        with listen(live, ada.token) as stream:
            assert stream.next("counts").data == {"unread": 0, "unseen": 0}
        assert not any(each.done() for each in stuck)
    assert {each.result().status_code for each in stuck} == {503}


def test_a_hanging_sign_in_service_holds_only_its_share(ask, ada, silent_server):
    server, url = silent_server
    trust(issuer=url, jwks_url=f"{url}/keys", oidc={"client_id": "inbox", "client_secret": "secret"})

    stuck = [ask("GET", "/inbox/?tenant=acme") for _ in range(CROWD)]
    eventually(lambda: queued() == CROWD - asgi.THREADS)

    assert ask("GET", "/inbox/?tenant=globex").result().status_code == 401
    ok(ask("GET", f"{API}/inbox/counts", ada.token).result())
    server.close()
    assert {each.result().status_code for each in stuck} == {503}
