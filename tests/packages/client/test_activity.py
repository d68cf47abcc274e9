"""The adapter, between a real Temporal server and the real application."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from temporalio import activity
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ApplicationError, RetryState
from temporalio.testing import ActivityEnvironment, WorkflowEnvironment
from temporalio.worker import Worker

from messages_activity import MessagesActivities, publication_id, publish
from messages_client import Accepted, Action, Attachment, Audience, Client, Message, Retry
from tests.packages.client.proxy import lose_the_answer, refuse
from tests.packages.client.samples import message
from tests.packages.client.workflows import PublishThenRetract, Run
from tests.support import needs
from tests.support.downloads import download

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def temporal():
    """A headless dev server on free ports of loopback, and the event loop that its client lives on."""
    starting = WorkflowEnvironment.start_local(
        dev_server_existing_path=needs.program("temporal"),
        dev_server_extra_args=["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
        dev_server_startup_timeout=timedelta(minutes=1),
    )
    with asyncio.Runner() as loop:
        server = loop.run(starting)
        yield loop, server.client
        loop.run(server.shutdown())


@pytest.fixture
def client(proxy, billing):
    with Client(proxy.url, billing.token, retry=Retry(attempts=1)) as client:
        yield client


@pytest.fixture
def execute(temporal, client):
    """Runs a workflow to its end, on a worker with the ready-made activities and any of the test's own."""
    loop, server = temporal
    ready_made = MessagesActivities(client)

    async def run(workflow, *arguments, own=(), id=None):
        queue, activities = str(uuid4()), [ready_made.publish, ready_made.retract, *own]
        with ThreadPoolExecutor(2) as threads:
            options = {"activities": activities, "activity_executor": threads, "max_concurrent_activities": 2}
            async with Worker(server, task_queue=queue, workflows=[workflow], **options):
                return await server.execute_workflow(
                    workflow.run, args=arguments, id=id or queue, task_queue=queue, run_timeout=timedelta(minutes=2)
                )

    return lambda *arguments, **options: loop.run(run(*arguments, **options))


def test_an_activity_that_fails_after_it_has_published_reaches_a_person_once(execute, client, workers, ada):
    receipts = []

    @activity.defn
    def remind(reminder: Message) -> Accepted:
        receipts.append(publish(client, reminder))
        if activity.info().attempt < 3:
            raise RuntimeError("The worker fell over.")
        return receipts[-1]

    [result] = execute(Run, "remind", [message()], None, own=[remind])
    workers.fan_out()

    assert [receipt.replayed for receipt in receipts] == [False, True, True]
    assert {(receipt.id, receipt.acceptance) for receipt in receipts} == {(result.id, result.acceptance)}
    assert ada.titles() == ["Hello"]


def test_temporal_retries_a_lost_answer_and_an_outage_as_replays(execute, proxy, workers, ada):
    rich = message(
        audience=Audience(groups=["finance"], except_=["grace"]),
        actions=[Action("Pay", "https://example.org/pay")],
        expires_at=datetime(2999, 1, 1, tzinfo=UTC),
        attributes={"lines": [{"total": 1.5}]},
    )
    proxy.will(lose_the_answer, refuse(503, "unavailable"))

    [receipt] = execute(Run, "messages.publish", [rich], None)
    workers.fan_out()

    assert receipt.replayed
    assert [request.body for request in proxy.requests] == [proxy.requests[0].body] * 3
    assert [item["attributes"] for item in ada.items()] == [rich.attributes]


def test_each_activity_and_each_run_has_its_own_id_whatever_temporals_ids_hold(execute, workers, ada):
    long_id = "a/b|c.\t" * 100

    receipts = execute(Run, "messages.publish", [message(), message()], None, id=long_id)
    receipts += execute(Run, "messages.publish", [message()], None, id=long_id)
    receipts += execute(Run, "messages.publish", [message()], long_id, id=long_id)
    workers.fan_out()

    assert len({receipt.id for receipt in receipts}) == 4
    assert ada.titles() == ["Hello"] * 4


def test_a_conflict_is_not_retried(execute, client, proxy):
    @activity.defn
    def waver(reminder: Message) -> Accepted:
        publish(client, replace(reminder, title=f"Attempt {activity.info().attempt}"))
        raise RuntimeError("The worker fell over.")

    with pytest.raises(WorkflowFailureError) as caught:
        execute(Run, "waver", [message()], None, own=[waver])

    assert caught.value.cause.retry_state == RetryState.NON_RETRYABLE_FAILURE
    assert caught.value.cause.cause.type == "IdentityConflict"
    assert len(proxy.requests) == 2


@pytest.mark.parametrize(
    ("refused", "kind", "pointers"),
    [(message(tenant="globex"), "Forbidden", []), (message(""), "Invalid", ["/data/title"])],
)
def test_a_refusal_is_not_retried(execute, proxy, refused, kind, pointers):
    with pytest.raises(WorkflowFailureError) as caught:
        execute(Run, "messages.publish", [refused], None)

    failure = caught.value.cause.cause
    assert (failure.type, [fault["pointer"] for fault in failure.details]) == (kind, pointers)
    assert len(proxy.requests) == 1


def test_a_workflow_retracts_what_its_local_activity_published(execute, proxy, workers, ada):
    proxy.will(lose_the_answer)

    assert execute(PublishThenRetract, message()) == "retracted"
    workers.fan_out()
    assert ada.titles() == []


def test_retry_after_becomes_temporals_next_delay(client, proxy):
    proxy.will(refuse(429, "rate-limited", retry_after="90"))

    with pytest.raises(ApplicationError) as caught:
        ActivityEnvironment().run(publish, client, message())

    assert (caught.value.non_retryable, caught.value.next_retry_delay) == (False, timedelta(seconds=90))


def id_in(key="", **info):
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, **info)
    return environment.run(publication_id, key)


def test_the_id_never_changes_between_releases_of_the_adapter():
    """If it did, an activity that is retried across an upgrade would publish twice."""
    origin = {"namespace": "default", "workflow_id": "dunning-1042", "activity_type": "remind", "activity_id": "1"}

    assert id_in(workflow_run_id="run", **origin) == "temporal/run/d86e65ec9ae42465762dc28fa02d251e"


def test_keys_and_activities_outside_a_workflow_get_ids_of_their_own():
    alone = {"workflow_id": None, "workflow_run_id": None}

    ids = {id_in(), id_in("second"), id_in(activity_run_id="a", **alone), id_in(activity_run_id="b", **alone)}

    assert len(ids) == 4


def test_a_workflow_attaches_bytes_and_paths(execute, workers, ada, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(b"from a path")
    files = [Attachment(path=path), Attachment(content=b"\xff\x00", name="b")]

    execute(Run, "messages.publish", [message(attachments=files)], None)
    workers.fan_out()

    [item] = ada.items()
    assert [download(each["url"]).getvalue() for each in item["attachments"]] == [b"from a path", b"\xff\x00"]
