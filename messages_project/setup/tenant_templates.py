"""Tenants that a provisioner makes with one call, and that follow their template afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from audiences.configuration import TenantSettings, configure_tenant
from audiences.models import Tenant
from messages_project.core.changes import assign, report, report_removals
from messages_project.core.problems import Fault, Forbidden, IdentityConflict, Invalid, Location, NotFound
from messages_project.core.validation import Name, Shape
from messages_project.core.web.callers import PublisherCaller
from messages_project.setup.tenant_settings import drop_own_settings, follow_template, overlay, set_own_settings
from publications.configuration import (
    EnrollmentTerms,
    GrantTerms,
    look_up,
    match_permits,
    permit_values,
)
from publications.models import Enrollment, Grant, ProvisionedTenant, Publisher, TenantTemplate
from publications.models.configuration import USUALLY_OVERRIDABLE


class TemplateEnrollment(EnrollmentTerms):
    publisher: Name


class TemplateGrant(GrantTerms):
    publisher: Name


class TemplateSetup(Shape):
    provisioners: list[Name] = []
    settings: TenantSettings = TenantSettings()
    overridable: list[Name] = USUALLY_OVERRIDABLE
    enrollments: list[TemplateEnrollment] = []
    grants: list[TemplateGrant] = []


class _Permits:
    """A template's enrollments and grants, with their names looked up once for all its tenants."""

    def __init__(self, template: TenantTemplate) -> None:
        location = ("tenant_templates", template.name)
        enrollments = [TemplateEnrollment.model_validate(each) for each in template.enrollments]
        grants = [TemplateGrant.model_validate(each) for each in template.grants]
        self._enrollments = self._resolve(enrollments, (*location, "enrollments"))
        self._grants = self._resolve(grants, (*location, "grants"))

    @staticmethod
    def _resolve(
        listed: Sequence[TemplateEnrollment | TemplateGrant], location: Location
    ) -> list[tuple[Location, dict[str, Any]]]:
        resolved: dict[tuple[str, str], tuple[Location, dict[str, Any]]] = {}
        for index, terms in enumerate(listed):
            place = (*location, index)
            publisher = look_up(Publisher, terms.publisher, (*place, "publisher"))
            identity = (terms.publisher, getattr(terms, "source", ""))
            if identity in resolved:
                raise Invalid.at(*place, detail="This is listed twice. Join the two entries.")
            resolved[identity] = place, permit_values(terms, publisher, place)
        return list(resolved.values())

    def give_to(self, tenant: Tenant) -> list[str]:
        scope = {"tenant": tenant, "from_template": True}
        return [
            *match_permits(Enrollment, scope, [(at, values | scope) for at, values in self._enrollments]),
            *match_permits(Grant, scope, [(at, values | scope) for at, values in self._grants]),
        ]


def _contents(template: TenantTemplate) -> dict[str, Any]:
    """With each permit under a name, by which its removal can be reported."""
    return {
        "provisioners": template.provisioners,
        "settings": {"categories": {}} | template.settings,
        "overridable": template.overridable,
        "enrollments": {f"{each['publisher']} for {each['source']}": each for each in template.enrollments},
        "grants": {each["publisher"]: each for each in template.grants},
    }


def apply_template(name: str, setup: TemplateSetup) -> Iterator[str]:
    for index, provisioner in enumerate(setup.provisioners):
        look_up(Publisher, provisioner, ("tenant_templates", name, "provisioners", index))
    locked = TenantTemplate.objects.select_for_update(no_key=True).filter(name=name)
    template = locked.first() or TenantTemplate(name=name)
    is_new, before, contents = template._state.adding, template.settings, _contents(template)
    empty: dict[str, Any] = {"provisioners": [], "settings": {}, "enrollments": [], "grants": []}
    changed = assign(template, empty | {"overridable": setup.overridable} | setup.named())
    permits = _Permits(template)
    yield from report(template, changed, is_new=is_new)
    yield from report_removals(template, contents, _contents(template))

    keys = {key for key in before | template.settings if before.get(key) != template.settings.get(key)}
    followers = template.provisionedtenant_set.select_related("tenant").order_by("tenant__key")
    if set(changed) - {"provisioners", "overridable"} and followers:
        for follower in followers:
            follow_template(follower, keys)
            if {"enrollments", "grants"}.intersection(changed):
                permits.give_to(follower.tenant)
        yield f"updated the {len(followers):,} tenants made from {template}"


def provisioned_for(caller: PublisherCaller) -> QuerySet[ProvisionedTenant]:
    templates = TenantTemplate.objects.filter(provisioners__contains=[caller.name])
    if not templates.exists():
        raise Forbidden(f"{caller.name} is not a provisioner of any tenant template.")
    return ProvisionedTenant.objects.filter(template__in=templates).select_related("tenant", "template")


def access_provisioned(caller: PublisherCaller, key: str) -> ProvisionedTenant:
    if found := provisioned_for(caller).filter(tenant__key=key).first():
        return found
    raise NotFound("No tenant with this key was made from a template of yours.")


def _barred_addresses(template: TenantTemplate, key: str, categories: Mapping[str, Any]) -> Iterator[Location]:
    """A category's needs the same leave as the tenant's own. Repeating what an operator has set needs none."""
    for member in ("mail_from", "reply_to"):
        given = {name: each[member] for name, each in categories.items() if each.get(member)}
        if given and member not in template.overridable:
            held = Tenant.objects.filter(key=key, provisionedtenant__template=template).values_list("categories")
            known = [template.settings.get("categories", {}), *(each for (each,) in held)]
            for name, address in given.items():
                if all(each.get(name, {}).get(member) != address for each in known):
                    yield "categories", name, member


def _check_overrides(template: TenantTemplate, tenant_key: str, overrides: Mapping[str, Any]) -> None:
    barred: list[Location] = [(key,) for key in overrides if key not in template.overridable]
    if barred := barred or list(_barred_addresses(template, tenant_key, overrides.get("categories", {}))):
        allowed = ", ".join(template.overridable) or "nothing"
        detail = f"The template {template} keeps this to itself. Leave it out. Its `overridable` lists: {allowed}."
        raise Invalid(Fault(("settings", *place), detail) for place in barred)


@transaction.atomic(durable=True)
def provision(
    caller: PublisherCaller, key: str, name: str, details: Mapping[str, Any], overrides: Mapping[str, Any] | None
) -> bool:
    """Owns its transaction. Returns whether the tenant is new.

    `details` are its name and zone, which need no leave from the template. `overrides` replace the earlier ones.
    """
    # The lock keeps a change of the template from missing a tenant that is being made.
    templates = TenantTemplate.objects.select_for_update(no_key=True)
    template = templates.filter(name=name, provisioners__contains=[caller.name]).first()
    if template is None:
        raise Forbidden(f"{caller.name} is not a provisioner of a template named {name}.")
    _check_overrides(template, key, overrides or {})
    own = {**(overrides or {}), **details}

    if made := ProvisionedTenant.objects.filter(tenant__key=key, template=template).first():
        if overrides is not None:
            drop_own_settings(made, set(template.overridable) - own.keys() - {"name", "timezone"})
        set_own_settings(made.tenant, own)
        return False
    try:
        configure_tenant(tenant := Tenant(key=key), overlay(template.settings, own))
    except IntegrityError:
        raise IdentityConflict("A tenant with this key was made another way. Choose another key.") from None
    ProvisionedTenant.objects.create(tenant=tenant, template=template, settings=own)
    _Permits(template).give_to(tenant)
    return True
