"""Makes a broadcast's children: one ordinary publication for each of its tenants."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from messages_project.core.database.sql import execute
from publications.content import COLUMNS
from publications.content.sensitive import CHILD_SENSITIVE_ON
from publications.content.wordings import TRANSLATED, UNWORDED
from publications.delivery.ownership import StepLine, save_progress
from publications.events import CHILD_SOURCE
from publications.models import Delivery, Publication
from publications.models.ledger import IS_URGENT

_PARENTS = StepLine(Delivery.NextStep.MAKE_CHILDREN)
_COPIED = ", ".join(name for name in COLUMNS if name != "canonical")
_TRANSLATED = ", ".join(["language", *TRANSLATED])
# A child has its four rows like any publication, but no canonical form of its own, and only the parent is notified.
_MAKE_CHILDREN = f"""
    WITH child AS (
        INSERT INTO publications_publication (
            tenant_id, parent_id, publisher_id, source, event_id, content_hash, effective_at, canonical, {_COPIED},
            sensitive_on
        )
        SELECT tenant, id, publisher_id, %(source)s, id || '/' || tenant, content_hash, effective_at, '', {_COPIED},
               {CHILD_SENSITIVE_ON}
        FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
            SELECT worded.* FROM publications_publication parent, jsonb_populate_record(parent, coalesce((
                SELECT '{json.dumps(UNWORDED)}' || columns FROM publications_wording
                WHERE publication_id = parent.id AND tenant_id = tenant
            ), '{{}}')) worded
            WHERE parent.id = %(parent)s
        ) own
        RETURNING id, tenant_id, type, priority, sensitive_on, template_version
    ), translation AS (
        INSERT INTO publications_translation (publication_id, {_TRANSLATED})
        SELECT child.id, {_TRANSLATED} FROM child, jsonb_populate_recordset(NULL::publications_translation, coalesce(
            (SELECT translations FROM publications_wording
             WHERE publication_id = %(parent)s AND tenant_id = child.tenant_id),
            (SELECT jsonb_agg(shared) FROM publications_translation shared WHERE publication_id = %(parent)s)
        ))
        WHERE template_version IS NOT NULL
    ), delivery AS (
        INSERT INTO publications_delivery (publication_id, tenant_id, state, step, urgent, due_at, expires_at)
        SELECT id, tenant_id, 'pending', 'discover', {IS_URGENT}, %(now)s, %(expires_at)s FROM child
    ), receipt AS (
        INSERT INTO publications_receipt (publication_id, receipt_id, accepted_at, content_hash, publisher)
        SELECT id, gen_random_uuid(), accepted_at, content_hash, publisher
        FROM child, publications_receipt WHERE publication_id = %(parent)s
    )
    INSERT INTO publications_notification (publication_id, event_id, armed_at, settled_at)
    SELECT id, gen_random_uuid(), %(now)s, %(now)s FROM child
"""


def make_children(*, now: datetime, limit: int = 50) -> int:
    """Owns its transaction. The children that exist are the checkpoint."""
    return _PARENTS.work(partial(_make_children, now=now, limit=limit), now=now)


def _make_children(parents: Sequence[Delivery], *, now: datetime, limit: int) -> None:
    for parent in parents:
        remaining = (parent.tenants or [])[Publication.objects.filter(parent=parent.pk).count() :]
        execute(
            _MAKE_CHILDREN,
            parent=parent.pk,
            tenants=remaining[:limit],
            source=CHILD_SOURCE,
            expires_at=parent.expires_at,
            now=now,
        )
        if remaining[limit:]:
            parent.state, parent.due_at = Delivery.State.DELIVERING, now
        else:
            parent.state, parent.step, parent.due_at = Delivery.State.COMPLETE, None, None
    save_progress(parents)
