"""What an event's `attachments` must satisfy beyond their shape. A replay is not asked."""

from dataclasses import replace

from messages_project.core.problems import Fault, Invalid
from publications.acceptance.tenant_rules import is_stored
from publications.content.files import storage
from publications.content.files.headers import shown_name
from publications.events import Event


def has_files(event: Event) -> bool:
    return bool(event.data.get("attachments"))


def with_files(event: Event, tenant_id: int, publisher_ids: list[int], *, hold: bool = False) -> Event:
    """Returns it as it is stored, with the size of each file."""
    if not has_files(event):
        return event
    named = event.data["attachments"]
    sizes = storage.sizes_of(tenant_id, publisher_ids, [each["sha256"] for each in named], hold=hold)
    missing = [
        Fault(
            ("data", "attachments", place, "sha256"),
            f"This publisher has no such file in the tenant {event.tenant}. "
            f"Put it at /tenants/{event.tenant}/files/{each['sha256']} first. One that no event names is kept a week.",
        )
        for place, each in enumerate(named)
        if each["sha256"] not in sizes
    ]
    if missing:
        raise Invalid(missing)
    if (total := sum(sizes[each["sha256"]] for each in named)) > storage.MOST_BYTES:
        detail = f"These files have {total:,} bytes, and an event's may have 7 MiB in all. Link to the largest instead."
        raise Invalid.at("data", "attachments", detail=detail)
    stored = [each | {"name": shown_name(each["name"]), "size": sizes[each["sha256"]]} for each in named]
    return replace(event, data=event.data | {"attachments": stored})


def with_own_files(event: Event, tenant_id: int | None, publisher_id: int) -> Event:
    """Joins the accepting transaction. If its identity is taken, its files may be long gone, and are not missed."""
    try:
        return with_files(event, tenant_id, [publisher_id], hold=True) if tenant_id else event
    except Invalid:
        if is_stored(event):
            return event
        raise
