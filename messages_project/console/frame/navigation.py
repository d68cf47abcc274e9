"""The menu as one user sees it on one page: what they may open, and where they are."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.text import capfirst

from messages_project.console.frame.menu import MENU, Page, Section
from messages_project.core.admin.scope import scope_of


class Link(NamedTuple):
    label: str
    url: str
    about: str = ""
    when_empty: str = ""


class Entry(NamedTuple):
    section: Section
    url: str
    links: list[Link]


@dataclass
class Navigation:
    entries: list[Entry]
    path: str
    entry: Entry | None
    link: Link | None

    @property
    def tabs(self) -> list[Link]:
        if self.entry and self.link and self.link.url == self.path and not self.entry.section.directory:
            return self.entry.links if len(self.entry.links) > 1 else []
        return []

    @property
    def trail(self) -> list[Link]:
        """The pages above this one."""
        if not self.entry or self.tabs:
            return []
        above = {self.entry.url: self.entry.section.label} | ({self.link.url: self.link.label} if self.link else {})
        return [Link(label, url) for url, label in above.items() if url != self.path]


def _entries(request: HttpRequest) -> list[Entry]:
    lists: dict[str, Any] = {
        f"{model._meta.app_label}_{model._meta.model_name}_changelist": page
        for model, page in admin.site._registry.items()
    }
    named = {page.name for section in MENU for page in section.pages}
    others = [Page(capfirst(page.plural), name) for name, page in lists.items() if name not in named]

    def may_open(page: Page) -> bool:
        if page.name in lists:
            return bool(lists[page.name].has_module_permission(request))
        return scope_of(request, page.permission).covers(None if page.needs_all_tenants else "tenant")

    entries = []
    for section in MENU:
        pages = filter(may_open, section.pages + (others if section is MENU[-1] else []))
        if links := [Link(page.label, reverse(f"admin:{page.name}"), page.about, page.when_empty) for page in pages]:
            entries.append(
                Entry(section, reverse(f"admin:{section.directory}") if section.directory else links[0].url, links)
            )
    return entries


def navigation(request: HttpRequest) -> Navigation:
    entries, path, home = _entries(request), request.path, reverse("admin:index")
    name = request.resolver_match and request.resolver_match.url_name
    around = [
        (entry, link)
        for entry in entries
        for link in entry.links
        if path == link.url or (link.url != home and path.startswith(link.url))
    ]
    if around:
        return Navigation(entries, path, *max(around, key=lambda found: len(found[1].url)))
    entry = next((each for each in entries if name in (each.section.directory, *each.section.also)), None)
    return Navigation(entries, path, entry, None)


def section_index(request: HttpRequest) -> TemplateResponse:
    context = admin.site.each_context(request)
    if not (entry := context["navigation"].entry):
        raise PermissionDenied
    context |= {"title": entry.section.label, "links": entry.links}
    return TemplateResponse(request, "frame/section.html", context)
