"""The trace says what had happened before an event was withdrawn, and promises nothing that its expiry prevents."""

import pytest

from publications.models import Publication
from tests.support.clients import ok
from tests.support.console import operator, page_of
from tests.support.world import configure

SOON = "2027-03-01T12:00:30Z"
HOLDS = {
    "its cutoff": ({"default": {"email": "daily"}}, {}),
    "quiet hours": ({}, {"quiet_hours": {"from": "11:00", "until": "14:00"}}),
    "a pause": ({}, {"paused_until": "2027-03-05T12:00:00Z"}),
    "after": ({"categories": {"note": {"after": {"email": "3h"}}}}, {}),
}

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def why(backend, workers):
    def why(event, channel="email"):
        workers.drain()
        [item] = backend.all(f"{backend.tenant}/trace", person="ada", id=event["id"])
        return item["channels"][channel]["explanation"]

    return why


def hold(ada, by):
    settings, preferences = HOLDS[by]
    configure(**{"default": {"email": "instant"}} | settings)
    ada.prefer(**preferences)


@pytest.mark.parametrize("ending", ["It expired at 2027-03-01 12:00", "retracted it at 2027-03-01 12:00"])
def test_a_withdrawn_item_says_whether_it_had_been_read(billing, ada, workers, clock, why, ending):
    read, unread = (billing.send(title, expires_at=SOON) for title in ("Read", "Unread"))
    workers.drain()
    ada.change(next(item for item in ada.items() if item["title"] == "Read"), read=True)
    for event in (read, unread) if "retracted" in ending else ():
        ok(billing.retract(event))
    clock.advance(minutes=1)

    assert ending in why(read, "inbox") and "They had read it at 2027-03-01 12:00 UTC" in why(read, "inbox")
    assert ending in why(unread, "inbox") and "It was unread" in why(unread, "inbox")
    assert "before it had left" in why(read)


@pytest.mark.parametrize("by", HOLDS)
@pytest.mark.parametrize("scheduled", [{}, {"deliver_at": "2027-03-01T12:00:10Z"}])
def test_a_mail_that_will_expire_while_it_is_held_is_not_promised(billing, ada, why, by, scheduled):
    hold(ada, by)
    doomed, lasting = (billing.send(expires_at=at, **scheduled) for at in (SOON, "2027-04-01T00:00:00Z"))

    assert "will not be sent" in why(doomed) and "Its expiry, at 2027-03-01 12:00 UTC, comes first" in why(doomed)
    assert "will not be sent" not in why(lasting)


def test_nor_is_one_whose_retry_or_whose_quiet_cutoff_comes_too_late(billing, ada, smtp, why):
    configure(categories={"now": {"email": "instant"}}, digests={"all": {"backoff": ["1m"]}})
    ada.prefer(quiet_hours={"from": "07:00", "until": "10:00"})
    smtp.answer = "451 Later"

    assert "will not be sent" in why(billing.send(type="now", expires_at=SOON))
    assert "cannot leave until 2027-03-02 10:00" in why(billing.send(expires_at="2027-03-02T09:00:00Z"))


def test_what_is_urgent_passes_quiet_hours_and_so_leaves_in_time(billing, ada, why):
    hold(ada, "quiet hours")

    assert "not be sent" not in why(billing.send(priority="urgent", deliver_at="2027-03-01T12:00:10Z", expires_at=SOON))


def test_an_event_that_expires_before_it_is_due_promises_no_audience(billing, why):
    explanation = why(billing.send(deliver_at="2027-03-05T09:00:00Z", expires_at=SOON))

    assert "Nobody will get it" in explanation and "will be in its audience" not in explanation


def test_a_mail_that_waits_for_a_suppressed_address_is_not_promised(billing, workers, smtp, why):
    waiting = billing.send()
    smtp.answer = "550 5.1.1 Nobody"
    billing.send(priority="urgent")

    assert "as things stand it will not be sent. The address is suppressed." in why(waiting)


@pytest.mark.parametrize(
    ("expiry", "is_said"), [("2098-01-01T00:00:00Z", True), ("2100-01-01T00:00:00Z", False), (None, False)]
)
def test_a_publications_page_says_if_it_expires_before_it_is_due(expiry, is_said, billing):
    billing.send(deliver_at="2099-01-01T00:00:00Z", expires_at=expiry)

    page = operator("reader", tenants=["acme"]).read(page_of(Publication.objects.get()))

    assert ("nobody will get it" in page) == is_said
