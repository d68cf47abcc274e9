"""Which tenants an operator may see, and whether they may change anything."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from audiences.models import Operator, Tenant

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class OperatorScope:
    """What one user of the admin may see and do. Django's own permissions play no part."""

    all_tenants: bool = False
    tenant_ids: tuple[int, ...] = ()
    may_write: bool = False

    def covers(self, tenant_path: str | None) -> bool:
        """With no path to a tenant, a row belongs to the whole installation."""
        return self.all_tenants or (tenant_path is not None and bool(self.tenant_ids))

    def confine(self, rows: QuerySet[M], tenant_path: str | None = "tenant") -> QuerySet[M]:
        if self.all_tenants:
            return rows
        return rows.filter(**{f"{tenant_path}__in": self.tenant_ids}) if self.covers(tenant_path) else rows.none()

    def tenants(self) -> QuerySet[Tenant]:
        return self.confine(Tenant.objects.order_by("key"), "pk")

    def ids(self) -> list[int]:
        return list(self.tenants().values_list("pk", flat=True))


def scope_of(request: HttpRequest) -> OperatorScope:
    if "scope" not in vars(request):
        vars(request)["scope"] = _read_scope(request.user)
    scope: OperatorScope = vars(request)["scope"]
    return scope


def _read_scope(user: Any) -> OperatorScope:
    if not (user.is_active and user.is_staff):
        return OperatorScope()
    if user.is_superuser:
        return OperatorScope(all_tenants=True, may_write=True)
    operator = Operator.objects.filter(user=user).first()
    if operator is None:
        return OperatorScope()
    return OperatorScope(
        operator.all_tenants, tuple(operator.tenants.values_list("pk", flat=True)), not operator.read_only
    )
