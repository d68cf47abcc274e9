"""What a mail's layouts are told of the entries that share a subject, and of those that were folded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from audiences.routing.channels import CHANNELS
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import PublicationFacts, passes_mute
from digests.buffering.entries import WaitingEntry
from inbox.threads.bylines import totals_by


def totals_of(entries: Iterable[WaitingEntry]) -> dict[str, Any]:
    """Takes them oldest first, and counts the duplicates that each stands for too."""
    return totals_by([each.actor for entry in entries for each in (*entry.folded, entry)])


def threads_of(
    shown: Sequence[dict[str, Any]], entries: Sequence[WaitingEntry], titles: Mapping[str, str]
) -> dict[str, list[dict[str, Any]]]:
    """By category, in the order of their first entries. The totals also count the entries that were not shown."""
    about = defaultdict(list)
    for entry in entries:
        about[entry.type, entry.subject].append(entry)
    threads: dict[str, dict[str | int, dict[str, Any]]] = defaultdict(dict)
    for place, (entry, values) in enumerate(zip(entries, shown, strict=False)):
        of_category, key = threads[entry.type], entry.subject or place
        if key not in of_category:
            members = about[entry.type, entry.subject] if entry.subject else [entry]
            title = titles.get(entry.subject or "", values["title"])
            of_category[key] = {"subject": entry.subject, "title": title, "entries": [], **totals_of(members)}
        of_category[key]["entries"].append(values)
    return {category: list(found.values()) for category, found in threads.items()}


def subject_to_mute(entries: Sequence[WaitingEntry], cohort: Cohort) -> str | None:
    """The subject of a mail that is about only one, unless muting would stop none of it."""
    if len({entry.subject for entry in entries}) > 1:
        return None
    passing = (passes_mute(PublicationFacts(e.type, e.priority), cohort.choices, CHANNELS[e.channel]) for e in entries)
    return None if all(passing) else entries[0].subject
