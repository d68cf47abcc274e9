"""The forms that take a password or a code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import segno
from django import forms
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm, AdminPasswordChangeForm
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.utils.safestring import SafeString, mark_safe

from messages_project.console.sign_in import second_factor, sessions
from messages_project.console.sign_in.accounts import has_issuer
from messages_project.console.sign_in.throttle import TooManyTries, password_limits, throttled
from messages_project.core import clock
from messages_project.core.audit_log.recording import record


class GuessForm(forms.Form):
    retry_after = 0

    @contextmanager
    def guessing(self, request: HttpRequest, name: str, failure: str) -> Iterator[None]:
        """Records a wrong guess. A throttled one is not recorded, or a stranger could fill the log."""
        try:
            yield
        except TooManyTries as refusal:
            self.retry_after = refusal.retry_after
            raise
        except ValidationError:
            # People type passwords into the name field, so only an account's name is kept.
            user = User.objects.filter(username=name).first()
            sessions.record_failure(request, user, failure if user else "unknown name")
            raise

    @contextmanager
    def guessing_password(self, request: HttpRequest, name: str) -> Iterator[None]:
        with self.guessing(request, name, "password refused"), throttled(password_limits(request, name)):
            yield


def form_page(request: HttpRequest, template: str, form: GuessForm | None, **context: Any) -> TemplateResponse:
    context = admin.site.each_context(request) | {"form": form} | context
    return with_wait(TemplateResponse(request, f"sign_in/{template}.html", context), form)


def with_wait(response: TemplateResponse, form: GuessForm | None) -> TemplateResponse:
    if form and form.is_bound and form.errors and form.retry_after:
        response.status_code, response.headers["Retry-After"] = 429, form.retry_after
    return response


class PasswordForm(GuessForm, AdminAuthenticationForm):
    request: HttpRequest
    error_messages = AdminAuthenticationForm.error_messages | {
        "invalid_login": "That name and password do not match an account. Both are case-sensitive."
    }

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            with self.guessing_password(self.request, self.cleaned_data["username"]):
                super().clean()
        return self.cleaned_data

    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if has_issuer(user):
            raise self.get_invalid_login_error()


class NewPasswordForm(GuessForm, AdminPasswordChangeForm):
    def __init__(self, request: HttpRequest, user: User) -> None:
        super().__init__(user, request.POST if request.method == "POST" else None)
        self.request = request

    def clean_old_password(self) -> str:
        with self.guessing_password(self.request, self.user.get_username()):
            return super().clean_old_password()

    @transaction.atomic(durable=True)
    def store(self) -> None:
        """Only the password, or this could undo a deactivation made meanwhile."""
        self.save(commit=False).save(update_fields=["password"])
        record("user.password_changed", self.user)


class CodeForm(GuessForm):
    """The second step of signing in. Its subclasses ask for the password too, unless that was the first step."""

    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    code = forms.CharField(
        max_length=64,
        help_text="The six digits from your authenticator app, or a recovery code.",
        widget=forms.TextInput({"autocomplete": "one-time-code", "autocapitalize": "none", "spellcheck": "false"}),
    )
    kind_of_code = ""

    def __init__(self, request: HttpRequest, user: Any, *, asks_password: bool) -> None:
        super().__init__(request.POST if request.method == "POST" else None, label_suffix="")
        self.request, self.user = request, user
        if not asks_password:
            del self.fields["password"]

    def clean(self) -> None:
        if not self.errors and "password" in self.fields:
            with self.guessing_password(self.request, self.user.get_username()):
                if not self.user.check_password(self.cleaned_data["password"]):
                    raise ValidationError("That is not your password.")
        if not self.errors:
            self.check_code(self.cleaned_data["code"])

    def check_code(self, code: str) -> None:
        with self.guessing(self.request, self.user.get_username(), "code refused"):
            self.kind_of_code = second_factor.use_code(self.user.second_factor, code, clock.now())


class EnrolmentForm(CodeForm):
    """The key travels in the form, so that it is stored nowhere until it is encrypted, and each tab has its own."""

    key = forms.RegexField(r"^[A-Z2-7]{32}\Z", widget=forms.HiddenInput)
    step = 0

    def __init__(self, request: HttpRequest, user: User, *, asks_password: bool) -> None:
        super().__init__(request, user, asks_password=asks_password)
        self.initial = {"key": second_factor.new_key()}
        self.fields["code"].help_text = "The six digits that the app now shows."
        self.fields["code"].widget.attrs["inputmode"] = "numeric"
        try:
            self.app_key: str = self.fields["key"].clean(self["key"].value())
        except ValidationError:
            raise BadRequest("The form's key is damaged.") from None

    def check_code(self, code: str) -> None:
        self.step = second_factor.step_of(self.app_key, code, clock.now())

    def address(self) -> str:
        return second_factor.address_for_app(self.user, self.app_key)

    def qr_code(self) -> SafeString:
        return mark_safe(segno.make(self.address()).svg_inline(omitsize=True, light="#fff", title="QR code"))

    def key_in_groups(self) -> str:
        return " ".join(self.app_key[start : start + 4] for start in range(0, len(self.app_key), 4))
