"""A long list shows an operator their tenant's newest rows, without reading the newer ones of others."""

from datetime import timedelta

import pytest
from django.contrib import admin

from digests.models import Attempt, Entry
from inbox.models import Item
from messages_project.core.admin import base, large
from publications.models import Mute
from tests.support.clients import event, ok
from tests.support.console import operator, words
from tests.support.maintenance import maintain
from tests.support.world import configure

ITEMS, CROWD = "/admin/inbox/item/", 600


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(large, "COUNTED_AHEAD", 6)
    monkeypatch.setattr(large.LargeAdmin, "list_per_page", 3)


def shown(console, path, **query):
    return [row.pk for row in console.get(path, query).context_data["cl"].result_list]


@pytest.mark.long
@pytest.mark.parametrize("events", [0, 1, 12])
def test_each_list_has_the_tenants_newest_rows_under_those_of_another(billing, rival, ada, workers, events):
    for number in range(events):
        billing.send(people=["ada"], priority="urgent")
        ok(ada.put("/preferences/mutes", {"subject": f"task/{number}", "muted": True}))
        workers.drain()
    rival.send_all([event(tenant="globex", everyone=True, priority="urgent") for _ in range(32)])
    workers.drain()
    sam, root = operator("sam", tenants=["acme"]), operator("root", is_superuser=True)
    assert Mute.objects.filter(tenant__key="acme").count() == events

    for model, page in admin.site._registry.items():
        path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        if isinstance(page, large.LargeAdmin) and page.tenant_path and sam.get(path).status_code == 200:
            theirs = model.objects.filter(**{f"{page.tenant_path}__key": "acme"}).order_by(*page.ordering)
            newest = list(theirs.values_list("pk", flat=True))  # None came late, so groups change nothing.
            assert shown(sam, path) == newest[:3], path
            if len(newest) == 12:
                assert shown(sam, path, p=4) == newest[9:], path
            if base.TenantFilter in page.list_filter:
                assert shown(root, path, **{"in": "acme"}) == newest[:3], path


@pytest.mark.breaks_a_promise
def test_the_items_of_another_tenant_are_not_read(billing, backend, workers, superuser, read_by):
    backend.add_people(CROWD)
    billing.send(everyone=True)
    workers.drain()
    superuser.execute("""
        INSERT INTO inbox_item (person_id, arrival, changed, created_at)
        SELECT person.id, n, n, now() FROM generate_series(1, 600) n, audiences_person person
        WHERE tenant_id = (SELECT id FROM audiences_tenant WHERE key = 'globex');
        ANALYZE
    """)
    sam = operator("sam", tenants=["acme"])

    most, table = read_by(lambda: sam.read(ITEMS))

    assert most < CROWD / 4, table
    assert "More than 6 inbox items" in sam.read(ITEMS)


@pytest.mark.parametrize("crowded", [False, True])
def test_a_summary_is_listed_though_it_has_no_event(billing, rival, workers, clock, crowded):
    billing.send_all([event(people=["ada"]) for _ in range(8)])
    workers.drain()
    configure("acme", default={"inbox": "daily"})
    billing.send(people=["ada"])
    workers.drain()
    clock.advance(days=2)
    workers.drain()
    if crowded:
        rival.send_all([event(tenant="globex", everyone=True) for _ in range(32)])
        workers.drain()

    assert "A summary of several" in operator("sam", tenants=["acme"]).read(ITEMS)


@pytest.mark.parametrize("others", [0, 16])
@pytest.mark.parametrize("model", [Item, Entry, Attempt])
def test_a_row_that_comes_late_for_an_old_event_is_on_one_page(billing, rival, workers, smtp, clock, model, others):
    configure("acme", default={"email": "daily"})
    billing.send(people=["ada"])
    billing.send(people=["ada"], deliver_at=(clock.now + timedelta(minutes=5)).isoformat())
    workers.drain()
    billing.send_all([event(people=["ada"], priority="urgent") for _ in range(12)])
    for wait in (timedelta(), timedelta(minutes=6), timedelta(days=2)):
        clock.advance(seconds=wait.total_seconds())
        workers.drain()
    for _ in range(others):
        rival.send_all([event(tenant="globex", everyone=True, priority="urgent") for _ in range(2)])
    workers.drain()
    page, sam = admin.site.get_model_admin(model), operator("sam", tenants=["acme"])
    path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
    newest = list(model.objects.filter(**{f"{page.tenant_path}__key": "acme"}).order_by("-pk"))

    listed = [pk for number in range(1, 6) for pk in shown(sam, path, p=number)]

    by_age = [row.pk for row in newest]
    grouped = [row.pk for row in sorted(newest, key=lambda row: -getattr(row, f"{page.newest_through[0].relation}_id"))]
    assert grouped != by_age
    assert listed == (grouped if others else by_age)
    for number in (1, 5):  # Only the last has a whole count.
        assert (f". Those of the newest {page.grouped_by} come" in words(sam.read(path, p=number))) == bool(others)


def test_a_pruned_item_is_not_called_a_summary(billing, workers, clock):
    configure("acme", retention={"items": "1d"})
    billing.send(people=["ada"])
    workers.drain()
    clock.advance(days=2)
    workers.drain()
    maintain("prune")

    listed = operator("root", is_superuser=True).read(ITEMS)

    assert "Pruned" in listed
    assert "A summary of several" not in listed
