"""Who may use the console. Only superusers manage them, since that would let an operator widen their own reach."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from django.urls import reverse

from audiences.models import Operator
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.display import links
from messages_project.core.admin.forms import EditForm

# An operator's reach takes the place of Django's groups and permissions.
admin.site.unregister([Group, User])


_IN_CHARGE = dict.fromkeys(["is_active", "is_staff", "is_superuser"], True)


class UserForm(EditForm[User], UserChangeForm[User]):
    class Meta:
        help_texts = {
            "is_active": "Untick this to shut them out. Nobody is deleted.",
            "is_staff": "Whether they can sign in to the console.",
            "is_superuser": "They can see and change everything, and manage users. They take no reach.",
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        steps_down = not all(given[flag] for flag in _IN_CHARGE)
        if given["is_active"] and given["is_superuser"] and not given["is_staff"]:
            self.add_error("is_staff", "A superuser needs this to sign in. To shut them out, untick Active.")
        elif steps_down and list(User.objects.filter(**_IN_CHARGE)[:2]) == [self.instance]:
            self.add_error(None, "This is the last superuser. Make someone else a superuser first.")
        return given


class ReachForm(EditForm[Operator]):
    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("all_tenants") and self.cleaned_data.get("tenants"):
            self.add_error("tenants", "Either tick All tenants or name some, but not both.")
        elif self.cleaned_data.get("editor") and not any(map(self.cleaned_data.get, ("all_tenants", "tenants"))):
            self.add_error("tenants", "Whose templates do they edit? Tick All tenants, or name some.")


class ReachFormSet(forms.BaseInlineFormSet[Operator, User, forms.ModelForm[Operator]]):
    def clean(self) -> None:
        super().clean()
        user = self.instance
        for reach in (form.cleaned_data for form in self.forms if not form.cleaned_data.get("DELETE")):
            if user.is_superuser and any(map(reach.get, ("read_only", "editor", "tenants"))):
                raise forms.ValidationError(
                    "A superuser can change everything, whatever their reach says. "
                    "Untick Superuser status, or delete the reach."
                )
            if user.pk and user.is_active and not user.is_staff and (reach.get("all_tenants") or reach.get("tenants")):
                raise forms.ValidationError(
                    "Without Staff status they cannot sign in to use this reach. To shut them out, untick Active."
                )


class ReachInline(admin.StackedInline[Operator, User]):
    model = Operator
    form = ReachForm
    formset = ReachFormSet
    verbose_name = "reach"
    autocomplete_fields = ["tenants"]


@admin.register(User)
class ConsoleUserAdmin(ScopedAdmin[User], UserAdmin[User]):
    """Nobody is deleted, since the log of what they did must stay. They are made inactive."""

    form = UserForm
    inlines = [ReachInline]
    list_display = ["username", "email", "is_active", "reach", "last_login"]
    prefetched = ["operator__tenants"]
    list_filter = ["is_active", "is_superuser"]
    readonly_fields = ["new_password", "last_login"]
    fieldsets = [
        (None, {"fields": ["username", "new_password", "first_name", "last_name", "email", "last_login"]}),
        ("Access", {"fields": ["is_active", "is_staff", "is_superuser"]}),
    ]
    add_fieldsets = ((None, {"classes": ["wide"], "fields": ["username", "email", "password1", "password2"]}),)

    def has_view_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return request.user.is_active and request.user.is_superuser

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = obj.is_staff or not change
        super().save_model(request, obj, form, change)

    @admin.display(description="password")
    def new_password(self, user: User) -> str:
        return links({"Set a new password": reverse("admin:auth_user_password_change", args=[user.pk])})

    def reach(self, user: User) -> str:
        if user.is_superuser:
            return "everything"
        operator = getattr(user, "operator", None)
        if operator is None:
            return "nothing"
        tenants = "all tenants" if operator.all_tenants else ", ".join(map(str, operator.tenants.all())) or "nothing"
        limits = ["editor"] * operator.editor + ["read-only"] * operator.read_only
        return f"{tenants} ({', '.join(limits)})" if limits else tenants
