"""The one way in which a page of the console gets at a person."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse

from audiences.models import Person
from messages_project.core.admin.scope import Permission, scope_of


def access_person(request: HttpRequest, pk: int, permission: Permission = Permission.VIEW) -> Person:
    """Someone in a tenant that the operator cannot see is the same as someone who does not exist."""
    allowed = scope_of(request, permission)
    if not allowed.covers("tenant"):
        raise PermissionDenied
    person = get_object_or_404(scope_of(request).confine(Person.objects.select_related("tenant", "erasure")), pk=pk)
    if not allowed.includes(person.tenant_id):
        raise PermissionDenied
    return person


def name_of(person: Person) -> str:
    return person.name or person.external_id


def page_about(request: HttpRequest, person: Person, template: str, **context: Any) -> HttpResponse:
    may_here = {each: scope_of(request, each).includes(person.tenant_id) for each in Permission}
    common = {"opts": Person._meta, "person": person, "name": name_of(person), "may_here": may_here}
    return TemplateResponse(request, f"people/{template}.html", admin.site.each_context(request) | common | context)
