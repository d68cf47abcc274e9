"""Whatever a message waits for, a mute ends it for good."""

import pytest

from tests.publications.subjects.test_watchers_and_mutes import causes
from tests.support.threads import mute
from tests.support.world import configure

WAITS = {
    "a delay": ({"after": {"email": "10m"}}, {}),
    "a pause": ({}, {"paused_until": "2027-03-01T18:00:00Z"}),
    "quiet hours": ({}, {"timezone": "UTC", "quiet_hours": {"from": "11:00", "until": "18:00"}}),
}


@pytest.fixture
def next_day(workers, clock):
    def next_day():
        clock.advance(days=1, hours=7)
        workers.drain()

    return next_day


@pytest.mark.parametrize(("category", "preferences"), WAITS.values(), ids=WAITS)
def test_a_mute_ends_what_waits_and_nothing_beside_it(
    comment, backend, workers, next_day, ada, smtp, category, preferences
):
    configure(categories={"note": {"email": "instant"} | category})
    ada.prefer(**preferences)
    [muted], [other] = comment("Ann"), comment("Ben", subject="task/7")
    workers.drain()
    assert smtp.calls == []

    mute(ada)
    mute(ada, muted=False)
    next_day()

    assert [causes(backend, sent)["email"] for sent in (muted, other)] == ["muted", "sent"]
    assert "task/42" not in smtp.only().text


def test_unmuting_releases_nothing_that_was_being_attempted(comment, backend, workers, next_day, ada, smtp, superuser):
    configure(categories={"note": {"email": "instant"}})

    def refuse(sender, address):
        # All that a mute does while an attempt is under way.
        superuser.execute(
            "INSERT INTO publications_mute (subject, person_id, since) SELECT 'task/42', person_id, now()"
            " FROM digests_digest WHERE lease_until IS NOT NULL"
        )
        return "451 Try later"

    smtp.on_recipient = refuse
    [sent] = comment("Ann")
    workers.drain()
    smtp.on_recipient = lambda sender, address: None
    mute(ada, muted=False)
    next_day()

    assert (causes(backend, sent)["email"], smtp.accepted) == ("muted", [])


def test_a_locked_channel_does_not_wait_for_an_item_that_a_mute_has_stopped(comment, backend, workers, ada, smtp):
    configure(categories={"note": {"email": "instant", "locked": True, "after": {"email": "10m"}}})
    mute(ada)
    [sent] = comment("Ann")
    workers.drain()
    assert causes(backend, sent) == {"inbox": "muted", "email": "sent"}
