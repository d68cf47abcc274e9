"""The pages that are open to someone who is not signed in."""

import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_http_methods

from audiences.identity import oidc
from audiences.models import Issuer
from messages_project.console.sign_in import second_factor, sessions
from messages_project.console.sign_in.accounts import follow_claims
from messages_project.console.sign_in.claims import claim_at, text_of
from messages_project.console.sign_in.forms import CodeForm, EnrolmentForm, PasswordForm, form_page
from messages_project.console.sign_in.throttle import TooManyTries, count_try, sign_on_limits
from messages_project.core import clock

logger = logging.getLogger(__name__)

_NO_ROLE = "That account has no role in this console. Ask an administrator for access."
_DEACTIVATED = "That account has been deactivated here. Ask an administrator if you need it back."


def _url(name: str, target: str, **query: str) -> str:
    return f"{reverse(f'admin:{name}')}?{urlencode(query | {'next': target})}"


def _issuers() -> QuerySet[Issuer]:
    return Issuer.objects.filter(kind=Issuer.Kind.OPERATORS).order_by("name")


def _login_page(request: HttpRequest, target: str, form: PasswordForm | None = None, **context: Any) -> HttpResponse:
    # Links, since the policy lets no form lead to another site. They name the host to which the issuer sends back.
    links = {each.name: settings.BASE_URL + _url("sign_on", target, issuer=each.name) for each in _issuers()}
    shown = (form or PasswordForm(request, label_suffix="")) if settings.CONSOLE_PASSWORDS else None
    return form_page(request, "login", shown, title="Log in", issuers=links, next=target, **context)


def _refuse(request: HttpRequest, status: int, refusal: str, target: str) -> HttpResponse:
    response = _login_page(request, target, refusal=refusal)
    response.status_code = status
    return response


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def login(request: HttpRequest) -> HttpResponse:
    target = sessions.target_of(request)
    if request.method != "POST":
        is_in = admin.site.has_permission(request)
        return HttpResponseRedirect(target) if is_in else _login_page(request, target)
    if not settings.CONSOLE_PASSWORDS:
        return _refuse(request, 403, "This console takes no passwords.", target)
    form = PasswordForm(request, request.POST, label_suffix="")
    if not form.is_valid():
        return _login_page(request, target, form)
    return after_password(request, form.get_user(), target)


def after_password(request: HttpRequest, user: User, target: str) -> HttpResponse:
    if hasattr(user, "second_factor") or settings.SECOND_FACTOR_REQUIRED:
        sessions.stop_halfway(request, user)
        return HttpResponseRedirect(_url("second_step", target))
    sessions.begin_by_password(request, user)
    return HttpResponseRedirect(target)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def second_step(request: HttpRequest) -> HttpResponse:
    """After the password: a code, or the setting up of an app where one is required."""
    user, target = sessions.user_halfway(request), sessions.target_of(request)
    if user is None:
        if not admin.site.has_permission(request):
            return _refuse(request, 400, "That took too long. Log in again.", target)
        return HttpResponseRedirect(target)
    if factor := getattr(user, "second_factor", None):
        form = CodeForm(request, user, asks_password=False)
        form.fields["code"].widget.attrs["autofocus"] = True
        if not form.is_valid():
            return form_page(request, "code", form, title="Enter your code", account=user)
        sessions.begin_by_password(request, user, factor, form.kind_of_code)
        if form.kind_of_code == second_factor.RECOVERY_CODE:
            left = len(factor.recovery_hashes)
            messages.warning(request, f"Recovery codes left: {left}. You can make new ones under Your account.")
        return HttpResponseRedirect(target)
    enrolment = EnrolmentForm(request, user, asks_password=False)
    if not enrolment.is_valid():
        return form_page(request, "enrol", enrolment, title="Set up a second factor", is_required=True)
    if not (enrolled := second_factor.enrol(user, enrolment.app_key, enrolment.step, clock.now())):
        return HttpResponseRedirect(request.get_full_path())
    sessions.begin_by_password(request, user, enrolled[0], second_factor.APP_CODE)
    return form_page(request, "recovery_codes", None, title="Save your recovery codes", codes=enrolled[1], next=target)


def issuer_called(request: HttpRequest) -> Issuer | None:
    """The issuer for which a request to begin or to finish a sign-on will have to wait."""
    if begun := oidc.begun(request, Issuer.Kind.OPERATORS):
        return _issuers().filter(pk=begun["issuer_id"], issuer=begun["iss"]).first()
    return _issuers().filter(name=text_of(request.GET, "issuer")).first()


@require_GET
def sign_on(request: HttpRequest) -> HttpResponse:
    issuer, target = issuer_called(request), sessions.target_of(request)
    if issuer is None:
        return _refuse(request, 404, "That way of logging in is no longer set up.", target)
    # Where a claim needs a scope, that mostly has its name, as `groups` has.
    scope, kept = issuer.roles_claim, {"issuer_id": issuer.pk, "iss": issuer.issuer, "target": target}
    try:
        return HttpResponseRedirect(oidc.begin(request, issuer, reverse("admin:sign_on_callback"), scope, **kept))
    except oidc.SignInFailed as failure:
        return _refuse(request, failure.status, str(failure), target)


def _claims(request: HttpRequest, issuer: Issuer) -> oidc.Claims:
    def suffice(claims: oidc.Claims) -> bool:
        return claim_at(claims, issuer.roles_claim) is not None and "email" in claims

    claims, details = oidc.finish(request, issuer, suffice)
    if text_of(claims, "sub") != claims["sub"] or not 0 < len(claims["sub"]) <= 255:
        raise oidc.SignInFailed(403, "The sign-in service did not name your account in a way that can be stored.")
    # Under the claim's whole name, since the two may each hold a part of one nested object.
    found = (claim_at(each, issuer.roles_claim) for each in (claims, details))
    return details | claims | {issuer.roles_claim: next((claim for claim in found if claim is not None), None)}


@require_GET
def sign_on_callback(request: HttpRequest) -> HttpResponse:
    begun, issuer = oidc.begun(request, Issuer.Kind.OPERATORS), issuer_called(request)
    if not (begun and issuer):
        if admin.site.has_permission(request):  # They have gone Back.
            return HttpResponseRedirect(reverse("admin:index"))
        return _refuse(request, 400, "That took too long, or began in another browser. Log in again.", "")
    try:
        claims = _claims(request, issuer)
    except oidc.SignInFailed as failure:
        with suppress(TooManyTries):  # Anyone can fail in this way, and must not fill the log.
            count_try(sign_on_limits(request))
            sessions.record_failure(request, None, "not confirmed", issuer=issuer.name)
        return _refuse(request, failure.status, str(failure), begun["target"])
    account = follow_claims(issuer, claims)
    if account and account.matched and account.user.is_active:
        sessions.begin_by_issuer(request, account.user, issuer.name)
        return HttpResponseRedirect(begun["target"])
    user = account.user if account else None
    if user and not user.is_active:
        reason, refusal = "deactivated", _DEACTIVATED
    else:
        reason, refusal, values = "no role", _NO_ROLE, claims[issuer.roles_claim]
        logger.warning("The issuer %s has no role for %s, whose claim is %.500r", issuer, claims["sub"], values)
    sessions.record_failure(request, user, reason, issuer=issuer.name, sub=claims["sub"])
    return _refuse(request, 403, refusal, begun["target"])
