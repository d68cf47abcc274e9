"""The order in which digests are closed, rendered and sent."""

from collections import Counter
from functools import partial
from itertools import groupby

import psycopg
import pytest
from django.db import connection, transaction

from audiences.queries import tenant_named
from digests import transitions
from digests.buffering.closing import close_due
from digests.composing.rendering import render_due
from digests.models import Digest
from digests.sending.claims import Claim
from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import SUPERUSER
from tests.support.clients import event
from tests.support.environment import postgres
from tests.support.workers import send_once
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("crowd")


def titles_sent(smtp):
    return [mail["Subject"] for mail in smtp.accepted]


def claimed(clock, limit, **options):
    return Claim("email", "default", "default", clock.now, **options).take(None, limit)


def claimed_tenants(clock, **options):
    with transaction.atomic():
        return [digest.tenant.key for digest in claimed(clock, **options)]


@pytest.mark.parametrize("urgency", [{"priority": "urgent"}, {"type": "reset"}])
def test_an_urgent_mail_takes_the_next_connection(billing, crowd, workers, clock, smtp, urgency):
    billing.send("Earlier", type="now")
    workers.drain()
    billing.send("News", type="now", people=crowd)
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)
    clock.advance(seconds=1)
    billing.send("Reset", **urgency)
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    workers.drain(Queue.MAIL)

    assert titles_sent(smtp)[1:] == ["Reset"] + ["News"] * 30


def test_a_quiet_tenants_mail_leaves_within_a_turn(billing, rival, crowd, workers, clock, smtp):
    billing.send("News", type="now", people=crowd)
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)
    clock.advance(minutes=5)
    rival.send("Note", type="now", tenant="globex")
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    workers.drain(Queue.MAIL)

    assert "Note" in titles_sent(smtp)[:2]


def test_calling_everything_urgent_starves_nobody(billing, rival, crowd, workers, smtp):
    billing.send("Urgent", priority="urgent", people=crowd)
    rival.send("Ordinary", type="now", tenant="globex", people=crowd[:5])
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    workers.drain(Queue.MAIL)

    runs = [(title, len(list(run))) for title, run in groupby(titles_sent(smtp))]
    first = runs.index(("Ordinary", 1))
    assert sum(length for _, length in runs[:first]) <= 4
    assert runs[first : first + 9] == [("Ordinary", 1), ("Urgent", 4)] * 4 + [("Ordinary", 1)]


def test_a_tenants_oldest_goes_first_whether_it_is_new_or_a_retry(billing, workers, clock, superuser, smtp):
    for title in "abcde":
        billing.send(title, type="now")
        workers.drain(Queue.DELIVERY, Queue.DIGESTS)
        clock.advance(minutes=2)
    retried = list(Digest.objects.order_by("pk").values_list("pk", flat=True))[1::2]
    superuser.execute("UPDATE digests_digest SET state = 'deferred' WHERE id = ANY(%s)", [retried])

    workers.drain(Queue.MAIL)

    assert titles_sent(smtp) == list("abcde")


def test_a_claim_gives_every_free_thread_a_digest(billing, rival, crowd, workers, clock):
    billing.send(type="now", people=crowd)
    rival.send(type="now", tenant="globex")
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    assert sorted(claimed_tenants(clock, limit=8)) == ["acme"] * 7 + ["globex"]


def test_a_claim_can_be_kept_to_some_tenants(billing, rival, crowd, workers, clock):
    billing.send(type="now", people=crowd)
    rival.send(type="now", tenant="globex", people=crowd)
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)
    acme, globex = tenant_named("acme").pk, tenant_named("globex").pk

    assert claimed_tenants(clock, limit=2, without=[acme]) == ["globex"] * 2
    assert claimed_tenants(clock, limit=2, only=[acme]) == ["acme"] * 2
    assert claimed_tenants(clock, limit=2, only=[globex, globex + 5, acme - 1]) == ["globex"] * 2
    assert claimed_tenants(clock, limit=2, only=[]) == claimed_tenants(clock, limit=2, without=[acme, globex]) == []


def test_people_who_are_held_are_passed_over(billing, crowd, workers, clock, superuser):
    billing.send(type="now", people=crowd)
    workers.drain(Queue.DELIVERY, Queue.DIGESTS)

    with superuser.transaction(), transaction.atomic():
        superuser.execute("SELECT FROM audiences_person WHERE external_id <> 'p29' FOR NO KEY UPDATE")
        assert [digest.person.external_id for digest in claimed(clock, 1)] == ["p29"]


def test_closing_and_rendering_take_tenants_in_turn(billing, rival, crowd, workers, clock):
    configure("globex", digests={"daily": {"at": "08:30"}})
    billing.send(people=crowd)
    rival.send(tenant="globex")
    workers.fan_out()
    clock.advance(days=1)

    close_due(now=clock.now, limit=2)
    assert Digest.objects.get(tenant__key="globex").state == "closed"

    close_due(now=clock.now)
    render_due(now=clock.now, limit=2)
    assert Digest.objects.get(tenant__key="globex").state == "rendered"


def test_a_full_buffer_ends_the_claim(billing, workers, clock, monkeypatch):
    monkeypatch.setattr(transitions._TURNS["buffering"], "budget", 5)
    billing.send_all([event(people=["ada", "grace"]) for _ in range(5)])
    workers.fan_out()
    clock.advance(days=1)

    assert [close_due(now=clock.now) for _ in range(3)] == [1, 1, 0]


def test_a_thread_that_takes_a_full_buffer_calls_another(billing, workers, clock, monkeypatch):
    monkeypatch.setattr(transitions._TURNS["buffering"], "budget", 5)
    monkeypatch.setattr(transitions, "wake", (called := []).append)
    for entries, calls in ((4, []), (5, [Queue.DIGESTS])):
        billing.send_all([event() for _ in range(entries)])
        close_everything(workers, clock)

        assert called == calls


def states_of(tenant):
    return Counter(Digest.objects.filter(tenant__key=tenant).values_list("state", flat=True))


def close_everything(workers, clock):
    workers.fan_out()
    clock.advance(days=1)
    while close_due(now=clock.now):
        pass


def test_a_lone_digest_is_not_rendered_with_a_whole_batch_of_a_backlog(billing, rival, crowd, workers, clock):
    billing.send(people=crowd)
    rival.send(tenant="globex")
    close_everything(workers, clock)

    assert [render_due(now=clock.now, limit=10) for _ in range(2)] == [2, 10]
    assert states_of("globex") == {"rendered": 1}


@pytest.mark.long
def test_sending_the_oldest_of_a_burst_reads_none_of_the_newer(
    read_by, billing, backend, workers, clock, smtp, superuser
):
    superuser.execute("ANALYZE digests_render; DELETE FROM pg_statistic WHERE starelid = 'digests_render'::regclass")
    # Statistics by which no entry is a last one, so that their index looks empty.
    superuser.execute("""
        INSERT INTO digests_entry (publication_id, person_id, digest_id, channel, outcome, pinned)
        SELECT n, n, n % 300, 'email', 'moved', false FROM generate_series(1, 3000) n
    """)
    superuser.execute("ANALYZE digests_entry; TRUNCATE digests_entry")
    backend.add_people(4000)
    billing.send(people=[f"p{number}" for number in range(4000)], priority="urgent")
    with psycopg.connect(postgres.url(SUPERUSER)) as filling:
        filling.execute("LOCK digests_render, digests_entry IN SHARE UPDATE EXCLUSIVE MODE")  # Keeps autovacuum away.
        workers.drain(Queue.DELIVERY, Queue.DISCOVERY, Queue.DIGESTS)
        connection.close()  # With its plans.

        assert read_by(partial(send_once, clock.now))[0] < 1000 and len(smtp.accepted) == 1
