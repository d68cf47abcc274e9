"""What a mail or a summary could not hold is counted, dated and one link away."""

import re

import pytest

from tests.support.clients import event, ok
from tests.support.visiting import text_of, titles_on
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def after(workers, clock):
    def after(**duration):
        clock.advance(**duration)
        workers.drain()

    return after


@pytest.fixture
def spilling(deliver):
    configure(default={"inbox": "daily"}, digests={"daily": {"max_buffer_events": 2}})
    return deliver("One", "Two", "Three", "Four", "Five")


def test_a_daily_mail_says_how_many_spilled_and_when_they_come(spilling, after, smtp, visitor, ada):
    ada.prefer(timezone="Europe/Berlin", quiet_hours={"from": "22:00", "until": "09:30"})
    after(days=1)

    mail = smtp.only()
    assert mail["Subject"].endswith("2 notifications (3 more in the weekly one)")
    for part in (mail.text, mail.html):
        assert "3 more come in your weekly digest, on Monday 8 March at 09:30." in part
    link = re.search(r"What comes in the weekly digest: (\S+)", mail.text)[1]
    assert titles_on(visitor.sign_in("ada").get(link)) == ["Three", "Four", "Five"]


def test_a_retry_does_not_count_what_will_no_longer_come(spilling, after, smtp, billing):
    smtp.answer = "451 Not now"
    after(days=1)
    ok(billing.retract(spilling[-1]))
    smtp.answer = "250 Queued"
    after(minutes=2)

    assert "2 more come in your weekly digest" in smtp.only().text


def test_every_category_is_counted_and_the_link_opens_at_the_first_left_out(deliver, after, smtp, visitor, billing):
    configure(default={"email": "batched"}, digests={"batched": {"max_buffer_events": 2}})
    first, *_ = deliver("One", "Two", "Three")
    deliver("Overdue", type="invoice")
    after(hours=1)
    ok(billing.retract(first))

    mail = smtp.only()
    for part in (mail.text, mail.html):
        assert re.findall(r"\w+ \(\d\)", part) == ["note (3)", "invoice (1)"]
    shown = visitor.sign_in("ada").get(re.search(r"and 2 more: (\S+)", mail.text)[1])
    assert titles_on(shown) == ["Three", "Overdue"]
    assert "invoice (1) · note (2)" in text_of(shown)


def test_headings_alone_never_make_a_mail_too_large(billing, workers, after, smtp):
    configure(default={"inbox": "off", "email": "batched"}, digests={"batched": {"max_buffer_events": 1}})
    billing.send_all([event("Shown", type=f"{number}{'é&' * 120}") for number in range(60)])
    workers.drain()
    after(hours=1)

    assert "Shown" in smtp.only().text
    assert len(smtp.only().raw) < 100_000


def test_a_body_has_its_own_direction_in_mail(page, deliver, after, smtp):
    deliver("Approved", body="تمت الموافقة على طلبك!")
    after(days=1)
    page.set_content(smtp.only().html)

    texts = [page.locator(".card").get_by_text(text) for text in ("Approved", "تمت")]
    assert [text.evaluate("node => getComputedStyle(node).direction") for text in texts] == ["ltr", "rtl"]


def test_a_daily_summary_says_how_many_spilled_and_when_they_come(spilling, after, visitor, ada):
    after(days=1)

    [summary], reader = ada.items(), visitor.sign_in("ada")
    assert summary["title"] == "Your daily summary: 2 notifications (3 more in the weekly one)"
    assert (summary["spilled"]["total"], summary["spilled"]["send_at"]) == (3, "2027-03-08T08:00:00Z")
    assert titles_on(reader.get(summary["spilled"]["url"])) == ["Three", "Four", "Five"]
    assert "3 more are in your weekly summary of Monday 8 March at 08:00" in text_of(reader.get("/inbox/"))


def test_a_summarys_link_opens_at_the_first_left_out(deliver, after, visitor, ada):
    configure(default={"inbox": "batched"}, digests={"batched": {"max_buffer_events": 2}})
    deliver("One", "Two", "Three")
    after(hours=1)

    reader = visitor.sign_in("ada")
    link = re.search(r'href="([^"]+)">and 1 more', reader.get("/inbox/").text)[1].replace("&amp;", "&")
    assert link == ada.items()[0]["more_url"]
    assert titles_on(reader.get(link)) == ["Three"]
