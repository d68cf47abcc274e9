"""Which of a person's items a page lists, and the ways to its neighbours."""

from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from inbox.items.queries import feed_cursor, list_position, matching, statuses_listed, visible_items
from inbox.items.schemas import ItemFilter, ItemPage, Status
from inbox.models import Item
from inbox.sign_in.visitors import Reader
from messages_project.core.problems import Invalid
from messages_project.core.validation import validate
from messages_project.core.web.callers import PersonCaller

PAGE_SIZE = 50
_RECENT_ITEMS = 500


def _status_labels() -> dict[str, str]:
    return {"unread": _("Unread"), "": _("All"), "snoozed": _("Snoozed"), "archived": _("Archived")}


@dataclass(frozen=True)
class Listing:
    """The address's filters, as they were typed."""

    status: str = ""
    type: str = ""
    q: str = ""
    cursor: str = ""
    # On an older page, the changes cursor of the first. What has arrived since went to a page that they have left.
    up_to: str = ""
    subject: str = ""

    @classmethod
    def of(cls, request: HttpRequest) -> "Listing":
        given = {name: request.GET.get(name, "") for name in ("status", "type", "cursor", "up_to", "subject")}
        return cls(q=request.GET.get("q") or request.GET.get("words", ""), **given)

    def _given(self, **changes: Any) -> dict[str, Any]:
        return {name: value for name, value in (vars(self) | changes).items() if value}

    def filter(self) -> ItemFilter:
        """Raises `Invalid`."""
        return validate(ItemFilter, self._given(q="", up_to="", words=self.q.strip(), limit=PAGE_SIZE))

    def statuses(self) -> list[str]:
        """A thread's own page has all of it, wherever its items were put. Raises `Invalid`."""
        if self.subject and not self.status:
            return list(get_args(Status))
        return statuses_listed(self.filter().status)

    def has_put_away(self) -> bool:
        """Whether it may list items that are out of the inbox."""
        return bool({Item.Status.ARCHIVED, Item.Status.SNOOZED} & set(self.statuses()))

    def items(self, person: PersonCaller) -> QuerySet[Item]:
        """Those of every page. Raises `Invalid`."""
        return matching(visible_items(person), self.filter()).filter(status__in=self.statuses())

    def seen_up_to(self, person: PersonCaller, found: ItemPage) -> str:
        """The changes cursor that parts what this reader has been shown from what came later."""
        if not self.cursor:
            return found.changes_cursor
        return self.up_to or feed_cursor(person, max(list_position(person, self.cursor) - 1, 0))

    def filter_names(self, reader: Reader, thread_title: str) -> list[str]:
        search = self.q.strip()
        names = (
            self.status and _status_labels().get(self.status, _("Read")),
            self.subject and _("Thread “%(subject)s”") % {"subject": thread_title or self.subject},
            self.type and reader.cohort.tenant.choices.label(self.type),
            search and _("Search for “%(words)s”") % {"words": search},
        )
        return list(filter(None, names))

    def url(self, name: str = "inbox", **changes: Any) -> str:
        query = urlencode(self._given(**changes))
        return f"{reverse(name)}?{query}" if query else reverse(name)

    def link(self, label: str, name: str, value: str) -> dict[str, Any]:
        """To the first page of the listing of threads that differs in one filter."""
        url = self.url(cursor="", up_to="", subject="", **{name: value})
        return {"label": label, "value": value, "url": url, "is_current": getattr(self, name) == value}

    def status_links(self) -> list[dict[str, Any]]:
        return [self.link(label, "status", status) for status, label in _status_labels().items()]

    def category_links(self, reader: Reader) -> list[dict[str, Any]]:
        categories = categories_known_to(reader, *filter(None, [self.type]))
        links = [self.link(label, "type", name) for name, label in categories.items()]
        return [self.link(_("All categories"), "type", ""), *links] if links else []


def in_plain_words(invalid: Invalid) -> str:
    if invalid.faults[0].location == ("words",):
        return _("Search for at most 255 characters, on one line.")
    return _("This address names a list that does not exist.")


def categories_known_to(reader: Reader, *others: str) -> dict[str, str]:
    """Labels by type, in order: the tenant's categories, and those of recent items. Relies on item_feed."""
    choices = reader.cohort.tenant.choices
    recent = visible_items(reader.caller).order_by("-changed").values_list("publication__type", flat=True)
    names = {*choices.categories, *filter(None, recent[:_RECENT_ITEMS]), *others}
    return {name: choices.label(name) for name in sorted(names, key=lambda n: (choices.label(n).casefold(), n))}
