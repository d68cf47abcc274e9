"""Tenants, erasures and exports, as callers write and read them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from audiences.schemas import PersonView
from digests.addresses.schemas import AddressView
from digests.schemas import DigestDetail
from inbox.schemas import ItemView
from messages_project.core.validation import Line, Name, Shape, Zone
from messages_project.lifecycle.setup import NEVER_OVERRIDABLE, TenantSetup


def _hide_what_is_never_allowed(schema: dict[str, Any]) -> None:
    for key in NEVER_OVERRIDABLE:
        del schema["properties"][key]


class OwnSettings(TenantSetup):
    """Keys of a tenant in the set-up file. Only those in its template's `overridable` are allowed."""

    model_config = ConfigDict(json_schema_extra=_hide_what_is_never_allowed)


class TenantRequest(Shape):
    template: Name
    name: Line = ""
    timezone: Zone = "UTC"
    settings: OwnSettings | None = Field(
        None, description="They lie over the template's, and replace those given before. Left out, those are kept."
    )


class TenantView(BaseModel):
    id: str
    template: str
    name: str
    timezone: str
    settings: dict[str, Any] = Field(description="Its own, of those that its template lets a provisioner give.")


class TenantPage(BaseModel):
    items: list[TenantView]
    next: str | None


class ErasureRequest(Shape):
    person: Name


class ErasureView(BaseModel):
    id: UUID
    state: str = Field(description="`pending` or `done`.")
    requested_at: datetime
    finished_at: datetime | None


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
    items: list[ItemView]
    digests: list[ExportedDigest]
    suppressions: list[dict[str, Any]]
    sign_in_links: list[dict[str, Any]]
    named_by_publications: list[dict[str, str]]
    actor_of: list[dict[str, str]] = Field(description="The `source` and `id` of each event, and the `name` it gives.")
