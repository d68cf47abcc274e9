"""Which of a publication's texts the current reader gets. Only that one is ever loaded."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

from django.db.models import F, Func, IntegerField, Q, QuerySet, Value
from pydantic_core import to_json

from audiences.languages.speaking import installation_language
from audiences.languages.tags import by_closeness, closest, direction, kindred
from audiences.languages.wanted import reader_name, wanted_languages
from messages_project.core.database.sql import Prepared, fetch
from publications.content.markdown import as_markdown, read_body
from publications.content.measuring import search_text_of
from publications.events import Event
from publications.events.marks import with_name
from publications.models import Publication, Translation

# The tags in use that begin with these languages, by one hop along translation_by_language for each.
_TAGS_IN_USE = Prepared("""
    WITH RECURSIVE found (stem, tag) AS (
            SELECT stem, (SELECT min(language) FROM publications_translation WHERE language >= stem)
            FROM unnest(%(stems)s::text[]) stem
        UNION ALL
            SELECT stem, (SELECT min(language) FROM publications_translation WHERE language > tag)
            FROM found WHERE split_part(tag, '-', 1) = stem
    )
    SELECT tag FROM found WHERE split_part(tag, '-', 1) = stem
""")


def translation_rows(event: Event) -> list[dict[str, Any]]:
    return [
        {"language": tag, "actions": [], **text, "search_text": search_text_of(event, text)}
        for tag, text in event.translations.items()
    ]


def largest_translation(event: Event) -> int | None:
    """With what `size_of` cannot find in the row: a template's actions, and an amendment's wording for a tenant."""
    sizes = [len(to_json(text)) for text in event.translations.values()]
    if event.template_version:
        sizes.append(len(to_json(event.data.get("actions"))))
    if event.is_amendment:
        sizes += (len(to_json(each)) + each["columns"].get("largest_rendering", 0) for each in event.wordings)
    return max(sizes, default=None)


def language_for(publication: Publication, wanted: Sequence[str]) -> str:
    main = publication.language or installation_language()
    return (publication.translated_into and closest(wanted, {main, *publication.translated_into})) or main


def _translation_wanted(publication: Publication) -> str | None:
    """None for the main text. A translation beats a main text that only took its tenant's language."""
    tags, wanted = publication.translated_into, wanted_languages.get()
    return tag if tags and (tag := closest(wanted, {publication.language or "", *tags})) in tags else None


def fetch_translations(publications: Iterable[Publication]) -> None:
    """One query for those that the reader gets, and none if they get only main texts or those are loaded."""
    waiting: dict[str, dict[int, list[Publication]]] = defaultdict(lambda: defaultdict(list))
    for publication in publications:
        if (tag := _translation_wanted(publication)) and tag not in publication.loaded_translations:
            publication.loaded_translations[tag] = None
            waiting[tag][publication.translations_owner].append(publication)
    if waiting:
        wanted = reduce(or_, (Q(language=tag, publication__in=list(owners)) for tag, owners in waiting.items()))
        for translation in Translation.objects.filter(wanted).defer("search_text"):
            for publication in waiting[translation.language][translation.publication_id]:
                publication.loaded_translations[translation.language] = translation


def text_of(publication: Publication) -> dict[str, Any]:
    """In the language that is closest to the current reader's."""
    if not (tag := _translation_wanted(publication)):
        return text_in(publication, publication)
    fetch_translations([publication])
    return text_in(publication, publication.loaded_translations[tag] or publication)


def text_in(publication: Publication, text: Publication | Translation) -> dict[str, Any]:
    """Takes the publication itself for its main text. A translation is taken whole, but for a missing link."""
    language = text.language or installation_language()
    title, source, subject, short, actions = text.title, text.body, text.mail_subject, text.short, text.actions
    body = None if source is None else read_body(source, publication.format, publication.link_schemes)
    if publication.personal:
        fill = partial(with_name, name=reader_name.get())
        title, subject, short = (each and fill(each) for each in (title, subject, short))
        source, body = source and fill(source, escape=as_markdown), body and body.with_texts(fill)
        actions = [action | {"label": fill(action["label"])} for action in actions or ()]
    return {
        "title": title,
        "body": source,
        "format": publication.format or "text",
        "body_html": body and body.html,
        "body_text": body and body.text,
        "parsed": body,
        "mail_subject": subject,
        "short": short,
        "url": text.url or publication.url,
        "actions": actions,
        "language": language,
        # The language of an event that named none is only a guess.
        "direction": "auto" if publication.translated_into is None else direction(language),
    }


def closest_translation(publication_id: Any) -> QuerySet[Translation] | None:
    """For a subquery: the row that `text_of` would choose. None if no publication has one for this reader."""
    wanted = wanted_languages.get()
    in_use = fetch(_TAGS_IN_USE, stems=sorted({stem for tag in wanted for stem in kindred(tag)})) if wanted else []
    if not (tags := by_closeness(wanted, (tag for (tag,) in in_use))):
        return None
    place = Func(
        Value(tags),
        F("language"),
        template="array_position(%(expressions)s)",
        arg_joiner="::text[], ",
        output_field=IntegerField(),
    )
    return Translation.objects.filter(publication=publication_id, language__in=tags).order_by(place)[:1]
