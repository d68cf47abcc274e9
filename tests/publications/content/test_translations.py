"""Translations, from their acceptance to every way of reading them."""

import json

import pytest
from django.db import connection

from audiences.identity.authentication import caller_among
from audiences.models import Tenant
from inbox.items.queries import feed_cursor
from inbox.stream.reading import StreamPosition, next_events
from messages_client import Action, Audience, Publication, Translation
from messages_project.monitoring.audit import audit
from messages_project.setup.applying import apply_setup
from publications import content, models
from tests.messages_project.setup.test_many_tenants import notice
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, Person, Publisher, event, identity, ok, pointers
from tests.support.maintenance import maintain
from tests.support.visiting import Visitor
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

OPEN = [{"label": "Open", "url": "https://example.org/open"}]


def titled(**titles):
    return {tag: {"title": title} for tag, title in titles.items()}


@pytest.mark.parametrize(
    ("data", "pointer"),
    [
        ({"language": "German"}, "language"),
        ({"language": ""}, "language"),
        ({"translations": {"no tag/": {"title": "a"}}}, "translations/no tag~1"),
        ({"translations": titled(pt_br="a", PT_BR="b")}, "translations/PT_BR"),
        ({"translations": titled(he="a", iw="b")}, "translations/iw"),
        ({"language": "de", "translations": titled(de="a")}, "translations/de"),
        ({"translations": {"de": {"body": "a"}}}, "translations/de/title"),
        ({"translations": {"de": {"title": None}}}, "translations/de/title"),
        ({"translations": titled(de="")}, "translations/de/title"),
        ({"translations": titled(de="a" * 501)}, "translations/de/title"),
        ({"translations": {"de": {"title": "a", "body": "a" * 20_001}}}, "translations/de/body"),
        ({"translations": {"de": {"title": "a", "url": "javascript:1"}}}, "translations/de/url"),
        ({"translations": {"de": {"title": "a", "actions": OPEN * 4}}}, "translations/de/actions"),
        ({"translations": {"de": {"title": "a", "actions": [{"label": "a"}]}}}, "translations/de/actions/0/url"),
        ({"translations": {"de": {"title": "a", "priority": "urgent"}}}, "translations/de/priority"),
        ({"translations": {"de": "Hallo"}}, "translations/de"),
        ({"translations": ["de"]}, "translations"),
        ({"translations": {f"de-{n:03}": {"title": "a"} for n in range(51)}}, "translations"),
    ],
)
def test_a_bad_one_is_refused_with_its_pointer(billing, data, pointer):
    assert pointers(billing.publish(event(**data))) == [f"/data/{pointer}"]


def test_each_reader_gets_and_finds_only_the_closest(billing, workers, speakers):
    given = {
        "pt-BR": "pt-BR",
        "pt": "pt-BR",
        "pt-PT": "pt-PT",
        "zh-TW": "zh-HK",
        "zh-HK": "zh-HK",
        "zh-CN": "zh",
        "no": "nb",
        "nb": "nb",
        "en": "en",
        "en-US": "en",
        "en-GB": "en-GB",
        "sv": "sv",
        "ko": "en",
    }
    readers = speakers(*given)
    billing.send("[en]", everyone=True, translations={tag: {"title": f"[{tag}]"} for tag in {*given.values()} - {"en"}})
    workers.fan_out()

    for reader in readers:
        [item], tag = reader.items(), given[reader.id]
        assert (item["title"], item["language"]) == (f"[{tag}]", tag)
        assert [each for each in {*given.values()} if reader.items(q=f"[{each}]")] == [tag]


def test_a_translation_is_taken_whole_but_for_its_link(billing, workers, speakers):
    german, arabic = speakers("de", "ar")
    own = {"title": "مرحبا", "body": "نص", "url": "https://example.org/ar", "actions": [OPEN[0] | {"label": "افتح"}]}
    translations = {"DE": {"title": "Hallo"}, "ar": own, "fr": None}
    billing.send(everyone=True, body="Text", url="https://example.org/", actions=OPEN, translations=translations)
    workers.fan_out()

    whole = {"title": "Hallo", "body": None, "url": "https://example.org/", "actions": [], "direction": "ltr"}
    assert german.items()[0].items() >= whole.items()
    assert arabic.items()[0].items() >= (own | {"direction": "rtl"}).items()
    assert german.items(q="text") == []


def test_the_main_text_keeps_the_language_that_its_tenant_had(billing, ada, workers):
    configure(language="de")
    first = billing.send("Hallo", translations=titled(fr="Salut"))
    billing.send("Hello", translations=titled(de="Hallo auch"))
    billing.send("Hej", language="sv_se")
    billing.send("Tag")
    configure(language="fr")
    workers.fan_out()
    ada.prefer(language="de-AT")

    assert [(item["title"], item["language"], item["direction"]) for item in ada.items()] == [
        ("Tag", "de", "auto"),
        ("Hej", "sv-SE", "ltr"),
        ("Hallo auch", "de", "ltr"),
        ("Hallo", "de", "ltr"),
    ]
    assert ada.titles(q="hallo") == ["Hallo auch", "Hallo"]
    assert billing.publish(first).status_code == 200


def test_every_way_of_reading_gives_the_readers_language(billing, backend, ada, workers, clock):
    configure(categories={"summed": {"inbox": "daily", "email": "off"}})
    billing.send("Hello", subject="task/1", translations=titled(ar="مرحبا", de="Hallo"))
    billing.send("Sum", type="summed", translations=titled(ar="مجموع"))
    billing.send("Plain", type="summed")
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    caller = caller_among(Tenant.objects.get(key="acme").person_set.filter(external_id="ada"))
    ada.prefer(language="ar")

    summary, item = ada.items()
    assert [(entry["title"], entry["language"]) for entry in summary["entries"]] == [("مجموع", "ar"), ("Plain", "en")]
    assert item["title"] == ok(ada.get(f"/inbox/items/{item['id']}"))["title"] == "مرحبا"
    assert [change["item"] for change in Follower(ada).catch_up()] == [item, summary]
    assert [thread["latest"] for thread in ada.all("/inbox/threads", q="مرحبا")] == [item]
    assert (ada.items(words="مجموع"), ada.items(words="sum")) == ([summary], [])
    streamed, _ = next_events(StreamPosition(caller, None, feed_cursor(caller, 0), True))
    assert "مرحبا" in streamed.decode()
    browser = Visitor().sign_in("ada")
    assert 'lang="ar" dir="rtl"' in (page := browser.get("/inbox/").text) and "مرحبا" in page
    page = browser.get(summary["url"]).text
    assert '<h3 lang="ar" dir="rtl">مجموع' in page and '<h3 lang="en" dir="auto">Plain' in page
    traced = backend.all(f"{backend.tenant}/trace", person="ada")
    assert {each["title"]: each["language"] for each in traced} == {"Hello": "ar", "Sum": "ar", "Plain": "en"}
    assert json.loads(maintain("people", "show", "acme", "ada"))["items"][0]["title"] == "مرحبا"


def test_a_page_follows_the_browser_of_someone_with_no_language(billing, workers):
    billing.send("Hello", translations=titled(de="Hallo"))
    workers.fan_out()
    browser = Visitor(headers={"Accept-Language": "sv, de-CH;q=0.8, en;q=0.5"}).sign_in("ada")

    assert ">Hallo<" in browser.get("/inbox/?q=hallo").text


def test_a_correction_replaces_all_translations_and_a_resolution_has_its_own(billing, workers, speakers):
    german, french = speakers("de", "fr")
    sent = billing.send("Tpyo", everyone=True, subject="task/1", translations=titled(de="Fheler", fr="Fuate"))
    billing.send_all([correction(sent, "Typo", translations=titled(de="Fehler"))])
    billing.send_all([resolution(sent, "Done", translations=titled(fr="Fait"))])
    workers.drain()

    seen = [
        (item["title"], item["resolved"]["title"], item["resolved"]["language"])
        for each in (german, french)
        for item in each.items()
    ]
    assert seen == [("Fehler", "Done", "en"), ("Typo", "Fait", "fr")]
    assert [german.titles(q=word) for word in ("fehler", "fheler", "typo")] == [["Fehler"], [], []]
    assert [french.titles(q=word) for word in ("typo", "fuate")] == [["Typo"], []]


def test_a_broadcasts_children_share_its_translations(world, workers, clock, tables_holding):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    configure("globex", language="de")
    status, german = Publisher("status"), Person("ada", "globex")
    ok(status.post("/broadcasts", sent := notice(translations=titled(de="Wartung"))), 202)
    workers.drain()
    assert german.titles(q="wartung") == ["Wartung"] != Person("ada").titles()
    assert models.Translation.objects.filter(language="de").count() == 1

    ok(status.post("/broadcasts", correction(sent, translations=titled(de="Um zehn"))), 202)
    workers.drain()
    assert (german.titles(q="zehn"), german.titles(q="wartung")) == (["Um zehn"], [])

    maintain("erase", "--tenant", "acme", "--yes")
    assert german.titles() == ["Um zehn"]
    maintain("erase", "--tenant", "globex", "--yes")
    assert tables_holding("Wartung") == tables_holding("Um zehn") == set()
    assert ok(status.get("/broadcasts/receipt", **identity(sent)))


def test_pruning_removes_translations(billing, workers, clock, tables_holding):
    configure(default={"email": "off"}, retention={"items": "1d", "content": "1d"})
    billing.send(translations=titled(de="Geheim"))
    workers.drain()
    assert "publications_translation" in tables_holding("Geheim")
    clock.advance(days=2)

    maintain("prune")

    assert tables_holding("Geheim") == set()


@pytest.mark.breaks_a_promise
def test_the_audit_finds_a_lost_translation(billing, superuser):
    billing.send(translations=titled(de="Hallo", fr="Salut"))
    superuser.execute("DELETE FROM publications_translation WHERE language = 'de'")

    [broken] = [promise for promise, rows in audit().items() if rows]
    assert "languages" in broken


def test_a_page_loads_only_the_translations_that_it_shows(billing, ada, workers):
    tags = [f"de-{number:03}" for number in range(49)]
    billing.send_all([event(translations={tag: {"title": tag} for tag in (*tags, "ja")}) for _ in range(12)])
    workers.fan_out()

    def rows_loaded():
        counts = []

        def count(execute, sql, parameters, many, context):
            result = execute(sql, parameters, many, context)
            if "publications_translation" in str(sql):
                counts.append(context["cursor"].rowcount)
            return result

        with connection.execute_wrapper(count):
            ok(ada.get("/inbox/items", limit=10))
        return counts

    assert rows_loaded() == []
    ada.prefer(language="ja")
    assert rows_loaded() == [10]


def test_a_pages_bound_counts_translations(billing, ada, workers, monkeypatch):
    monkeypatch.setattr(content, "PAGE_BYTES", 4500)
    billing.send_all([event(translations={"de": {"title": "Lang", "body": "a" * 1000}}) for _ in range(5)])
    workers.fan_out()
    ada.prefer(language="de")

    assert (len(ok(ada.get("/inbox/items"))["items"]), ada.titles()) == (2, ["Lang"] * 5)


def test_the_client_writes_translations(billing, ada, workers):
    german = Translation(title="Hallo", actions=[Action("Öffnen", "https://example.org/")])
    envelope = {"source": "/billing", "id": "1", "tenant": "acme", "type": "note", "audience": Audience(everyone=True)}
    ok(
        billing.publish(Publication(**envelope, title="Hej", language="sv", translations={"de": german}).to_event()),
        202,
    )
    workers.fan_out()
    assert ada.items()[0]["language"] == "sv"

    ada.prefer(language="de")
    assert ada.items()[0]["actions"] == [{"label": "Öffnen", "url": "https://example.org/"}]
