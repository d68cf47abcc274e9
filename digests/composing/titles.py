"""The titles of threads, as they concern messages."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from digests.buffering.entries import WaitingEntry
from digests.models import Entry
from inbox.threads.titles import GIVES_TITLE, first_received, titles_from
from messages_project.core import clock
from messages_project.core.database.sql import Prepared, fetch
from publications.content import load_content
from publications.models import Publication

# Entries have no index by subject, so a subject's events are tried in turn: only so many at each end of a long one.
_MOST_TRIED = 500

_ABOUT = """
    SELECT id AS publication_id FROM publications_publication
    WHERE subject = wanted AND tenant_id = (SELECT tenant_id FROM audiences_person WHERE id = %(person)s)
"""
# Relies on publication_by_subject and one_last_entry.
_FIRST_SENT = Prepared(f"""
    SELECT wanted, publication_id FROM unnest(%(subjects)s::text[]) wanted, LATERAL (
        SELECT publication_id FROM (
                ({_ABOUT} ORDER BY id LIMIT {_MOST_TRIED})
            UNION ALL
                (SELECT * FROM ({_ABOUT} ORDER BY id DESC LIMIT {_MOST_TRIED}) newest ORDER BY publication_id)
        ) candidate
        WHERE (
            SELECT {GIVES_TITLE} FROM digests_entry
            WHERE publication_id = candidate.publication_id AND person_id = %(person)s AND {Entry.IS_LAST}
              AND outcome = 'included' AND (SELECT state = 'sent' FROM digests_digest WHERE id = digest_id)
            LIMIT 1
        )
        LIMIT 1
    ) found
""")


def first_sent(person_id: int, subjects: Collection[str]) -> dict[str, int]:
    """By subject, the publication that gives its title, among those that a message has brought the person."""
    return dict(fetch(_FIRST_SENT, person=person_id, subjects=list(subjects), now=clock.now()))


class Titles(NamedTuple):
    by_subject: dict[str, str]
    # Those that give one and are not in the mail, each with its last correction. A change to one makes it stale.
    quoted: dict[str, int | None]


def titles_in(person_id: int, entries: Sequence[WaitingEntry], loaded: Mapping[int, Publication]) -> Titles:
    """Of the threads that have a heading in a mail. Most mails have none, and need no query."""
    sizes: Counter[tuple[str, str | None]] = Counter()
    for entry in entries if len(entries) > 1 else ():
        sizes[entry.type, entry.subject] += 1 + len(entry.folded)
    first = first_received(person_id, {subject for (_, subject), size in sizes.items() if subject and size > 1})
    own = {entry.publication_id: loaded[entry.publication_id] for entry in entries} if first else {}
    others = load_content(set(first.values()) - own.keys())
    quoted = {str(pk): each.amendments.correction_id if each.amendments else None for pk, each in others.items()}
    return Titles(titles_from(first, own | others), quoted)
