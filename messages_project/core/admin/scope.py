"""Which tenants an operator may see, and whether they may change anything."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.module_loading import import_string

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class OperatorScope:
    """What one user of the admin may see and do. Django's own permissions play no part."""

    tenant_model: type[Model]
    all_tenants: bool = False
    tenant_ids: tuple[int, ...] = ()
    may_write: bool = False
    # An editor's reach. Their scope is otherwise empty, so every page that does not ask for this is closed to them.
    as_editor: "OperatorScope | None" = None

    @property
    def over_templates(self) -> "OperatorScope":
        return self.as_editor or self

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


def scope_of(request: HttpRequest) -> OperatorScope:
    if "scope" not in vars(request):
        vars(request)["scope"] = import_string(settings.OPERATOR_SCOPE)(request.user)
    scope: OperatorScope = vars(request)["scope"]
    return scope
