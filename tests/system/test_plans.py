"""No step reads rows that are not its own. Rows are counted, so this does not depend on the machine."""

from functools import partial

import psycopg
import pytest
from django.test import Client

from digests.buffering.closing import close_due
from digests.composing.rendering import render_due
from digests.sending.summaries import send_summaries
from inbox.items.changes import change_items
from inbox.items.operations import end_snoozes
from inbox.models import Item
from messages_project.console.editor import events as editor_events
from messages_project.console.editor import languages as editor_languages
from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import SUPERUSER
from messages_project.setup.applying import apply_setup
from publications.delivery.discovery import discover
from publications.delivery.fanout import deliver
from publications.delivery.retraction import expire_due, sweep
from publications.outbox import schedule
from publications.outbox.sending import notify
from tests.support.activity import Observer
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, event, ok
from tests.support.console import operator
from tests.support.environment import postgres
from tests.support.piling import TABLES, pile_up
from tests.support.recounting import statistics
from tests.support.webhook import WebhookServer
from tests.support.world import EVERYTHING, configure
from tests.support.writing import Editing, invoice, set_template, writer

pytestmark = pytest.mark.long

PILED, PEOPLE, BURST = 20_000, 10_000, 4000


@pytest.fixture(autouse=True)
def pile(superuser, billing, backend, workers, clock, smtp):
    """The statistics say that nothing is waiting, and stay so, as they do for a table of millions."""
    configure(categories={"now": {"email": "instant"}, "summed": {"inbox": "batched", "email": "off"}})
    backend.add_people(PEOPLE)
    billing.send(type="now", people=["p0"])
    workers.drain()
    pile_up(superuser, PILED)
    clock.set(superuser.execute("SELECT now()").fetchone()[0].isoformat())
    with psycopg.connect(postgres.url(SUPERUSER)) as no_autovacuum:
        no_autovacuum.execute(f"LOCK {', '.join(TABLES)} IN SHARE UPDATE EXCLUSIVE MODE")
        yield


def test_everyday_work_reads_none_of_the_finished_rows(read_by, billing, backend, workers, clock, smtp):
    drain = partial(workers.drain, allow_errors=True)  # Its own look for errors reads every row.

    def scrape():
        assert Client().get("/metrics", headers={"Authorization": "Bearer metrics-token"}).status_code == 200

    def a_day():
        reader = Person("p7")
        kept, *_ = billing.send_all([event(type=type, people=["p7", "p8"]) for type in ("note", "now", "summed")])
        retracted, amended = billing.send(people=["p7"]), billing.send(people=["p7"], subject="task/1")
        billing.send(people=["p7", "nobody"], expires_at="2020-01-01T00:00:00Z")
        drain()
        ok(billing.publish(kept))
        ok(billing.retract(retracted))
        billing.send_all([correction(amended), resolution(amended)])
        reader.counts(), Follower(reader).catch_up(), reader.items(q="hello"), reader.items(type="note")
        reader.change(reader.items()[0], archived=True)
        reader.prefer(digest_at="07:00")
        drain()
        clock.advance(days=1)
        drain()
        ok(reader.post("/inbox/mark", {"as": "read"}))
        billing.outcomes(kept), backend.digests(person="p7"), ok(backend.get(f"{backend.tenant}/trace", person="p7"))
        scrape(), Observer().follow(type="messages.sent")

    drain(Queue.UPKEEP)  # It counts the past once.
    rows, table = read_by(a_day)

    assert len(smtp.accepted) == 5
    assert rows < PILED / 10, table


def test_the_overview_and_the_statistics_leave_the_past_to_the_workers(read_by, workers):
    console = operator("root", is_superuser=True)

    def visit():
        assert {console.get(path).status_code for path in ("/admin/", "/admin/statistics/")} == {200}

    first, _ = read_by(visit)
    workers.drain(Queue.UPKEEP)
    second, _ = read_by(visit)

    assert max(first, second) < PILED / 100
    assert sum(count for key, count in statistics().items() if key[2:] == ("email", "sent")) == PILED + 1


def test_a_step_reads_only_its_share_of_a_burst(read_by, billing, clock, monkeypatch):
    read = {}

    def measure(name, step, *, finish=True):
        def run():
            return step(now=clock.now)

        assert run()  # The first meets what the step before has left dead in the indexes.
        read[name] = read_by(run)
        while finish and run():
            pass

    with WebhookServer() as hook:
        enrollment = {"tenant": "acme", "source": "/billing", "capabilities": EVERYTHING, "subscriber": "hook"}
        apply_setup(
            {"subscribers": {"hook": hook.subscriber}, "publishers": {"billing": {"enrollments": [enrollment]}}}
        )
        # Rows that expire at the very same time share index entries, and dead ones among them are read again.
        burst = partial(event, type="summed", deliver_at="2090-01-01T00:00:00Z")
        billing.send_all([burst(people=[f"p{n}"], expires_at=f"2090-02-01T00:00:00.{n:06}Z") for n in range(BURST)])
        monkeypatch.setattr(schedule, "TURN_SIZE", 50)
        measure("notify", notify, finish=False)

    clock.set("2090-01-01T00:00:00Z")
    measure("discover", discover)
    measure("deliver", deliver)
    clock.advance(days=1)
    measure("close", close_due)
    measure("render", render_due)
    measure("send", send_summaries, finish=False)
    change_items(Item.objects.values_list("pk", flat=True)[:BURST], now=clock.now, snooze_until=clock.now)
    measure("end snoozes", partial(end_snoozes, limit=100), finish=False)
    clock.set("2090-02-01T00:00:01Z")
    measure("expire", partial(expire_due, limit=100))
    measure("sweep", sweep, finish=False)

    assert {name: most for name, most in read.items() if most[0] > BURST / 2} == {}


def test_the_editor_finds_a_rare_types_events_without_reading_the_others(read_by, billing, monkeypatch):
    monkeypatch.setattr(editor_events, "MOST_SEARCHED", 100)
    template, console = set_template(), writer()
    invoice(billing, "rare")
    billing.send_all([event() for _ in range(200)])

    def edit():
        editing = Editing(console, template)
        assert editing.events == ["rare"]
        assert "works on the last event" in editing.write(title="New").save()["words"]

    monkeypatch.setattr(editor_languages, "MOST_PEOPLE_READ", 100)
    rows, table = read_by(edit)
    assert rows < 500, table
