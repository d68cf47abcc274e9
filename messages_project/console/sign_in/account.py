"""An operator's own page, and the changes that they can make to their password and second factor."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from messages_project.console.sign_in import second_factor, sessions
from messages_project.console.sign_in.accounts import has_issuer
from messages_project.console.sign_in.forms import CodeForm, EnrolmentForm, NewPasswordForm, form_page, with_wait
from messages_project.core import clock


def password_user(request: HttpRequest) -> Any:
    if has_issuer(request.user):
        raise PermissionDenied
    return request.user


def _back(request: HttpRequest, level: int, words: str) -> HttpResponse:
    messages.add_message(request, level, words)
    return redirect("admin:account")


def _show(request: HttpRequest, codes: list[str]) -> HttpResponse:
    onward = reverse("admin:account")
    return form_page(request, "recovery_codes", None, title="Save your recovery codes", codes=codes, next=onward)


def account(request: HttpRequest) -> HttpResponse:
    user: Any = request.user
    context = {"roles": user.roles.prefetch_related("tenants"), "is_required": settings.SECOND_FACTOR_REQUIRED}
    return form_page(request, "account", None, title="Your account", ends=request.session.get_expiry_date(), **context)


@sensitive_post_parameters()
def change_password(request: HttpRequest) -> HttpResponse:
    form = NewPasswordForm(request, user := password_user(request))
    if not form.is_valid():
        context = admin.site.each_context(request) | {"form": form, "title": "Password change"}
        return with_wait(TemplateResponse(request, "registration/password_change_form.html", context), form)
    form.store()
    update_session_auth_hash(request, user)
    return redirect("admin:password_change_done")


@sensitive_post_parameters()
def add_factor(request: HttpRequest) -> HttpResponse:
    user = password_user(request)
    if not hasattr(user, "second_factor"):
        form = EnrolmentForm(request, user, asks_password=True)
        if not form.is_valid():
            return form_page(request, "enrol", form, title="Set up a second factor")
        if enrolled := second_factor.enrol(user, form.app_key, form.step, clock.now()):
            sessions.note_factor(request, enrolled[0])
            return _show(request, enrolled[1])
    words = "You already have a second factor. If you did not save its recovery codes, make new ones."
    return _back(request, messages.WARNING, words)


@sensitive_post_parameters()
def renew_codes(request: HttpRequest) -> HttpResponse:
    user = password_user(request)
    if not hasattr(user, "second_factor"):
        return _back(request, messages.WARNING, "You have no second factor.")
    form = CodeForm(request, user, asks_password=True)
    if form.is_valid():
        return _show(request, second_factor.renew_codes(user.second_factor))
    effect = "The codes that you have now will stop working."
    return form_page(request, "prove", form, title="Make new recovery codes", effect=effect, button="Make new codes")


@sensitive_post_parameters()
def remove_factor(request: HttpRequest) -> HttpResponse:
    user, is_required = password_user(request), settings.SECOND_FACTOR_REQUIRED
    if not hasattr(user, "second_factor"):
        return _back(request, messages.WARNING, "You have no second factor.")
    form = CodeForm(request, user, asks_password=True)
    if not form.is_valid():
        then = "You must then set up another." if is_required else "Your password alone will then log you in."
        effect = f"Your app’s codes and your recovery codes will stop working. {then}"
        return form_page(request, "prove", form, title="Remove your second factor", effect=effect, button="Remove it")
    second_factor.remove(user.second_factor)
    if is_required:
        sessions.stop_halfway(request, user)
        return redirect("admin:second_step")
    sessions.note_factor(request, None)
    return _back(request, messages.SUCCESS, "Your second factor is removed.")
