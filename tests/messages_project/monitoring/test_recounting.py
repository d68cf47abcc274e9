"""The statistics follow every change of an outcome, and count what was delivered before there were any."""

from datetime import date

import pytest

from digests.models import Attempt
from digests.sending import results
from messages_project.core.database.sql import execute
from messages_project.core.queue.wakeups import Queue
from messages_project.monitoring import recounting
from publications.activity import sequencing
from publications.delivery.discovery import discover, discover_large
from publications.delivery.fanout import deliver
from publications.models import Statistic
from tests.support.activity import Observer
from tests.support.clients import event, ok
from tests.support.console import mail_at_once
from tests.support.maintenance import maintain
from tests.support.recounting import assert_statistics_equal_outcomes, statistics
from tests.support.workers import Gate, in_background, send_once, until_someone_waits_for_a_lock
from tests.support.world import configure

AS_IF_UPGRADED = """
    UPDATE publications_delivery SET day = NULL, totals = NULL;
    TRUNCATE publications_statistic, publications_pendingrecord, publications_pendingcount
"""


def counts():
    return {f"{channel} {measure}": count for (_, _, channel, measure), count in statistics().items()}


def test_what_failed_and_is_sent_again_counts_once_on_the_day_of_its_publication(
    billing, backend, workers, smtp, clock
):
    mail_at_once()
    configure(timezone="Pacific/Auckland")
    smtp.answer = "451 Not now"
    billing.send()
    workers.drain()
    assert counts() == {"inbox sent": 1, "email failed": 1}

    clock.advance(days=3)
    configure(timezone="America/Los_Angeles")
    smtp.answer = "250 Queued"
    ok(backend.post("/tenants/acme/digests/carry-over", {"since": "2027-01-01T00:00:00Z"}))
    workers.drain()

    assert counts() == {"inbox sent": 1, "email sent": 1}
    assert set(Statistic.objects.exclude(category="").values_list("day", flat=True)) == {date(2027, 3, 2)}


def test_a_duplicate_that_comes_back_is_no_longer_skipped(billing, ada, workers, smtp, clock):
    ada.prefer(default={"inbox": "off"}, quiet_hours={"from": "07:00", "until": "10:00"})
    _, newer = billing.send_all([event(dedup_key="k"), event(dedup_key="k")])
    workers.drain()
    clock.set("2027-03-02T08:01:00Z")
    workers.drain()
    assert counts() == {"inbox skipped": 2, "email skipped": 1}

    ok(billing.retract(newer))
    clock.advance(hours=3)
    workers.drain()
    assert counts() == {"inbox skipped": 2, "email skipped": 1, "email sent": 1}


def test_pruning_and_erasure_leave_the_totals(billing, ada, workers, smtp, clock):
    configure(retention={"content": "2d"})
    billing.send(people=["ada", "grace"])
    workers.drain()
    ada.change(*ada.items(), read=True)
    for days in (1, 5):
        clock.advance(days=days)
        workers.drain()
    before = counts()
    assert before == {"inbox sent": 2, "inbox read": 1, "email skipped": 1, "email sent": 1}

    assert "2 items" in maintain("prune")
    billing.send()
    workers.drain()
    maintain("erase", "--tenant=acme", "--person=ada")
    workers.drain()

    assert counts() == before | {"inbox sent": 3, "email skipped": 2}
    assert_statistics_equal_outcomes()


@pytest.mark.parametrize("is_sequenced_first", [False, True])
def test_what_changes_before_an_earlier_delivery_is_counted_counts_once(
    instant, billing, ada, grace, workers, smtp, superuser, monkeypatch, is_sequenced_first
):
    monkeypatch.setattr(recounting, "PEOPLE_AT_A_TIME", 1)
    billing.send_all([event(people=["ada", "grace"]) for _ in range(2)])
    workers.fan_out()
    ada.change(ada.items()[0], read=True)
    superuser.execute(AS_IF_UPGRADED)

    ada.change(ada.items()[0], read=False)
    ok(grace.post("/inbox/mark", {"as": "read"}))
    workers.drain(Queue.DIGESTS, Queue.MAIL)
    if is_sequenced_first:
        Observer().follow()
    while recounting.count_earlier_deliveries(now=None):
        pass
    ok(ada.post("/inbox/mark", {"as": "read"}))
    workers.drain()

    assert counts()["inbox sent"] == counts()["inbox read"] == 4
    assert_statistics_equal_outcomes()


def test_earlier_deliveries_are_counted_no_faster_than_their_counts_are_summed(
    billing, workers, superuser, monkeypatch, clock
):
    monkeypatch.setattr(recounting, "DELIVERIES_AT_A_TIME", 1)
    monkeypatch.setattr(sequencing, "ROWS_AT_A_TIME", 0)
    billing.send_all([event(), event()])
    workers.drain()
    superuser.execute(AS_IF_UPGRADED)

    assert [recounting.count_earlier_deliveries(now=clock.now) for _ in range(2)] == [1, 0]
    sequencing.sequence(now=clock.now)
    assert recounting.count_earlier_deliveries(now=clock.now) == 1


def test_an_earlier_delivery_is_counted_however_long_that_takes(billing, workers, superuser, monkeypatch, clock):
    billing.send()
    workers.drain()
    superuser.execute(AS_IF_UPGRADED)
    monkeypatch.setattr(recounting, "_COUNT", f"{recounting._COUNT} HAVING (SELECT true FROM pg_sleep(1.2))")

    def count():
        execute("SET statement_timeout = '1s'")
        return recounting.count_earlier_deliveries(now=clock.now)

    assert in_background(count).result(60) == 1
    workers.drain()
    assert counts() == {"inbox sent": 1}


def test_a_result_that_is_being_stored_during_an_erasure_counts_and_names_nobody(
    instant, billing, workers, smtp, clock, monkeypatch
):
    billing.send(id="a")
    workers.fan_out()
    workers.drain(Queue.DIGESTS)
    gate = Gate(monkeypatch, results, "finish_attempts")
    sending = gate.hold(lambda: send_once(clock.now))
    erasing = in_background(lambda: maintain("erase", "--tenant=acme", "--person=ada"))
    until_someone_waits_for_a_lock()
    gate.open()
    sending.result(60), erasing.result(60)
    workers.drain()

    assert counts() == {"inbox sent": 1, "email sent": 1}
    assert Observer().news() == ["completed a"]


def test_a_mail_that_bounced_before_its_digest_ended_has_one_ending_after_an_erasure(
    instant, billing, backend, workers, smtp
):
    smtp.answer = "451 Not now"
    billing.send()
    workers.drain()
    Attempt.objects.update(outcome=Attempt.Outcome.UNKNOWN)
    ok(backend.post("/tenants/acme/feedback", {"send_token": backend.digest()["send_token"], "kind": "bounced"}))
    maintain("erase", "--tenant=acme", "--person=ada")
    workers.drain()
    assert_statistics_equal_outcomes()


def test_a_delivery_that_an_upgrade_interrupted_is_counted_and_recorded_whole(
    billing, backend, workers, superuser, clock
):
    backend.add_people(1500, email="")
    sent = billing.send(everyone=True)
    assert discover(now=clock.now) == discover_large(now=clock.now) == deliver(now=clock.now) == 1
    superuser.execute(AS_IF_UPGRADED)

    workers.drain()

    assert counts() == {"inbox sent": 1502, "email skipped": 1500}
    assert [record["data"]["outcomes"] for record in Observer().follow()] == [billing.outcomes(sent)]
