"""What each hot path may cost the database. These are counts, so they are the same on every machine.

A cost that falls is written here, so that it cannot come back. One that rises needs `make bench ONLY=headline` to show
that it is still level with the release.
"""

import math
from functools import partial
from typing import NamedTuple

import pytest
from django.db import connection
from django.test import Client
from psycopg.pq import TransactionStatus

from digests.buffering.closing import close_due
from digests.composing.rendering import render_due
from digests.sending import connections
from messages_project.core import caching
from messages_project.core.database import sql
from messages_project.core.queue.wakeups import Queue
from messages_project.monitoring.step_runs import StepRuns
from messages_project.site import queues
from publications.delivery.discovery import discover
from publications.delivery.fanout import deliver
from tests.support.clients import event, ok
from tests.support.counting import WRITTEN, rows_by_relation
from tests.support.turns import cookies_of
from tests.support.workers import send_once
from tests.support.world import configure


class Cost(NamedTuple):
    statements: int
    transactions: int
    rows_fetched: int
    rows_written: int


@pytest.fixture
def cost_of(clock, monkeypatch):
    """Of a second call, when the process has its configuration at hand. test_plans.py counts the rows that are read."""
    monkeypatch.setattr(caching, "KEPT_SECONDS", 3600)
    monkeypatch.setattr(sql._planned, "until", math.inf, raising=False)  # Or discarding plans may begin a transaction.

    def cost_of(work, prepare=lambda: None):
        made = []

        def count(execute, statement, parameters, many, context):
            begins = connection.connection.info.transaction_status == TransactionStatus.IDLE
            with rows_by_relation(WRITTEN, statement) as written:
                result, cursor = execute(statement, parameters, many, context), context["cursor"]
            made.append((begins, cursor.rowcount if cursor.description else 0, written.total()))
            print(" ".join(statement.split())[:200])  # Shown if the test fails.
            return result

        prepare(), work(), prepare()
        with connection.execute_wrapper(count):
            work()
        print(cost := Cost(len(made), *map(sum, zip(*made, strict=True))))
        return cost

    return cost_of


def test_one_acceptance(cost_of, billing):
    assert cost_of(billing.send) == Cost(statements=1, transactions=1, rows_fetched=1, rows_written=4)


def test_a_hundred_acceptances_in_one_request(cost_of, billing):
    cost = cost_of(lambda: billing.send_all([event() for _ in range(100)]))

    assert cost == Cost(statements=1, transactions=1, rows_fetched=100, rows_written=400)


@pytest.mark.parametrize(
    ("email", "budget"),
    [
        ("off", Cost(statements=24, transactions=2, rows_fetched=13, rows_written=2008)),
        ("daily", Cost(statements=26, transactions=2, rows_fetched=1013, rows_written=3006)),
    ],
)
def test_a_batch_of_fanout_to_a_thousand_people(cost_of, billing, backend, clock, email, budget):
    configure(default={"email": email})
    people = backend.add_people(1000)

    def fan_out():
        assert discover(now=clock.now) == deliver(now=clock.now) == 1

    assert cost_of(fan_out, partial(billing.send, people=people)) == budget


def test_a_hundred_mails_in_windows_of_fifty(cost_of, billing, backend, workers, clock, smtp, settings, monkeypatch):
    settings.MAIL_CONNECTIONS = 50
    monkeypatch.setattr(connections, "CURRENT_SECONDS", 60)
    monkeypatch.setattr(connections, "IDLE_SECONDS", [60])
    configure(default={"email": "instant"})
    people = backend.add_people(100)

    def publish():
        billing.send(people=people)
        workers.fan_out()

    def send():
        for step in (close_due, render_due, send_once):
            while step(now=clock.now):
                pass

    assert cost_of(send, publish) == Cost(statements=44, transactions=14, rows_fetched=905, rows_written=1004)
    assert len(smtp.accepted) == 200


@pytest.mark.parametrize(
    ("path", "budget"),
    [
        ("/api/messages/v1/inbox/counts", Cost(statements=2, transactions=2, rows_fetched=2, rows_written=0)),
        ("/api/messages/v1/inbox/items", Cost(statements=4, transactions=4, rows_fetched=43, rows_written=0)),
        ("/api/messages/v1/inbox/threads", Cost(statements=10, transactions=2, rows_fetched=126, rows_written=0)),
        ("/inbox/", Cost(statements=17, transactions=8, rows_fetched=357, rows_written=0)),
    ],
)
def test_a_page_of_a_full_inbox(cost_of, billing, ada, workers, path, budget):
    billing.send_all([event(subject=f"task/{number // 2}" if number < 60 else None) for number in range(100)])
    workers.fan_out()
    headers = {"Authorization": f"Bearer {ada.token}"} if path.startswith("/api") else cookies_of("ada")

    def read():
        assert Client().get(path, headers=headers).status_code == 200

    assert cost_of(read) == budget


def test_marking_a_hundred_items_as_read(cost_of, billing, ada, workers):
    def publish():
        billing.send_all([event() for _ in range(100)])
        workers.fan_out()

    cost = cost_of(lambda: ok(ada.post("/inbox/mark", {"as": "read"})), publish)

    assert cost == Cost(statements=6, transactions=3, rows_fetched=105, rows_written=201)


def test_an_idle_minute(cost_of, workers, clock, monkeypatch):
    monkeypatch.setattr(queues, "step_runs", StepRuns())
    workers.drain()

    def twelve_beats():
        for _ in range(12):
            clock.advance(seconds=5)
            caching.forget_configuration()
            for queue in Queue:
                queues.Runner(queue).run()

    assert cost_of(twelve_beats) == Cost(statements=676, transactions=280, rows_fetched=12, rows_written=88)
