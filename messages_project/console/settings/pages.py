"""The pages that add, change and remove one entry of the settings."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from django.contrib import messages
from django.contrib.admin.options import IS_POPUP_VAR, TO_FIELD_VAR
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.text import capfirst
from django.views.decorators.debug import sensitive_post_parameters

from messages_project.console.settings.form import ShapeForm
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission
from messages_project.core.caching import forget_configuration
from messages_project.core.changes import remove
from messages_project.core.database.sql import execute

M = TypeVar("M", bound=Model)

MOST_NAMED = 5


def named(words: str, rows: QuerySet[Any]) -> Iterator[str]:
    """A line that names the first of them, if there are any."""
    if first := list(map(str, rows[: MOST_NAMED + 1])):
        more = f" and {rows.count() - MOST_NAMED:,} more" if len(first) > MOST_NAMED else ""
        yield f"{words}: {', '.join(first[:MOST_NAMED])}{more}."


class SettingsAdmin(ScopedAdmin[M]):
    change_permission = Permission.ADMINISTER
    settings_template = "settings/form.html"
    name_field = "name"
    # What removing one does, for the page that asks.
    removal = ""

    def kinds(self) -> Mapping[str, Mapping[str, tuple[str, str]]]:
        """What a new one can be, in groups, each with a title and a line of help. Each has its own form."""
        return {}

    def make_form(self, request: HttpRequest, data: QueryDict | None, row: M | None) -> ShapeForm:
        raise NotImplementedError

    def more(self, request: HttpRequest, row: M) -> dict[str, Any]:
        """For `settings_template`."""
        return {}

    def uses(self, row: M) -> Iterator[str]:
        """What keeps it from being removed."""
        for relation in self.opts.related_objects:
            if relation.one_to_many:
                model: Any = relation.related_model
                rows = model._default_manager.filter(**{relation.field.name: row})
                yield from named(capfirst(model._meta.verbose_name_plural), rows)

    def remove(self, row: M) -> None:
        remove(row)

    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.permits(request, self.change_permission)

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return self.permits(request, self.change_permission, obj)

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return bool(self.removal) and self.has_change_permission(request, obj)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Django's own would not ask what uses them."""
        return {name: action for name, action in super().get_actions(request).items() if name != "delete_selected"}

    def locked(self, row: M | None) -> Any:
        """The row as it is now. One form at a time, so that each is checked against what the one before has saved."""
        execute("SELECT pg_advisory_xact_lock(hashtext('console settings'))")
        if row is None:
            return None
        self.lock(row)
        if current := self.model._default_manager.filter(pk=row.pk).first():
            return current
        raise Http404

    def submit(self, row: M | None, make: Callable[[Any], ShapeForm]) -> tuple[ShapeForm, list[str] | None]:
        """Owns its transaction."""

        @transaction.atomic
        def save() -> tuple[ShapeForm, list[str] | None]:
            form = make(self.locked(row))
            return form, form.save()

        try:
            return save()
        except IntegrityError:  # The API or `apply` has just added the same. Checked again, the form says so.
            return save()

    def saved(self, request: HttpRequest, what: str, changes: list[str], url: str) -> HttpResponse:
        for line in changes:
            if line.startswith("discarded"):
                messages.warning(request, f"{capfirst(line)}.")
        return done(request, f"Saved the {what}." if changes else "Nothing was changed.", url)

    @method_decorator(sensitive_post_parameters())
    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        row = self.access(request, object_id) if object_id else None
        may_change = self.has_change_permission(request, row) if row else self.has_add_permission(request)
        if not may_change and (row is None or request.method == "POST"):
            raise PermissionDenied
        noun = str(self.opts.verbose_name)
        context: dict[str, Any] = {"title": f"{capfirst(noun)} {row}" if row else f"New {noun}", "original": row}
        if row is None and (groups := self.kinds()):
            kinds = {kind: words for group in groups.values() for kind, words in group.items()}
            if (kind := request.GET.get("kind", "")) not in kinds:
                return self.page(request, "settings/kinds.html", context | {"kinds": groups})
            context["title"] = f"New {noun}: {kinds[kind][0]}"

        if request.method == "POST":
            form, changes = self.submit(row, lambda current: self.make_form(request, request.POST, current))
            if changes is not None:
                return self._after_saving(request, form, changes)
        else:
            form = self.make_form(request, None, row)
        context |= self.more(request, row) if row else {}
        if row and self.has_delete_permission(request, row):
            context["remove_url"] = reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_delete", args=[row.pk])
        return self.form_page(request, self.settings_template, form, context, may_change=may_change)

    def page(self, request: HttpRequest, template: str, context: dict[str, Any]) -> TemplateResponse:
        common = {"is_popup": IS_POPUP_VAR in request.GET}
        return super().page(request, template, common | context)

    def form_page(
        self, request: HttpRequest, template: str, form: ShapeForm, context: dict[str, Any], *, may_change: bool
    ) -> HttpResponse:
        if not may_change:
            form.disable(form.members)
        return self.page(request, template, context | {"form": form, "may_change": may_change})

    def _after_saving(self, request: HttpRequest, form: ShapeForm, changes: list[str]) -> HttpResponse:
        row = self.model._default_manager.get(**{self.name_field: form.name})
        if IS_POPUP_VAR not in request.POST:
            return self.saved(request, f"{self.opts.verbose_name} {row}", changes, page_url(row))
        if TO_FIELD_VAR in request.POST:  # Django would answer with that column.
            raise BadRequest("A pop-up gives only an id.")
        return self.response_add(request, row) if form.is_new else self.response_change(request, row)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.access(request, object_id)
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        what = f"{self.opts.verbose_name} {row}"
        if request.method == "POST":
            with transaction.atomic():
                if not any(self.uses(current := self.locked(row))):
                    self.remove(current)
                    transaction.on_commit(forget_configuration)
                    return done(request, f"Removed the {what}.", self.list_url())
        return self.ask_to_remove(request, what, self.removal, list(self.uses(row)), back=page_url(row))

    def ask_to_remove(self, request: HttpRequest, what: str, effect: str, uses: list[str], back: str) -> HttpResponse:
        title = f"The {what} cannot be removed" if uses else f"Remove the {what}?"
        context = {"title": title, "effect": effect, "uses": uses, "back": back}
        return self.page(request, "settings/remove.html", context)
