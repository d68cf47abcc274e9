"""One box finds people, suppressed addresses, events and messages, as they are pasted."""

from importlib import import_module
from itertools import permutations

import pytest
from django.db import connection

from audiences.models import Person, Suppression
from audiences.suppressions import suppress
from digests.models import Digest
from messages_project.console.people import parts
from messages_project.core.database.sql import fetch
from publications.models import Publication
from tests.support.addresses import offer
from tests.support.clients import ok
from tests.support.console import mail_at_once, operator, page_of, words

SEARCH, PEOPLE = "/admin/search/", "/admin/audiences/person/"


@pytest.fixture(autouse=True)
def through_the_index(monkeypatch):
    """So small a table would otherwise be sampled whole, which would hide a fault in the index."""
    monkeypatch.setattr(parts, "SAMPLED_PAGES", 0)


def leads_to(console, typed):
    return console.get(SEARCH, {"q": typed}).get("Location")


def matched(console, typed):
    page = console.get(SEARCH, {"q": typed, "all": ""})
    return [(person.external_id, match.name) for person, match in page.context_data["people"]]


@pytest.fixture
def jose(backend):
    backend.put_person("U-77", name="José Ñandú Li", email="J.Nandu@Mail.Example.net")
    return Person.objects.get(external_id="U-77")


def test_an_id_or_a_whole_address_leads_to_the_person(jose, serve, backend):
    ok(offer(backend, serve("twilio").name, "+447700900123", person="U-77"))
    olive = operator("olive", tenants=["acme"])
    for typed in (
        *("U-77", " u-77 ", "j.nandu@mail.example.net", "\u200bJ.NANDU@mail.example.NET.", "+44 (0)7700 900-123"),
        *("mailto:j.nandu%40mail.example.net?subject=Hi", "Ñandú, José <j.nandu@mail.example.net>;", "0044 7700900123"),
        *("To: <mailto:j.nandu@mail.example.net>", '"j.nandu @ mail.example.net"'),
        *("José [mailto:j.nandu@mail.example.net]", "On Monday, José <j.nandu@mail.example.net> wrote:"),
    ):
        assert leads_to(olive, typed) == page_of(jose), typed
    for typed in ("07700 900123", "(7700) 900-123", "0123"):
        assert matched(olive, typed) == [("U-77", "NUMBER")], typed


def test_a_part_is_found_and_says_what_matched(olive, jose, backend):
    for match, all_typed in {
        "NAME": ["li JOSE", "Ñandú, José", "jose\u0301", "andu", "Li"],
        "PART_OF_ADDRESS": ["j.nan", "j.nandu@", "ndu@mail.ex"],
        "DOMAIN": ["@mail.example.net", "example.NET", "*@mail.example.net"],
        "NAME_AND_ADDRESS": ["jose example.net"],
    }.items():
        for typed in all_typed:
            assert matched(olive, typed) == [("U-77", match)], typed
            assert olive.rows(PEOPLE, q=typed) == [jose], typed
    for typed in ("jose smith", "j%u", "j_nandu", "\\", "nan\\", "@", "<>", "0000000", "\u0301", "²²²"):
        assert matched(olive, typed) == [], typed

    backend.put_person("U-77", name="山田太郎", email="")
    assert [matched(olive, typed) for typed in ("jose", "太郎", "田")] == [[], *[[("U-77", "NAME")]] * 2]
    backend.put_person("U-77", name="Plain")
    assert [matched(olive, typed) for typed in ("太郎", "lain")] == [[], [("U-77", "NAME")]]


def test_what_is_spelled_in_two_ways_is_found_by_both(olive, jose, backend):
    for name, typed in {"山田 太郎": "山田太郎", "Siobhán O’Brien": "siobhan obrien"}.items():
        backend.put_person("U-77", name=name)
        assert matched(olive, typed) == [("U-77", "NAME")], typed
    for stored, typed in permutations(["jo@bücher.example", "jo@xn--bcher-kva.example"]):
        backend.put_person("U-77", email=stored)
        assert leads_to(olive, typed) == page_of(jose), typed
    assert matched(olive, "jo@xn--.example") == []


def test_the_upgrade_makes_earlier_names_searchable(olive, jose):
    Person.objects.update(search_text=None)
    assert matched(olive, "jose") == []

    import_module("audiences.migrations.0023_search_by_part").fold_names(None, connection.schema_editor())

    assert matched(olive, "jose") == [("U-77", "NAME")]


@pytest.mark.parametrize("text", ["", "a", "ab", "abc", " ada ada@example.org", "é", "山田 🙂"])
def test_the_keys_are_every_three_bytes_and_the_tenant(db, text):
    data = text.encode()
    keys = [int.from_bytes(data[at : at + 3]) for at in range(len(data) - 2)]

    assert fetch("SELECT trigram_keys(7, %(text)s)", text=text) == [([*keys, -7],)]


def test_whole_words_come_first_and_an_id_offers_the_other_matches(olive, backend):
    for name in ("Joanna", "Annabel", "Zoe Ann"):
        backend.put_person(name, name=name)
    backend.put_person("ann", name="Someone")

    assert [person for person, _ in matched(olive, "ann")] == ["ann", "Zoe Ann", "Annabel", "Joanna"]
    assert "also matches other people" in olive.read(leads_to(olive, "ann"))


def test_many_matches_are_cut_and_say_so(olive, backend):
    backend.add_people(230, name="Many")

    assert len(matched(olive, "many")) == 20 and "More people match" in olive.read(SEARCH, q="many")
    assert "Only 200 of the people" in olive.read(PEOPLE, q="many")
    assert olive.get(PEOPLE, {"q": "many", "all": ""}).context_data["cl"].result_count == 230


def test_an_event_and_a_message_are_found_by_their_ids(olive, billing, workers, smtp, superuser):
    mail_at_once()
    event = billing.send(id="inv-7f")
    workers.drain()
    digest = Digest.objects.get()
    superuser.execute("UPDATE digests_attempt SET provider_id = 'SM12ab'")
    header = f"<{digest.send_token}@messages.test>"
    oscar = operator("oscar", tenants=["globex"])

    for typed in (event["id"], ' "INV-7F" '):
        assert leads_to(olive, typed) == page_of(Publication.objects.get()), typed
    for typed in (header, header[1:-1].upper(), f"Message-ID: {header}", "SM12ab", "<SM12ab@email.amazonses.com>"):
        assert leads_to(olive, typed) == page_of(digest), typed
    for typed in (event["id"], header, "SM12ab", "ada@example.org", "example.org"):
        assert "Nothing in your tenants matches" in oscar.read(SEARCH, q=typed), typed

    billing.send(id="ada")
    assert {"People", "Their", "Events", "Its"} <= set(words(olive.read(SEARCH, q="ada")).split())


def test_a_suppressed_address_that_nobody_has_is_found_and_lifted(jose, backend, clock):
    suppress(jose, "gone@old.example", "550 No such user", now=clock.now)
    sam, vera = (operator(role, role=role, tenants=["acme"]) for role in ("support", "viewer"))

    for typed in ("Gone@old.example", "@old.example"):
        assert "550 No such user" in (page := sam.read(SEARCH, q=typed)) and 'value="lift"' in page
    assert matched(sam, "gone@old.example") == [("U-77", "FORMER_ADDRESS")]
    assert 'value="lift"' not in vera.read(SEARCH, q="old.example")
    assert "No such user" not in operator("oscar", tenants=["globex"]).read(SEARCH, q="old.example")

    back = f"{SEARCH}?q=old.example"
    given = {"action": "lift", "_selected_action": Suppression.objects.get().pk, "back": back}
    assert sam.submit(sam.post("/admin/audiences/suppression/", given))["Location"] == back
    assert not Suppression.objects.exists()


def test_finding_nothing_says_what_to_try(olive):
    page = olive.read(SEARCH, q="<b>nobody+x@nowhere.example")

    assert "erased" in page and "?q=b%3Enobody" in page and "<b>nobody" not in page
    assert "over 1,000 characters" in olive.read(SEARCH, q="a" * 1001)
    assert "Its whole id" in olive.read(SEARCH)
