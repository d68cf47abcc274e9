"""What every page of the admin builds on: an operator's scope."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.utils import unquote
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import DateTimeField, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from messages_project.core.admin.display import quoted, text_column, time_column
from messages_project.core.admin.scope import OperatorScope, Permission, scope_of
from messages_project.core.audit_log.differences import values_of
from messages_project.core.audit_log.models import history_of
from messages_project.core.audit_log.recording import record_change, record_removal
from messages_project.core.database.sql import execute
from messages_project.core.web.cursors import parse_id

M = TypeVar("M", bound=Model)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# A mail that is not stored has no address. It is written into its frame, which has the page's policy.
POLICY_FOR_FRAMES = POLICY.replace("style-src", "style-src 'unsafe-inline'")
HISTORY_PAGE = 100
# What Django's own filters add to the name of their field.
_FILTER_SUFFIX = re.compile(r"__(id__exact|exact|isnull|isempty|gte|lt)$")
_CHECKBOX = (
    '<input type="checkbox" autocomplete="off" name="{}" value="{}" class="action-select" aria-label="Select {}">'
)


class TenantFilter(admin.SimpleListFilter):
    """Django's filter on a relation would list every tenant, whoever asks."""

    title = "tenant"
    parameter_name = "in"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.tenant_path = model_admin.tenant_path
        self.ids = dict(model_admin.scope(request).tenants().values_list("key", "pk"))
        return [(key, key) for key in self.ids]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (key := self.value()) is None:
            return queryset
        return queryset.filter(**{self.tenant_path: self.ids[key]}) if key in self.ids else queryset.none()


class ScopedAdmin(admin.ModelAdmin[M]):
    """Shows an operator only the rows of their tenants. An action names what it needs: `permissions=["operate"]`."""

    view_permission = Permission.VIEW
    change_permission = Permission.OPERATE
    # The lookup from a row to its tenant. With None, only operators of all tenants see the model.
    tenant_path: str | None = None
    # The lookups that links may use, besides the filters'. Any other could be used to guess a hidden column.
    link_lookups: tuple[str, ...] = ()
    # What is fetched after the rows, as for `prefetch_related`.
    prefetched: Sequence[Any] = ()
    show_facets = admin.ShowFacets.NEVER

    @property
    def singular(self) -> str:
        """What the console calls a row, which need not be what the code does."""
        return str(self.opts.verbose_name)

    @property
    def plural(self) -> str:
        return str(self.opts.verbose_name_plural)

    def name_of(self, row: M) -> str:
        """As a confirmation's heading names it."""
        return f"the {self.singular} {quoted(row)}"

    def scope(self, request: HttpRequest) -> OperatorScope:
        return scope_of(request, self.view_permission)

    def get_queryset(self, request: HttpRequest) -> QuerySet[M]:
        rows = super().get_queryset(request).prefetch_related(*self.prefetched)
        return self.scope(request).confine(rows, self.tenant_path)

    def access(self, request: HttpRequest, object_id: str) -> M:
        """A row beyond the operator's scope is the same as one that does not exist."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if row := self.get_object(request, object_id):
            return row
        raise Http404

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return self.scope(request).covers(self.tenant_path)

    def permits(self, request: HttpRequest, permission: Permission, row: M | None = None) -> bool:
        """In the row's own tenant, or with no row, in any. Someone may have one role here and another there."""
        scope = scope_of(request, permission)
        if not (self.has_view_permission(request) and scope.covers(self.tenant_path)):
            return False
        if row is None or scope.all_tenants:
            return True
        return scope.confine(self.model._default_manager.filter(pk=row.pk), self.tenant_path).exists()

    def has_support_permission(self, request: HttpRequest) -> bool:
        return self.permits(request, Permission.SUPPORT)

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return self.permits(request, Permission.OPERATE)

    def has_administer_permission(self, request: HttpRequest) -> bool:
        return self.permits(request, Permission.ADMINISTER)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.permits(request, self.change_permission)

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return self.permits(request, self.change_permission, obj)

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        filters = [each[0] if isinstance(each, tuple) else each for each in self.list_filter]
        filtered = [getattr(each, "parameter_name", each) for each in filters]
        return lookup in self.link_lookups or _FILTER_SUFFIX.sub("", lookup) in filtered

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        heading = {"title": capfirst(self.plural)}
        return super().changelist_view(request, heading | (extra_context or {}))

    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        # The autocomplete widget would look these up as numbers, unchecked.
        given = (values.get(name) for values in (request.GET, request.POST) for name in self.autocomplete_fields)
        if any(value and parse_id(value) is None for value in given):
            raise BadRequest("Choose from the list.")
        view = partial(super().changeform_view, request, object_id, *args, **kwargs)
        if request.method != "POST" or not self.has_change_permission(request):
            return view()

        @transaction.atomic
        def save() -> Any:
            # One form of a kind at a time, so that each is checked against what the one before has saved.
            execute("SELECT pg_advisory_xact_lock(hashtext(%(kind)s))", kind=f"console {self.opts.label}")
            if object_id and (row := self.get_object(request, object_id)):
                self.lock(row)
            return view()

        try:
            return save()
        except IntegrityError:  # The API or `apply` has just added the same. Checked again, the form says so.
            return save()

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Django has its own format for a read-only time, and links even to a page that would refuse the operator."""
        site, form, shown = self.admin_site, context["adminform"], dict[Any, Any]()
        for field in (each for each in self.opts.fields if each.name in form.readonly_fields):
            target: Any = field.related_model
            page = site.get_model_admin(target) if target and site.is_registered(target) else None
            if isinstance(field, DateTimeField):
                shown[field.name] = time_column(field.name, str(field.verbose_name))
            elif page and not page.has_view_permission(request):
                shown[field.name] = text_column(field.name, str(field.verbose_name))
        form.readonly_fields = [*form.readonly_fields, *shown.values()]
        form.fieldsets = [
            (name, options | {"fields": [shown.get(each, each) for each in options["fields"]]})
            for name, options in form.fieldsets
        ]
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: M, form: Any, change: bool) -> None:
        """A page that saves through an operation leaves the record to that."""
        before = values_of(self.model._default_manager.get(pk=obj.pk)) if change else None
        super().save_model(request, obj, form, change)
        record_change(obj, before, values_of(obj))

    def delete_model(self, request: HttpRequest, obj: M) -> None:
        record_removal(obj)
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[M]) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def _leave_to_the_audit_log(self, *args: Any, **kwargs: Any) -> Any:
        return None

    log_addition = log_change = log_deletions = _leave_to_the_audit_log

    def history_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        history = history_of(row := self.access(request, unquote(object_id)))
        if before := parse_id(request.GET.get("before", "")):
            history = history.filter(pk__lt=before)
        records = list(history[: HISTORY_PAGE + 1])
        context = {"title": f"History of {row}", "object": row}
        older = records[HISTORY_PAGE - 1].pk if len(records) > HISTORY_PAGE else None
        context |= {"records": records[:HISTORY_PAGE], "older": older}
        return self.page(request, "admin/console/history.html", context)

    def lock(self, row: M) -> None:
        """Keeps other writers out from the reading of the row to its saving."""
        self.model._default_manager.select_for_update(no_key=True).filter(pk=row.pk).exists()

    def action_checkbox(self, obj: M) -> SafeString:
        """After Back, a browser would restore ticks by their places, which other rows may have taken."""
        return format_html(_CHECKBOX, ACTION_CHECKBOX_NAME, obj.pk, obj)

    def get_action_choices(self, request: HttpRequest, default_choices: Any = None) -> Any:
        return super().get_action_choices(request, [("", "Choose one")])

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Each is given only the rows of the tenants in which the operator may do it."""

        def confined(action: Any, page: Any, request: HttpRequest, rows: QuerySet[M]) -> Any:
            [needed] = action.allowed_permissions
            permission = self.change_permission if needed == "delete" else Permission(needed)
            return action(page, request, scope_of(request, permission).confine(rows, self.tenant_path))

        actions: dict[str, Any] = super().get_actions(request)
        return {name: (partial(confined, action), *rest) for name, (action, *rest) in actions.items()}

    def response_action(self, request: HttpRequest, queryset: QuerySet[M]) -> Any:
        try:
            queryset.filter(pk__in=request.POST.getlist(ACTION_CHECKBOX_NAME))
        except (ValueError, ValidationError):
            raise BadRequest("The selection holds something that is not an id.") from None
        return super().response_action(request, queryset)

    def page(self, request: HttpRequest, template: str, context: dict[str, Any]) -> TemplateResponse:
        common = {"opts": self.opts}
        return TemplateResponse(request, template, self.admin_site.each_context(request) | common | context)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is self.scope(request).tenant_model:
            kwargs["queryset"] = scope_of(request, self.change_permission).tenants()
        return super().formfield_for_foreignkey(db_field, request, **kwargs)
