"""The inbox with no JavaScript."""

import re

import pytest
from django.db import OperationalError

from inbox.models import Edit
from inbox.sign_in import sessions
from messages_project.core.caching import forget_configuration
from tests.support.clients import event, ok
from tests.support.visiting import Visitor, link_on, text_of, titles_on
from tests.support.world import configure


def states(person):
    """By title: the list that it is in, and all that an undo must put back."""
    return {
        item["title"]: (status, bool(item["read_at"]), bool(item["seen_at"]), item["snoozed_until"])
        for status in ("unread", "read", "snoozed", "archived")
        for item in person.items(status=status)
    }


@pytest.fixture
def items(deliver, ada):
    deliver("Archived", "Snoozed", "Snoozed longer", "Read", "Unread")
    items = {item["title"]: item for item in ada.items()}
    ada.change(items["Archived"], archived=True)
    ada.change(items["Snoozed"], snoozed_until="2099-01-01T00:00:00Z")
    ada.change(items["Snoozed longer"], snoozed_until="9999-12-31T23:59:59Z", read=True)
    ada.change(items["Read"], read=True)
    return items


def test_each_list_holds_its_own_items(reader, items, ada):
    ada.prefer(timezone="Pacific/Kiritimati")

    lists = {s: titles_on(reader.get("/inbox/", {"status": s})) for s in ("unread", "", "snoozed", "archived")}

    assert lists == {
        "unread": ["Unread"],
        "": ["Unread", "Read"],
        "snoozed": ["Snoozed longer", "Snoozed"],
        "archived": ["Archived"],
    }


def test_search_and_category_narrow_the_list(reader, deliver):
    configure(categories={"invoice": {"label": "Invoices"}})
    deliver("Overdue", type="invoice", body="100% of the STRASSE account")
    deliver("Paid", type="invoice")
    deliver("Straße closed", type="road & rail")

    assert titles_on(reader.get("/inbox/", {"q": " straße "})) == ["Straße closed", "Overdue"]
    assert titles_on(reader.get("/inbox/", {"q": "%"})) == ["Overdue"]
    assert titles_on(reader.get("/inbox/", {"type": "invoice"})) == ["Paid", "Overdue"]
    assert 'href="/inbox/?type=road+%26+rail"' in reader.get("/inbox/").text
    assert "Nothing here matches" in text_of(reader.get("/inbox/", {"q": "paid", "type": "road & rail"}))


def test_items_are_grouped_by_day_in_the_persons_zone(clock, reader, deliver, ada):
    for moment in ("2027-02-27T14:00", "2027-03-01T14:59", "2027-03-01T15:01"):
        clock.set(f"{moment}:00Z")
        deliver(moment)
    ada.prefer(timezone="Asia/Tokyo")

    shown = re.findall(r'<(?:h2 class="day"|time)[^>]*>([^<]*)', reader.get("/inbox/").text)

    assert shown == ["Today", "00:01", "Yesterday", "23:59", "Saturday 27 February", "23:00"]


@pytest.mark.parametrize(
    ("status", "verb", "becomes"),
    [
        ("unread", "read", "read"),
        ("read", "unread", "unread"),
        ("", "archive", "archived"),
        ("", "snooze-hour", "snoozed"),
        ("snoozed", "archive", "archived"),
        ("archived", "snooze-week", "snoozed"),
        ("archived", "restore", "unread"),
    ],
)
def test_one_item_a_selection_or_all_can_be_changed_and_put_back(reader, items, ada, status, verb, becomes):
    before, shown = states(ada), reader.get("/inbox/", {"status": status})
    listed = titles_on(shown)
    ids = [items[title]["id"] for title in listed]

    for which, meant in ((ids[0], listed[:1]), ("selected", listed[-1:]), ("all", listed)):
        done = reader.press(shown, f"{verb}:{which}", item=ids[-1:])
        changed = {title: state[0] for title, state in states(ada).items() if state != before[title]}
        assert changed == dict.fromkeys(meant, becomes)

        shown = reader.press(done, "undo")
        assert "put back" in text_of(shown)
        assert states(ada) == before
        assert titles_on(shown) == listed


def test_all_means_every_page_of_the_filter_but_nothing_that_came_later(reader, deliver, ada):
    deliver(*[f"Build {number}" for number in range(60)])
    deliver("Invoice")
    shown = reader.get("/inbox/", {"q": "build"})
    deliver("Build that came later")

    done = reader.press(shown, "read:all")

    assert "60 notifications marked as read" in text_of(done)
    assert ada.titles(status="unread") == ["Build that came later", "Invoice"]
    assert titles_on(reader.get(link_on(shown, "next"))) == [f"Build {number}" for number in range(9, -1, -1)]


def test_undo_leaves_alone_what_was_not_changed_or_has_changed_again(reader, deliver, ada):
    deliver("Read before", "Archived since", "Put back")
    _, archived_since, read_before = ada.items()
    ada.change(read_before, read=True)
    done = reader.press(reader.get("/inbox/"), "read:all")
    reader.press(reader.get("/inbox/"), f"archive:{archived_since['id']}")

    reader.press(done, "undo")

    assert {title: state[0] for title, state in states(ada).items()} == {
        "Read before": "read",
        "Archived since": "archived",
        "Put back": "unread",
    }


def test_all_on_an_older_page_leaves_what_came_after_the_first_was_shown(reader, deliver, ada):
    deliver(*map(str, range(52)))
    older = link_on(reader.get("/inbox/"), "next")
    deliver("Came later")

    bookmarked = reader.press(reader.get(older.partition("&")[0]), "read:all")
    done = reader.press(reader.get(older), "archive:all")

    assert "2 notifications marked as read" in text_of(bookmarked)
    assert "52 notifications archived" in text_of(done)
    assert ada.titles() == ["Came later"]


def test_a_snoozed_item_comes_back_at_the_top_under_today(clock, reader, deliver, ada, workers):
    deliver("Reminder", "Later")
    ada.change(ada.items()[1], snoozed_until="2027-03-02T12:00:00Z")
    clock.advance(days=1)
    workers.drain()
    assert re.search("Today.*Reminder.*Back from snooze.*Yesterday.*Later", text_of(reader.get("/inbox/")), re.DOTALL)


def test_all_leaves_what_came_back_from_a_snooze_after_the_page_was_shown(clock, reader, deliver, ada, workers):
    deliver("Reminder", "Shown")
    shown = reader.press(reader.get("/inbox/"), f"snooze-hour:{ada.items()[1]['id']}")
    clock.advance(hours=1)
    workers.drain()

    reader.press(shown, "archive:all")

    assert ada.titles() == ["Reminder"]


@pytest.mark.parametrize("verb", ["archive", "snooze-hour"])
def test_a_form_that_is_sent_twice_keeps_its_undo(clock, reader, deliver, ada, verb):
    deliver("One")
    button, shown = f"{verb}:{ada.items()[0]['id']}", reader.get("/inbox/")

    reader.press(shown, button)
    clock.advance(seconds=1)
    done = reader.press(shown, button)
    reader.press(done, "undo")

    assert "1 notification put back" in text_of(reader.press(done, "undo"))
    assert ada.titles() == ["One"]
    assert 'value="undo:' not in reader.get(done.redirect_chain[0][0]).text


def test_undo_outlasts_other_edits_is_ones_own_and_is_forgotten_with_the_session(clock, reader, deliver, ada, workers):
    deliver(*"ABCDEFGH")
    first, *others = ada.items()
    done = reader.press(reader.get("/inbox/"), f"archive:{first['id']}")
    for item in others:
        reader.press(done, f"read:{item['id']}")
    grace, undo = Visitor().sign_in("grace"), f"undo:{Edit.objects.earliest('pk').pk}"
    assert "Nothing was changed" in text_of(grace.submit(grace.get("/inbox/"), {"do": undo}))

    assert "1 notification put back" in text_of(reader.press(done, "undo"))

    clock.advance(days=14, seconds=1)
    workers.drain()
    assert not Edit.objects.exists()


def test_a_filtered_list_names_its_filters_and_counts_all_its_pages(reader, deliver, monkeypatch):
    configure(categories={"invoice": {"label": "Invoices"}})
    deliver(*[f"Due {number}" for number in range(51)], "Paid", type="invoice")
    query = {"status": "unread", "type": "invoice", "q": "due"}

    assert "Unread · Invoices · Search for “due” 51 notifications" in text_of(reader.get("/inbox/", query))
    assert "Archived 0 notifications" in text_of(reader.get("/inbox/", {"status": "archived"}))
    monkeypatch.setattr("inbox.pages.items.MOST_COUNTED", 50)
    assert "More than 50 notifications" in text_of(reader.get("/inbox/", query))


def test_a_category_that_the_tenant_made_urgent_shows_so(reader, deliver):
    configure(categories={"outage": {"priority": "urgent"}})
    deliver("Down", type="outage")
    deliver("Calm")

    assert ['class="urgent"' in row for row in reader.get("/inbox/").text.split("<article")[1:]] == [False, True]


def test_a_snooze_shows_its_times_and_takes_any_future_one(clock, reader, deliver, ada):
    clock.set("2027-03-01T12:00:30Z")
    ada.prefer(timezone="Asia/Tokyo")
    deliver("Later")
    shown = reader.get("/inbox/")
    assert "For an hour 22:00For four hours Tue 01:00Until tomorrow morning Tue 09:00" in text_of(shown)

    for typed in ("", "soon", "2027-03-01T20:59", "0001-01-01T00:00", "2028-02-30T09:00"):
        assert "in the future" in text_of(reader.press(shown, "snooze-until:all", **{"until:all": typed}))
    reader.press(shown, "snooze-until:all", **{"until:all": "2028-02-29T18:30"})

    assert ada.items(status="snoozed")[0]["snoozed_until"] == "2028-02-29T09:30:00Z"


def test_a_morning_is_the_persons_own(clock, reader, deliver, ada):
    ada.prefer(timezone="Asia/Tokyo")
    deliver("Later")

    reader.press(reader.get("/inbox/"), "snooze-day:all")

    assert ada.items(status="snoozed")[0]["snoozed_until"] == "2027-03-02T00:00:00Z"


def test_another_persons_item_cannot_be_seen_or_changed(deliver, ada):
    deliver("Only for Ada")
    deliver("For Grace", people=["grace"])
    [adas], graces_browser = ada.items(), Visitor().sign_in("grace")
    shown = graces_browser.get("/inbox/")

    for changes in ({"do": f"archive:{adas['id']}"}, {"do": "archive:selected", "item": adas["id"]}):
        assert "Nothing was changed" in text_of(graces_browser.submit(shown, changes))

    assert (titles_on(shown), ada.items()) == (["For Grace"], [adas])


def test_a_retracted_item_is_gone_before_the_sweep_and_from_summaries_too(reader, deliver, billing, close_digests):
    configure(categories={"build": {"inbox": "daily", "email": "off"}})
    secret_entry, _ = deliver("Secret entry", "Kept entry", type="build")
    close_digests()
    [secret] = deliver("Secret", type="secret-kind")

    for each in (secret, secret_entry):
        ok(billing.retract(each))

    shown = reader.get("/inbox/")
    assert titles_on(shown) == ["Your daily summary: 1 notification", "Kept entry"]
    assert "secret" not in (shown.text + reader.get("/inbox/preferences").text).lower()
    assert "(1) Inbox" in text_of(shown)


def test_a_page_takes_the_same_queries_for_one_item_as_for_a_hundred(
    reader, deliver, billing, workers, django_assert_max_num_queries
):
    def queries():
        forget_configuration()
        with django_assert_max_num_queries(30) as captured:
            return len(titles_on(reader.get("/inbox/"))), len(captured)

    deliver("First")
    _, for_one = queries()
    billing.send_all([event(type=f"kind-{number}", body="Text") for number in range(99)])
    workers.fan_out()

    assert queries() == (50, for_one)


@pytest.mark.parametrize("query", [{"status": "x"}, {"cursor": "x"}, {"type": "\0"}, {"q": "\0"}, {"q": "long " * 60}])
def test_a_bad_filter_is_explained_and_the_search_is_kept(reader, query):
    answer = reader.get("/inbox/", query)

    assert answer.status_code == 422
    assert ("at most 255 characters" if "q" in query else "does not exist") in text_of(answer)
    assert f'name="q" value="{query.get("q", "")}"' in answer.text


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 422),
        ({"do": "delete:all"}, 422),
        ({"do": "read:all", "up_to": "x"}, 422),
        ({"do": f"read:{'9' * 30}"}, 200),
        ({"do": "read:selected"}, 200),
        ({"do": "undo:\0"}, 200),
        ({"do": "read:all", "csrfmiddlewaretoken": ""}, 403),
    ],
)
def test_a_bad_form_changes_nothing_and_says_so(reader, deliver, ada, changes, status):
    deliver("Untouched")

    answer = reader.submit(reader.get("/inbox/"), changes)

    assert (answer.status_code, ada.counts()["unread"]) == (status, 1)
    assert "Nothing was changed" in text_of(answer)


def test_every_page_forbids_inline_script_framing_and_caching(reader):
    for path in ("", "preferences", "digests/x", "sign-in/x", "unsubscribe/1/x", "oidc/callback"):
        answer = reader.get(f"/inbox/{path}")
        policy = answer["Content-Security-Policy"]

        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
        assert answer["Cache-Control"] == "no-store"


def test_a_page_says_when_the_database_is_away(reader, monkeypatch):
    def refuse(session):
        raise OperationalError("connection refused")

    monkeypatch.setattr(sessions, "person_of", refuse)

    answer = reader.get("/inbox/")

    assert (answer.status_code, "We will be right back" in answer.text) == (503, True)
