"""Every string that a person reads can be translated."""

import html
import re

import pytest
from babel.messages.pofile import write_po
from django.core.management import call_command
from django.db import OperationalError

from audiences.languages.po_files import forms_of, read
from inbox.sign_in import sessions
from tests.support.environment import ROOT
from tests.support.visiting import Visitor, link_for
from tests.support.world import configure

TEMPLATES = [
    *(ROOT / "inbox/templates").rglob("*.html"),
    *(ROOT / "digests/templates/digests").iterdir(),
    *(ROOT / "digests/templates/mail/messages").iterdir(),
]


def words_in(markup):
    """Of its text, and of the attributes that are read out or shown."""
    markup = re.sub(r"<(style|kbd)\b.*?</\1>|<option [^>]*\blang=.*?</option>", "", markup, flags=re.S)
    attributes = re.findall(r'\s(?:title|aria-label|placeholder|alt|data-text|data-channel)="([^"]*)"', markup)
    text = html.unescape(" ¦ ".join([re.sub(r"<[^>]*>", " ", markup), *attributes]))
    while "⟦" in text:
        text, removed = re.subn(r"⟦[^⟦⟧]*⟧", " ", text)
        assert removed
    return set(re.findall(r"[A-Za-z]+", text))


def test_no_template_has_a_word_outside_a_translation_tag():
    tags = r"{% blocktranslate.*?endblocktranslate %}|{%.*?%}|{{.*?}}|{#.*?#}"

    unmarked = {path.name: words_in(re.sub(tags, "", path.read_text(), flags=re.S)) for path in TEMPLATES}

    assert unmarked == {name: set() for name in unmarked}
    assert words_in('<a title="plain">words</a>') == {"plain", "words"}


@pytest.fixture(scope="module")
def own_catalogues(tmp_path_factory):
    """Started as the manual says. Its "Persian" is each string in brackets."""
    path = tmp_path_factory.mktemp("words") / "fa.po"
    call_command("catalogue", path)
    catalogue = read(path)
    for message in filter(lambda message: message.id, catalogue):
        forms = [f"⟦{form}⟧" for form in forms_of(message.id)]
        message.string = (forms[-1],) * catalogue.num_plurals if message.pluralizable else forms[0]
    with path.open("wb") as file:
        write_po(file, catalogue)
    return path.parent


@pytest.fixture
def translated(own_catalogues, settings):
    settings.CATALOGUES_DIR = str(own_catalogues)


def test_an_adopters_catalogue_leaves_no_english(translated, deliver, close_digests, smtp, backend):
    configure(name="株", default={"email": "batched"}, categories={"1": {"inbox": "daily"}, "2": {"label": "二"}})
    backend.put_person("ada", name="愛")
    deliver("一", type="1")
    deliver("二", type="2", body="三" * 500, priority="urgent")
    backend.put_person("ada", language="fa")
    close_digests()
    backend.put_person("ada", language=None)
    browser = Visitor(headers={"Accept-Language": "sv, fa-IR;q=0.9, en;q=0.8"})
    pages = [browser.get(link_for("ada")), browser.get("/inbox/"), browser.get("/inbox/sign-in/used")]
    browser.sign_in("ada")
    links = re.findall(r"http\S+/inbox/\S+", smtp.accepted[-1].text)
    pages += [browser.get(link) for link in (*links, "/inbox/?status=snoozed", "/inbox/?cursor=x", "/inbox/digests/x")]
    pages += [
        browser.press(browser.get("/inbox/"), "read:all"),
        browser.submit(browser.get("/inbox/preferences"), {"timezone": "?", "digest_at": "?", "email:2": "?"}),
        browser.post("/inbox/edit"),
        browser.get("/no-such-page"),
    ]

    assert len(links) == 3
    assert set().union(*(words_in(page.text) for page in pages)) == {"UTC"}
    assert all('<html lang="fa" dir="rtl">' in page.text for page in pages)
    assert words_in(smtp.accepted[-1].html) == set()


@pytest.mark.parametrize("wanted", ["sv", "en-GB, fa;q=0.5", "*", "../x"])
def test_a_language_with_no_catalog_gets_english_throughout(translated, reader, wanted):
    shown = reader.get("/inbox/preferences", headers={"Accept-Language": wanted}).text

    assert '<html lang="en" dir="ltr">' in shown
    assert "Default (Monday)" in shown


def test_error_pages_speak_to_whoever_is_or_last_was_signed_in(ada, monkeypatch, settings):
    def language_of(page):
        return page.status_code, re.search(r'<html lang="([\w-]+)"', page.text)[1]

    def fail(error):
        raise error

    browser = Visitor(headers={"Accept-Language": "fr"}, raise_request_exception=False).sign_in("ada")
    ada.prefer(language="ja")
    assert language_of(browser.get("/no-such-page")) == (404, "ja")
    assert language_of(browser.post("/inbox/sign-out")) == (403, "ja")

    inbox = browser.get("/inbox/")
    for error, status in [(OperationalError("down"), 503), (RuntimeError("ours"), 500)]:
        with monkeypatch.context() as broken:
            broken.setattr(sessions, "person_of", lambda session, error=error: fail(error))
            assert language_of(browser.get("/inbox/")) == (status, "ja")

    ada.prefer(language="de")
    browser.post("/inbox/sign-out", {"csrfmiddlewaretoken": re.search(r'token" value="(\w+)"', inbox.text)[1]})
    assert language_of(browser.get("/inbox/signed-out")) == (200, "de")
    del browser.cookies[settings.SESSION_COOKIE_NAME]
    assert [language_of(browser.get(path)) for path in ("/inbox/", "/inbox/nothing")] == [(401, "de"), (404, "de")]

    browser.sign_in("grace")
    assert browser.cookies["messages_language"].value == ""
    assert language_of(browser.get("/no-such-page")) == (404, "fr")
