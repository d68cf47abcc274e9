"""A template's languages: their names, which its readers want, and which have fallen behind the first."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise
from typing import Any

from babel import Locale, localedata
from django.db.models import QuerySet

from audiences.languages.speaking import installation_language
from audiences.languages.tags import direction, kindred, language_tag, tags_among
from audiences.models import Tenant
from messages_project.console.editor.drafts import Draft
from messages_project.core.admin.confirming import counted
from messages_project.core.database.sql import fetch
from publications.models import MessageTemplate

MOST_PEOPLE_READ = 100_000
_ENGLISH = Locale("en")

# Relies on person_in_order, which the range keeps the planner to.
_PEOPLE = """
    SELECT language, count(*) FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
        SELECT coalesce(preferences ->> 'language', language) AS language, active FROM audiences_person
        WHERE tenant_id BETWEEN tenant AND tenant ORDER BY tenant_id DESC, id DESC LIMIT %(share)s
    ) person WHERE active AND language <> '' GROUP BY 1
"""


def english_name(tag: str) -> str:
    language, _, rest = tag.partition("-")
    name = _ENGLISH.languages.get(language)
    return tag if not name else f"{name} ({rest})" if rest else str(name)


@cache
def known_languages() -> dict[str, str]:
    """Tags by their English names."""
    tags = tags_among(each for each in localedata.locale_identifiers() if each in _ENGLISH.languages and each.isalpha())
    return dict(sorted((english_name(tag), tag) for tag in tags))


def tag_named(given: str) -> str | None:
    by_name = {name.casefold(): tag for name, tag in known_languages().items()}
    tags = (tag for tag in tags_among([given.strip()]) if tag.partition("-")[0] in _ENGLISH.languages)
    return by_name.get(given.strip().casefold()) or next(tags, None)


def wanted_languages(tenants: QuerySet[Tenant]) -> list[dict[str, Any]]:
    """The tenants' own and their people's, most read first. Any text in a `kindred` language serves one."""
    own = {pk: language_tag(tag or installation_language()) for pk, tag in tenants.values_list("pk", "language")}
    people: Counter[tuple[str, ...]] = Counter()
    for tag, count in fetch(_PEOPLE, tenants=list(own), share=max(MOST_PEOPLE_READ // max(len(own), 1), 10)):
        people[kindred(tag)] += count
    readers = {stems: counted(count, "person", "people") for stems, count in people.most_common()}
    of_tenants = {kindred(tag): "a tenant’s language" for tag in sorted(own.values())}
    return [
        {"tag": stems[0], "kindred": stems, "readers": words}
        for stems, words in (of_tenants | readers | of_tenants).items()
    ]


def _history(template: MessageTemplate | None, up_to: int) -> Iterator[tuple[float, Draft]]:
    while template and (versions := list(template.versions.filter(number__lte=up_to).order_by("-number")[:10])):
        yield from ((version.number, Draft.of(version)) for version in versions)
        up_to = versions[-1].number - 1


def older_than_the_first(draft: Draft, template: MessageTemplate | None, based_on: int) -> set[str]:
    """Those that nobody has edited, or found still right, since the first language last changed."""
    checked = (template and template.checked) or {}
    untouched = draft.languages.keys() - {draft.first, *draft.checked}
    if untouched:
        for (number, newer), (_, older) in pairwise(chain([(math.inf, draft)], _history(template, based_on))):
            same = {tag for tag, texts in newer.languages.items() if texts == older.languages.get(tag)}
            untouched = {tag for tag in untouched & same if checked.get(tag, 0) < number}
            if draft.first not in same or not untouched:
                return untouched
    return set()


def standings(draft: Draft, template: MessageTemplate | None, based_on: int) -> dict[str, dict[str, str]]:
    older, first = older_than_the_first(draft, template, based_on), draft.first

    def standing(tag: str) -> str:
        is_copy = draft.languages[tag] == draft.languages[first] and kindred(tag) != kindred(first)
        return "first" if tag == first else "older" if tag in older else "copied" if is_copy else "current"

    return {tag: {"standing": standing(tag), "direction": direction(tag)} for tag in draft.languages}
