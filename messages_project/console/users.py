"""Who may use the console. Only administrators of all tenants manage them, or anyone could widen their own reach."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.http import HttpRequest

from audiences.models import Operator
from messages_project.console.sign_in.accounts import has_issuer, roles_in_words
from messages_project.console.sign_in.sessions import end_sessions
from messages_project.console.sign_in.users import SignInUserAdmin
from messages_project.core.admin.display import moment
from messages_project.core.admin.forms import EditForm
from messages_project.core.admin.scope import Permission
from messages_project.core.audit_log.recording import record_change

# Roles take the place of Django's groups and permissions.
admin.site.unregister([Group, User])


_IN_CHARGE = dict.fromkeys(["is_active", "is_staff", "is_superuser"], True)


class UserForm(EditForm[User], UserChangeForm[User]):
    class Meta:
        help_texts = {
            "is_active": "Untick this to shut them out. Nobody is deleted.",
            "is_staff": "Whether they can sign in to the console.",
            "is_superuser": "An administrator of all tenants, who needs no role.",
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        given = self.cleaned_data
        if has_issuer(self.instance):
            return given
        steps_down = not all(given[flag] for flag in _IN_CHARGE)
        if given["is_active"] and given["is_superuser"] and not given["is_staff"]:
            self.add_error("is_staff", "A superuser needs this to sign in. To shut them out, untick Active.")
        elif steps_down and list(User.objects.filter(**_IN_CHARGE)[:2]) == [self.instance]:
            self.add_error(None, "This is the last superuser. Make someone else a superuser first.")
        return given


class RoleForm(EditForm[Operator]):
    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("all_tenants") and self.cleaned_data.get("tenants"):
            self.add_error("tenants", "Either tick All tenants or name some, but not both.")
        elif not any(map(self.cleaned_data.get, ("all_tenants", "tenants"))) and self.has_changed():
            self.add_error("tenants", "Where do they have this role? Tick All tenants, or name some.")


class RoleFormSet(forms.BaseInlineFormSet[Operator, User, forms.ModelForm[Operator]]):
    def clean(self) -> None:
        super().clean()
        user = self.instance
        if not any(form.cleaned_data and not form.cleaned_data.get("DELETE") for form in self.forms):
            return
        if user.is_superuser:
            raise forms.ValidationError(
                "A superuser can change everything, whatever their roles say. "
                "Untick Superuser status, or delete the roles."
            )
        if user.pk and user.is_active and not user.is_staff:
            raise forms.ValidationError(
                "Without Staff status they cannot sign in to use a role. To shut them out, untick Active."
            )


class RoleInline(admin.StackedInline[Operator, User]):
    """Whoever may open the user's page may change these."""

    model = Operator
    form = RoleForm
    formset = RoleFormSet
    autocomplete_fields = ["tenants"]

    def get_extra(self, request: HttpRequest, obj: User | None = None, **kwargs: Any) -> int:
        return 0 if obj and (obj.is_superuser or obj.roles.exists()) else 1

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


@admin.register(User)
class ConsoleUserAdmin(SignInUserAdmin):
    """Nobody is deleted, since the log of what they did must stay. They are made inactive."""

    view_permission = change_permission = Permission.ADMINISTER
    form = UserForm
    inlines = [RoleInline]
    list_display = ["username", "email", "is_active", "logs_in_with", "reach", "last_seen"]
    list_select_related = ["sign_on__issuer", "second_factor"]
    prefetched = ["roles__tenants"]
    list_filter = ["is_active", "is_superuser"]
    readonly_fields = ["new_password", "factor", "last_seen"]
    fieldsets = [
        (None, {"fields": ["username", "new_password", "factor", "first_name", "last_name", "email", "last_seen"]}),
        ("Access", {"fields": ["is_active", "is_staff", "is_superuser"]}),
    ]
    add_fieldsets = ((None, {"classes": ["wide"], "fields": ["username", "email", "password1", "password2"]}),)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = obj.is_staff or not change
        super().save_model(request, obj, form, change)
        if not (obj.is_active and obj.is_staff):
            end_sessions(obj)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        before = roles_in_words(form.instance)
        super().save_related(request, form, formsets, change)
        record_change(form.instance, {"roles": before}, {"roles": roles_in_words(form.instance)})

    @admin.display(description="last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return moment(user.last_login)

    @admin.display(description="roles")
    def reach(self, user: Any) -> str:
        return "superuser" if user.is_superuser else "; ".join(map(str, user.roles.all())) or "none"
