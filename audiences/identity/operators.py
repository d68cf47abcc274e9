"""What a user of the console may see and do."""

from typing import Any

from audiences.models import Operator, Tenant
from messages_project.core.admin.scope import OperatorScope


def scope_of_user(user: Any) -> OperatorScope:
    if not (user.is_active and user.is_staff):
        return OperatorScope(Tenant)
    if user.is_superuser:
        return OperatorScope(Tenant, all_tenants=True, may_write=True)
    operator = Operator.objects.filter(user=user).first()
    if operator is None:
        return OperatorScope(Tenant)
    tenant_ids = tuple(operator.tenants.values_list("pk", flat=True))
    reach = OperatorScope(Tenant, operator.all_tenants, tenant_ids, not operator.read_only)
    return OperatorScope(Tenant, as_editor=reach) if operator.editor else reach
