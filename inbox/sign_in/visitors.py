"""Who is reading a page, and where a visitor who is signed out goes to sign in."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import rotate_token
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from audiences.identity.browsers import take_browser
from audiences.identity.oidc import SignInFailed
from audiences.models import Issuer, Person, Tenant
from audiences.routing.cohorts import Cohort, cohort_of
from inbox.frame import READ, View, notice
from inbox.languages import remember_language, remembered_language, speaking_to
from inbox.sign_in import oidc, sessions
from messages_project.core.validation import CONTROL_CHARACTERS
from messages_project.core.web.callers import PersonCaller
from messages_project.core.zones import zone

# Outlives the session, so that a bookmark of the inbox still leads to the right place to sign in.
TENANT_COOKIE = "messages_tenant"


@dataclass(frozen=True)
class Reader:
    caller: PersonCaller
    cohort: Cohort
    name: str

    @classmethod
    def of(cls, caller: PersonCaller) -> "Reader":
        names = Person.objects.values_list("name", "email", "external_id").get(pk=caller.id)
        return cls(caller, cohort_of(caller.id), next(filter(None, names)))

    @property
    def context(self) -> dict[str, Any]:
        return {"reader": self, "tenant": self.cohort.tenant}


def see_other(target: str) -> HttpResponse:
    return HttpResponseRedirect(target, status=303)


def admit(request: HttpRequest, person: Person, target: str) -> HttpResponse:
    take_browser(request, person.pk, person.tenant_id)
    sessions.begin(request.session, person.pk)
    rotate_token(request)
    response = see_other(target)
    response.set_cookie(
        TENANT_COOKIE,
        person.tenant.key,
        max_age=timedelta(days=365),
        path=reverse("inbox"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return remember_language(request, response, person.own_language, renew=True)


def _tenant_with(key: str | None) -> Tenant | None:
    return Tenant.objects.filter(key=key).first() if key and not CONTROL_CHARACTERS.search(key) else None


def tenant_of_visitor(request: HttpRequest) -> Tenant | None:
    """The one that the link names, else the one that this browser last signed in to, else the only one."""
    if key := request.GET.get("tenant") or request.COOKIES.get(TENANT_COOKIE):
        return _tenant_with(key)
    tenants = list(Tenant.objects.all()[:2])
    return tenants[0] if len(tenants) == 1 else None


def calls_issuer(view: View) -> View:
    """Marks a page at which a visitor may have to wait for their sign-in service."""
    vars(view)["calls_issuer"] = True
    return view


def issuer_called_by(view: View, request: HttpRequest) -> Issuer | None:
    if not hasattr(view, "calls_issuer"):
        return None
    if begun := oidc.pending(request):
        return begun[0]
    tenant = tenant_of_visitor(request)
    return oidc.issuer_for(tenant) if tenant and not tenant.sign_in_url else None


def sign_in_button(tenant: Tenant | None, target: str) -> tuple[str, str] | None:
    if tenant and (tenant.sign_in_url or oidc.issuer_for(tenant)):
        return _("Sign in"), f"{reverse('sign-in')}?{urlencode({'tenant': tenant.key, 'next': target})}"
    return None


def ask_to_sign_in(
    request: HttpRequest, status: int, heading: str, tenant: Tenant | None, target: str = ""
) -> HttpResponse:
    if button := sign_in_button(tenant, target or reverse("inbox")):
        text = _("Sign in to see your notifications.")
    else:
        text = _("To sign in, open your notifications from the app that sends them.")
    return notice(request, status, heading, text, tenant=tenant, link=button)


def send_to_sign_in(request: HttpRequest, tenant: Tenant | None, target: str) -> HttpResponse:
    if tenant and tenant.sign_in_url:
        parts = urlsplit(tenant.sign_in_url)
        query = "&".join(filter(None, [parts.query, urlencode({"next": target})]))
        return HttpResponseRedirect(parts._replace(query=query).geturl())
    if tenant and (issuer := oidc.issuer_for(tenant)):
        try:
            return HttpResponseRedirect(oidc.begin(request, issuer, tenant, target))
        except SignInFailed as failure:
            return explain_failure(request, failure, tenant, target)
    return ask_to_sign_in(request, 401, _("You are not signed in"), tenant)


def explain_failure(request: HttpRequest, failure: SignInFailed, tenant: Tenant | None, target: str) -> HttpResponse:
    button = sign_in_button(tenant, target)
    return notice(request, failure.status, _("You could not be signed in"), str(failure), tenant=tenant, link=button)


def explain_deactivation(request: HttpRequest, status: int, tenant: Tenant | None, target: str) -> HttpResponse:
    """The button is for whoever uses this browser next."""
    heading, text = _("Your account has been deactivated"), _("Ask your administrator if you need it back.")
    return notice(request, status, heading, text, tenant=tenant, link=sign_in_button(tenant, target))


def speaking_to_visitor(request: HttpRequest) -> AbstractContextManager[None]:
    """As to whoever is, or last was, signed in here. It falls back to the tenant that they came from."""
    if person := sessions.last_holder(request.session):
        return speaking_to(request, person.tenant, person.own_language)
    return speaking_to(request, tenant_of_visitor(request), remembered_language(request))


def for_visitors(view: View) -> View:
    """For a page that needs no sign-in."""

    @wraps(view)
    def spoken(request: HttpRequest, **arguments: Any) -> HttpResponse:
        with speaking_to_visitor(request):
            return view(request, **arguments)

    return spoken


@for_visitors
def _turn_away(request: HttpRequest) -> HttpResponse:
    tenant = tenant_of_visitor(request)
    # A link from the widget is of whoever is signed in to the app now, who may be someone else.
    if "reader" not in request.GET and sessions.is_deactivated(request.session):
        target = request.get_full_path() if request.method in READ else reverse("inbox")
        return explain_deactivation(request, 401, tenant, target)
    # Neither a form nor the page's script may follow a redirect to another site.
    if request.method not in READ or "X-Requested-With" in request.headers:
        return ask_to_sign_in(request, 401, _("Your session has ended"), tenant)
    return send_to_sign_in(request, tenant, request.get_full_path())


def _change_account(request: HttpRequest, tenant: Tenant) -> HttpResponse:
    """Signs them in afresh, but only once: an issuer that signs them in as before would loop for ever."""
    if "again" in request.GET:
        return ask_to_sign_in(request, 403, _("This link is for another account"), tenant, request.get_full_path())
    return send_to_sign_in(request, tenant, f"{request.get_full_path()}&again=1")


def _refuse_anothers_link(request: HttpRequest, reader: Reader) -> HttpResponse | None:
    named = _tenant_with(request.GET.get("tenant"))
    if named and named.pk != reader.caller.tenant_id:
        # Asked and not redirected: an issuer that signs them in as before would loop for ever.
        return ask_to_sign_in(request, 403, _("This link is for another account"), named, request.get_full_path())
    # The widget's links name their person, since the session may be that of this browser's last user.
    if request.GET.get("reader", str(reader.caller.id)) != str(reader.caller.id):
        return _change_account(request, reader.cohort.tenant)
    return None


def signed_in(view: Callable[..., HttpResponse]) -> View:
    """Passes the view a `Reader`, who is an active member now, and uses their zone and their language."""

    @calls_issuer
    @wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
        caller = sessions.person_of(request.session)
        if caller is None:
            return _turn_away(request)
        reader = Reader.of(caller)
        with (
            timezone.override(zone(reader.cohort.zone)),
            speaking_to(request, reader.cohort.tenant, caller.language, caller.name),
        ):
            response = _refuse_anothers_link(request, reader) or view(request, reader, **arguments)
        return remember_language(request, response, caller.language)

    return checked
