"""Tenants that are made from templates, as callers write and read them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from messages_project.core.validation import Name, OneLine, Shape, Zone
from messages_project.setup.applying import NEVER_OVERRIDABLE, TenantSetup


def _hide_what_is_never_allowed(schema: dict[str, Any]) -> None:
    for key in NEVER_OVERRIDABLE:
        del schema["properties"][key]


class OwnSettings(TenantSetup):
    """Keys of a tenant in the set-up file. Only those in its template's `overridable` are allowed."""

    model_config = ConfigDict(json_schema_extra=_hide_what_is_never_allowed)


class TenantRequest(Shape):
    template: Name
    name: OneLine = ""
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
