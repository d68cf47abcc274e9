"""What a thread is called. As with a conversation by mail, that is the title of the first thing in it.

For each person that is their first item with the subject. With none, it is the first that a message brought them.
"""

from collections.abc import Collection, Mapping

from django.conf import settings
from django.utils.module_loading import import_string

from messages_project.core import clock
from messages_project.core.database.sql import Prepared, fetch
from publications.content import content_of, load_content, load_translations
from publications.models import Publication

# How many that cannot give a title are passed over, so that a long thread of them costs no more than a short one.
_MOST_TRIED = 50

# Whether the publication `candidate.publication_id` can give one. A title is also shown where a secret must not be,
# and is sent in mail, which does not wait for an expiry to set the boundary. It takes `now`.
GIVES_TITLE = """(
    SELECT sensitive_on IS NULL AND pruned_at IS NULL AND (
        SELECT withdrawn_at IS NULL AND coalesce(expires_at > %(now)s, true)
        FROM publications_delivery WHERE publication_id = candidate.publication_id
    )
    FROM publications_publication WHERE id = candidate.publication_id
)"""

_ITEMS = "SELECT publication_id FROM inbox_item WHERE subject = wanted AND person_id = %(person)s"
# Relies on item_by_age and item_by_actor.
_FIRST_ITEMS = Prepared(f"""
    SELECT wanted, publication_id FROM unnest(%(subjects)s::text[]) wanted, LATERAL (
        SELECT publication_id FROM (
                ({_ITEMS} AND grouped AND removed_at IS NULL ORDER BY created_at, publication_id LIMIT {_MOST_TRIED})
            UNION ALL
                ({_ITEMS} AND NOT grouped ORDER BY actor_key, status LIMIT 1)
        ) candidate WHERE {GIVES_TITLE} LIMIT 1
    ) found
""")
_REVISIONS = Prepared(f"""
    SELECT id::text, (SELECT correction_id FROM publications_amended WHERE publication_id = coalesce(parent_id, p.id))
    FROM unnest(%(ids)s::bigint[]) candidate(publication_id), LATERAL (
        SELECT id, parent_id FROM publications_publication WHERE id = candidate.publication_id OFFSET 0
    ) p
    WHERE {GIVES_TITLE}
""")


def first_items(person_id: int, subjects: Collection[str]) -> dict[str, int]:
    """By subject, the publication that gives its title, among the person's items."""
    return dict(fetch(_FIRST_ITEMS, person=person_id, subjects=list(subjects), now=clock.now())) if subjects else {}


def first_received(person_id: int, subjects: Collection[str]) -> dict[str, int]:
    """The same, among all that has reached them."""
    first = first_items(person_id, subjects)
    if others := set(subjects) - first.keys():
        first |= import_string(settings.FIRST_SENT)(person_id, others)
    return first


def titles_from(first: Mapping[str, int], loaded: Mapping[int, Publication]) -> dict[str, str]:
    """By subject, for the current reader. Leaves out those whose publication is not among the loaded."""
    publications = {subject: loaded[pk] for subject, pk in first.items() if pk in loaded}
    load_translations(publications.values())
    return {subject: content_of(publication)["title"] for subject, publication in publications.items()}


def titles_of(person_id: int, subjects: Collection[str]) -> dict[str, str]:
    """By subject, for the current reader. Leaves out those of which the person has nothing that gives one."""
    first = first_received(person_id, subjects)
    return titles_from(first, load_content(first.values()))


def revisions_of(publication_ids: Collection[int]) -> dict[str, int | None]:
    """The last correction of each that can still give a title. The ids are text, as JSON has them."""
    return dict(fetch(_REVISIONS, ids=list(publication_ids), now=clock.now()))
