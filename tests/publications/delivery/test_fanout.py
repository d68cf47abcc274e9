import os
import subprocess
import sys

import pytest
from django.db.models import Count
from django.utils import timezone

from inbox.items.sink import InboxSink
from inbox.models import Item
from messages_project.core.caching import forget_configuration
from publications.delivery import discovery, fanout
from publications.models import Delivery
from tests.support.clients import Follower, Person, event, ok
from tests.support.environment import ROOT
from tests.support.workers import together
from tests.support.world import configure


def summary(delivery):
    return delivery["state"], delivery["reason"], delivery["audience"], delivery["processed"]


def items_each():
    """From a number of items to how many people have that many."""
    counts = list(Item.objects.values("person").annotate(items=Count("*")).values_list("items", flat=True))
    return {items: counts.count(items) for items in counts}


def test_a_person_named_twice_and_in_two_groups_gets_one_item(billing, ada, grace, workers):
    sent = billing.send(people=["ada", "ada"], groups=["FINANCE", "eng"], roles=["Admin"], everyone=True)
    workers.drain()

    assert summary(billing.delivery(sent)) == ("complete", None, 2, 2)
    assert ada.titles() == grace.titles() == ["Hello"]
    assert Person("ada", "globex").titles() == []


@pytest.mark.parametrize(
    ("audience", "reached"),
    [
        ({"groups": ["finance"], "without": ["grace", "nobody"]}, ["ada"]),
        ({"people": ["nobody", "grace"], "without": ["nobody"]}, ["grace"]),
        ({"roles": ["admin", "held by nobody"]}, ["ada"]),
        ({"roles": ["finance"]}, []),
        ({"everyone": False}, []),
        ({"people": []}, []),
    ],
)
def test_an_audience_is_a_union_less_its_exceptions(billing, workers, audience, reached):
    sent = billing.send(**audience)
    workers.drain()

    assert summary(billing.delivery(sent)) == ("complete", None, len(reached), len(reached))
    assert list(Item.objects.values_list("person__external_id", flat=True)) == reached


def test_everyone_processed_has_an_outcome_on_each_channel(billing, backend, ada, grace, workers):
    backend.put_person("left", active=False, groups=["finance"])
    backend.put_person("mailless")
    grace.prefer(default={"inbox": "off", "email": "off"})
    sent = billing.send(people=["left", "mailless"], groups=["finance"])
    workers.drain()
    ada.change(ada.items()[0], read=True)

    assert summary(billing.delivery(sent)) == ("complete", None, 4, 4)
    assert billing.outcomes(sent) == {
        "inbox": {"read": 1, "unread": 1, "off": 1, "ineligible": 1},
        "email": {"buffered": 1, "no_address": 1, "off": 1, "ineligible": 1},
    }


def test_an_audience_is_frozen_at_discovery(billing, backend, ada, workers):
    sent = billing.send(groups=["finance"])
    discovery.discover(now=timezone.now())
    backend.put_person("newcomer", groups=["finance"])
    backend.put_person("ada", groups=[])
    backend.put_person("grace", active=False)
    workers.drain()

    assert billing.outcomes(sent)["inbox"] == {"unread": 1, "ineligible": 1}
    assert ada.titles() == ["Hello"]


KILLED_IN_THE_SECOND_BATCH = """
import os, signal, django
django.setup()
from django.utils import timezone
from publications.delivery import fanout
fanout.deliver(now=timezone.now())
fanout.save_progress = lambda deliveries: os.kill(os.getpid(), signal.SIGKILL)
fanout.deliver(now=timezone.now())
"""


def test_a_worker_killed_in_mid_fanout_leaves_each_person_with_one_item(billing, backend, workers):
    backend.add_people(2498)
    sent = billing.send(everyone=True)
    discovery.discover(now=timezone.now())
    discovery.discover_large(now=timezone.now())

    worker = subprocess.run([sys.executable, "-c", KILLED_IN_THE_SECOND_BATCH], env=os.environ, cwd=ROOT)
    assert worker.returncode == -9
    assert summary(billing.delivery(sent)) == ("delivering", None, 2500, 1000)
    assert items_each() == {1: 1000}

    while billing.delivery(sent)["state"] != "complete":
        workers.drain()
    assert items_each() == {1: 2500}


def test_several_workers_share_overlapping_fanouts(billing, backend, workers, monkeypatch):
    monkeypatch.setattr(discovery, "BATCH_SIZE", 60)
    backend.add_people(298)
    billing.send_all([event(everyone=True) for _ in range(5)])

    together([workers.fan_out] * 4)
    workers.drain()

    assert items_each() == {5: 300}


def test_a_note_to_one_person_does_not_wait_for_a_large_delivery_and_large_ones_take_turns(billing, backend, grace):
    backend.add_people(2998)
    large = [billing.send(everyone=True, without=["grace"]) for _ in range(2)]
    billing.send("First note", people=["grace"])

    discovery.discover(now=timezone.now())
    fanout.deliver(now=timezone.now())
    assert grace.titles() == ["First note"]

    while discovery.discover_large(now=timezone.now()):
        pass
    billing.send("Second note", people=["grace"])
    discovery.discover(now=timezone.now())
    fanout.deliver(now=timezone.now())
    assert grace.titles() == ["Second note", "First note"]

    fanout.deliver(now=timezone.now())
    assert [billing.delivery(each)["processed"] for each in large] == [1000, 1000]


def test_three_publications_for_one_person_in_one_transaction_are_three_changes(billing, ada):
    billing.send_all([event(title) for title in "abc"])
    discovery.discover(now=timezone.now())

    assert fanout.deliver(now=timezone.now()) == 3

    cursor, titles = None, []
    for _ in range(3):
        page = ok(ada.get("/inbox/changes", cursor=cursor, limit=1))
        cursor, titles = page["cursor"], [*titles, page["changes"][0]["item"]["title"]]
    assert titles == ["a", "b", "c"]
    assert Follower(ada, cursor).catch_up() == []
    assert ada.counts() == {"unread": 3, "unseen": 3}


def test_a_delivery_that_keeps_raising_backs_off_and_holds_up_no_other(billing, ada, workers, clock, monkeypatch):
    billing.send_all([event(title) for title in ("a", "poison", "c")])
    poison = Delivery.objects.get(publication__title="poison")

    def deliver(sink, shares, now, original=InboxSink.deliver):
        original(sink, shares, now=now)
        if any(share.publication_id == poison.pk for share in shares):
            raise ValueError("it cannot be stored")

    with monkeypatch.context() as patch:
        patch.setattr(InboxSink, "deliver", deliver)
        workers.drain(allow_errors=True)
    poison.refresh_from_db()
    assert ada.titles() == ["c", "a"]
    assert (poison.failures, poison.error) == (1, "ValueError: it cannot be stored")

    clock.advance(seconds=1)
    workers.drain()
    assert ada.titles() == ["poison", "c", "a"]


def test_a_later_pass_reaches_only_the_missing_names_also_when_the_others_have_their_inbox_off(
    billing, backend, ada, grace, workers, clock
):
    grace.prefer(default={"inbox": "off"})
    sent = billing.send(people=["hedy"], groups=["finance", "Legal"])
    workers.drain()
    assert summary(billing.delivery(sent)) == ("incomplete", "unknown-recipients", 2, 2)
    assert billing.delivery(sent)["unknown"] == {"people": ["hedy"], "groups": ["Legal"]}

    grace.prefer(default={"inbox": "instant"})
    backend.put_person("late", groups=["finance"])
    backend.put_person("lawyer", groups=["legal"])
    backend.put_person("grace", groups=["legal"])
    clock.advance(seconds=5)
    workers.drain()
    assert summary(billing.delivery(sent)) == ("incomplete", "unknown-recipients", 3, 3)
    assert billing.delivery(sent)["unknown"] == {"people": ["hedy"], "groups": []}

    backend.put_person("hedy")
    clock.advance(seconds=5)
    workers.drain()
    assert summary(billing.delivery(sent)) == ("complete", None, 4, 4)
    assert sorted(Item.objects.values_list("person__external_id", flat=True)) == ["ada", "hedy", "lawyer"]


def test_a_directory_that_is_not_ready_serves_those_it_knows_and_finishes_later(billing, backend, workers, clock):
    configure(directory={"ready": False})
    sent = billing.send(everyone=True, people=["hedy"])
    workers.drain()
    assert summary(billing.delivery(sent)) == ("incomplete", "directory-incomplete", 2, 2)

    backend.put_person("hedy")
    backend.put_person("late")
    configure(directory={"ready": True})
    clock.advance(seconds=5)
    workers.drain()

    assert summary(billing.delivery(sent)) == ("complete", None, 4, 4)
    assert items_each() == {1: 4}


def test_an_incomplete_delivery_stops_trying_after_a_day(billing, backend, workers, clock):
    sent = billing.send(people=["hedy"])
    workers.drain()
    clock.advance(hours=24)
    backend.put_person("hedy")
    workers.drain()

    assert summary(billing.delivery(sent)) == ("incomplete", "unknown-recipients", 0, 0)


def test_an_unapproved_group_is_unknown(billing, ada, grace, workers):
    configure(directory={"approved_groups": ["EN*"]})
    sent = billing.send(groups=["eng", "finance"])
    workers.drain()

    assert billing.delivery(sent)["unknown"] == {"people": [], "groups": ["finance"]}
    assert (ada.titles(), grace.titles()) == (["Hello"], [])


def test_an_audience_past_the_limit_reaches_nobody(billing, workers, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_AUDIENCE", 1)
    sent = billing.send(everyone=True, people=["nobody"])
    workers.drain()

    assert summary(billing.delivery(sent)) == ("incomplete", "audience-too-large", 0, 0)
    assert items_each() == {}


def test_a_scheduled_publication_finds_its_audience_when_it_is_due(billing, backend, workers, clock):
    sent = billing.send(everyone=True, deliver_at="2027-03-01T14:00:00+01:00")
    clock.advance(minutes=59)
    workers.drain()
    assert summary(billing.delivery(sent)) == ("scheduled", None, 0, 0)

    backend.put_person("newcomer")
    clock.advance(minutes=1)
    workers.drain()
    assert summary(billing.delivery(sent)) == ("complete", None, 3, 3)


def test_a_batch_takes_the_same_statements_for_few_people_and_for_many(
    billing, backend, workers, django_assert_max_num_queries
):
    def statements(people):
        billing.send(people=people)
        discovery.discover(now=timezone.now())
        forget_configuration()
        with django_assert_max_num_queries(30) as captured:
            fanout.deliver(now=timezone.now())
        assert len(captured)
        return len(captured)

    statements(["grace"])  # The first also reads the tenant's settings.
    assert statements(["ada"]) == statements([*backend.add_people(500, timezone="Asia/Tokyo"), "grace"])
