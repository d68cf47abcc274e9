"""Files as rows: putting one, keeping it for the content that names it, reading it, and removing it.

Acceptance holds a `KEY SHARE` lock on a file from its check until its commit. Removal takes only rows that it can lock
`FOR UPDATE`, and looks for their uses in a later statement. So a publication is never accepted without its files.
"""

import hashlib
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction

from messages_project.core.database.sql import Prepared, execute, fetch
from messages_project.core.problems import Invalid, NotFound
from publications.models import File, FileUse

MIB = 1024 * 1024
# In base64 and with a mail around it, that is just under the 10 MB that many mail servers take.
MOST_BYTES = 7 * MIB
KEPT_UNUSED = timedelta(days=7)
PIECE_BYTES = 256 * 1024
REMOVED_AT_A_TIME = 100

# Prepared, so that the bytes travel as they are and not as text.
_PUT = Prepared("""
    INSERT INTO publications_file (tenant_id, publisher_id, sha256, size, content, kept_until)
    VALUES (%(tenant)s, %(publisher)s, %(sha256)s, %(size)s, %(content)b, %(kept_until)s)
    ON CONFLICT (tenant_id, publisher_id, sha256) DO UPDATE SET kept_until = excluded.kept_until
    RETURNING xmax = 0
""")
_SIZES = """
    SELECT sha256, size FROM publications_file
    WHERE tenant_id = %(tenant)s AND publisher_id = ANY(%(publishers)s::bigint[]) AND sha256 = ANY(%(hashes)s)
"""
# A replay comes here too: its client has put the files again, and that must not make them outlive the content.
# Pruning may be removing that content meanwhile, so a replay leaves it to the next removal to look for uses.
_USE = """
    WITH used AS (
        SELECT DISTINCT own.id AS publication_id, file.id AS file_id
        FROM publications_publication own, jsonb_to_recordset(attachments) AS named(sha256 text), publications_file file
        WHERE own.id = ANY(%(ids)s::bigint[])
          AND (file.tenant_id, file.publisher_id, file.sha256) = (own.tenant_id, own.publisher_id, named.sha256)
    ), noted AS (
        INSERT INTO publications_fileuse (publication_id, file_id)
        SELECT * FROM used WHERE publication_id = ANY(%(new)s::bigint[])
        RETURNING file_id
    )
    UPDATE publications_file SET kept_until = CASE WHEN id NOT IN (SELECT file_id FROM noted) THEN %(now)s END
    WHERE id = ANY(ARRAY(
        SELECT id FROM publications_file WHERE id IN (SELECT file_id FROM used) AND kept_until IS NOT NULL
        ORDER BY id FOR NO KEY UPDATE
    ))
"""
_RELEASE = """
    WITH ended AS (DELETE FROM publications_fileuse WHERE publication_id = ANY(%(ids)s::bigint[]) RETURNING file_id)
    UPDATE publications_file SET kept_until = coalesce(kept_until, %(now)s) WHERE id = ANY(ARRAY(
        SELECT id FROM publications_file WHERE id IN (SELECT file_id FROM ended) ORDER BY id FOR NO KEY UPDATE
    ))
    RETURNING id
"""
_ATTACHED = """
    SELECT own.id, file.sha256, named ->> 'name', named ->> 'content_type', file.id, file.size
    FROM publications_publication own, jsonb_array_elements(attachments) WITH ORDINALITY AS listed(named, place),
         publications_file file
    WHERE own.id = ANY(%(ids)s::bigint[])
      AND (file.tenant_id, file.publisher_id, file.sha256) = (own.tenant_id, own.publisher_id, named ->> 'sha256')
    ORDER BY place
"""
_PIECE = Prepared(
    "SELECT substring(content FROM %(start)s::int + 1 FOR %(length)s::int) FROM publications_file WHERE id = %(id)s"
)


class StoredFile(NamedTuple):
    id: int
    size: int


class Attached(NamedTuple):
    sha256: str
    name: str
    content_type: str
    file: StoredFile


def put(tenant_id: int, publisher_id: int, sha256: str, content: bytes, *, now: datetime) -> bool:
    """One statement. Says whether it is new. A repeat keeps it for another week."""
    if (actual := hashlib.sha256(content).hexdigest()) != sha256:
        detail = f"The {len(content):,} bytes that arrived have the SHA-256 {actual}. Give that, in lower case."
        raise Invalid.at("sha256", detail=detail)
    owner = {"tenant": tenant_id, "publisher": publisher_id}
    [(is_new,)] = fetch(_PUT, **owner, sha256=sha256, size=len(content), content=content, kept_until=now + KEPT_UNUSED)
    return bool(is_new)


def sizes_of(tenant_id: int, publisher_ids: list[int], hashes: list[str], *, hold: bool) -> dict[str, int]:
    """Of those that are stored. With `hold`, they stay until the caller's transaction ends."""
    statement = f"{_SIZES} FOR KEY SHARE" if hold else _SIZES
    return dict(fetch(statement, tenant=tenant_id, publishers=publisher_ids, hashes=hashes))


def use(publication_ids: list[int], *, new: list[int], now: datetime) -> None:
    """Joins the transaction that holds their files and has accepted these. All but the `new` are replays."""
    execute(_USE, ids=publication_ids, new=new, now=now)


def release(publication_ids: Collection[int], *, now: datetime) -> None:
    """Joins the transaction that removes their content. Each file goes too, unless something else keeps it.

    Deleting gigabytes could outlast a statement's time, so all but the first are left to `remove_unused_files`.
    """
    if released := [file_id for (file_id,) in fetch(_RELEASE, ids=list(publication_ids), now=now)]:
        _remove_unused(released[:REMOVED_AT_A_TIME], now)


@transaction.atomic(savepoint=False)
def _remove_unused(file_ids: list[int], now: datetime) -> int:
    due = File.objects.filter(pk__in=file_ids, kept_until__lte=now).select_for_update(skip_locked=True)
    locked = File.objects.filter(pk__in=list(due.values_list("pk", flat=True)))
    removed, _ = locked.exclude(pk__in=FileUse.objects.filter(file__in=file_ids).values("file")).delete()
    locked.update(kept_until=None)
    return removed


def remove_unused_files(*, now: datetime) -> Iterator[str]:
    """Owns its transactions, and relies on file_due. Yields a line if it removed something."""
    due = list(File.objects.filter(kept_until__lte=now).values_list("pk", flat=True))
    starts = range(0, len(due), REMOVED_AT_A_TIME)
    if removed := sum(_remove_unused(due[start : start + REMOVED_AT_A_TIME], now) for start in starts):
        yield f"files: removed {removed:,} that no event names"


def attached_to(publication_ids: Collection[int]) -> dict[int, list[Attached]]:
    """For each that still has attachments, in the order of its event."""
    found: dict[int, list[Attached]] = {}
    for publication_id, sha256, name, content_type, *file in fetch(_ATTACHED, ids=list(publication_ids)):
        found.setdefault(publication_id, []).append(Attached(sha256, name, content_type, StoredFile(*file)))
    return found


def pieces(file: StoredFile) -> Iterator[bytes]:
    """Each is a statement of its own, so any thread may fetch the next, and nothing is held in between."""
    for start in range(0, file.size, PIECE_BYTES):
        if not (rows := fetch(_PIECE, id=file.id, start=start, length=PIECE_BYTES)):
            raise NotFound("The file was removed while it was being read.")
        yield rows[0][0]
