"""Erasures, exports and the audit log, as callers write and read them."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from audiences.schemas import PersonView
from digests.addresses.schemas import AddressView
from digests.schemas import DigestDetail
from inbox.items.schemas import ItemView
from messages_project.core.validation import Name, Shape, absent_if_none


class ErasureRequest(Shape):
    person: Name


class ErasureView(BaseModel):
    id: UUID
    state: str = Field(description="`pending` or `done`.")
    requested_at: datetime
    finished_at: datetime | None


class ExportedItem(ItemView):
    clicked_at: datetime | None = absent_if_none("When one of its links was first followed.")


class ExportedDigest(DigestDetail):
    mails: list[dict[str, str]] = Field(description="The `subject`, `text` and `html` of each message that is stored.")


class PersonExport(PersonView):
    """All that is held on one person. Sensitive content is replaced by a placeholder."""

    tenant: str
    preferences: dict[str, Any]
    modes_before_unsubscribe: dict[str, str | None] = Field(
        description="For each category that an unsubscribe link turned off, the mail mode that they had chosen."
    )
    watching: list[dict[str, Any]]
    mutes: list[dict[str, Any]]
    addresses: list[AddressView]
    directory_record: dict[str, Any] | None
    items: list[ExportedItem]
    digests: list[ExportedDigest]
    activity: list[dict[str, Any]] = Field(description="Their records of the last 30 days, as the feed gives them.")
    suppressions: list[dict[str, Any]]
    sign_in_links: list[dict[str, Any]]
    named_by_publications: list[dict[str, str]]
    actor_of: list[dict[str, str]] = Field(
        description="The `source` and `id` of each event, and the `name` and any `avatar_url` that it gives."
    )


class AuditLogQuery(Shape):
    cursor: str | None = Field(
        None, description="That of the previous page. With none, it begins at the oldest record."
    )
    limit: int = Field(100, ge=1, le=1000)


class AuditRecordView(BaseModel):
    at: datetime
    actor: str = Field(description="Such as `operator ada`, `publisher backend`, or for a command, `user root`.")
    via: Literal["console", "api", "command"]
    action: str = Field(description="Such as `tenant.changed`. More may be added.")
    tenant: str | None = Field(description="Null for what belongs to the whole installation.")
    object: str
    changes: dict[str, Any] = Field(description="Each value that changed, as `before` and `after`; or other details.")


class AuditLogPage(BaseModel):
    items: list[AuditRecordView]
    cursor: str = Field(description="Pass it to get what follows, even if this page is empty.")
    more: bool = Field(description="Whether to ask again at once.")
    next: str | None = Field(description="The cursor, or null on the last page, as in other lists.")
