"""Publications that hold a secret, such as a reset link: how one is marked, and what operators see in its place."""

from datetime import UTC, datetime, timedelta

from pydantic_core import to_json

from audiences.routing.channels import CHANNELS
from publications.content import BLANK_CONTENT
from publications.models import Publication
from publications.models.ledger import PLACEHOLDER

# How long one lasts that names no `expires_at`.
LIFETIME = timedelta(days=7)
_LAST_INSTANT = datetime.max.replace(tzinfo=UTC)

# `Category.sensitive_on`, for each tenant in which the type is sensitive.
_OF_TENANTS = """
    SELECT tenant.id, to_jsonb(ARRAY(
        SELECT key FROM jsonb_each_text(categories -> given.type)
        WHERE key <> 'label' AND value IN ('instant', 'batched', 'daily', 'weekly')
    )) AS channels
    FROM audiences_tenant tenant WHERE categories -> given.type ->> 'sensitive' = 'true'
"""
# `Publication.sensitive_on`, for a statement whose incoming rows are called `given`.
SENSITIVE_ON = f"""CASE
    WHEN given.replaces IS NOT NULL THEN (
        SELECT sensitive_on FROM publications_publication WHERE event_id = given.replaces AND source = given.source
    )
    WHEN given.tenant_id IS NOT NULL THEN (SELECT channels FROM ({_OF_TENANTS} AND id = given.tenant_id) own)
    ELSE (SELECT jsonb_object_agg(id, channels) FROM ({_OF_TENANTS} AND id = ANY(given.tenants)) some_of_them)
END"""
# That of a broadcast's child, for a statement that has the broadcast's row and a `tenant`. One tenant's mark conceals
# it in all, but takes no channel from the others.
CHILD_SENSITIVE_ON = f"""CASE WHEN sensitive_on IS NOT NULL
    THEN coalesce(sensitive_on -> tenant::text, '{to_json(list(CHANNELS)).decode()}')
END"""
# `Delivery.expires_at`, for a statement that has the publication's row. An amendment lasts as long as its original.
EXPIRES_AT = f"""coalesce(expires_at, CASE WHEN sensitive_on IS NOT NULL AND replaces IS NULL AND resolves IS NULL
    THEN least(effective_at + interval '{LIFETIME.total_seconds()} s', '{_LAST_INSTANT}')
END)"""

# Whom it names is no secret, and the trace needs it.
_CONCEALED = {name: blank for name, blank in BLANK_CONTENT.items() if name != "audience"} | {"title": PLACEHOLDER}


def end_of_life(effective_at: datetime) -> datetime:
    """`EXPIRES_AT`, for one that is not stored."""
    return effective_at + min(LIFETIME, _LAST_INSTANT - effective_at)


def conceal(publication: Publication) -> Publication:
    """Replaces the content of this loaded copy, if it is sensitive. Nothing is stored."""
    if publication.is_sensitive:
        for name, blank in _CONCEALED.items():
            setattr(publication, name, blank)
    return publication
