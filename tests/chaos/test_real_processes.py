"""Outages, SIGTERM and the fault suite itself. They share one installation, and the last leaves it damaged."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest

from chaos import trial
from chaos.breaks import BREAKS, break_promises
from chaos.stage import paused
from tests.support.clients import event, identity, ok
from tests.support.rabbitmq import INGRESS
from tests.support.workers import eventually

pytestmark = pytest.mark.long

SETUP = """
tenants:
  acme: {default: {email: off}, categories: {mailed: {email: instant}}}
publishers:
  billing:
    broker_user: admin
    enrollments: [{tenant: acme, source: /billing, capabilities: [publish, receipt]}]
    grants: [{tenant: acme, capabilities: [directory, operate]}]
"""


@pytest.fixture(scope="module")
def api(stage):
    stage.messages.apply(SETUP)
    with stage.messages.publisher("billing") as client:
        ok(client.put("/tenants/acme/people/ada", json={"email": "ada@acme.test"}), 201)
        yield client


def working(stage, *names):
    return [eventually(lambda name=name: stage.working(name), seconds=180) for name in names]


def state_of(api, sent):
    answer = api.get("/publications/receipt", params=identity(sent))
    return answer.is_success and answer.json()["delivery"]["state"]


@contextmanager
def launcher_held(stage):
    """Nothing that ends is restarted meanwhile."""
    launcher = psutil.Process(stage.messages.process.pid)
    launcher.suspend()
    try:
        yield
    finally:
        launcher.resume()


def has_ended(process):
    return process.status() == psutil.STATUS_ZOMBIE


@contextmanager
def stopped_database(stage):
    with launcher_held(stage):
        [server] = working(stage, "PostgreSQL")
        server.send_signal(signal.SIGQUIT)
        eventually(lambda: has_ended(server))
        yield


def frozen_database(stage):
    return paused(*working(stage, "PostgreSQL"))


@pytest.mark.parametrize("outage", [stopped_database, frozen_database])
def test_with_no_database_every_answer_is_503_and_all_resumes_with_no_restart(stage, api, outage):
    processes = stage.messages.children("messages_project")
    by_rest, by_amqp, mailed = event(type="mailed"), event(), len(stage.mail.accepted)
    site = httpx.Client(base_url=stage.messages.url, cookies={"messages_session": "s" * 32}, trust_env=False)
    # Several times as many as the web process has threads. The timeout is far less than they would take in turn.
    calls = [lambda: api.post("/publications", json=by_rest, timeout=20)] * 80
    calls += [lambda path=path: site.get(path, timeout=20) for path in ("/admin/", "/readyz", "/inbox/")]

    with site, ThreadPoolExecutor(len(calls)) as pool:
        with outage(stage):
            stage.broker.publish("admin", by_amqp)
            answers = list(pool.map(lambda call: call(), calls))
            assert site.get("/healthz", timeout=20).status_code == 200
        eventually(lambda: site.get("/readyz", timeout=60).status_code == 200)

    assert {(answer.status_code, answer.headers.get("Retry-After")) for answer in answers} == {(503, "2")}
    assert answers[0].json()["type"] == "urn:messages:problem:unavailable"
    assert "database is not answering" in answers[-2].json()["detail"]
    assert answers[-1].headers["Content-Type"].startswith("text/html")
    eventually(lambda: api.post("/publications", json=by_rest).is_success)
    eventually(lambda: state_of(api, by_rest) == state_of(api, by_amqp) == "complete")
    eventually(lambda: len(stage.mail.accepted) > mailed)
    assert stage.messages.children("messages_project") == processes


@contextmanager
def terminated_while_writing(stage, name, table):
    """The block starts some work, which is held at this table until the process has had its SIGTERM."""
    [process] = working(stage, name)
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
    with launcher_held(stage), stage.messages.as_owner() as database:
        with database.transaction():
            database.execute(f"LOCK {table} IN SHARE MODE")
            yield
            eventually(lambda: database.execute(waiting, [table]).rowcount)
            process.terminate()
            time.sleep(1)  # Time to die in, if it were going to.
            assert not has_ended(process)
        eventually(lambda: has_ended(process))


def test_sigterm_lets_the_consumer_commit_and_acknowledge(stage, api):
    with terminated_while_writing(stage, "consumer", "publications_publication"):
        stage.broker.publish("admin", sent := event())

    assert stage.broker.look_at(INGRESS).message_count == 0
    assert state_of(api, sent)
    eventually(lambda: state_of(api, sent) == "complete")


def test_sigterm_lets_a_worker_finish_its_batch(stage, api):
    with terminated_while_writing(stage, "worker", "inbox_item"):
        ok(api.post("/publications", json=(sent := event())), 202)

    assert state_of(api, sent) == "complete"


def test_sigterm_lets_a_worker_send_the_mail_in_hand_and_record_it(stage, api):
    working(stage, "worker")
    with terminated_while_writing(stage, "network worker", "digests_attempt"):
        ok(api.post("/publications", json=event(type="mailed", title="In hand")), 202)

    newest = ok(api.get("/tenants/acme/digests"))["items"][0]
    assert [attempt["outcome"] for attempt in ok(api.get(f"/tenants/acme/digests/{newest['id']}"))["attempts"]] == [
        "sent"
    ]
    assert stage.mail.accepted[-1]["Subject"] == "In hand"


def test_sigterm_lets_the_web_server_answer_the_request_in_hand(stage, api):
    with ThreadPoolExecutor(1) as pool, terminated_while_writing(stage, "web", "publications_publication"):
        answer = pool.submit(api.post, "/publications", json=event())

    ok(answer.result(), 202)


def test_a_short_seeded_run_breaks_no_promise(stage):
    stage.await_health()

    verdict = trial.run(stage, seed=638, faults=6)

    assert verdict.exit_status == 0, str(verdict)


def test_promises_broken_in_the_running_product_are_each_reported(stage):
    break_promises(stage, BREAKS)

    verdict = trial.run(stage, seed=2, faults=0)

    found = {violation[:2] for violation in verdict.violations}
    assert verdict.exit_status == 1
    assert found >= {("items", "lost"), ("changes", "lost"), ("items", "after retraction"), ("mails", "duplicated")}
    assert found >= {("items", "after correction"), ("items", "after resolution"), ("mails", "during pause")}
    assert found >= {("mails", "to a suppressed address"), ("chats", "to a suppressed address")}
    assert found >= {("records", "lost"), ("batches", "lost")}
    assert "after mute" in {kind for _, kind in found}
    assert not {subject for subject, _ in found} & {"notifications"}
    for promise in ("place in the feed", "stored its boundary", "last of its corrections"):
        assert any(promise in trouble for trouble in verdict.troubles), verdict.troubles
