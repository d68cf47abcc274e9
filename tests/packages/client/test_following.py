"""Following the activity, against the real server and against the fake."""

from itertools import islice

import pytest
from django.utils import timezone

from audiences.directory.writing import write_people
from audiences.models import Person
from audiences.queries import tenant_named
from audiences.schemas import PersonRecord
from messages_client import Audience, Client, CursorExpired, Forbidden, Invalid, Retry, Unavailable
from messages_client.calls import observing
from messages_client.testing import FakeClient
from messages_project.setup.applying import apply_setup
from publications.activity import feed
from publications.activity.sequencing import sequence
from publications.models import FeedHead, PendingRecord, Record
from tests.packages.client.proxy import answer, lose_the_answer, lose_the_request, refuse
from tests.packages.client.samples import publication
from tests.support.clients import Publisher
from tests.support.maintenance import as_maintenance, maintain


@pytest.fixture
def follower(proxy, pauses):
    grants = [{"tenant": key, "capabilities": ["observe"]} for key in ("acme", "globex")]
    apply_setup({"publishers": {"warehouse": {"grants": grants}}})
    with Client(proxy.url, Publisher("warehouse").token, retry=Retry(attempts=2)) as client:
        yield client


def happen(people, type="read", tenant="acme"):
    """One record for each letter, which is its person's id."""
    tenant, now = tenant_named(tenant), timezone.now()
    write_people(tenant, [PersonRecord(id=id) for id in set(people)])
    named = {each.external_id: each for each in Person.objects.filter(tenant=tenant)}
    PendingRecord.objects.bulk_create(
        PendingRecord(type=type, at=now, tenant=tenant, person=named[id], channel="inbox", publications=[])
        for id in people
    )
    sequence(now=now)


def people(records):
    return "".join(record.data.person for record in records)


def rest(follower, cursor=None, **filters):
    return list(follower.follow_activity(cursor=cursor, until_caught_up=True, **filters))


def test_it_goes_on_from_any_record_with_the_next(follower, monkeypatch):
    monkeypatch.setattr(observing, "MOST_RECORDS_IN_A_PAGE", 4)
    happen("abacabbcd")

    records = rest(follower)

    assert people(records) == "abacabbcd"
    for count, record in enumerate(records, start=1):
        assert rest(follower, record.cursor) == records[count:]


def test_small_pages_go_on_from_a_record(follower):
    happen("abcdef")
    first = follower.activity(cursor=rest(follower)[1].cursor, limit=3)
    second = follower.activity(cursor=first.cursor, limit=3)

    assert [(people(page.items), page.more) for page in (first, second)] == [("cde", True), ("f", False)]


@pytest.mark.parametrize(("erased", "left"), [("a", "cbd"), ("c", "abd"), ("bc", "ad"), ("abc", "d")])
def test_an_erasure_within_a_page_loses_and_repeats_nothing(follower, erased, left):
    happen("abacbcc" + "cabd")
    cursor = rest(follower)[6].cursor

    for person in erased:
        maintain("erase", "--tenant=acme", f"--person={person}", "--yes")

    assert people(rest(follower, cursor)) == left


def test_a_failover_that_loses_handled_records_is_no_erasure(follower):
    happen("aaaa")
    cursor = rest(follower)[2].cursor
    as_maintenance(Record.objects.filter(position__gt=1).delete)
    FeedHead.objects.update(last=1)

    with pytest.raises(CursorExpired, match="back in time"):
        next(follower.follow_activity(cursor=cursor))


def test_it_passes_empty_pages_at_once_and_gives_their_cursors(follower, pauses, monkeypatch):
    monkeypatch.setattr(feed, "MOST_EXAMINED", 2)
    happen("aaaa")
    happen("b", "clicked")
    happen("c", "clicked", "globex")
    happen("d", "opened")
    filters = {"types": ["messages.clicked", "messages.opened"], "tenants": "acme", "until_caught_up": True}

    pages = list(follower.follow_activity_pages(**filters))

    assert ([people(page.items) for page in pages], pauses) == (["", "", "b", "d"], [])
    assert people(follower.follow_activity(**filters)) == "bd"
    assert list(follower.follow_activity_pages(cursor=pages[-1].cursor, **filters)) == []


def test_it_waits_when_it_has_caught_up_and_rides_out_an_outage(follower, proxy, pauses):
    happen("ab")
    records = follower.follow_activity(poll_interval=7)
    assert (people(islice(records, 2)), pauses) == ("ab", [])

    happen("c")
    proxy.will(lose_the_request, answer(502), lose_the_answer, answer(200, b'{"items": ['))
    proxy.will(refuse(503, "unavailable", retry_after="3600"))

    assert people([next(records)]) == "c"
    assert (len(pauses), pauses[0], pauses[-1]) == (6, 7, 60)


def test_a_batch_job_gives_up_as_other_calls_do(follower, proxy):
    proxy.will(*[refuse(503, "unavailable")] * 2)

    with pytest.raises(Unavailable):
        rest(follower)


@pytest.mark.parametrize(
    ("options", "error", "why"),
    [
        ({"cursor": "nonsense"}, Invalid, "cursor"),
        ({"types": "bounced"}, Invalid, "messages.bounced"),
        ({"tenants": "initech"}, Forbidden, "initech"),
        ({"tenants": []}, ValueError, "`tenants` is empty"),
        ({"types": ""}, ValueError, "`types` is empty"),
        ({"poll_interval": 0}, ValueError, "poll_interval"),
    ],
)
def test_a_mistake_ends_the_loop(follower, options, error, why):
    with pytest.raises(error, match=why):
        next(follower.follow_activity(**options))


def test_the_fake_gives_the_records_that_a_test_adds():
    fake = FakeClient()
    fake.publish(publication())
    fake.publish(publication("two", audience=Audience(people=["ada", "bea"])))
    one, two = fake.sent()

    completed, bounced = fake.record("messages.completed", one), fake.record("messages.bounced", one)
    left = fake.record("messages.unsubscribed", one, two, person="bea", category="note")

    assert (bounced.data.person, bounced.data.entries[0].publication_id, completed.data.person) == ("ada", "one", None)
    assert rest(fake, rest(fake)[0].cursor) == [bounced, left]
    assert rest(fake, fake.activity(limit=2).cursor) == [left]
    assert (rest(fake, types="messages.bounced"), rest(fake, tenants="globex")) == ([bounced], [])
    for arguments, why in [
        (["bounced", one], "not a type"),
        (["messages.read", two], "person"),
        (["messages.read"], "tenant"),
    ]:
        with pytest.raises(ValueError, match=why):
            fake.record(*arguments)
    with pytest.raises(NotImplementedError, match="statistics"):
        fake.statistics("acme")
