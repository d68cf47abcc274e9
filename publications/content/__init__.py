"""A publication's content: the columns that hold it, and the one function through which every reader sees it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar, cast

from django.db.models import (
    BigIntegerField,
    Case,
    ExpressionWrapper,
    Func,
    IntegerField,
    Model,
    OuterRef,
    QuerySet,
    Subquery,
    TextField,
    When,
)
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce
from django.db.models.lookups import IsNull
from pydantic_core import to_json

from audiences.languages.wanted import wanted_languages
from messages_project.core.database.sql import Prepared, columns, fetch, instance
from publications.content.files.links import brief_url
from publications.content.measuring import largest_rendering, search_text_of
from publications.content.translations import (
    closest_translation,
    fetch_translations,
    largest_translation,
    text_of,
)
from publications.content.wordings import as_worded_for, fetch_wordings
from publications.events import Event
from publications.models import Amended, Publication, Wording
from publications.models.ledger import HAS_URGENT_PRIORITY

Row = TypeVar("Row", bound=Model)


class Column(NamedTuple):
    sql_type: str
    of_event: Callable[[Event], object]
    blank: object = None  # What pruning leaves in it.
    outlives_pruning: bool = False


# Acceptance fills these, a broadcast copies them to its children, and pruning blanks them.
COLUMNS = {
    "canonical": Column("text", lambda event: event.canonical.decode(), ""),
    "audience": Column("jsonb", lambda event: event.data.get("audience", {}), {}),
    "type": Column("text", lambda event: event.type, outlives_pruning=True),
    "subject": Column("text", lambda event: event.subject),
    "title": Column("text", lambda event: event.data["title"], ""),
    "body": Column("text", lambda event: event.data.get("body")),
    "url": Column("text", lambda event: event.data.get("url")),
    "actions": Column("jsonb", lambda event: event.data.get("actions", []), []),
    "priority": Column("text", lambda event: event.data.get("priority", "normal"), outlives_pruning=True),
    "dedup_key": Column("text", lambda event: event.data.get("dedup_key")),
    "attributes_json": Column("text", lambda event: to_json(event.data.get("attributes", {})).decode(), "{}"),
    "actor": Column("jsonb", lambda event: event.data.get("actor")),
    "replaces": Column("text", lambda event: event.replaces, outlives_pruning=True),
    "resolves": Column("text[]", lambda event: event.data.get("resolves"), outlives_pruning=True),
    "search_text": Column("text", lambda event: search_text_of(event, event.data), ""),
    "language": Column("text", lambda event: event.language),
    "translated_into": Column("text[]", lambda event: list(event.translations) or ([] if event.language else None)),
    "largest_translation": Column("integer", largest_translation),
    "largest_rendering": Column("integer", largest_rendering),
    "format": Column("text", lambda event: event.data.get("format")),
    "link_schemes": Column("text[]", lambda event: event.link_schemes),
    "attachments": Column("jsonb", lambda event: event.data.get("attachments") or None),
    "reply_to": Column("text", lambda event: event.data.get("reply_to")),
    "mail_subject": Column("text", lambda event: event.data.get("mail_subject")),
    "short": Column("text", lambda event: event.data.get("short")),
    "personal": Column("boolean", lambda event: event.is_personal or None),
    "template_id": Column("bigint", lambda event: event.template_id),
    "template_version": Column("integer", lambda event: event.template_version, outlives_pruning=True),
    "template_fallback": Column("jsonb", lambda event: event.template_fallback),
}
BLANK_CONTENT = {name: column.blank for name, column in COLUMNS.items() if not column.outlives_pruning}

_JOINED = ("amended", "parent__amended")
_AMENDING = ("correction", "resolution", "resolution__amended__correction")
_UNSEEN_BY_READERS = [*Publication.BULKY, *(f"parent__{name}" for name in Publication.BULKY)]

# A page, or the entries of one summary, end with the content that takes them to this size.
PAGE_BYTES = 1024 * 1024


def size_of(ids: str) -> str:
    """SQL for the bytes that showing an array of publications would load, with what amends them.

    PostgreSQL knows a text's length without reading it, but not that of compressed JSON: the whole event's stands in.
    """
    return f"""(
        SELECT coalesce(sum((
            SELECT octet_length(title) + coalesce(octet_length(body), 0) + coalesce(octet_length(url), 0)
                + octet_length(attributes_json) + coalesce(largest_translation, 0)
                + coalesce(largest_rendering, 2 * octet_length(body), 0) + coalesce(octet_length(attachments::text), 0)
                + CASE WHEN pg_column_compression(actions) IS NULL THEN pg_column_size(actions)
                       ELSE octet_length(canonical) END
            FROM publications_publication WHERE id = loaded.id
        )), 0)::bigint
        FROM unnest({ids}) AS sized(id), unnest(sized.id || (
            SELECT ARRAY[correction_id, resolution_id] FROM publications_amended WHERE publication_id = (
                SELECT coalesce(parent_id, id) FROM publications_publication WHERE id = sized.id
            )
        )) AS loaded(id)
    )"""


class SizeOf(Func):
    """The same, of the publication that a column refers to."""

    template = size_of("ARRAY[%(expressions)s]")
    output_field = IntegerField()


def count_fitting(sizes: Iterable[int]) -> int:
    """How many of these make a page. The first always does."""
    return sum(before < PAGE_BYTES for before in [0, *accumulate(sizes)][:-1])


def columns_of(event: Event) -> dict[str, object]:
    return {name: column.of_event(event) for name, column in COLUMNS.items()}


def actor_of(publication: str) -> str:
    """SQL for the `actor` that a reader sees. Takes the alias of a publication's row."""
    return f"""coalesce((
        SELECT (SELECT actor FROM publications_publication WHERE id = attribution_id)
        FROM publications_amended WHERE publication_id = coalesce({publication}.parent_id, {publication}.id)
    ), {publication}.actor)"""


def still_urgent(publication: str, was_urgent: str = HAS_URGENT_PRIORITY) -> str:
    """SQL for whether it is urgent and has not been resolved. Takes the alias of a publication's row."""
    return f"""({was_urgent} AND (
        SELECT resolution_id FROM publications_amended
        WHERE publication_id = coalesce({publication}.parent_id, {publication}.id)
    ) IS NULL)"""


# Building such a query with Django takes longer than running it. It follows a publication that is called `own`.
CONTENT_JOINS = """
    LEFT JOIN publications_publication parent ON parent.id = own.parent_id
    LEFT JOIN publications_amended amended ON amended.publication_id = coalesce(own.parent_id, own.id)
"""
CONTENT_COLUMNS = ", ".join(
    [columns(Amended, "amended"), *(columns(Publication, alias, Publication.BULKY) for alias in ("own", "parent"))]
)
_CONTENT = Prepared(f"""
    SELECT {CONTENT_COLUMNS} FROM publications_publication own {CONTENT_JOINS} WHERE own.id = ANY(%(ids)s::bigint[])
""")


def publication_in(values: Iterator[Any]) -> Publication:
    """Takes the `CONTENT_COLUMNS` that end a fetched row."""
    amended, own = instance(Amended, values), instance(Publication, values, Publication.BULKY)
    if own.parent_id:
        own.parent = instance(Publication, values, Publication.BULKY)
    own.origin._state.fields_cache["amended"] = amended if amended.pk else None
    return own


def load_content(publication_ids: Collection[int]) -> dict[int, Publication]:
    """With their amendments. Pass those that one reader is to see to `load_translations`."""
    rows = fetch(_CONTENT, ids=list(publication_ids)) if publication_ids else []
    loaded = {publication.pk: publication for publication in map(publication_in, map(iter, rows))}
    load_amendments(loaded.values())
    return loaded


def with_content(rows: QuerySet[Row]) -> QuerySet[Row]:
    """For rows that have a `publication`. Before showing many, call `load_amendments` and `load_translations`."""
    joined = rows.select_related(*(f"publication__{name}" for name in _JOINED))
    return joined.defer(*(f"publication__{name}" for name in _UNSEEN_BY_READERS))


def load_amendments(publications: Iterable[Publication]) -> None:
    """One query for all their corrections and resolutions, and none if they have none."""
    amended = [publication for publication in publications if publication.amendments]
    if origins := [publication.origin for publication in amended]:
        rows = Amended.objects.select_related("resolution__delivery", "attribution", *_AMENDING)
        rows = rows.defer(*(f"{path}__{name}" for path in _AMENDING for name in Publication.BULKY))
        rows = rows.defer(*(f"attribution__{name}" for name in COLUMNS if name != "actor"))
        loaded = rows.in_bulk({origin.pk for origin in origins})
        for origin in origins:
            origin.amended = loaded[origin.pk]
        fetch_wordings((_last(each), seen.tenant_id) for seen in amended for each in _with_resolution(seen))


def load_translations(publications: Iterable[Publication]) -> None:
    """After `load_amendments`. At most one query, for the texts that `content_of` will give the current reader."""
    if not (listed := [each for each in publications if wanted_languages.get() not in each.composed]):
        return
    fetch_translations(latest_revision(each, seen.tenant_id) for seen in listed for each in _with_resolution(seen))


def _with_resolution(publication: Publication) -> list[Publication]:
    amended = publication.amendments
    return [publication, amended.resolution] if amended and amended.resolution else [publication]


class ActorName(Func):
    """Of the actor that a reader sees, for a query whose rows have the relation `publication`."""

    template = f"(SELECT {actor_of('p')} ->> 'name' FROM (VALUES (%(expressions)s)) p(id, parent_id, actor))"
    output_field = TextField()

    def __init__(self, publication: str) -> None:
        super().__init__(publication, f"{publication}__parent", f"{publication}__actor")


def latest_search_text(publication: str) -> Coalesce:
    """The `search_text` of what a reader sees, for a query whose rows have the relation `publication`."""
    origin = Coalesce(OuterRef(f"{publication}__parent"), OuterRef(publication))
    corrected = Amended.objects.filter(pk=origin).values("correction__search_text")
    texts: list[Any] = [Subquery(corrected), f"{publication}__search_text"]
    owner = Coalesce(OuterRef(OuterRef(f"{publication}__parent")), OuterRef(OuterRef(publication)))
    is_templated = IsNull(ExpressionWrapper(OuterRef(f"{publication}__template_version"), IntegerField()), False)
    own = Case(When(is_templated, then=OuterRef(publication)), default=origin, output_field=BigIntegerField())
    correction = Subquery(Amended.objects.filter(pk=owner).values("correction"))
    if (translation := closest_translation(Coalesce(correction, own))) is not None:
        texts.insert(0, Subquery(translation.values("search_text")))
    worded = Wording.objects.filter(publication=correction, tenant=OuterRef(f"{publication}__tenant"))
    return Coalesce(Subquery(worded.values(text=KT("columns__search_text"))), *texts, output_field=TextField())


def _last(publication: Publication) -> Publication:
    amended = None if publication.pruned_at else publication.amendments
    return (amended and amended.correction) or publication


def latest_revision(publication: Publication, tenant_id: int | None = None) -> Publication:
    """A broadcast, or its resolution, has no tenant of its own: give the reader's."""
    return as_worded_for(_last(publication), tenant_id or publication.tenant_id)


def shown_actor(publication: Publication) -> Any:
    amended = None if publication.pruned_at else publication.amendments
    actor = ((amended and amended.attribution) or publication).actor
    return actor if actor and "id" in actor else None


def _resolved(publication: Publication) -> dict[str, Any] | None:
    if not (publication.amendments and (resolution := publication.amendments.resolution)):
        return None
    is_hidden = resolution.delivery.withdrawn_at or resolution.is_sensitive
    text = {} if is_hidden else text_of(latest_revision(resolution, publication.tenant_id))
    return {"title": text.get("title"), "language": text.get("language"), "at": resolution.effective_at}


def content_of(publication: Publication, created_at: datetime | None = None) -> dict[str, Any]:
    """What the current reader sees: the latest revision, in the closest language. An item gives its `created_at`."""
    latest, resolved = latest_revision(publication), _resolved(publication)
    text, origin = text_of(latest), publication.origin
    return {
        "source": origin.source,
        "publication_id": origin.event_id,
        "created_at": created_at or publication.effective_at,
        "type": publication.type,
        "subject": publication.subject,
        "priority": publication.priority,
        **text,
        "attributes": latest.attributes,
        "attachments": [each | {"url": brief_url(publication, each)} for each in latest.attachments or ()],
        "reply_to": latest.reply_to,
        "actions": [] if resolved else text["actions"],
        "actor": shown_actor(publication),
        "revised_at": None if latest is publication else latest.effective_at,
        "resolved": resolved,
    }


def is_personal(publication: Publication) -> bool:
    """Whether `content_of` may hold the reader's name, so that nothing made from it may be shared."""
    if not publication.amendments:
        return bool(publication.personal)
    return any(latest_revision(each, publication.tenant_id).personal for each in _with_resolution(publication))


def shared_content(publication: Publication) -> dict[str, Any]:
    """`content_of`, read once for all readers of this loaded copy who want the same languages. Do not change it."""
    if is_personal(publication):
        return content_of(publication)
    if (content := publication.composed.get(languages := wanted_languages.get())) is None:
        content = publication.composed[languages] = content_of(publication)
    return cast(dict[str, Any], content)
