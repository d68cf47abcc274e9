"""Whatever a request waits for, the other callers and the probes are answered."""

import asyncio
import json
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
from django import db
from django.utils import timezone
from jwt.algorithms import ECAlgorithm

from audiences.identity import key_sets
from inbox.items.queries import feed_cursor
from messages_project.core.caching import forget_configuration
from messages_project.core.database import group_commit
from messages_project.core.database.sql import fetch
from messages_project.core.web.lanes import Lane, Lanes
from messages_project.launcher.postgres import SUPERUSER
from messages_project.setup.applying import apply_setup
from messages_project.site import asgi
from publications.acceptance import accepting, authentication
from publications.ingress.intake import take_in
from publications.models import Enrollment, Publication, Publisher, Refusal, Subscriber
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
    # It speaks no TLS, and loading the authorities is slow.
    client = httpx.Client(base_url=live, timeout=50, trust_env=False, verify=False)
    with client, ThreadPoolExecutor(3 * CROWD) as pool:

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
        cursor = feed_cursor(caller(person, tenant), 0)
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


def test_only_the_first_small_request_with_a_token_is_checked_before_its_view(ask, billing, monkeypatch):
    checked, check = [], authentication.verify
    monkeypatch.setattr(authentication, "verify", lambda *given: checked.append(given) or check(*given))
    ok(publish(ask, billing, event()).result(), 202)
    checked.clear()

    ok(publish(ask, billing, event()).result(), 202)

    assert len(checked) == 1


@pytest.fixture
def locked_identity(billing, monkeypatch):
    monkeypatch.setattr(accepting, "LOCKED_SECONDS", 60)
    billing.send(id="first")
    accepting._lately_locked.clear()
    return holding("UPDATE publications_publication SET event_id = 'locked'")


def test_a_locked_identity_holds_only_its_publishers_share_and_is_accepted_once(
    ask, billing, rival, locked_identity, monkeypatch
):
    counted = []
    monkeypatch.setattr(authentication, "count_request", lambda *_: counted.append(1))
    with locked_identity:
        stuck_batch = publish(ask, billing, [event(id="beside"), event(id="locked")])
        stuck = [publish(ask, billing, event(id="locked")) for _ in range(CROWD)]
        eventually(lambda: (len(counted), queued()) == (asgi.THREADS, CROWD + 1 - asgi.THREADS))

        ok(publish(ask, rival, event(tenant="globex")).result(), 202)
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


def test_a_batch_that_amends_itself_waits_with_nothing_held(ask, billing, locked_identity):
    original = event()
    with locked_identity:
        stuck = publish(ask, billing, [original, correction(original, id="locked")])
        eventually(lambda: fetch("SELECT FROM pg_locks WHERE NOT granted"))

        problem(billing.get("/publications/receipt", **identity(original)), 404)
        ok(publish(ask, billing, original).result(), 202)
    assert [result["status"] for result in ok(stuck.result())["results"]] == [200, 202]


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


def test_their_replays_in_opposite_orders_are_not_refused(ask, billing, monkeypatch):
    """Each replay locks its event's notification, to arm it again."""
    subscriber = Subscriber.objects.create(name="ledger", url="http://127.0.0.1:1")
    Enrollment.objects.update(subscriber=subscriber)
    forget_configuration()
    pairs = [[original, correction(original)] for original in (event(), event())]
    ok(publish(ask, billing, pairs[0] + pairs[1]).result())
    both_locked_one, first_calls, receipt_of = threading.Barrier(2), iter(range(2)), accepting.receipt_of

    def replaying(*arguments, **options):
        if next(first_calls, None) is not None:
            both_locked_one.wait(60)
        return receipt_of(*arguments, **options)

    monkeypatch.setattr(accepting, "LOCKED_SECONDS", 60)
    monkeypatch.setattr(accepting, "receipt_of", replaying)
    answers = [publish(ask, billing, first + second) for first, second in (pairs, pairs[::-1])]

    assert [result["status"] for answer in answers for result in ok(answer.result())["results"]] == [200] * 8


@pytest.mark.parametrize("amends_itself", [False, True])
def test_of_a_crowd_of_duplicates_one_is_new_and_none_is_refused(ask, billing, amends_itself):
    original = event()
    batch = [original, correction(original)] if amends_itself else [original]

    answers = [publish(ask, billing, batch) for _ in range(CROWD)]

    statuses = [{result["status"] for result in ok(answer.result())["results"]} for answer in answers]
    assert sorted(statuses, key=max) == [{200}] * (CROWD - 1) + [{202}]


@pytest.mark.parametrize("kind", ["alone", "in a batch", "in a batch that amends itself"])
def test_an_identity_that_stays_locked_is_refused_for_now(ask, billing, locked_identity, monkeypatch, kind):
    monkeypatch.setattr(accepting, "LOCKED_SECONDS", 0.01)
    first, locked = event(), event(id="locked")
    sent = {"alone": locked, "in a batch": [first, locked]}.get(kind, [first, correction(first, id="locked")])
    with locked_identity:
        refusal = publish(ask, billing, sent).result()

    assert "still writing" in problem(refusal, 503)["detail"]
    assert refusal.headers["Retry-After"]
    assert Publication.objects.count() == 1
    assert publish(ask, billing, sent).result().is_success


def test_the_repeats_of_a_refused_request_do_not_wait_again(ask, billing, locked_identity, monkeypatch):
    with locked_identity:
        for seconds in (0.01, 600):
            monkeypatch.setattr(accepting, "LOCKED_SECONDS", seconds)
            problem(publish(ask, billing, event(id="locked")).result(), 503)


def test_the_broker_keeps_its_messages_while_an_identity_stays_locked(billing, locked_identity, monkeypatch):
    monkeypatch.setattr(accepting, "LOCKED_SECONDS", 0.01)
    Publisher.objects.filter(name="billing").update(broker_user="billing")
    forget_configuration()
    bodies = [json.dumps(each).encode() for each in (event(), event(id="locked"))]
    with locked_identity, pytest.raises(db.Error):
        take_in("billing", bodies, now=timezone.now())

    assert not Refusal.objects.exists()
    assert take_in("billing", bodies, now=timezone.now()) == [True, True]


@pytest.fixture
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}"


def trust(**issuer):
    staff = {"for": "people", "audience": "inbox", "tenants": ["acme"], "algorithms": ["ES256"]}
    apply_setup({"issuers": {"staff": staff | issuer}})


KEY = ec.generate_private_key(ec.SECP256R1())


@pytest.fixture
def outside_token(silent_server, ada):
    """Its issuer's key set is at the silent server."""
    _, url = silent_server
    trust(issuer=url, jwks_url=f"{url}/keys")
    return jwt.encode({"iss": url, "aud": "inbox", "sub": "ada", "exp": time.time() + 600}, KEY, "ES256")


@pytest.fixture
def patient(monkeypatch):
    for name in ("PATIENCE_SECONDS", "CALL_SECONDS", "REFETCH_SECONDS"):
        monkeypatch.setattr(key_sets, name, 100)


def test_a_hanging_key_set_holds_only_its_share_of_the_threads_and_of_the_streams_door(
    ask, live, ada, silent_server, outside_token, patient
):
    stuck = [ask("GET", path, outside_token) for path in (STREAM, f"{API}/inbox/counts") for _ in range(CROWD)]
    with silent_server[0].accept()[0]:
        eventually(lambda: queued() == CROWD - asgi.THREADS)

        ok(ask("GET", f"{API}/inbox/counts", Person("grace").token).result())
        with listen(live, ada.token) as stream:
            assert stream.next("counts").data == {"unread": 0, "unseen": 0}
        assert not any(each.done() for each in stuck)
    assert {each.result().status_code for each in stuck} == {503}


def test_a_key_set_that_goes_on_hanging_is_refused_for_now(ask, outside_token, monkeypatch):
    monkeypatch.setattr(key_sets, "PATIENCE_SECONDS", 0.01)
    refusal = ask("GET", f"{API}/inbox/counts", outside_token).result()
    assert "key set" in problem(refusal, 503)["detail"]
    assert refusal.headers["Retry-After"]


def test_all_who_wait_for_a_slow_key_set_get_in(ask, silent_server, outside_token, patient):
    waiting = [ask("GET", f"{API}/inbox/counts", outside_token) for _ in range(CROWD)]
    keys = json.dumps({"keys": [ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]}).encode()
    with silent_server[0].accept()[0] as call:
        eventually(lambda: queued() == CROWD - asgi.THREADS)
        call.recv(10_000)
        call.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(keys), keys))
    assert {each.result().status_code for each in waiting} == {200}


def test_a_hanging_sign_in_service_holds_only_its_share(ask, ada, silent_server):
    server, url = silent_server
    trust(issuer=url, jwks_url=f"{url}/keys", oidc={"client_id": "inbox", "client_secret": "secret"})

    stuck = [ask("GET", "/inbox/?tenant=acme") for _ in range(CROWD)]
    eventually(lambda: queued() == CROWD - asgi.THREADS)

    assert ask("GET", "/inbox/?tenant=globex").result().status_code == 401
    ok(ask("GET", f"{API}/inbox/counts", ada.token).result())
    server.close()
    assert {each.result().status_code for each in stuck} == {503}
