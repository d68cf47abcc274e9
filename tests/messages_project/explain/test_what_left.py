"""After a correction, the trace and a digest's pages say which text left."""

import re

import pytest

from digests.models import Digest
from tests.support.amending import correction
from tests.support.clients import ok
from tests.support.console import mail_at_once, operator, page_of, words
from tests.support.mail import HANG_UP
from tests.support.maintenance import maintain
from tests.support.sensitive import CONTENT, SECRET, mark, remove
from tests.support.visiting import Visitor, text_of, titles_on
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def mailed(backend, workers):
    def mailed(event, person="ada"):
        workers.drain()
        [item] = backend.all(f"{backend.tenant}/trace", person=person, id=event["id"])
        return item["channels"]["email"]

    return mailed


@pytest.fixture
def correct(billing, workers):
    def correct(original, title, **options):
        workers.drain()
        billing.send_all([made := correction(original, title, **options)])
        workers.drain()
        return made

    return correct


def console_page(person="ada"):
    root = operator(f"root-{person}", is_superuser=True)
    return words(root.read(page_of(Digest.objects.get(person__external_id=person))))


def reader_page(person="ada"):
    token = Digest.objects.get(person__external_id=person).send_token
    return Visitor().sign_in(person).get(f"/inbox/digests/{token}")


def test_each_person_is_said_to_have_the_text_that_they_were_mailed(billing, backend, ada, clock, mailed, correct):
    ada.prefer(default={"email": "instant"})
    original = billing.send("At <10:00>", groups=["finance"])
    moved = correct(original, "At 15:00")
    clock.advance(days=1)

    assert mailed(original)["sent_text"] == {"id": original["id"], "title": "At <10:00>", "latest": False}
    assert "had an earlier text, “At <10:00>”" in mailed(original)["explanation"]
    assert mailed(original, "grace")["sent_text"] == {"id": moved["id"], "title": "At 15:00", "latest": True}
    assert "had the corrected text" in mailed(original, "grace")["explanation"]
    assert "Sent before" not in text_of(reader_page("grace"))

    correct(original, "At 16:00")

    for person, title in (("ada", "At <10:00>"), ("grace", "At 15:00")):
        assert backend.digest(person=person)["entries"][0]["sent_text"]["title"] == title
        escaped = title.replace("<", "&lt;").replace(">", "&gt;")
        assert f"{escaped} /billing {original['id']} This is the text that left" in console_page(person)
        assert titles_on(page := reader_page(person)) == ["At 16:00"]
        assert f"Sent before the correction as: {escaped}" in words(page.text)


def test_the_reader_sees_the_earlier_title_in_their_language(billing, ada, correct):
    mail_at_once()
    ada.prefer(language="de")
    correct(billing.send("At ten", translations={"de": {"title": "Um zehn"}}), "At three")

    assert '<bdi lang="de">Um zehn</bdi>' in reader_page().text


def test_an_unanswered_attempt_may_have_delivered_the_earlier_text(billing, clock, smtp, mailed, correct):
    configure(default={"email": "instant"})
    original, smtp.answer = billing.send("At 10:00"), HANG_UP
    correct(original, "At 15:00")
    smtp.answer = "250 Queued"
    clock.advance(hours=1)

    explanation = mailed(original)["explanation"]
    assert "Attempt 1 may have arrived with an earlier text, “At 10:00”" in explanation
    assert "Attempt 2 had the corrected text" in explanation


def test_a_refused_attempt_delivered_no_text(billing, smtp, mailed, correct):
    configure(default={"email": "instant"})
    original, smtp.answer = billing.send("At 10:00"), "451 Later"
    correct(original, "At 15:00")

    assert "sent_text" not in mailed(original)
    assert "At 15:00 /billing" in console_page()


def test_what_was_only_counted_had_no_text(billing, clock, workers, mailed):
    configure(default={"email": "batched"}, digests={"all": {"max_buffer_events": 1}})
    billing.send()
    counted = billing.send()
    workers.drain()
    clock.advance(hours=1)

    assert "only counted it" in mailed(counted)["explanation"]
    assert "sent_text" not in mailed(counted)


def test_a_sensitive_text_stays_concealed(billing, backend, mailed, correct):
    mark()
    original = billing.send(**CONTENT)
    correct(original, f"Now {SECRET}")

    assert mailed(original)["sent_text"] == {"id": original["id"], "title": "[sensitive]", "latest": False}
    assert SECRET not in f"{mailed(original)} {backend.digest()} {console_page()}"


def test_a_mail_that_named_an_erased_person_says_why_its_text_is_gone(billing, mailed, correct):
    mail_at_once()
    original = billing.send("Grace is in at 10:00", actor={"id": "grace", "name": "Grace"})
    correct(original, "At 15:00")
    maintain("erase", "--tenant=acme", "--person=grace")

    assert mailed(original)["sent_text"]["id"] == original["id"]
    assert "because it named a person who has been erased" in console_page()


def test_a_spent_sensitive_mail_does_not_guess_which_text_it_had(billing, clock, mailed, correct):
    mark()
    correct(original := billing.send(**CONTENT), "Another code")
    clock.advance(days=2)
    remove()

    assert "no longer on record" in mailed(original)["explanation"] and "sent_text" not in mailed(original)


def test_what_is_retracted_after_an_unanswered_attempt_may_have_arrived(billing, workers, smtp, mailed):
    configure(default={"email": "instant"})
    sent, smtp.answer = billing.send(), HANG_UP
    workers.drain()
    ok(billing.retract(sent))

    assert mailed(sent)["explanation"].startswith("Attempt 1 may have delivered it")


def test_the_reader_sees_the_earlier_text_under_its_own_entry(billing, workers, clock, correct):
    first, _ = (billing.send(title, body="In room 1", subject="meeting/1") for title in ("At 10:00", "Lunch"))
    for _ in range(2):
        workers.drain()
        clock.advance(days=1)

    correct(first, "At 15:00")

    assert re.search(
        r"At 15:00 Sent before the correction as: At 10:00 · In room 1 .* Lunch", text_of(reader_page("ada"))
    )
