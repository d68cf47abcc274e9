"""The part of the console's site that decides who is let in, and guards every page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache

from messages_project.console.sign_in import account, pages, sessions
from messages_project.core.admin.base import POLICY
from messages_project.core.admin.confirming import actor_of
from messages_project.core.audit_log.recording import acting, record


def guarded(view: Callable[..., HttpResponse]) -> Any:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        given = [text for query in (request.GET, request.POST) for _, values in query.lists() for text in values]
        if any("\x00" in text for text in (request.path, *given)):
            raise BadRequest("PostgreSQL cannot compare text that holds NUL.")
        response = view(request, *args, **kwargs)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return checked


def _recorded(view: Callable[..., HttpResponse]) -> Any:
    @wraps(view)
    def recorded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with acting(actor_of(request), "console"):
            return view(request, *args, **kwargs)

    return recorded


class SignInSite(admin.AdminSite):
    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return guarded(super().admin_view(_recorded(view), cacheable))

    def get_urls(self) -> list[Any]:
        public = {
            "login/second-step/": pages.second_step,
            "oidc/login": pages.sign_on,
            "oidc/callback": pages.sign_on_callback,
        }
        own = {
            "account/": account.account,
            "account/second-factor/": account.add_factor,
            "account/second-factor/remove/": account.remove_factor,
            "account/recovery-codes/": account.renew_codes,
        }
        return [
            *(path(route, guarded(never_cache(view)), name=view.__name__) for route, view in public.items()),
            *(path(route, self.admin_view(view), name=view.__name__) for route, view in own.items()),
            *super().get_urls(),
        ]

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return guarded(never_cache(pages.login))(request)

    def has_permission(self, request: HttpRequest) -> bool:
        return super().has_permission(request) and sessions.still_stands(request)

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return account.change_password(request)

    def password_change_done(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        account.password_user(request)
        return super().password_change_done(request, extra_context)

    def logout(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        if request.method == "POST":
            user: Any = request.user
            record("user.signed_out", user)
        return super().logout(request, extra_context)
