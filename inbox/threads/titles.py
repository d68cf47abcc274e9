"""What a thread is called. As with a conversation by mail, that is the title of the first thing in it."""

from collections.abc import Collection, Mapping

from messages_project.core.database.sql import Prepared, fetch
from publications.content import content_of, load_translations
from publications.models import Publication

# How many that cannot give a title are passed over, so that a long thread of them costs no more than a short one.
_MOST_TRIED = 50

# Whether the publication `candidate.publication_id` can give one. A title is also shown where a secret must not be.
GIVES_TITLE = """(
    SELECT sensitive_on IS NULL AND pruned_at IS NULL
       AND (SELECT withdrawn_at IS NULL FROM publications_delivery WHERE publication_id = candidate.publication_id)
    FROM publications_publication WHERE id = candidate.publication_id
)"""

# Relies on item_by_age.
_FIRST_ITEMS = Prepared(f"""
    SELECT wanted, publication_id FROM unnest(%(subjects)s::text[]) wanted, LATERAL (
        SELECT publication_id FROM (
            SELECT publication_id FROM inbox_item
            WHERE subject = wanted AND person_id = %(person)s AND grouped AND removed_at IS NULL
            ORDER BY created_at, publication_id LIMIT {_MOST_TRIED}
        ) candidate WHERE {GIVES_TITLE} LIMIT 1
    ) found
""")


def first_items(person_id: int, subjects: Collection[str]) -> dict[str, int]:
    """By subject, the publication that gives its title, among the person's grouped items."""
    return dict(fetch(_FIRST_ITEMS, person=person_id, subjects=list(subjects))) if subjects else {}


def titles_from(first: Mapping[str, int], loaded: Mapping[int, Publication]) -> dict[str, str]:
    """By subject, for the current reader. Leaves out those whose publication is not among the loaded."""
    publications = {subject: loaded[pk] for subject, pk in first.items() if pk in loaded}
    load_translations(publications.values())
    return {subject: content_of(publication)["title"] for subject, publication in publications.items()}
