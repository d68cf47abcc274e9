"""Of duplicates only the newest leaves, and only its retraction brings an older one back."""

import pytest

from tests.support.amending import resolution
from tests.support.clients import ok
from tests.support.maintenance import maintain
from tests.support.threads import mute
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")
SOON = "2027-03-01T13:00:00Z"


@pytest.fixture
def meeting(billing, workers):
    def meeting(title, **data):
        sent = billing.send(title, dedup_key="meeting", subject=title, **data)
        workers.drain()
        return sent

    return meeting


@pytest.fixture
def mailed(workers, clock, smtp):
    """After every cutoff."""

    def mailed():
        for _ in range(2):
            clock.advance(days=8)
            workers.drain()
        return [mail["Subject"] for mail in smtp.accepted]

    return mailed


@pytest.mark.parametrize(
    "then",
    [
        None,
        {"default": {"email": "weekly"}},
        {"default": {"email": "instant"}},
        {"paused_until": "2027-03-04T00:00:00Z"},
    ],
    ids=["it stays", "weekly", "instant", "a pause"],
)
@pytest.mark.parametrize("ending", ["read", "expired", "resolved", "muted"])
def test_the_older_is_not_sent_when_the_newer_ends(ending, then, meeting, mailed, billing, ada, workers, clock):
    older, newer = meeting("At 10:00"), meeting("Moved to 15:00", expires_at=SOON if ending == "expired" else None)
    if ending == "read":
        ada.change(ada.items()[0], read=True)
    elif ending == "resolved":
        ok(billing.publish(resolution(newer)), 202)
    elif ending == "muted":
        mute(ada, newer["subject"])
    clock.set(SOON)
    workers.drain()
    if then:
        ada.prefer(**then)

    assert mailed() == []
    assert billing.outcomes(older)["email"] == {"deduplicated": 1}


def test_nor_is_it_put_in_a_summary(meeting, mailed, ada):
    ada.prefer(default={"inbox": "daily"})
    meeting("At 10:00"), meeting("Moved to 15:00", expires_at=SOON)

    assert (mailed(), ada.items()) == ([], [])


@pytest.mark.parametrize("mode", ["weekly", "instant"])
def test_a_change_of_mode_sends_only_the_newest(mode, meeting, mailed, ada):
    meeting("At 10:00"), meeting("Moved to 15:00")
    ada.prefer(default={"email": mode})

    assert mailed() == ["Moved to 15:00"]


@pytest.mark.parametrize("modes", [[], ["weekly"], ["weekly", "daily"]])
@pytest.mark.parametrize(("second_expires", "sent"), [(None, ["Second"]), (SOON, [])])
def test_a_retraction_brings_back_only_the_one_before(
    modes, second_expires, sent, meeting, mailed, billing, ada, clock
):
    *_, third = meeting("First"), meeting("Second", expires_at=second_expires), meeting("Third")
    clock.set(SOON)
    for mode in modes:
        ada.prefer(default={"email": mode})

    ok(billing.retract(third))

    assert mailed() == sent


def test_a_failed_digest_is_carried_over_without_it_and_can_be_pruned(meeting, mailed, backend, ada, billing, smtp):
    configure(digests={"all": {"max_send_attempts": 1}}, retention={"digests": "1d"})
    meeting("At 10:00"), meeting("Moved to 15:00"), billing.send("Lunch")
    ada.change(ada.items()[0], read=True)
    smtp.answer = "451 Later"
    assert mailed() == []
    smtp.answer = "250 Queued"

    ok(backend.post("/tenants/acme/digests/carry-over", {"since": "2027-01-01T00:00:00Z", "close": True}))

    assert mailed() == ["Lunch"]
    assert maintain("prune") == "acme: pruned 2 digests\nactivity: removed 3 records\n"
