"""What a user of the console may see and do."""

from typing import Any

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q

from audiences.models import Operator, Tenant
from messages_project.core.admin.scope import OperatorScope, Reach, Role


def scope_of_user(user: Any) -> OperatorScope:
    if not (user.is_active and user.is_staff):
        return OperatorScope(Tenant)
    if user.is_superuser:
        return OperatorScope(Tenant, (Reach(Role.ADMINISTRATOR, all_tenants=True),))
    tenant_ids = ArrayAgg("tenants", filter=Q(tenants__isnull=False), default=[])
    roles = Operator.objects.filter(user=user).annotate(tenant_ids=tenant_ids)
    return OperatorScope(Tenant, tuple(Reach(each.role, each.all_tenants, tuple(each.tenant_ids)) for each in roles))
