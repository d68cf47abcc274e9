"""A change adjusts a thread's stored totals. They stay those of a recount, and a long thread costs no more."""

import random
import re
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection, transaction

from inbox.audit import CHECKS
from inbox.items.changes import change_items
from inbox.items.operations import end_snoozes
from inbox.items.queries import visible_among
from inbox.items.schemas import ItemPatch
from inbox.items.undo import make_edit, undo_edit
from inbox.models import Item
from messages_project.core.web.callers import PersonCaller
from publications.delivery.amending import amend
from publications.delivery.announcing import announce
from publications.delivery.retraction import sweep
from tests.support.amending import correction
from tests.support.clients import event, ok
from tests.support.counting import READ, rows_by_relation
from tests.support.threads import threads


def said_by(name, subject="task/42", **data):
    return event(subject=subject, actor=name and {"id": str(name), "name": "Someone"}, **data)


def test_the_totals_equal_a_recount_after_any_change(billing, workers, clock, ada, superuser):
    """Long runs of few actors, or of none, hide the others from a look at the nearest items."""
    chance = random.Random(0)
    runs = [range(1, 7), [None] * 15, [7, 8] * 12, [3, 9, 1], [7] * 14, [2]]
    billing.send_all([said_by(name) for run in runs for name in run])
    workers.fan_out()
    changes = [
        *({way: [column]} for way in ("stamp", "clear") for column in ("read_at", "archived_at")),
        {"snooze_until": clock.now, "clear": ["archived_at"]},
        None,
    ]
    for turn in range(120):
        items = Item.objects.filter(removed_at=None)
        chosen = chance.choice([items, items.exclude(actor_key__in=["7", "8"]).exclude(actor_key=None)])
        ids = chance.sample(list(chosen.order_by("pk").values_list("pk", flat=True)), chance.choice([1, 1, 1, 2, 9]))
        if change := chance.choice(changes):
            with transaction.atomic():
                change_items(ids, now=clock.now, **change)
        else:
            end_snoozes(now=clock.now)
        assert superuser.execute(CHECKS["a thread's totals are those of its items"]).fetchall() == [], turn


LONG, MOST_READ = 400, 150
ARCHIVE = ItemPatch(archived=True)
# By subject, the actor of each item, oldest first.
SHAPES = {
    "each by another": range(1, LONG + 1),
    "by a few, then by one": [2, 3, 4, *[1] * (LONG - 4), 5],
    "by many, then by one": [*range(2, LONG // 2 + 2), *[1] * (LONG // 2)],
    "short": [1, 2, 3, 4, 5, 6],
}


@pytest.mark.long
@pytest.mark.usefixtures("read_by")  # For tables that no earlier test has bloated.
def test_a_change_reads_few_items_of_a_long_thread(billing, workers, clock, ada, superuser):
    sent = {subject: [said_by(name, subject, priority="urgent") for name in names] for subject, names in SHAPES.items()}
    billing.send_all([each for events in sent.values() for each in events])
    workers.fan_out()
    superuser.execute("VACUUM inbox_item")
    read = Counter()

    def change(subject, place):
        def measure(name, work, *arguments, **named):
            def count(execute, statement, parameters, many, context):
                with rows_by_relation(READ, statement) as rows:
                    result = execute(statement, parameters, many, context)
                of_items = (each for relation, each in rows.items() if re.match("(inbox_)?item|a_person_g", relation))
                read[subject, place, name] += sum(of_items)
                return result

            with connection.execute_wrapper(count):
                return work(*arguments, **named)

        original = sent[subject][place]
        item = Item.objects.values("id").get(publication__event_id=original["id"])
        measure("read", ada.change, item, read=True)
        measure("unread", ada.change, item, read=False)
        edit = measure("archive", make_edit, caller, visible_among(caller, [item["id"]]), ARCHIVE, now=clock.now)
        assert measure("undo", undo_edit, caller, str(edit.pk), now=clock.now).count == 1
        measure("snooze", ada.change, item, snoozed_until=(clock.now + timedelta(seconds=1)).isoformat())
        assert measure("return", end_snoozes, now=clock.now + timedelta(seconds=1)) == 1
        ok(billing.publish(correction(original, actor={"id": "new", "name": "New"})), 202)
        amend(now=clock.now)
        assert measure("correction", announce, now=clock.now)
        ok(billing.retract(original))
        assert measure("sweep", sweep, now=clock.now)
        measure("list", threads, ada)

    caller = PersonCaller(*Item.objects.values_list("person", "person__tenant").first())
    for statistics, place in [("DELETE FROM pg_statistic WHERE starelid = 'inbox_item'::regclass", -1), ("ANALYZE", 4)]:
        superuser.execute(statistics)
        connection.close()  # With its plans.
        for subject in SHAPES:
            change(subject, place)

    assert min(read.values()) > 0
    assert {name: rows for name, rows in read.items() if rows > MOST_READ} == {}
