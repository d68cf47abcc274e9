"""Exporting a person, and having them erased."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from audiences.models import Erasure
from messages_project.console.people.access import access_person, name_of, page_about
from messages_project.core import clock
from messages_project.core.admin.confirming import actor_of, done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.problems import NotFound
from messages_project.privacy.erasure_requests import request_erasure
from messages_project.privacy.export import dossier


def export(request: HttpRequest, pk: int) -> HttpResponse:
    person = access_person(request, pk, Permission.SUPPORT)
    if request.method != "POST":
        return redirect(page_url(person))
    try:
        held = dossier(person.tenant, person.external_id, hides_secrets=True)
    except NotFound:
        raise Http404 from None
    name = f"{person.tenant.key}-{slugify(person.external_id)[:100] or 'person'}.json"
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(held.model_dump_json(indent=2, by_alias=True), "application/json", headers=headers)


def erase(request: HttpRequest, pk: int) -> HttpResponse:
    person = access_person(request, pk, Permission.ADMINISTER)
    if request.method != "POST" and not person.erasure:
        return page_about(request, person, "erase", title=f"Erase {name_of(person)}?")
    try:
        by = actor_of(request)
        erasure = person.erasure or request_erasure(person.tenant, person.external_id, by=by, now=clock.now())
    except NotFound:
        raise Http404 from None
    return redirect(f"{page_url(person)}?erasure={erasure.pk}")


def finished_erasure(request: HttpRequest) -> HttpResponse | None:
    """The page of someone who is being erased names the erasure, which is all that there is to show afterwards."""
    with suppress(KeyError, ValidationError):
        for erasure in scope_of(request).confine(Erasure.objects.filter(pk=request.GET["erasure"], person=None)):
            return done(request, "They have been erased. Only this record of the request is left.", page_url(erasure))
    return None
