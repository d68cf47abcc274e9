import pytest

from messages_project.core.problems import Invalid
from messages_project.monitoring.audit import audit
from messages_project.monitoring.metrics import collect_held_digests
from tests.support.clients import ok
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("delayed_categories")


def test_a_message_is_pending_until_its_delay_ends(billing, after, traced, smtp, clock):
    sent = billing.send(type="comment")
    after(minutes=9, seconds=59)

    assert (traced(sent)["outcome"], smtp.calls) == ("pending", [])
    assert "`after` holds their mail until 2027-03-01 12:10 UTC" in traced(sent)["explanation"]
    [held] = collect_held_digests(clock.now)
    assert [(each.labels, each.value) for each in held.samples if each.value] == [
        ({"channel": "email", "by": "delay"}, 1)
    ]

    after(seconds=1)
    assert (traced(sent)["outcome"], len(smtp.calls)) == ("sent", 1)


@pytest.mark.parametrize("type", ["comment", "incident"])
def test_reading_the_item_stops_it_even_if_urgent_and_locked(type, billing, ada, after, traced, smtp):
    configure(digests={"all": {"skip_read": False}})
    sent = billing.send(type=type)
    after(minutes=5)
    ada.change(ada.items()[0], read=True)
    after(minutes=5)

    assert (traced(sent)["outcome"], smtp.calls) == ("already_read", [])


@pytest.mark.parametrize("inbox", ["off", "daily"])
def test_with_no_item_there_is_no_wait(inbox, billing, ada, workers, traced):
    ada.prefer(default={"inbox": inbox})
    sent = billing.send(type="comment")
    workers.drain()

    assert traced(sent)["outcome"] == "sent"


def test_a_mute_that_leaves_no_item_leaves_no_wait(billing, ada, workers, traced):
    configure(categories={"terms": {"email": "instant", "locked": True, "after": {"email": "10m"}}})
    ok(ada.put("/preferences/mutes", {"subject": "plan", "muted": True}))
    sent = billing.send(type="terms", subject="plan")
    workers.drain()

    assert (ada.items(), traced(sent)["outcome"]) == ([], "sent")


def test_an_entry_that_becomes_instant_waits_from_when_its_item_arrived(billing, ada, after, traced):
    ada.prefer(categories={"comment": {"email": "daily"}})
    sent = billing.send(type="comment")
    after(minutes=4)
    ada.prefer(categories=None)
    after(minutes=5)
    assert traced(sent)["outcome"] == "pending"

    after(minutes=1)
    assert traced(sent)["outcome"] == "sent"


def test_a_retraction_during_the_delay_stops_it(billing, after, traced, smtp):
    sent = billing.send(type="comment")
    after(minutes=5)
    ok(billing.retract(sent))
    after(minutes=5)

    assert (traced(sent)["outcome"], smtp.calls) == ("retracted", [])


@pytest.mark.parametrize("delays", [{"inbox": "1m"}, {"fax": "1m"}, {"email": "soon"}, {"email": "0m"}, "10m"])
def test_a_delay_that_cannot_work_is_refused(delays):
    with pytest.raises(Invalid):
        configure(categories={"comment": {"after": delays}})


@pytest.mark.breaks_a_promise
def test_the_audit_finds_what_left_or_would_leave_early(billing, ada, after, superuser):
    billing.send(type="comment")
    after(minutes=10)
    ada.prefer(paused_until="2027-03-05T00:00:00Z")
    billing.send()
    after(minutes=1)
    superuser.execute("UPDATE digests_attempt SET started_at = started_at - interval '1 minute'")
    superuser.execute("UPDATE digests_digest SET cutoff = opened_at WHERE mode = 'paused'")

    assert {promise for promise, rows in audit().items() if rows} == {
        "a delayed message does not leave early",
        "the catch-up after a pause does not close before the pause ends",
    }
