"""Search finds what people type, in the API, on the page and in the console."""

import json
import unicodedata

import pytest

from messages_project.core.search import searchable
from tests.deployment.databases import RELEASES, Database
from tests.support.clients import Person, event, ok
from tests.support.visiting import Visitor, titles_on
from tests.support.world import configure


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("cafe", "Café"),
        ("CAFÉ", unicodedata.normalize("NFD", "café")),
        ("izmir", "İzmir"),
        ("ISPARTA isik", "Isparta ışık"),
        ("ольга елкина", "Ольга Ёлкина"),
        ("οδος", "ΟΔΌΣ"),
        ("lodz soren strasse", "Łódź Søren STRAẞE"),
        ("viet dang", "Việt Đặng"),
        ("office 12", "Oﬃce\u00a0１２"),
        ("ガス", "ｶﾞｽ"),
        ("한국", unicodedata.normalize("NFD", "한국")),
        ("احمد", "أَحْمَد"),
        ("שלום", "שָׁלוֹם"),
        ("it's invoice", "It’s in\u00advoice"),
    ],
)
def test_spellings_of_one_text_are_alike(typed, text):
    assert searchable(typed) == searchable(text)


@pytest.mark.parametrize(("typed", "text"), [("カス", "ガス"), ("कम", "काम"), ("하", "한")])
def test_a_mark_that_makes_another_letter_counts(typed, text):
    assert searchable(typed) not in searchable(text)


def test_q_is_a_phrase_and_words_come_in_any_order(billing, ada, workers):
    billing.send("Invoice for March is overdue", body="From the Café in İzmir")
    billing.send("Invoice paid")
    workers.fan_out()
    overdue = ["Invoice for March is overdue"]

    assert ada.titles(q="cafe in izmir") == ada.titles(words=" izmir  OVERDUE\u3000invoice") == overdue
    assert ada.titles(q="invoice overdue") == ada.titles(words="invoice april") == []
    assert ada.titles(q="\u0301") == ada.titles(words="\u0301") == ada.titles(words="%") == []
    assert ada.titles(q="paid", words="overdue") == []
    browser = Visitor().sign_in("ada")
    for name in ("q", "words"):
        assert titles_on(browser.get("/inbox/", {name: "overdue cafe"})) == overdue
    assert ok(ada.post("/inbox/mark", {"as": "read", "words": "overdue invoice"}))["marked"] == 1
    assert ada.titles(status="read") == overdue


def test_a_summary_is_found_by_the_words_of_one_entry(billing, backend, ada, workers):
    configure(default={"inbox": "daily", "email": "off"})
    billing.send_all([event("Crème brûlée"), event("Green tea")])
    workers.fan_out()
    [digest] = backend.all(f"{backend.tenant}/digests")
    ok(backend.post(f"{backend.tenant}/digests/{digest['id']}/transitions", {"to": "closed"}))
    workers.drain()

    assert [len(ada.items(words=words)) for words in ("brulee creme", "creme tea")] == [1, 0]


@pytest.mark.long
def test_what_the_first_release_stored_is_found(superuser):
    database = Database()
    database.thaw(json.loads((RELEASES / "0.1.0.json").read_text()))

    database.migrate()

    with database.in_use():
        assert Person("ada").titles(words="mig las") == Person("ada").titles(q="LÄS MIG") == ["Läs mig ✓"]
