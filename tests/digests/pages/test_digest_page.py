"""The page behind "and N more"."""

import re

import pytest

from tests.support.amending import correction, resolution
from tests.support.clients import ok
from tests.support.visiting import Visitor, link_on, text_of, titles_on
from tests.support.world import configure


@pytest.fixture
def mail(close_digests, smtp):
    """Sends what is buffered, and returns the mail with the link in it."""

    def mail():
        close_digests(mode="daily")
        close_digests(mode="batched")
        sent = smtp.only()
        return sent, re.search(r"http\S+/inbox/digests/\S+", sent.text)[0]

    return mail


@pytest.mark.long
def test_five_thousand_entries_are_all_there_a_page_at_a_time(reader, deliver, mail):
    configure(default={"inbox": "off", "email": "batched"})
    titles = [f"Build {number}" for number in range(5000)]
    deliver(*titles)
    sent, onward = mail()
    link = onward.removesuffix("&show=more")

    first = reader.get(link)
    rest = reader.get(f"{link}&skip=100")
    last = reader.get(f"{link}&skip=999999")

    assert "and 4900 more" in sent.text
    assert 'skip=100">Skip to the 4900 that did not fit' in first.text
    assert (titles_on(first), titles_on(rest), titles_on(last)) == (titles[:100], titles[100:200], titles[-100:])
    assert [link_on(rest, way) for way in ("prev", "next")] == ["?tenant=acme&skip=0", "?tenant=acme&skip=200"]
    assert titles_on(reader.get(onward)) == titles[100:200]
    assert (link_on(first, "prev"), link_on(last, "next")) == (None, None)
    assert titles_on(reader.get(f"{link}&skip=-x")) == titles[:100]


def test_a_hundred_entries_with_links_and_text_fit_in_one_mail(deliver, mail):
    titles = [f"Grace Hopper replied to your comment on pull request {number}" for number in range(100)]
    deliver(*titles, body="Agreed. Let us ship it behind a flag.", url="https://app.acme.example/pull/1042#comment-9")

    sent, _ = mail()

    assert all(title in sent.html for title in titles)
    assert sent.html.count("behind a flag") == 100
    assert len(sent.raw) < 92_000


def test_what_is_retracted_after_the_mail_left_is_not_on_the_page(reader, deliver, mail, billing):
    secret, kept = deliver("Secret", "Kept")
    _, link = mail()

    ok(billing.retract(secret))
    assert titles_on(shown := reader.get(link)) == ["Kept"]
    assert "1 notification" in text_of(shown)

    ok(billing.retract(kept))
    assert "Nothing is left in this digest" in text_of(reader.get(link))


def test_the_page_says_what_was_moved_to_the_weekly_digest(reader, deliver, mail):
    configure(digests={"daily": {"max_buffer_events": 2}})
    deliver("One", "Two", "Three")

    shown = reader.get(mail()[1])

    assert titles_on(shown) == ["One", "Two"]
    assert "1 more was moved to your weekly digest" in text_of(shown)


def test_nobody_else_can_read_a_digest(deliver, mail, visitor):
    deliver("Only for Ada")
    _, link = mail()
    grace, other_ada = Visitor().sign_in("grace"), Visitor().sign_in("ada", tenant="globex")

    answers = [visitor.get(link), grace.get(link), other_ada.get(link), other_ada.get(link.partition("?")[0])]

    assert [answer.status_code for answer in answers] == [401, 404, 403, 404]
    assert not any("Only for Ada" in answer.text for answer in answers)
    assert text_of(answers[1]) == text_of(grace.get("/inbox/digests/unknown"))


def test_a_sent_digest_and_the_inbox_show_a_correction_and_a_resolution(reader, billing, workers, mail):
    original = billing.send("Tpyo", subject="task/1", actions=[{"label": "Sign off", "url": "https://example.org/"}])
    workers.drain()
    _, link = mail()

    billing.send_all([correction(original, "Typo"), resolution(original, "Approved by <Cy>")])
    workers.drain()

    for page in (reader.get(link), reader.get("/inbox/")):
        assert titles_on(page) == ["Typo"]
        assert "Approved by &lt;Cy&gt;" in page.text and "Sign off" not in page.text


def test_a_subject_is_grouped_on_the_page_and_in_a_summary(reader, comment, mail):
    configure(default={"inbox": "daily", "email": "daily"})
    comment("Ann")
    comment("Zoe", subject="task/7")
    comment("Ben")
    _, link = mail()

    for page in (reader.get(link), reader.get("/inbox/")):
        assert "Ben and Ann · 2 notifications" in text_of(page)
        assert titles_on(page)[-3:] == ["Ann on task/42", "Ben on task/42", "Zoe on task/7"]


def test_the_page_follows_spilled_entries_into_a_catch_up(clock, reader, ada, deliver, mail, workers, smtp):
    configure(digests={"daily": {"max_buffer_events": 2}})
    deliver("One", "Two", "Three")
    _, link = mail()
    ada.prefer(paused_until="2027-03-05T12:00:00Z")
    clock.advance(minutes=5)
    ada.prefer(paused_until=None)
    workers.drain()

    shown, spilled = reader.get(link), reader.get(f"{link}&show=spilled")

    assert "Three" in smtp.accepted[-1].text and titles_on(spilled) == ["Three"]
    assert "1 more was moved to another digest" in text_of(shown) and "12:05" in text_of(shown)
    assert "weekly" not in text_of(shown) + text_of(spilled)
