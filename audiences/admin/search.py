"""Finds the people whom an operator means, among their own tenants."""

from django.http import HttpRequest

from audiences.finding import with_any_address, with_id
from messages_project.core.admin.scope import scope_of


def people_matching(request: HttpRequest, id_or_address: str) -> list[int]:
    tenants = scope_of(request).ids()
    return list({*with_id(tenants, id_or_address), *with_any_address(tenants, id_or_address)})
