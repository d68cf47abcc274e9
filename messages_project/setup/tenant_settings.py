"""Writes a tenant's own settings. If it was made from a template, they lie over the template's."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.db import transaction

from audiences.configuration import configure_tenant
from audiences.models import Tenant
from messages_project.core.changes import report, report_removals, store
from publications.models import ProvisionedTenant, TenantTemplate


def overlay(template: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Key by key, and within `categories`, category by category."""
    return {**template, **own, "categories": template.get("categories", {}) | own.get("categories", {})}


def follow_template(made: ProvisionedTenant, keys: Collection[str]) -> list[str]:
    """Joins the caller's transaction, which holds the template's lock. A key that neither gives gets its default."""
    settings, defaults = overlay(made.template.settings, made.settings), Tenant()
    return configure_tenant(made.tenant, {key: settings.get(key, getattr(defaults, key)) for key in keys})


def drop_own_settings(made: ProvisionedTenant, keys: Collection[str]) -> None:
    """Joins the caller's transaction, which holds the template's lock. For these keys it follows its template again."""
    store(made, {"settings": {key: value for key, value in made.settings.items() if key not in keys}})
    follow_template(made, keys)


def _lock(tenant: Tenant) -> ProvisionedTenant | None:
    """The template's row is the lock for the settings of all its tenants."""
    templates = TenantTemplate.objects.select_for_update(no_key=True, of=["self"])
    if tenant._state.adding or not templates.filter(provisionedtenant__tenant=tenant).first():
        return None
    return ProvisionedTenant.objects.select_related("tenant", "template").get(tenant=tenant)


def lock_settings(tenant: Tenant) -> None:
    """For one who reads its settings in order to change them. The template comes first, as for a provisioner."""
    _lock(tenant)
    Tenant.objects.select_for_update(no_key=True).filter(pk=tenant.pk).exists()


@transaction.atomic(savepoint=False)
def set_own_settings(tenant: Tenant, values: Mapping[str, Any]) -> list[str]:
    """Joins the caller's transaction. Takes validated settings as JSON, and returns the names of those it changed."""
    if not (made := _lock(tenant)):
        return configure_tenant(tenant, values)
    own = made.settings | dict(values)
    newly_own = {key for key in values if own[key] != made.settings.get(key)}
    store(made, {"settings": own})
    changed = newly_own.union(follow_template(made, values))
    tenant.refresh_from_db()
    return [key for key in values if key in changed]


def apply_tenant(key: str, values: Mapping[str, Any]) -> Iterator[str]:
    tenant = Tenant.objects.filter(key=key).first() or Tenant(key=key)
    is_new, before = tenant._state.adding, {name: getattr(tenant, name) for name in values}
    yield from report(tenant, set_own_settings(tenant, values), is_new=is_new)
    if not is_new:
        yield from report_removals(tenant, before, {name: getattr(tenant, name) for name in values})
