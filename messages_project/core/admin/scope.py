"""The console's roles: what each may do, and in which tenants. Django's own permissions play no part."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet, TextChoices
from django.http import HttpRequest
from django.utils.module_loading import import_string

M = TypeVar("M", bound=Model)


class Permission(StrEnum):
    REPORT = auto()  # Read templates and statistics.
    VIEW = auto()  # Read people, events, messages and settings.
    EDIT = auto()  # Change templates.
    SUPPORT = auto()  # Lift suppressions, send again, and export a person.
    OPERATE = auto()  # Change people and settings, and act on the ledger.
    ADMINISTER = auto()  # Whatever holds a secret, cannot be undone, or could widen someone's reach.


class Role(TextChoices):
    ADMINISTRATOR = "administrator", "Administrator: everything"
    OPERATOR = "operator", "Operator: changes people, templates and settings that hold no secret"
    SUPPORT = "support", "Support: looks people up, lifts suppressions and sends again"
    VIEWER = "viewer", "Viewer: reads what an operator reads"
    EDITOR = "editor", "Editor: changes templates and reads statistics"
    ANALYST = "analyst", "Analyst: reads templates and statistics"


PERMISSIONS: dict[str, set[Permission]] = {
    Role.ADMINISTRATOR: set(Permission),
    Role.OPERATOR: set(Permission) - {Permission.ADMINISTER},
    Role.SUPPORT: {Permission.REPORT, Permission.VIEW, Permission.SUPPORT},
    Role.VIEWER: {Permission.REPORT, Permission.VIEW},
    Role.EDITOR: {Permission.REPORT, Permission.EDIT},
    Role.ANALYST: {Permission.REPORT},
}


class Reach(NamedTuple):
    """One of a user's roles, and where they have it."""

    role: str
    all_tenants: bool
    tenant_ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class OperatorScope:
    """The tenants in which a user has one permission."""

    tenant_model: type[Model]
    reaches: tuple[Reach, ...] = ()
    permission: Permission = Permission.VIEW

    def to(self, permission: Permission) -> "OperatorScope":
        """The same user's scope for another permission."""
        return replace(self, permission=permission)

    @cached_property
    def _granting(self) -> list[Reach]:
        return [each for each in self.reaches if self.permission in PERMISSIONS[each.role]]

    @cached_property
    def all_tenants(self) -> bool:
        return any(each.all_tenants for each in self._granting)

    @cached_property
    def tenant_ids(self) -> tuple[int, ...]:
        return tuple(sorted({pk for each in self._granting for pk in each.tenant_ids}))

    def includes(self, tenant_id: int | None) -> bool:
        """None stands for the whole installation."""
        return self.all_tenants or tenant_id in self.tenant_ids

    def covers(self, tenant_path: str | None) -> bool:
        """With no path to a tenant, a row belongs to the whole installation."""
        return self.all_tenants or (tenant_path is not None and bool(self.tenant_ids))

    def confine(self, rows: QuerySet[M], tenant_path: str | None = "tenant") -> QuerySet[M]:
        if self.all_tenants:
            return rows
        return rows.filter(**{f"{tenant_path}__in": self.tenant_ids}) if self.covers(tenant_path) else rows.none()

    def tenants(self) -> QuerySet[Any]:
        return self.confine(self.tenant_model._default_manager.order_by("key"), "pk")

    def ids(self) -> list[int]:
        return list(self.tenants().values_list("pk", flat=True))


def scope_of(request: HttpRequest, permission: Permission = Permission.VIEW) -> OperatorScope:
    if "scope" not in vars(request):
        vars(request)["scope"] = import_string(settings.OPERATOR_SCOPE)(request.user)
    scope: OperatorScope = vars(request)["scope"]
    return scope.to(permission)
