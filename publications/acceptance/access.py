"""The one place that decides what a publisher may publish, read and retract."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Case, F, When

from audiences.models import Tenant
from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Forbidden, Invalid, NotFound
from messages_project.core.validation import CONTROL_CHARACTERS
from messages_project.core.web.callers import PublisherCaller
from publications.configuration import BroadcastPermit
from publications.events import Event
from publications.models import Enrollment, Publication, Publisher, Subscriber
from publications.schemas import Identity


@dataclass(frozen=True)
class Permission:
    """The right to publish one event, and what follows from it."""

    tenant_id: int | None
    subscriber_id: int | None
    sees_delivery: bool
    may_retract: bool
    broadcast_to: list[int] | None = None
    # If its tenant refuses unknown categories: the known ones, as of a moment ago.
    known_types: Collection[str] | None = None


@briefly_cached
def _permission_to_publish(publisher_id: int, source: str, tenant_key: str) -> Permission:
    found = Enrollment.objects.filter(publisher=publisher_id, source=source, tenant__key=tenant_key)
    known_types = Case(When(tenant__unknown_categories="refuse", then=F("tenant__categories")))
    enrollments = list(found.annotate(known_types=known_types).order_by("from_template"))
    capabilities = {capability for enrollment in enrollments for capability in enrollment.capabilities}
    if "publish" not in capabilities:
        raise Forbidden(
            f"This publisher is not enrolled to `publish` for the source {source} in the tenant {tenant_key}. "
            "Check both, or add the enrollment to the set-up file."
        )
    subscriber_id = next((each.subscriber_id for each in enrollments if each.subscriber_id), None)
    return Permission(
        tenant_id=enrollments[0].tenant_id,
        subscriber_id=subscriber_id,
        sees_delivery="receipt" in capabilities,
        may_retract="retract" in capabilities,
        known_types=enrollments[0].known_types,
    )


def _broadcast_permit(caller: PublisherCaller, source: str) -> BroadcastPermit:
    stored = Publisher.objects.values_list("broadcast", flat=True).get(pk=caller.id)
    if stored and source in (permit := BroadcastPermit.model_validate(stored)).sources:
        return permit
    raise Forbidden(f"{caller.name} may not broadcast from the source {source}. Add it under `broadcast`.")


def _permission_to_broadcast(caller: PublisherCaller, event: Event) -> Permission:
    permit, wanted = _broadcast_permit(caller, event.source), event.data.get("tenants", [])
    if permit.tenants != "all" and (wanted == "all" or not set(wanted) <= set(permit.tenants)):
        raise Forbidden(f"{caller.name} may broadcast only to the tenants in its set-up. List those that you mean.")
    tenants = Tenant.objects.all() if wanted == "all" else Tenant.objects.filter(key__in=wanted)
    ids = dict(tenants.values_list("key", "pk"))
    for position, key in enumerate([] if wanted == "all" else wanted):
        if key not in ids:
            raise Invalid.at("data", "tenants", position, detail=f"There is no tenant {key}. Remove it.")
    subscriber = Subscriber.objects.filter(name=permit.subscriber).first() if permit.subscriber else None
    return Permission(
        tenant_id=None,
        subscriber_id=subscriber.pk if subscriber else None,
        sees_delivery=True,
        may_retract=True,
        broadcast_to=None if event.is_amendment else sorted(ids.values()),
    )


def permission_for(caller: PublisherCaller, event: Event) -> Permission:
    if event.tenant is None:
        return _permission_to_broadcast(caller, event)
    return _permission_to_publish(caller.id, event.source, event.tenant)


def publishers_of(source: str, tenant_id: int) -> list[int]:
    enrollments = Enrollment.objects.filter(tenant=tenant_id, source=source, capabilities__contains=["publish"])
    return list(enrollments.values_list("publisher", flat=True))


def access_files(caller: PublisherCaller, tenant_key: str) -> int:
    """The id of a tenant in which it may publish, from any source. An unknown one is refused like any other."""
    enrollments = Enrollment.objects.filter(publisher=caller.id, capabilities__contains=["publish"])
    tenants = enrollments.filter(tenant__key=tenant_key).values_list("tenant", flat=True)
    if CONTROL_CHARACTERS.search(tenant_key) or (tenant_id := tenants.first()) is None:
        raise Forbidden(f"{caller.name} is not enrolled to `publish` in this tenant. Add that to the set-up file.")
    return tenant_id


def _find(caller: PublisherCaller, identity: Identity, *, own_only: bool) -> Publication | None:
    found = Publication.objects.filter(source=identity.source, event_id=identity.id)
    if own_only:
        found = found.filter(publisher=caller.id)
    return found.select_related("tenant").only("source", "event_id", "tenant__key").first()


def is_enrolled(caller: PublisherCaller, capability: str, source: str, tenant_id: int | None = None) -> bool:
    """With no tenant: in any."""
    enrollments = Enrollment.objects.filter(publisher=caller.id, source=source, capabilities__contains=[capability])
    return (enrollments.filter(tenant=tenant_id) if tenant_id else enrollments).exists()


def access_publication(caller: PublisherCaller, identity: Identity, capability: str) -> Publication:
    """A publication outside the caller's enrollments is the same as one that does not exist."""
    if not is_enrolled(caller, capability, identity.source):
        raise Forbidden(f"{caller.name} is not enrolled with `{capability}` for the source {identity.source}.")
    found = _find(caller, identity, own_only=capability == "retract")
    if not (found and found.tenant_id and is_enrolled(caller, capability, identity.source, found.tenant_id)):
        raise NotFound("No publication of yours has this source and id.")
    return found


def access_broadcast(caller: PublisherCaller, identity: Identity, capability: str) -> Publication:
    permit = _broadcast_permit(caller, identity.source)
    # Another publisher's receipt could name tenants that this one may not know of.
    found = _find(caller, identity, own_only=capability == "retract" or permit.tenants != "all")
    if found is None or found.tenant_id:
        raise NotFound("No broadcast of yours has this source and id.")
    return found
