from unittest.mock import Mock

import pytest
from django.db import connection
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from messages_project.monitoring.step_runs import SAVE_EVERY, StepRuns
from messages_project.site import queues
from messages_project.site.queues import Runner, StepFailed


@pytest.fixture(autouse=True)
def new_worker(db, monkeypatch):
    monkeypatch.setattr(queues, "step_runs", StepRuns())


def scrape(measure):
    text = Client().get("/metrics", headers={"Authorization": "Bearer metrics-token"}).text
    [family] = (each for each in text_string_to_metric_families(text) if each.name == f"messages_step_{measure}")
    return {f"{sample.labels['queue']} {sample.labels['step']}": sample.value for sample in family.samples}


def test_the_steps_of_all_workers_are_added_up(monkeypatch):
    for _ in range(2):
        steps = [Step("sound", Mock(return_value=0)), Step("broken", Mock(side_effect=KeyError))]
        monkeypatch.setitem(queues.STEPS, Queue.UPKEEP, steps)
        monkeypatch.setattr(queues, "step_runs", StepRuns())
        with pytest.raises(StepFailed):
            Runner(Queue.UPKEEP).run()

    assert scrape("runs") == {"upkeep sound": 2, "upkeep broken": 2}
    assert scrape("errors") == {"upkeep sound": 0, "upkeep broken": 2}
    assert scrape("seconds")["upkeep sound"] > 0


def test_what_could_not_be_saved_is_saved_later(clock):
    connection.cursor().execute("SET default_transaction_read_only = on")
    try:
        Runner(Queue.DISCOVERY).run()
    finally:
        connection.close()
    assert scrape("runs") == {}

    clock.advance(seconds=SAVE_EVERY.seconds)
    Runner(Queue.DISCOVERY).run()

    assert scrape("runs") == {"discovery discover_large_audiences": 2}


def test_the_steps_keep_the_names_that_dashboards_know(clock):
    known = {
        "delivery": "apply_amendments discover_audiences fan_out expand_broadcasts",
        "discovery": "discover_large_audiences",
        "upkeep": "follow_tenant_settings expire_publications sweep_withdrawn_items announce_amendments "
        "resume_incomplete_deliveries end_snoozes forget_expired_sign_ins forget_old_edits"
        " sequence_activity count_earlier_deliveries",
        "digests": "close_buffers render_digests send_summaries",
        "mail": "send_digests",
        "outbox": "send_activity notify_subscribers",
        "directories": "pull_directories",
    }

    for queue in Queue:
        clock.advance(seconds=SAVE_EVERY.seconds)
        Runner(queue).run()

    assert scrape("runs") == {f"{queue} {step}": 1 for queue, steps in known.items() for step in steps.split()}
