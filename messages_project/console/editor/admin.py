"""The editor's routes: who may reach each, and the list of templates."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F, Prefetch, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from messages_project.console.editor import answers
from messages_project.console.editor.drafts import Draft, Mistakes
from messages_project.console.editor.events import fallbacks_in
from messages_project.console.editor.languages import english_name, older_than_the_first
from messages_project.console.editor.pages import PlaceForm, editor_page, history_page
from messages_project.console.editor.places import Place, live_version, url_of
from messages_project.console.editor.saving import Saving, WouldFail
from messages_project.core.admin.base import POLICY_FOR_FRAMES, ScopedAdmin, TenantFilter
from messages_project.core.admin.confirming import counted, done
from messages_project.core.admin.display import EMPTY, badge, moment
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.problems import Forbidden, NotFound, Problem, UnsupportedMediaType
from messages_project.core.web.cursors import parse_id
from publications.content.templates.versions import EditConflict, lock_template, remove_template
from publications.models import MessageTemplate, TemplateVersion

_LIVE = TemplateVersion.objects.filter(number=F("template__live"))


@admin.register(MessageTemplate)
class TemplateAdmin(ScopedAdmin[MessageTemplate]):
    tenant_path = "tenant"
    list_filter = [TenantFilter]
    search_fields = ["type"]
    list_select_related = ["tenant"]
    list_per_page = 50
    actions = None
    view_permission, change_permission = Permission.REPORT, Permission.EDIT

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return ["type", F("tenant__key").asc(nulls_first=True)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[MessageTemplate]:
        """Everyone sees the installation's, since their tenants use them."""
        own = Q(tenant__in=self.scope(request).tenants())
        rows = MessageTemplate.objects.filter(own | Q(tenant=None)).order_by(*self.get_ordering(request))
        return rows.prefetch_related(Prefetch("versions", _LIVE, to_attr="in_force"))

    def get_list_display(self, request: HttpRequest) -> Any:
        def state(template: MessageTemplate) -> str:
            if failed := len(fallbacks_in(Place(self.scope(request), template.tenant, template.type))):
                return format_html(
                    '<span class="badge badge-failed">failed on {}</span>',
                    counted(failed, "recent event", "recent events"),
                )
            return badge("live" if template.live else "removed")

        return ["type", "used_by", state, "languages", "last_saved"]

    @admin.display(description="for")
    def used_by(self, template: MessageTemplate) -> str:
        return str(template.tenant or "All tenants")

    def languages(self, template: Any) -> str:
        if not template.in_force:
            return EMPTY
        older = older_than_the_first(draft := Draft.of(template.in_force[0]), template, template.live)
        named = [
            (" badge-unknown", f"{english_name(tag)}: older") if tag in older else ("", english_name(tag))
            for tag in draft.languages
        ]
        return format_html_join(" ", '<span class="badge{}">{}</span>', named)

    def last_saved(self, template: Any) -> str:
        saves = ((moment(each.saved_at), each.number, each.saved_by) for each in template.in_force)
        return format_html_join("", '{}<div class="quiet">Version {}, by {}</div>', saves) or EMPTY

    def get_urls(self) -> list[Any]:
        views: dict[str, Callable[..., HttpResponse]] = {
            "editor": self.editor_view,
            "preview": require_POST(partial(self._answer, answers.preview, writes=False)),
            "language": require_POST(partial(self._answer, answers.language, writes=False)),
            "save": require_POST(partial(self._answer, answers.save, writes=True)),
            "test": require_POST(partial(self._answer, answers.test, writes=True)),
        }
        own = [
            path(f"{name}/", self.admin_site.admin_view(view), name=f"publications_messagetemplate_{name}")
            for name, view in views.items()
        ]
        return own + super().get_urls()

    def _place_named(self, request: HttpRequest) -> Place | None:
        form = PlaceForm(self.scope(request), request.GET)
        return form.place if self.has_view_permission(request) and form.is_valid() else None

    def _place_of(self, request: HttpRequest, object_id: str) -> tuple[Place, MessageTemplate]:
        """A template beyond the operator's scope is the same as one that does not exist."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        template = get_object_or_404(self.get_queryset(request), pk=parse_id(object_id) or 0)
        place = Place(self.scope(request), template.tenant, template.type)
        if request.method == "POST" and not place.may_edit:
            raise PermissionDenied
        return place, template

    def _answer(self, answer: Callable[..., answers.Answer], request: HttpRequest, *, writes: bool) -> HttpResponse:
        try:
            if not (place := self._place_named(request)):
                raise NotFound("This template’s tenant is gone, or beyond your reach.")
            if writes and not place.may_edit:
                raise Forbidden("You may not change this template.")
            if request.content_type != "application/json":
                raise UnsupportedMediaType("Send JSON.")
            return JsonResponse(answer(request, place))
        except Problem as problem:
            return JsonResponse({"detail": problem.detail}, status=problem.status)

    def _editor(self, request: HttpRequest, place: Place) -> HttpResponse:
        page = self.page(request, "editor/editor.html", editor_page(request, place))
        page.headers["Content-Security-Policy"] = POLICY_FOR_FRAMES
        return page

    def editor_view(self, request: HttpRequest) -> HttpResponse:
        """By its tenant and type, so that nothing is stored before the first save."""
        if not (place := self._place_named(request)):
            raise Http404
        if place.template and place.template.live:
            return redirect(url_of("change", place.template.pk))
        if not place.may_edit:
            raise PermissionDenied
        return self._editor(request, place)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        place, template = self._place_of(request, object_id)
        return self._editor(request, place) if template.live else redirect(url_of("history", template.pk))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = PlaceForm(scope_of(request, Permission.EDIT), request.POST or None, initial=request.GET.dict())
        if "copy" in request.GET or not form.scope.all_tenants:
            vars(form.fields["tenant"]).update(required=True, empty_label=None)
        if not form.is_valid():
            return self.page(request, "editor/new.html", {"title": "New template", "form": form})
        if form.place.template and form.place.template.live:
            messages.info(request, "That template exists already. Here it is.")
        return redirect(form.place.url("editor"))

    def history_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        place, template = self._place_of(request, object_id)
        if request.method == "POST":
            return self._restore(request, place, template)
        context = {"template": template, "place": place, "editor_url": place.url("editor")}
        return self.page(request, "editor/history.html", context | history_page(template, request.GET.get("page")))

    def _restore(self, request: HttpRequest, place: Place, template: MessageTemplate) -> HttpResponse:
        version = get_object_or_404(template.versions, number=parse_id(request.POST.get("version", "")) or 0)
        draft, based_on = Draft.of(version), parse_id(request.POST.get("based_on", "")) or 0
        try:
            with transaction.atomic():
                live = live_version(current := lock_template(place.tenant, place.type))
                if current.live != based_on and not (live and draft.says_the_same_as(Draft.of(live))):
                    raise EditConflict(current.live)
                note = f", which restores version {version.number}"
                saved = Saving(request, place, draft).save(None, anyway="anyway" in request.POST, note=note)
            return done(request, saved.words)
        except WouldFail as failing:
            context = {"template": template, "version": version, "based_on": based_on, "trial": failing.trial}
            return self.page(request, "editor/restore.html", context | {"title": f"Restore version {version.number}?"})
        except Mistakes as mistakes:
            messages.error(request, f"Version {version.number} no longer works with its sample. {mistakes.found[0]}")
        except EditConflict as conflict:
            messages.error(request, f"Nothing was restored. {conflict.detail}")
        return redirect(request.path)

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        place, template = self._place_of(request, object_id)
        history = url_of("history", template.pk)
        if not place.may_edit:
            raise PermissionDenied
        if not template.live:
            return redirect(history)
        if request.method != "POST":
            shared = place.tenant and place.installations_version()
            return self.page(
                request,
                "editor/remove.html",
                {"title": "Remove this template?", "template": template, "shared": shared},
            )
        try:
            with transaction.atomic():
                remove_template(place.tenant, place.type, based_on=parse_id(request.POST.get("based_on", "")) or 0)
        except EditConflict as conflict:
            if conflict.live:
                messages.error(request, f"Nothing was removed. {conflict.detail}")
                return redirect(history)
        return done(request, "The template is removed. Restoring a version brings it back.", history)
