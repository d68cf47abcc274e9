"""A message has only links that its reader can use."""

import html
import re

import pytest

from messages_project.setup.applying import apply_setup
from publications.subjects import mutes
from tests.support.addresses import offer
from tests.support.clients import event, ok
from tests.support.environment import BASE_URL
from tests.support.visiting import Visitor
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")
CATEGORIES = {"reset": {"email": "instant", "sensitive": True}, "invitation": {"email": "instant"}}


@pytest.fixture(autouse=True)
def _guest(backend):
    configure(categories=CATEGORIES)
    backend.put_person("gus", email="gus@example.org", guest=True)


def pages_linked(mail):
    """What a browser that is signed out is answered, by page."""
    in_text, in_html = (
        set(re.findall(f'{BASE_URL}([^\\s"]+)', html.unescape(part))) for part in (mail.text, mail.html)
    )
    assert in_text == in_html
    return {re.match(r"/inbox/(\w+)", path)[1]: Visitor().get(path).status_code for path in in_text}


@pytest.mark.parametrize(
    ("person", "type", "pages"),
    [
        ("ada", "reset", {}),
        ("gus", "invitation", {"mute": 200, "unsubscribe": 200}),
        ("ada", "invitation", {"digests": 401, "mute": 200, "preferences": 401, "unsubscribe": 200}),
    ],
)
def test_a_footer_links_to_a_sign_in_only_for_those_who_have_one(person, type, pages, billing, workers, smtp):
    billing.send(type=type, people=[person], subject="task/1")
    workers.drain()

    assert pages_linked(smtp.only()) == pages
    assert not re.search(r"(<br>|·)\s*·|·\s*</p>", smtp.only().html)


def test_nor_do_the_pages_that_a_guest_can_open(billing, workers, smtp):
    billing.send(type="invitation", people=["gus"], subject="task/1")
    workers.drain()

    pages = [Visitor().get(path).text for path in re.findall(rf"{BASE_URL}(\S+)", smtp.only().text)]

    assert ["/inbox/preferences" in page for page in pages] == [False, False]


@pytest.mark.parametrize(("person", "is_linked"), [("gus", False), ("ada", True)])
def test_nor_does_the_refusal_of_a_mute(billing, workers, smtp, monkeypatch, person, is_linked):
    monkeypatch.setattr(mutes, "MOST_MUTES", 0)
    billing.send(type="invitation", people=[person], subject="task/1")
    workers.drain()

    page = Visitor().post(re.search(rf"{BASE_URL}(/inbox/mute/\S+)", smtp.only().text)[1], {"do": "mute"})

    assert (page.status_code, "/inbox/preferences" in page.text) == (422, is_linked)


def test_nor_do_the_counts_in_a_guests_digests(billing, workers, smtp, clock):
    configure(digests={"all": {"max_buffer_events": 1}})
    billing.send_all([event(people=["gus"]) for _ in range(3)])
    for _ in range(3):
        workers.drain()
        clock.advance(days=7)

    daily, weekly = smtp.accepted
    assert "2 more come in your weekly digest" in daily.text and "and 1 more" in weekly.text
    assert pages_linked(daily) == pages_linked(weekly) == {"unsubscribe": 200}


@pytest.mark.parametrize(("person", "words", "whole"), [("ada", 200, 0), ("gus", 200, 5), ("gus", 3900, 0)])
def test_a_digest_with_no_page_has_whole_bodies_if_they_fit(billing, workers, smtp, clock, person, words, whole):
    billing.send_all([event(people=[person], subject="task/1", body="word " * words + "Amen") for _ in range(5)])
    for _ in range(2):
        workers.drain()
        clock.advance(days=1)

    mail = smtp.only()
    assert mail.text.count("Amen") == mail.html.count("Amen") == whole
    assert "word " * 50 in mail.text


def test_a_long_reset_link_is_not_replaced_by_a_page(billing, workers, smtp):
    link = f"https://acme.example/reset?token={'k' * 3000}"
    billing.send(type="reset", url=link)
    workers.drain()

    assert link in smtp.only().text and pages_linked(smtp.only()) == {}


def test_a_code_by_sms_has_no_link_to_a_page(billing, backend, workers, tmp_path):
    apply_setup({"providers": {"texts": {"kind": "file", "channel": "sms", "folder": str(tmp_path)}}})
    configure(providers=["texts"], categories={"code": {"sms": "instant", "sensitive": True}})
    ok(offer(backend, "texts", "+447700900123"))
    billing.send("Your code is 4829", type="code")
    workers.drain()

    assert [file.read_text() for file in tmp_path.iterdir()] == ["To: +447700900123\n\nYour code is 4829\n"]
