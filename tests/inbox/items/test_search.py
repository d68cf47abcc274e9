"""Search finds what people type, in the API, on the page and in the console."""

import json
import unicodedata

import pytest
from django.db.models import Q, Value
from django.utils import timezone

from audiences.models import Tenant
from messages_project.core.search import has_phrase, searchable, searchable_for
from messages_project.privacy.actors import forget_actors
from tests.deployment.databases import RELEASES, Database
from tests.support.clients import Person, event, ok
from tests.support.maintenance import as_maintenance
from tests.support.visiting import Visitor, titles_on
from tests.support.world import configure

ALIKE = [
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
]
UNLIKE = [("カス", "ガス"), ("कम", "काम"), ("하", "한")]


@pytest.mark.parametrize(("typed", "text"), ALIKE)
def test_spellings_of_one_text_are_alike(typed, text):
    assert searchable(typed) == searchable(text)


@pytest.mark.parametrize(("typed", "text"), UNLIKE)
def test_a_mark_that_makes_another_letter_counts(typed, text):
    assert searchable(typed) not in searchable(text)


def test_the_database_folds_a_name_as_python_does(world):
    def finds(typed, text):
        names = Tenant.objects.alias(text=searchable_for(typed, Value(text)))
        return names.filter(has_phrase("text", typed)).exists()

    assert [pair for pair in ALIKE + UNLIKE if finds(*pair)] == ALIKE


def test_an_item_is_found_by_the_name_of_the_actor_that_it_shows(billing, ada, workers):
    billing.send("Invoice paid", actor={"id": "zoe", "name": "Zoë Østergård"})
    corrected = billing.send("Invoice sent", actor={"id": "ben", "name": "Benedict"})
    billing.send("Invoice drafted")
    workers.drain()
    assert ada.titles(q="ZOE OSTERG") == ada.titles(words="invoice zoe") == ["Invoice paid"]
    assert titles_on(Visitor().sign_in("ada").get("/inbox/", {"q": "benedict"})) == ["Invoice sent"]

    for change in ({"actor": {"id": "cy", "name": "Cyrus"}}, {}):
        ok(billing.publish(event() | {"data": {"title": "Resent", "replaces": corrected["id"], **change}}), 202)
    workers.drain()
    as_maintenance(lambda: forget_actors(Q(), ["zoe"], now=timezone.now()))
    assert [ada.titles(q=name) for name in ("benedict", "cyrus", "zoe")] == [[], ["Resent"], []]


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
    billing.send_all([event("Crème brûlée"), event("Green tea", actor={"id": "ben", "name": "Benedict"})])
    workers.fan_out()
    [digest] = backend.all(f"{backend.tenant}/digests")
    ok(backend.post(f"{backend.tenant}/digests/{digest['id']}/transitions", {"to": "closed"}))
    workers.drain()

    assert [len(ada.items(words=words)) for words in ("brulee creme", "creme tea", "benedict tea")] == [1, 0, 1]


@pytest.mark.long
def test_what_the_first_release_stored_is_found(superuser):
    database = Database()
    database.thaw(json.loads((RELEASES / "0.1.0.json").read_text()))

    database.migrate()

    with database.in_use():
        assert Person("ada").titles(words="mig las") == Person("ada").titles(q="LÄS MIG") == ["Läs mig ✓"]
