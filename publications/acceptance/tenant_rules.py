"""What a tenant's settings ask of an event: `link_schemes`, `unknown_categories`, and a `reply_to` like its own."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches

from django.db.models import QuerySet

from audiences.models import Tenant
from audiences.names import sender
from messages_project.core.problems import Fault, Invalid
from publications.acceptance.access import Permission
from publications.content.measuring import check_markdown
from publications.events import Event, app_schemes
from publications.models import Delivery, Publication


def is_stored(event: Event) -> bool:
    """Its identity is taken, so it is a replay or a conflict."""
    return Publication.objects.filter(source=event.source, event_id=event.id).exists()


def tenants_reached(event: Event, permission: Permission) -> list[int]:
    if permission.tenant_id:
        return [permission.tenant_id]
    original = Delivery.objects.filter(publication__source=event.source, publication__event_id=event.replaces)
    return permission.broadcast_to or original.values_list("tenants", flat=True).first() or []


def _cure(scheme: str, tenants: QuerySet[Tenant]) -> str | None:
    if not tenants.exists():
        return "Give an http or https link, since this broadcast names no tenants."
    if lacking := tenants.exclude(link_schemes__contains=[scheme]).order_by("key").first():
        return f"Give an http or https link, or add `{scheme}` to the `link_schemes` of the tenant {lacking.key}."
    return None


def _link_faults(event: Event, tenants: QuerySet[Tenant]) -> list[Fault]:
    schemes = app_schemes(event.data)
    cures = {scheme: _cure(scheme, tenants) for scheme in set(schemes.values())}
    return [Fault(location, cure) for location, scheme in schemes.items() if (cure := cures[scheme])]


def _category_faults(event: Event, tenants: QuerySet[Tenant]) -> list[Fault]:
    """An amendment reaches nobody by its own type."""
    strict = tenants.filter(unknown_categories="refuse").exclude(categories__has_key=event.type)
    if event.is_amendment or not (refusing := strict.order_by("key").first()):
        return []
    close = get_close_matches(event.type, refusing.categories, n=1)
    cure = f"Give {close[0]}, if you meant that" if close else "Mend the type"
    detail = f"The tenant {refusing.key} refuses unknown categories. {cure}, or add this one to its `categories`."
    return [Fault(("type",), detail)]


def _reply_faults(event: Event) -> list[Fault]:
    try:
        sender(event.data.get("reply_to", ""))
    except ValueError:  # Its words quote the address, and a refusal from the broker is never erased.
        detail = "Give one mail address with only ASCII before its @, such as Support <help@example.org>."
        return [Fault(("data", "reply_to"), detail)]
    return []


def faults_by_settings(event: Event, tenant_ids: list[int]) -> list[Fault]:
    tenants = Tenant.objects.filter(pk__in=tenant_ids)
    return _category_faults(event, tenants) + _link_faults(event, tenants) + _reply_faults(event)


def check_tenant_rules(event: Event, permission: Permission) -> None:
    """A replay passes, whatever the settings have become. Web links and a type that is fine cost no query."""
    is_fine = permission.known_types is None or event.type in permission.known_types
    if permission.tenant_id and is_fine and not app_schemes(event.data) and not _reply_faults(event):
        return
    faults = faults_by_settings(event, tenants_reached(event, permission))
    if faults and not is_stored(event):
        raise Invalid(faults)


def with_link_schemes(event: Event, tenant_ids: Callable[[], list[int]]) -> Event:
    """Checks its Markdown. A link in that which a tenant does not allow stays text, and refuses nothing."""
    if not (schemes := check_markdown(event)):
        return event
    tenants = Tenant.objects.filter(pk__in=tenant_ids())
    # A body can name thousands, so they are not looked up one by one.
    allowed = [set(each) for each in tenants.values_list("link_schemes", flat=True).distinct()]
    return replace(event, link_schemes=sorted(schemes.intersection(*allowed)) or None) if allowed else event
