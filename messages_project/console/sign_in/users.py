"""What the page of users says and allows of how each logs in."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html

from messages_project.console.sign_in import second_factor
from messages_project.console.sign_in.accounts import has_issuer
from messages_project.console.sign_in.forms import form_page
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.display import links, page_url
from messages_project.core.audit_log.recording import record

_OF_ISSUER = ["logs_in_with", "subject", "first_name", "last_name", "email", "reach", "last_login"]


class SignInUserAdmin(ScopedAdmin[User], UserAdmin[User]):
    """An issuer's account can only be shut out. All else about it follows the claims."""

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if has_issuer(obj):
            about = "Its issuer manages this account, and sets its details and roles each time that it logs in."
            return [(None, {"fields": _OF_ISSUER, "description": about}), ("Access", {"fields": ["is_active"]})]
        return super().get_fieldsets(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        return _OF_ISSUER if has_issuer(obj) else super().get_readonly_fields(request, obj)

    def get_inlines(self, request: HttpRequest, obj: User | None) -> Any:
        return [] if has_issuer(obj) else super().get_inlines(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return settings.CONSOLE_PASSWORDS and super().has_add_permission(request)

    def get_urls(self) -> list[Any]:
        reset = self.admin_site.admin_view(self.reset_factor)
        return [path("<int:pk>/second-factor/", reset, name="auth_user_reset_factor"), *super().get_urls()]

    @transaction.atomic
    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if not settings.CONSOLE_PASSWORDS or has_issuer(self.get_object(request, id)):
            raise PermissionDenied
        response = super().user_change_password(request, id, form_url)
        if response.status_code == 302 and response["Location"] != request.get_full_path():
            record("user.password_changed", User.objects.get(pk=id))
        return response

    def reset_factor(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        user = self.access(request, str(pk))
        if user == request.user:  # Their own takes proof.
            return redirect("admin:remove_factor")
        factor, back = getattr(user, "second_factor", None), page_url(user)
        if factor is None:
            messages.warning(request, f"{user} has no second factor.")
        elif request.method != "POST":
            context = {"account": user, "back": back, "is_required": settings.SECOND_FACTOR_REQUIRED}
            return form_page(request, "reset", None, title=f"Reset the second factor of {user}", **context)
        elif request.POST.get("factor") != str(factor.pk):
            messages.warning(request, f"{user} has set up another since you opened that page. Nothing was changed.")
        else:
            second_factor.remove(factor)
            messages.success(request, f"The second factor of {user} is reset.")
        return redirect(back)

    def logs_in_with(self, user: Any) -> str:
        if has_issuer(user):
            issuer = user.sign_on.issuer
            return f"issuer {issuer}" if issuer else "an issuer that has been removed"
        if not settings.CONSOLE_PASSWORDS:
            return "nothing: passwords are off"
        return "password and second factor" if hasattr(user, "second_factor") else "password"

    def subject(self, user: Any) -> str:
        return f"{user.sign_on.sub} at {user.sign_on.iss}"

    @admin.display(description="password")
    def new_password(self, user: User) -> str:
        if not settings.CONSOLE_PASSWORDS:
            return "Passwords are turned off."
        return links({"Set a new password": reverse("admin:auth_user_password_change", args=[user.pk])})

    @admin.display(description="second factor")
    def factor(self, user: User) -> str:
        if not hasattr(user, "second_factor"):
            return "none"
        return format_html("on {}", links({"Reset it": reverse("admin:auth_user_reset_factor", args=[user.pk])}))
