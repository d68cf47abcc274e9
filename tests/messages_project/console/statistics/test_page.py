import csv
import io
import re
from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from messages_project.console.statistics.rates import Rate
from messages_project.core.queue.wakeups import Queue
from publications.content.templates.versions import remove_template
from publications.models import Delivery, Publication
from tests.support.console import operator, page_of, words
from tests.support.statistics import store
from tests.support.templates import TYPE, save
from tests.support.world import configure

PAGE = "/admin/statistics/"
pytestmark = [pytest.mark.usefixtures("clock"), pytest.mark.breaks_a_promise]


def shown(console, **query):
    response = console.get(PAGE, query)
    assert response.status_code == 200
    return response.context_data


def rates(figures):
    return {name: tuple(rate) for name, rate in figures.rates.items() if rate.whole}


def downloaded(console, kind="days", **query):
    content = console.get(PAGE, {"csv": kind} | query).content
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_it_shows_what_the_workers_counted_and_reads_no_item_or_entry(olive, billing, ada, workers):
    assert "Nothing was sent" in olive.read(PAGE)
    billing.send(type="<b>odd</b>", people=["ada", "grace"])
    workers.drain()
    ada.change(ada.items()[0], read=True)
    workers.drain()

    with CaptureQueriesContext(connection) as queries:
        page = olive.read(PAGE)

    assert "&lt;b&gt;odd&lt;/b&gt; 2 50% 1 of 2 50% 1 of 2 0% 0 of 2" in words(page)
    assert f"{PAGE}?category=%3Cb%3Eodd%3C%2Fb%3E&amp;tenant=acme" in olive.read(page_of(Publication.objects.get()))
    assert "<b>odd" not in page + olive.read(PAGE, category="<b>odd</b>")
    assert not [each for each in queries if re.search("inbox_item|digests_entry", each["sql"])]


def test_each_rate_is_of_the_messages_of_which_it_can_be_known(olive):
    configure(categories={"offer": {"track_clicks": True}})
    store(sent=100, read=40, clicked=10)
    store(channel="email", sent=45, failed=5, bounced=2, unsubscribed=1)
    store(category="offer", channel="email", sent=20, clicked=4)
    store(channel="sms", sent=7)

    page = shown(olive)

    assert rates(page["channels"]["sms"]) == {"failed": (0, 7), "bounced": (0, 7)}
    assert rates(page["overall"]) == {
        "ignored": (60, 100),
        "unsubscribed": (1, 65),
        "read": (40, 100),
        "clicked": (14, 120),
        "failed": (5, 77),
        "bounced": (2, 77),
    }
    assert rates(page["by_period"][0][1]) == rates(page["overall"])
    assert "Reading is known only" in olive.read(PAGE, channel="email")

    store(category="offer", channel="email", opened=13)
    assert rates(shown(olive, channel="email")["overall"]).items() >= {("opened", (13, 65)), ("ignored", (52, 65))}
    # Nobody opened it, which its own page must not take for a provider that reports no opens.
    assert rates(shown(olive, channel="email", category="note")["overall"])["ignored"] == (45, 45)

    store(failed=1)
    assert rates(shown(olive)["channels"]["inbox"])["failed"] == (1, 101)


@pytest.mark.parametrize("usual", [True, False])
def test_over_all_tenants_only_tracked_mail_counts_for_clicks(root, usual):
    sizes = {"acme": 1, "globex": 10, "hooli": 100, "initech": 1000}
    for key in ("acme", "globex"):
        configure(key, track_clicks=usual)
    configure("hooli", track_clicks=True, categories={"note": {"sensitive": True, "email": "instant"}})
    configure("initech", categories={"offer": {"track_clicks": True}})
    for key, sent in sizes.items():
        store(channel="email", tenant=key, sent=sent), store(category="offer", channel="email", tenant=key, sent=sent)

    tracked = {name: figures.rates["clicked"].whole for name, figures, _ in shown(root)["categories"]}

    assert tracked == {"note": 11 * usual, "offer": 1100 + 11 * usual}


def test_a_rate_out_of_a_few_does_not_top_the_ranking(olive):
    for category, sent, read in [("one", 1, 0), ("dull", 1000, 100), ("small", 20, 1), ("liked", 500, 450)]:
        store(category=category, sent=sent, read=read)
    for category, sent, unsubscribed in [("one", 1, 1), ("dull", 1000, 1), ("liked", 1000, 30), ("small", 25, 1)]:
        store(category=category, channel="email", sent=sent, unsubscribed=unsubscribed)
    store(category="text", channel="sms", sent=9000)

    def order(**query):
        return [each.category for each in shown(olive, **query)["categories"]]

    assert order() == ["dull", "liked", "small", "one", "text"]
    assert order(rank="ignored") == ["dull", "small", "liked", "one", "text"]
    assert order(rank="unsubscribed") == ["liked", "small", "dull", "one", "text"]
    assert order(rank="sent")[0] == "text"
    assert "Most ignored: dull 90% Most unsubscribed from: liked 3%" in words(olive.read(PAGE, rank="sent"))


def test_a_mistyped_category_leads_to_the_real_ones_of_the_operators_tenants(olive):
    store(category="invoice.due", sent=1), store(sent=1), store(category="invoice.dux", tenant="globex", sent=1)

    for typed in ("Invoice", "invoice.due ", "invioce.due"):
        assert shown(olive, category=typed)["alike"] == ["invoice.due"]
    assert shown(olive, category="note")["category_names"] == ["invoice.due", "note"]


def test_rounding_hides_nobody():
    assert [str(Rate(part, 10_000)) for part in (0, 1, 1234, 9999, 10_000)] == [
        "0%",
        "<0.1%",
        "12.3%",
        ">99.9%",
        "100%",
    ]


def test_operators_and_editors_see_only_their_tenants(root, olive):
    configure("hooli")
    for key, sent in {"acme": 1, "globex": 10, "hooli": 100}.items():
        store(category=f"of-{key}", tenant=key, sent=sent)
    save("Theirs", tenant="globex", type="of-acme")
    editor = operator("eve", tenants=["acme", "hooli"], role="editor")

    for console, sent in [(root, 111), (olive, 1), (editor, 101)]:
        assert shown(console)["overall"].sent == sent
        assert [sum(int(row["sent"]) for row in downloaded(console, kind)) for kind in ("days", "tenants")] == [
            sent
        ] * 2
    for console in (olive, editor):
        assert "globex" not in console.read(PAGE) + console.read(PAGE, category="of-acme")
        refused = console.get(PAGE, {"tenant": "globex", "csv": "days"})
        assert (refused.status_code, "You have no such tenant" in refused.text) == (400, True)
    assert operator("nobody").get(PAGE).status_code == 403


def test_the_csv_runs_no_formula_and_keeps_all_text(root):
    configure(name="=HYPERLINK(1)")
    given = ["+1", "-1", "@a", " =1", "＝1", "a;=1", 'say "hi", 請求書', "a-b=c"]
    for category in given:
        store(category=category, sent=2, read=1)

    for rows in (downloaded(root, tenant="acme"), downloaded(root, "tenants")):
        assert {row["category"] for row in rows} == {"'+1", "'-1", "'@a", "' =1", "'＝1", "a;'=1", *given[-2:]}
        assert {(row["tenant"], row["tenant_name"], row["sent"], row["read"]) for row in rows} == {
            ("acme", "'=HYPERLINK(1)", "2", "1")
        }
    assert [row["day"] for row in downloaded(root, category="@a")] == ["2027-03-01"]
    configure(name="")
    assert downloaded(root, "tenants")[0]["tenant_name"] == "acme"


def test_versions_are_marked_and_compared_and_the_editor_is_linked_both_ways(root, clock):
    for day, tenant in [("01-05", None), ("02-10", None), ("02-10", None), ("02-20", "acme"), ("02-25", None)]:
        clock.set(f"2027-{day}T12:00:00Z")
        template = save(f"Saved on {day}", tenant=tenant).template
    for day, read in [("02-09", 1), ("02-10", 2), ("02-19", 3), ("02-28", 9)]:
        store(f"2027-{day}", TYPE, sent=10, read=read)
    clock.set("2027-03-01T12:00:00Z")
    root.force_login(root.get("/admin/login/").wsgi_request.user)

    def compared(**query):
        page = shown(root, category=TYPE, **query)
        reigns = [
            (f"{'to ' * reign.is_change}{reign.version.number}", str(figures.rates["read"]))
            for reign, figures in page["reigns"]
        ]
        return [mark.label for mark in page["marks"]], reigns

    earlier = [("3", "30%"), ("to 3", "20%"), ("1", "10%")]
    assert compared() == (["v4", "v3"], [("4", "90%"), *earlier])
    assert compared(tenant="acme") == (["v1", "v3"], [("1", "90%"), *earlier])
    assert compared(to="2027-02-10") == (["v3"], earlier[1:])
    page = root.read(PAGE, category=TYPE)
    assert ">v4</text>" in page and page_of(template) in page and "tenant=acme" in page
    assert f"{PAGE}?category={TYPE}" in root.read(page_of(template))

    remove_template(shown(root, tenant="acme")["tenant"], TYPE, based_on=None)
    assert compared(tenant="acme")[0] == ["v4", "v1", "v3"]


def test_a_long_range_is_drawn_by_week_or_month_and_loses_no_day(olive):
    for ago in (0, 1, 91, 364, 1000):
        store(date(2027, 3, 1) - timedelta(days=ago), sent=1)

    for first, unit, sent in [("2026-11-30", "day", 3), ("2026-03-02", "week", 4), ("2020-01-15", "month", 5)]:
        page = shown(olive, **{"from": first})
        assert (page["periods"].unit, sum(page["plots"][0].series[0].values)) == (unit, sent)
    for day in ("0001-01-01", "9999-12-31"):
        assert "Nothing was sent" in olive.read(PAGE, to=day)


def test_a_bad_question_says_what_is_wrong(olive):
    for query, said in [
        ({"from": "soon"}, "year-month-day"),
        ({"from": "2027-02-02", "to": "2027-02-01"}, "is after the last day"),
        ({"from": "0001-01-01"}, "at most ten years"),
        ({"channel": "fax"}, "no such channel"),
        ({"days": "8"}, "no such range"),
        ({"rank": "luck"}, "cannot be ranked"),
    ]:
        response = olive.get(PAGE, query)
        assert (response.status_code, said in response.text) == (400, True)


def test_it_says_what_is_not_counted_yet(olive, billing, workers, clock, superuser):
    behind, earlier = "The workers are behind", "before the upgrade"
    billing.send()
    assert behind not in olive.read(PAGE)
    clock.advance(minutes=2)
    assert behind in olive.read(PAGE)
    workers.fan_out()
    clock.advance(minutes=2)
    assert behind in olive.read(PAGE)
    workers.drain(Queue.UPKEEP)
    assert behind not in (page := olive.read(PAGE)) and earlier not in page

    Delivery.objects.update(day=None)
    assert earlier in olive.read(PAGE)
    assert earlier not in operator("gus", tenants=["globex"]).read(PAGE)
