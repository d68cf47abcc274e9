import pytest

from messages_project.core.queue.wakeups import Queue
from tests.fixtures.waiting import CATEGORIES
from tests.support.clients import event, ok, pointers, problem
from tests.support.mail import HANG_UP
from tests.support.visiting import Visitor, text_of
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("delayed_categories")

FRIDAY = "2027-03-05T12:00:00Z"


def test_one_catch_up_covers_the_pause_and_what_was_waiting(billing, backend, ada, after, traced, smtp):
    before = billing.send_all([event(f"Early {type}", type=type) for type in ("note", "report", "comment")])
    after(minutes=1)
    assert ada.prefer(paused_until=FRIDAY) == {"paused_until": FRIDAY}
    during = billing.send_all([event(f"Late {type}", type=type) for type in ("note", "chat", "comment")])
    expiring = billing.send("Fleeting", expires_at="2027-03-03T00:00:00Z")
    after(days=3)

    assert (smtp.calls, len(ada.items())) == ([], 6)
    assert {traced(sent)["explanation"] for sent in before + during} == {
        "It waits in the catch-up after their pause, which closes at 2027-03-05 12:00 UTC."
    }

    after(days=1)
    after(days=8)
    assert all(sent["data"]["title"] in smtp.only().everything for sent in before + during)
    mail = smtp.only()
    assert mail.text.startswith("While you were away: 6 new notifications from ")
    assert ">While you were away</h1>" in mail.html
    assert "Times are in UTC." in mail.text
    assert traced(expiring)["outcome"] == "expired"
    assert backend.digest(state="sent")["mode"] == "paused"


def test_what_is_urgent_or_locked_leaves_and_summaries_go_on(billing, ada, after, traced, smtp):
    held, locked = billing.send("Held"), billing.send("Terms", type="legal")
    after(minutes=1)
    ada.prefer(paused_until=FRIDAY, default={"inbox": "daily"})
    urgent = billing.send("Fire", priority="urgent")
    billing.send("Summed up")
    after(days=1)

    assert [traced(sent)["outcome"] for sent in (held, locked, urgent)] == ["buffered", "sent", "sent"]
    assert not any("Held" in mail.everything for mail in smtp.calls)
    assert ada.items()[0]["kind"] == "summary"


def test_null_ends_it_now_and_quiet_hours_still_hold_the_catch_up(billing, ada, after, traced, smtp):
    ada.prefer(paused_until=FRIDAY, quiet_hours={"from": "12:30", "until": "14:00"})
    sent = billing.send(type="report")
    after(hours=1)
    ada.prefer(paused_until=None)
    after(minutes=1)
    assert traced(sent)["explanation"].startswith("Quiet hours hold the catch-up")

    after(hours=1)
    assert len(smtp.calls) == 1


def test_a_longer_pause_moves_the_catch_up_which_never_spills(billing, backend, ada, after, smtp):
    configure(digests={"all": {"max_buffer_events": 2}})
    ada.prefer(paused_until="2027-03-02T12:00:00Z")
    billing.send_all([event() for _ in range(5)])
    after(hours=1)
    ada.prefer(paused_until=FRIDAY)
    after(days=2)
    assert smtp.calls == []

    after(days=2)
    assert [entry["outcome"] for entry in backend.digest(mode="paused")["entries"]] == ["sent"] * 5


def test_a_delay_that_outlasts_the_pause_keeps_its_time(billing, ada, after, traced):
    ada.prefer(paused_until="2027-03-01T12:05:00Z")
    sent = billing.send(type="comment")
    after(minutes=9)
    assert traced(sent)["outcome"] == "pending"


def test_a_category_that_becomes_urgent_leaves_the_pause(billing, ada, after, traced):
    ada.prefer(paused_until=FRIDAY)
    sent = billing.send()
    after(hours=1)
    configure(categories=CATEGORIES | {"note": {"priority": "urgent"}})
    after(minutes=1)

    assert traced(sent)["outcome"] == "sent"


def test_a_digest_that_may_have_arrived_waits_whole_and_keeps_its_token(billing, ada, workers, after, traced, smtp):
    smtp.answer = HANG_UP
    sent = billing.send(type="chat")
    workers.drain()
    smtp.answer = "250 Queued"
    ada.prefer(paused_until=FRIDAY)
    after(days=1)
    assert traced(sent)["explanation"] == "Their pause holds their mail until 2027-03-05 12:00 UTC."

    ada.prefer(paused_until=None)
    workers.drain()
    first, second = smtp.calls
    assert first["Message-ID"] == second["Message-ID"]


def test_a_catch_up_cannot_be_closed_before_the_pause_ends(billing, backend, ada, workers, traced, smtp):
    ada.prefer(paused_until=FRIDAY)
    sent = billing.send()
    workers.drain(Queue.DELIVERY)
    before = backend.digest()
    refusal = problem(backend.post(f"{backend.tenant}/digests/{before['id']}/transitions", {"to": "closed"}), 409)
    workers.drain()

    assert "has paused" in refusal["detail"] and backend.digest() == before
    assert (traced(sent)["outcome"], smtp.calls) == ("buffered", [])


@pytest.mark.parametrize("until", ["Friday", "2027-03-05T12:00:00", "9999-12-31T23:59:59Z", 5])
def test_a_pause_needs_an_instant(until, ada):
    assert pointers(ada.patch("/preferences", {"paused_until": until})) == ["/paused_until"]


def test_the_page_begins_and_ends_a_pause_in_the_persons_zone(ada):
    configure(categories={})
    ada.prefer(timezone="Europe/Berlin")
    visitor = Visitor().sign_in()
    page = visitor.get("/inbox/preferences")
    for refused in ("2027-02-01T09:00", "9999-12-31T23:59", "soon"):
        assert visitor.submit(page, {"paused_until": refused}).status_code == 422

    page = visitor.submit(page, {"paused_until": "2027-03-05", "paused_time": "13:00"})
    assert ok(ada.get("/preferences"))["paused_until"] == "2027-03-05T12:00:00Z"
    assert "You are away until" in text_of(page)
    assert "next digest is on Saturday" in text_of(page)

    ada.prefer(paused_until="2027-03-06T12:00:30Z")
    page = visitor.submit(page, {"digest_at": "09:00"})
    assert ok(ada.get("/preferences"))["paused_until"] == "2027-03-06T12:00:30Z"

    visitor.post("/inbox/preferences", {"csrfmiddlewaretoken": _token(page), "end_pause": ""})
    assert "paused_until" not in ok(ada.get("/preferences"))


def _token(page):
    return page.text.split('name="csrfmiddlewaretoken" value="')[1].split('"')[0]
