"""The pages that sign a person in and out."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_protect

from audiences.identity.oidc import SignInFailed
from audiences.models import Person
from inbox.frame import READ, notice, page
from inbox.languages import remember_language, speaking_to
from inbox.sign_in import oidc, sessions
from inbox.sign_in.one_time_links import find_link, hash_of, is_on_this_site, use_link
from inbox.sign_in.visitors import (
    admit,
    ask_to_sign_in,
    calls_issuer,
    explain_deactivation,
    explain_failure,
    for_visitors,
    see_other,
    send_to_sign_in,
    tenant_of_visitor,
)
from messages_project.core import clock

# The link that began a session, and where it led.
_ENTERED_BY = "entered_by"


@page(*READ, "POST", checks_csrf=False)
@for_visitors
def one_time_link(request: HttpRequest, secret: str) -> HttpResponse:
    """The second half of a double click may come with the first one's session, and so with an outdated CSRF token."""
    link_hash, target = request.session.get(_ENTERED_BY, ("", ""))
    if request.method == "POST" and link_hash == hash_of(secret) and sessions.person_of(request.session):
        return see_other(target)
    return _offer_or_use(request, secret)


@csrf_protect
def _offer_or_use(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the button uses the link up, so a mail scanner that opens it does not."""
    if request.method == "POST":
        if link := use_link(secret, browser=request.META.get("CSRF_COOKIE", ""), now=clock.now()):
            response = admit(request, link.person, link.next)
            request.session[_ENTERED_BY] = (hash_of(secret), link.next)
            return response
    elif link := find_link(secret, now=clock.now()):
        with speaking_to(request, link.person.tenant, link.person.own_language):
            return render(request, "inbox/sign_in.html", {"tenant": link.person.tenant, "person": link.person})

    heading, tenant = _("This link has expired or has been used"), tenant_of_visitor(request)
    if sessions.person_of(request.session):
        onward = (_("Go to your inbox"), reverse("inbox"))
        return notice(request, 410, heading, _("You are still signed in."), tenant=tenant, link=onward)
    return ask_to_sign_in(request, 410, heading, tenant)


@page(*READ)
@for_visitors
@calls_issuer
def sign_in(request: HttpRequest) -> HttpResponse:
    target = request.GET.get("next", "")
    return send_to_sign_in(request, tenant_of_visitor(request), target if is_on_this_site(target) else reverse("inbox"))


@page("GET")
@for_visitors
@calls_issuer
def oidc_callback(request: HttpRequest) -> HttpResponse:
    begun = oidc.pending(request)
    if begun is None:
        return ask_to_sign_in(request, 400, _("This sign-in has expired"), tenant_of_visitor(request))
    issuer, tenant, target = begun
    try:
        caller = oidc.finish(request, issuer)
    except SignInFailed as failure:
        return explain_failure(request, failure, tenant, target)
    return admit(request, Person.objects.get(pk=caller.id), target)


@page("POST")
def sign_out(request: HttpRequest) -> HttpResponse:
    person, response = sessions.last_holder(request.session), see_other(reverse("signed-out"))
    sessions.sign_out(request.session)
    return remember_language(request, response, person.own_language, renew=True) if person else response


@page(*READ)
@for_visitors
def signed_out(request: HttpRequest) -> HttpResponse:
    """A page of its own, since the inbox would send them to an issuer that signs them straight back in."""
    if sessions.person_of(request.session):
        return see_other(reverse("inbox"))
    tenant = tenant_of_visitor(request)
    if sessions.is_deactivated(request.session):
        return explain_deactivation(request, 200, tenant, reverse("inbox"))
    heading = _("You have signed out") if sessions.has_signed_out(request.session) else _("Your session has ended")
    return ask_to_sign_in(request, 200, heading, tenant)
