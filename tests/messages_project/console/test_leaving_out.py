"""Carrying over, releasing and closing leave out what would not be sent, and say why."""

import pytest

from audiences.models import Suppression
from digests.models import Digest, Entry
from messages_project.core.caching import forget_configuration
from tests.support.amending import resolution
from tests.support.clients import event, ok, problem
from tests.support.console import DIGESTS, ENTRIES, mail_at_once, page_of, words
from tests.support.providers import explanation
from tests.support.world import configure

FRIDAY = "2027-03-05T12:00:00Z"

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def fail(billing, workers, clock, smtp):
    """Has Ada's daily digest of these events fail, and returns it."""

    def fail(*events, answer="554 No"):
        configure(digests={"all": {"max_send_attempts": 1}})
        billing.send_all(list(events))
        workers.drain()
        smtp.answer = answer
        clock.advance(days=1)
        workers.drain()
        smtp.answer = "250 Queued"
        clock.advance(minutes=1)
        return Digest.objects.get(state="failed")

    return fail


@pytest.fixture
def carry(backend, workers):
    def carry(digest):
        workers.drain()
        answer = ok(backend.post(f"{backend.tenant}/digests/carry-over", {"ids": [str(digest.pk)], "close": True}))
        workers.drain()
        return answer["entries"], {each["cause"]: each["entries"] for each in answer.get("left_out", [])}

    return carry


def test_a_bounced_digest_waits_for_its_suppression_to_be_lifted(fail, carry, olive, backend, workers, smtp):
    digest = fail(sent := event("Bounced"), answer="550 5.1.1 Nobody")

    asked = olive.choose(DIGESTS, "carry_over", [digest])
    for page in (asked.text, olive.read(page_of(digest))):
        assert "1 entry cannot be sent. The address is suppressed." in words(page)
        assert ">Confirm<" not in page and ">Send again<" not in page
    assert "Left out 1 entry. The address is suppressed." in olive.confirm(asked)
    assert carry(digest) == (0, {"suppressed": 1})
    assert "cannot be sent again yet" in explanation(backend, sent)

    olive.confirm(olive.choose("/admin/audiences/suppression/", "lift", Suppression.objects.all()))
    assert "It can be sent again" in explanation(backend, sent)
    assert "1 message will be sent again" in olive.confirm(olive.choose(DIGESTS, "carry_over", [digest]))
    workers.drain()
    assert smtp.only()["Subject"] == "Bounced"


def test_what_can_go_goes_once_and_the_rest_can_follow(fail, carry, billing, backend, ada, smtp):
    retracted, resolved = event("Retracted"), event("Resolved", subject="task/1")

    digest = fail(event("Free"), event("Off", type="other"), retracted, resolved)
    ok(billing.retract(retracted))
    billing.send_all([resolution(resolved)])
    ada.prefer(categories={"other": {"email": "off"}})

    assert carry(digest) == (1, {"off": 1, "resolved": 1, "retracted": 1})
    assert carry(digest) == (0, {"off": 1})
    assert backend.digest(state="failed")["carried_over_at"] is None

    ada.prefer(categories={"other": None})
    assert [carry(digest), carry(digest)] == [(1, {}), (0, {})]
    first, second = smtp.accepted
    assert ("Free" in first.text, "Retracted" in first.text, second["Subject"]) == (True, False, "Off")
    assert backend.digest(state="failed")["carried_over_by"] == "publisher backend"


@pytest.mark.parametrize("cause", ["expired", "ineligible", "no_address", "muted"])
def test_whatever_would_end_an_entry_leaves_it_out(fail, carry, backend, clock, smtp, cause):
    digest = fail(event(subject="task/1", expires_at=FRIDAY))
    mute = {"subject": "task/1", "muted": True}
    {
        "expired": lambda: clock.set(FRIDAY),
        "ineligible": lambda: backend.put_person("ada", active=False),
        "no_address": lambda: backend.put_person("ada", email=""),
        "muted": lambda: ok(backend.put(f"{backend.tenant}/preferences/mutes", mute, person="ada")),
    }[cause]()

    assert carry(digest) == (0, {cause: 1})
    assert (Digest.objects.get().carried_over_at, smtp.accepted) == (None, [])


@pytest.mark.parametrize(("is_retracted", "mailed"), [(True, ["At 10:00"]), (False, [])])
def test_an_older_duplicate_goes_only_if_the_newer_was_retracted(
    fail, carry, billing, clock, smtp, is_retracted, mailed
):
    newer = event("At 15:00", dedup_key="meeting", expires_at=FRIDAY)
    digest = fail(event("At 10:00", dedup_key="meeting"), newer)
    ok(billing.retract(newer)) if is_retracted else clock.set(FRIDAY)

    carry(digest)

    assert [mail["Subject"] for mail in smtp.accepted] == mailed


def test_what_would_expire_before_the_next_cutoff_goes_only_if_it_is_sent_now(fail, olive, workers, smtp):
    digest = fail(event("Soon over", expires_at="2027-03-02T18:00:00Z"))

    asked = olive.choose(DIGESTS, "carry_over", [digest])
    assert "1 entry would expire before that cutoff" in asked.text
    assert "Left out 1 entry. The event expires before" in olive.confirm(asked, send_now=None)
    assert "1 message will be sent again" in olive.confirm(asked)
    workers.drain()

    assert smtp.only()["Subject"] == "Soon over"


def test_nor_does_it_join_a_catch_up_that_comes_too_late(fail, carry, ada):
    digest = fail(event(expires_at="2027-03-04T00:00:00Z"))
    ada.prefer(paused_until=FRIDAY)

    assert carry(digest) == (0, {"expires_first": 1})


def test_duplicates_are_carried_over_as_one(fail, carry, smtp):
    assert carry(fail(event("At 10:00", dedup_key="meeting"), event("At 15:00", dedup_key="meeting"))) == (1, {})
    assert "At 10:00" not in smtp.only().everything


def test_what_is_carried_over_during_a_pause_is_said_to_wait(outage, olive, ada):
    ada.prefer(paused_until=FRIDAY)

    asked = words(olive.choose(DIGESTS, "carry_over", Digest.objects.all()).text)

    assert "1 message will be sent again at once" in asked
    assert "1 message will wait for the person’s pause to end" in asked


def test_sending_at_once_does_not_close_a_catch_up(fail, carry, ada):
    digest = fail(event())
    ada.prefer(paused_until=FRIDAY)

    assert carry(digest) == (1, {})
    assert list(Digest.objects.filter(mode="paused").values_list("state", flat=True)) == ["buffering"]


def test_close_now_leaves_a_catch_up_open(olive, billing, ada, workers, smtp):
    ada.prefer(paused_until=FRIDAY)
    billing.send(groups=["finance"])
    workers.drain()

    asked = olive.choose(DIGESTS, "close_now", Digest.objects.all())
    assert "Close the daily digest by mail for Grace now?" in asked.text and "has paused" in asked.text
    assert "Closed 1 digest" in olive.confirm(asked)
    workers.drain()

    assert smtp.only().to == "grace@example.org"
    assert ">Close now<" not in olive.read(page_of(Digest.objects.get(mode="paused", state="buffering")))


def test_a_buffer_for_a_suppressed_address_stays_open_and_an_emptied_one_closes(olive, billing, backend, workers, smtp):
    waiting, smtp.answer = billing.send(), "550 5.1.1 Nobody"
    billing.send(priority="urgent")
    workers.drain()
    path = f"{backend.tenant}/digests/{backend.digest(mode='daily')['id']}/transitions"

    assert "suppressed" in problem(backend.post(path, {"to": "closed"}), 409, "illegal-transition")["detail"]
    ok(billing.retract(waiting))
    assert "has nothing left to send" in olive.choose(DIGESTS, "close_now", Digest.objects.filter(mode="daily")).text
    assert ok(backend.post(path, {"to": "closed"}))["state"] == "closed"


def test_a_quarantined_entry_stays_until_it_can_be_sent(olive, billing, ada, workers, smtp, broken_template):
    mail_at_once()
    billing.send("Held back", type="broken")
    workers.drain()
    broken_template.unlink()
    forget_configuration()
    ada.prefer(unsubscribed=True)

    asked = olive.choose(ENTRIES, "release", Entry.objects.all())
    assert "This would do nothing" in asked.text and "switched off" in asked.text
    olive.confirm(asked)
    ada.prefer(unsubscribed=False)
    assert "Released 1 entry" in olive.confirm(olive.choose(ENTRIES, "release", Entry.objects.all()))
    workers.drain()

    assert smtp.only()["Subject"].endswith("Held back")


def test_the_page_says_that_its_event_was_retracted(fail, olive, billing, workers):
    digest = fail(sent := event("Withdrawn"))
    ok(billing.retract(sent))
    workers.drain()

    asked = olive.choose(DIGESTS, "carry_over", [digest])

    assert "1 entry cannot be sent. The event was retracted." in words(asked.text) and ">Confirm<" not in asked.text
