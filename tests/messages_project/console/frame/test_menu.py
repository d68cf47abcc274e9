"""The menu offers each user what they may open, and says where they are."""

import re

import pytest
from django.contrib import admin

from audiences.models import Tenant
from messages_project.console.frame.menu import MENU
from messages_project.core.admin.scope import Role
from tests.support.console import operator, page_of, words


def menu_of(page):
    return words(re.search(r'<nav id="menu".*?</nav>', page, re.S)[0]).split()


def test_an_editor_has_two_entries_and_no_search(root):
    editor = operator("ed", role="editor", tenants=["acme"])

    ours, theirs = root.read("/admin/"), editor.read("/admin/statistics/")

    assert menu_of(ours) == [section.label for section in MENU] and 'action="/admin/search/"' in ours
    assert menu_of(theirs) == ["Templates", "Statistics"] and "/admin/search/" not in theirs
    assert [editor.get(f"/admin/{name}/").status_code for name in ("settings", "ledger")] == [403, 403]


@pytest.mark.parametrize("role", [Role.ADMINISTRATOR, Role.SUPPORT, Role.ANALYST])
def test_all_that_is_offered_can_be_opened(world, role):
    user = operator("una", role=role, tenants=["acme"])
    entries = user.get("/admin/statistics/").context_data["navigation"].entries

    urls = {url for entry in entries for url in (entry.url, *(link.url for link in entry.links))}

    assert urls and {url: status for url in urls if (status := user.get(url).status_code) != 200} == {}


def test_a_list_that_the_menu_does_not_name_is_under_the_ledger(root, monkeypatch):
    monkeypatch.setattr("messages_project.console.frame.navigation.MENU", MENU[-1:])

    page = root.read("/admin/ledger/")

    lists = [f"/admin/{model._meta.app_label}/{model._meta.model_name}/" for model in admin.site._registry]
    assert [url for url in lists if f'href="{url}"' not in page] == ["/admin/audiences/provider/"]  # It has a page.


def test_a_page_says_where_it_is(root):
    tenant, groups = root.read(page_of(Tenant.objects.get(key="acme"))), root.read("/admin/audiences/group/")

    assert words(re.search(r'<nav class="trail".*?</nav>', tenant, re.S)[0]) == "Settings Tenants"
    assert [words(link) for link in re.findall(r'aria-current="\w+">(.*?)</a>', groups, re.S)][:2] == [
        "People",
        "Groups",
    ]
    assert root.get("/admin/digests/").url == "/admin/"


def test_an_empty_list_tells_nothing_yet_from_nothing_found(root):
    assert "No events yet An event appears here" in words(root.read("/admin/publications/publication/"))
    assert "No messages match" in root.read("/admin/digests/digest/", q="nobody")
