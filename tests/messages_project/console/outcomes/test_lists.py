"""The seeded histories in tests/messages_project/explain also compare each list with its count."""

import re
from html import unescape

import pytest

from messages_project.console.outcomes import pages
from publications.delivery import discovery
from publications.models import Publication
from tests.messages_project.setup.test_many_tenants import notice, status  # noqa: F401
from tests.support.amending import correction, resolution
from tests.support.clients import Person, ok
from tests.support.console import Console, mail_at_once, operator, page_of, words
from tests.support.maintenance import maintain
from tests.support.outcomes import behind_the_counts, links_on, pages_from, rows_of
from tests.support.sensitive import SECRET
from tests.support.world import configure

# ruff: noqa: F811


def row_of(sent):
    return Publication.objects.get(event_id=sent["id"])


def list_of(sent, channel="inbox", outcome="unread"):
    return f"/admin/outcomes/{row_of(sent).pk}/{channel}/{outcome}/"


def names(rows):
    return sorted(f"{row['person']}@{row['person'].tenant}".removesuffix("@acme") for row in rows)


def listed(console, path):
    """By channel and outcome: who is listed, and a dash for each who is gone."""
    return {key: names(rows) + ["-"] * gone for key, (rows, gone) in behind_the_counts(console, path).items()}


@pytest.fixture
def sent_to_all(status, workers, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 1)
    ok(status.post("/broadcasts", sent := notice(subject="outage/1")), 202)
    workers.fan_out()
    return sent


def test_a_count_leads_to_its_people_their_rules_and_their_traces(olive, billing, backend, ada, grace, workers):
    backend.put_person("a&b #1", name="<b>Bob</b>", email="bob@example.org")
    ada.prefer(default={"email": "off"})
    sent = billing.send("<i>Paid</i>", id="7&8", everyone=True)
    workers.fan_out()
    Person("a&b #1").prefer(unsubscribed=True)  # After fanout, so it is an entry and no skip.
    workers.drain()

    assert listed(olive, page_of(row_of(sent))) == {
        ("inbox", "unread"): ["a&b #1", "ada", "grace"],
        ("email", "off"): ["a&b #1", "ada"],
        ("email", "buffered"): ["grace"],
    }
    page = olive.read(list_of(sent, "email", "off"))
    assert "<b>Bob" not in page and "<i>" not in page
    assert "ada@example.org person default The person had switched this channel off" in words(page)
    assert "bob@example.org unsubscribed The person had unsubscribed" in words(page)
    shown = [olive.get(unescape(url)).context_data for url in re.findall(r'href="([^"]+&amp;only=\d+)', page)]
    traces = [(each["person"], each["traced"]) for each in shown]
    assert [(str(person), [item.id for item in traced.items]) for person, traced in traces] == [
        ("ada", ["7&8"]),
        ("a&b #1", ["7&8"]),
    ]
    assert all(page_of(person) in page for person, _ in traces)


def test_pages_go_through_skips_of_many_batches_and_then_entries(olive, billing, backend, workers, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    monkeypatch.setattr(discovery, "BATCH_SIZE", 3)
    people = backend.add_people(8)
    for id in people[1:6]:
        Person(id).prefer(default={"email": "off"})
    sent = billing.send(everyone=True)
    workers.fan_out()
    configure(default={"email": "off"})
    workers.drain()

    assert listed(olive, page_of(row_of(sent)))["email", "off"] == sorted(["ada", "grace", *people])
    assert [len(page.context_data["rows"]) for page in pages_from(olive, list_of(sent, "email", "off"))] == [2] * 5


def test_a_page_misses_nobody_when_earlier_people_leave_the_list(olive, billing, ada, workers, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 1)
    sent = billing.send(everyone=True)
    workers.fan_out()
    walk = pages_from(olive, list_of(sent))
    assert names(rows_of([next(walk)])) == ["ada"]

    ok(ada.post("/inbox/mark", {"as": "read"}))

    assert names(rows_of(walk)) == ["grace"]


def test_the_erased_and_the_pruned_are_counted_and_not_listed(clock, olive, billing, ada, workers, smtp):
    mail_at_once(retention={"digests": "1d"})
    ada.prefer(default={"email": "off"})
    sent = billing.send(everyone=True)
    workers.drain()
    page = page_of(row_of(sent))

    maintain("erase", "--tenant", "acme", "--person", "ada")
    after_erasure = {("inbox", "unread"): ["grace", "-"], ("email", "off"): ["-"], ("email", "sent"): ["grace"]}
    assert listed(olive, page) == after_erasure
    clock.advance(days=3)
    maintain("prune")
    assert listed(olive, page) == after_erasure | {("email", "sent"): ["-"]}


def test_a_list_is_searched_by_name_id_or_address(olive, billing, backend, workers, monkeypatch):
    backend.put_person("zoe", name="Zoë Ångström", email="z@example.org")
    backend.put_person("left-out", name="Zoe Other")
    configure(default={"email": "off"})
    sent = billing.send(people=["ada", "zoe"])
    workers.fan_out()

    for url in (list_of(sent), list_of(sent, "email", "off")):
        for term in ("zoe", "angstrom ZO", "Z@example.org", "zo"):
            assert names(rows_of(pages_from(olive, url, q=term))) == ["zoe"], term
        for term in ("left-out", "ada@globex.example", "%"):
            assert "Nobody in this list matches" in olive.read(url, q=term), term
    monkeypatch.setattr(pages, "MOST_COUNTED", 1)
    assert "people have such a name" in olive.read(list_of(sent), q="zo")


def test_a_broadcast_lists_the_people_of_all_its_children_whatever_became_of_each(root, status, sent_to_all, workers):
    everyone, parent = ["ada", "ada@globex", "grace"], row_of(sent_to_all)
    assert listed(root, page_of(parent)) == {("inbox", "unread"): everyone, ("email", "buffered"): everyone}
    assert "ada in globex" in words(root.read(list_of(sent_to_all), q="ada@globex.example"))

    root.confirm(root.choose("/admin/publications/publication/", "retract", parent.children.filter(tenant__key="acme")))
    ok(status.post("/broadcasts", resolution(sent_to_all)), 202)
    for _ in ("before the sweep", "after it"):
        lists = listed(root, page_of(parent))
        assert lists["inbox", "retracted"] == lists["email", "retracted"] == ["ada", "grace"]
        assert lists["inbox", "unread"] == ["ada@globex"]
        workers.fan_out()
    assert lists["email", "resolved"] == ["ada@globex"]


def test_an_operator_of_some_tenants_sees_only_their_part_of_a_broadcast(olive, status, sent_to_all, workers):
    parent = row_of(sent_to_all)
    ours, theirs = parent.children.order_by("tenant__key")
    [summed] = re.findall(r'href="([^"]+)">In all your tenants', olive.read(page_of(ours)))
    ok(status.post("/broadcasts", elsewhere := notice(["globex"])), 202)
    workers.fan_out()

    assert listed(olive, summed) == {("inbox", "unread"): ["ada", "grace"], ("email", "buffered"): ["ada", "grace"]}
    assert links_on(operator("both", tenants=["acme", "globex"]), summed)["inbox", "unread"][0] == 3
    assert "globex" not in olive.read(summed) + olive.read(list_of(sent_to_all), q="ada")
    assert rows_of(pages_from(olive, list_of(sent_to_all), after=f"1-{theirs.pk}-0")) == []
    for pk in (theirs.pk, row_of(elsewhere).pk, 10**9, 10**30):
        for path in (f"/admin/outcomes/{pk}/", f"/admin/outcomes/{pk}/inbox/unread/"):
            assert olive.get(path).status_code == 404, path


def test_only_operators_see_people(sent_to_all):
    editor, staff = operator("ed", all_tenants=True, role="editor"), operator("staff")
    reader = operator("rae", tenants=["acme"], role="viewer")

    for path in (list_of(sent_to_all), f"/admin/outcomes/{row_of(sent_to_all).pk}/"):
        assert [each.get(path).status_code for each in (reader, editor, staff, Console())] == [200, 403, 403, 302]


def test_a_sensitive_title_stays_hidden(olive, billing, workers):
    configure(categories={"code": {"sensitive": True, "email": "instant"}})
    sent = billing.send(f"Your code is {SECRET}", type="code", expires_at="2100-01-01T00:00:00Z")
    workers.fan_out()

    page = olive.read(list_of(sent, "email", "pending"))

    assert "ada@example.org" in page and SECRET not in page


def test_a_wrong_address_is_refused(olive, billing, workers):
    sent = billing.send()
    ok(billing.publish(fix := correction(sent)), 202)
    workers.fan_out()

    for path in (list_of(sent, "fax"), list_of(sent, "email", "spilled"), list_of(fix)):
        assert olive.get(path).status_code == 404, path
    for query in ({"after": "x"}, {"after": f"0-0-{'9' * 30}"}, {"q": "\x00"}):
        assert olive.get(list_of(sent), query).status_code == 400, query
    assert "Nobody has this outcome" in olive.read(list_of(sent, "sms", "sent"))
