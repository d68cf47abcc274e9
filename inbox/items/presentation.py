"""From rows to what a reader sees, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from django.db.models import Count, F, QuerySet
from django.utils.translation import ngettext

from audiences.languages.speaking import spoken_language
from audiences.languages.tags import direction
from inbox.items.schemas import Content, ItemView, Spilled
from inbox.links import digest_url
from inbox.models import Item, Summary, SummaryEntry
from messages_project.core.database.sql import is_among
from publications.content import SizeOf, content_of, count_fitting, load_amendments, load_translations, with_content


def standing_entries() -> QuerySet[SummaryEntry]:
    return SummaryEntry.objects.filter(publication__delivery__withdrawn_at=None)


def _summary_title(mode: str, total: int) -> str:
    titles = {
        "daily": ngettext(
            "Your daily summary: %(total)s notification", "Your daily summary: %(total)s notifications", total
        ),
        "weekly": ngettext(
            "Your weekly summary: %(total)s notification", "Your weekly summary: %(total)s notifications", total
        ),
        "paused": ngettext(
            "While you were away: %(total)s new notification", "While you were away: %(total)s new notifications", total
        ),
    }
    return titles.get(mode, ngettext("%(total)s new notification", "%(total)s new notifications", total)) % {
        "total": total
    }


def _fields_of(summary: Summary, tenant_key: str, shown: list[Content], total: int, is_cut: bool) -> dict[str, Any]:
    link = partial(digest_url, tenant_key, summary.token)
    title, spilled, more = _summary_title(summary.mode, total), None, max(total - len(shown), 0)
    if summary.spilled_send_at:
        spilled = Spilled(total=summary.spilled, send_at=summary.spilled_send_at, url=link("spilled"))
        rest = ngettext("(%(more)s more in the weekly one)", "(%(more)s more in the weekly one)", spilled.total)
        title += " " + rest % {"more": spilled.total}
    more_url = f"{link()}&skip={len(shown)}" if is_cut else link("more") if more else None
    return {"title": title, "url": link(), "entries": shown, "more": more, "more_url": more_url, "spilled": spilled}


def _summary_fields(item_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
    if not item_ids:
        return {}
    entries = standing_entries().filter(item__in=item_ids)
    sizes: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for item, entry_id, size in (
        entries.filter(shown=True).order_by("pk").values_list("item", "pk", SizeOf("publication"))
    ):
        sizes[item][entry_id] = size
    fitting = {item: list(each)[: count_fitting(each.values())] for item, each in sizes.items()}
    cut = {item for item in sizes if len(fitting[item]) < len(sizes[item])}
    shown = defaultdict(list)
    listed = with_content(entries.filter(is_among(SummaryEntry, "id", list(chain(*fitting.values()))))).order_by("pk")
    load_amendments(entry.publication for entry in listed)
    load_translations(entry.publication for entry in listed)
    for entry in listed:
        shown[entry.item_id].append(Content(**content_of(entry.publication)))
    totals = dict(entries.values_list("item").annotate(count=Count("*")))
    summaries = Summary.objects.filter(item__in=item_ids).annotate(tenant_key=F("item__person__tenant__key"))
    return {
        each.pk: _fields_of(each, each.tenant_key, shown[each.pk], totals.get(each.pk, 0), each.pk in cut)
        for each in summaries
    }


def present(items: Sequence[Item]) -> list[ItemView]:
    """Takes visible items that were loaded `with_content`."""
    load_amendments(publications := [item.publication for item in items if item.publication])
    load_translations(publications)
    summaries = _summary_fields([item.pk for item in items if item.publication_id is None])
    # A summary that was pruned since its item was read keeps only a title.
    emptied = {"title": _summary_title("", 0), "entries": []}
    in_our_words = {"language": (language := spoken_language()), "direction": direction(language)}
    return [
        ItemView(
            id=str(item.pk),
            kind="message" if item.publication else "summary",
            arrival=item.arrival,
            returned_at=item.returned_at,
            seen_at=item.seen_at,
            read_at=item.read_at,
            archived_at=item.archived_at,
            snoozed_until=item.snoozed_until,
            **(
                content_of(item.publication, item.created_at)
                if item.publication
                else {"created_at": item.created_at, **in_our_words, **summaries.get(item.pk, emptied)}
            ),
        )
        for item in items
    ]
