import pytest

from messages_project.setup.applying import apply_setup
from tests.support.clients import Publisher, ok, pointers, problem
from tests.support.statistics import store
from tests.support.world import configure

ROUTE = "/tenants/acme/statistics"
ZEROS = dict.fromkeys(["sent", "failed", "bounced", "skipped", "opened", "read", "clicked", "unsubscribed"], 0)


@pytest.fixture
def analyst(world, clock):
    apply_setup({"publishers": {"analyst": {"grants": [{"tenant": "acme", "capabilities": ["observe"]}]}}})
    return Publisher("analyst")


def rows(analyst, first=None, **query):
    return ok(analyst.get(ROUTE, **query | {"from": first}))["items"]


def test_what_happened_is_counted_on_the_day_of_its_publication_in_the_tenants_zone(
    analyst, billing, rival, ada, workers, smtp, clock
):
    configure(timezone="Pacific/Auckland", default={"email": "instant"}, categories={"build": {"email": "off"}})
    billing.send(people=["ada", "grace"]), billing.send(type="build"), rival.send(tenant="globex")
    workers.drain()
    clock.advance(minutes=30)
    ada.change(ada.items(type="note")[0], read=True)
    workers.drain()

    assert rows(analyst) == [
        ZEROS | {"category": "build", "channel": "email", "skipped": 1},
        ZEROS | {"category": "build", "channel": "inbox", "sent": 1},
        ZEROS | {"category": "note", "channel": "email", "sent": 2},
        ZEROS | {"category": "note", "channel": "inbox", "sent": 2, "read": 1},
    ]
    assert rows(analyst, by="day") == [ZEROS | {"day": "2027-03-02", "sent": 5, "skipped": 1, "read": 1}]


@pytest.mark.breaks_a_promise
def test_both_ends_are_included_and_the_default_is_thirty_days(analyst):
    for day in ("2027-01-30", "2027-01-31", "2027-03-01", "2027-03-02"):
        store(day, sent=1)

    def days(first=None, last=None):
        return [row["day"][5:] for row in rows(analyst, first, to=last, by="day")]

    assert days() == ["01-31", "03-01"]
    assert days(last="2027-02-28") == ["01-30", "01-31"]
    assert days("2027-02-01") == days("2027-03-01", "2027-03-01") == ["03-01"]
    assert len(days("0001-01-01", "9999-12-31")) == 4
    assert days(last="0001-01-02") == days(last="9999-12-31") == []


@pytest.mark.breaks_a_promise
def test_rows_are_sorted_as_asked_and_none_is_empty_or_a_counter_of_the_metrics(analyst):
    store(category="b", channel="email", sent=1), store(category="a", sent=1), store(category="b", sent=1)
    store(category="carried over", failed=0), store(category="", **{"digests sent": 5})

    def keys(by):
        return [f"{row['category']} {row['channel']}" for row in rows(analyst, by=by)]

    assert keys("") == ["a inbox", "b email", "b inbox"]
    assert keys("channel, category,channel") == ["b email", "a inbox", "b inbox"]


@pytest.mark.breaks_a_promise
def test_a_click_on_a_mail_that_was_never_confirmed_lifts_no_rate(analyst):
    store("2027-02-28", channel="email", sent=1, failed=2, bounced=4, opened=3, clicked=2, unsubscribed=2)
    store("2027-03-01", channel="email", sent=10)

    assert rows(analyst, by="channel") == [
        ZEROS
        | {"channel": "email", "sent": 11, "failed": 2, "bounced": 3, "opened": 1, "clicked": 1, "unsubscribed": 1}
    ]


def test_a_bad_question_is_refused_with_its_cause(analyst):
    for query, pointer, words in [
        ({"from": "yesterday"}, "/from", "year-month-day"),
        ({"to": "2027-02-30"}, "/to", "year-month-day"),
        ({"to": "10000-01-01"}, "/to", "year-month-day"),
        ({"from": "2027-02-02", "to": "2027-02-01"}, "/from", "is after the last day"),
        ({"from": "9999-12-31"}, "/from", "is after today"),
        ({"by": "day,person"}, "/by", "'person' is not known"),
        ({"by": "day,"}, "/by", "is not known"),
    ]:
        response = analyst.get(ROUTE, **query)
        assert pointers(response) == [pointer]
        assert words in response.json()["errors"][0]["detail"]


def test_it_takes_the_grant_in_that_tenant(analyst, billing):
    problem(billing.get(ROUTE), 403)
    problem(analyst.get("/tenants/globex/statistics"), 403)
    assert rows(analyst) == []
