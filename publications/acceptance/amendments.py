"""What a correction or a resolution must satisfy beyond its shape. A replay is not asked."""

from collections.abc import Sequence
from dataclasses import replace

from messages_project.core.problems import Forbidden, Invalid
from messages_project.core.web.callers import PublisherCaller
from publications.acceptance.access import Permission
from publications.events import Event
from publications.models import Publication


def depends_on(amendment: Event, earlier: Event) -> bool:
    """It corrects that event, or has its id. A template also needs to know the actor and the tenants so far."""
    if "title" not in amendment.data:
        may_change_actor = amendment.replaces and earlier.replaces and "actor" in earlier.data
        if may_change_actor or (amendment.tenant is None and _resolves(amendment, earlier)):
            return True
    return earlier.id in (amendment.id, amendment.replaces)


def _resolves(amendment: Event, earlier: Event) -> bool:
    return earlier.subject == amendment.subject and earlier.type in amendment.data.get("resolves", ())


def amends_itself(batch: Sequence[Event]) -> bool:
    return any(
        depends_on(event, earlier) or _resolves(event, earlier)
        for place, event in enumerate(batch)
        if event.is_amendment
        for earlier in batch[:place]
    )


def checked_amendment(caller: PublisherCaller, event: Event, permission: Permission) -> Event:
    """Returns it as it is stored: a correction of a correction then `replaces` their common original."""
    if not permission.may_retract:
        raise Forbidden(
            f"To correct or resolve, {caller.name} also needs `retract` for the source {event.source} "
            f"in the tenant {event.tenant}. Add it to the enrollment in the set-up file."
        )
    if event.replaces is None:
        return event

    own = Publication.objects.filter(publisher=caller.id, tenant=permission.tenant_id, source=event.source)
    named = own.filter(event_id=event.replaces).only("type", "subject", "replaces", "pruned_at").first()
    if named is None:
        kind = "publication of yours in this tenant" if event.tenant else "broadcast of yours"
        raise Invalid.at("data", "replaces", detail=f"No {kind} has this source and id. Send the original first.")
    if event.type != named.type:
        raise Invalid.at("type", detail=f"A correction keeps the type of what it replaces. Give {named.type}.")
    # Pruning has taken the subject away, so any will do.
    if event.subject != named.subject and not named.pruned_at:
        cure = f"Give {named.subject}." if named.subject else "That has none, so leave it out."
        raise Invalid.at("subject", detail=f"A correction keeps the subject of what it replaces. {cure}")
    return replace(event, replaces=named.replaces or event.replaces)
