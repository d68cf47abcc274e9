from typing import Any

from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone

from messages_project.console.frame.navigation import navigation, section_index
from messages_project.console.frame.time_zones import choose_zone, in_operators_zone
from messages_project.console.outcomes.pages import outcomes, people
from messages_project.console.overview import overview
from messages_project.console.people.search import search
from messages_project.console.people.why import why
from messages_project.console.preview.page import preview
from messages_project.console.settings.providers import providers
from messages_project.console.sign_in.site import SignInSite, guarded
from messages_project.console.start.checklist import leading_back, start
from messages_project.console.start.first_administrator import first_administrator
from messages_project.console.statistics.page import statistics
from messages_project.core import clock
from messages_project.core.admin.display import EMPTY
from messages_project.core.admin.scope import Permission, scope_of


class Console(SignInSite):
    site_header = site_title = "Messages"
    index_title = "Overview"
    index_template = "admin/console/overview.html"
    enable_nav_sidebar = False
    empty_value_display = EMPTY

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return super().admin_view(leading_back(in_operators_zone(view)), cacheable)

    def get_urls(self) -> list[Any]:
        own = {"preview": preview, "why": why, "providers": providers, "statistics": statistics}
        return [
            path("time-zone/", self.admin_view(choose_zone), name="time_zone"),
            path("search/", self.admin_view(search), name="search"),
            path("start/", self.admin_view(start), name="start"),
            path("welcome/", guarded(first_administrator), name="first_administrator"),
            *(path(f"{name}/", self.admin_view(view), name=name) for name, view in own.items()),
            path("outcomes/<int:pk>/", self.admin_view(outcomes), name="outcomes"),
            path("outcomes/<int:pk>/<channel>/<outcome>/", self.admin_view(people), name="outcome"),
            *(path(f"{name}/", self.admin_view(section_index), name=name) for name in ("settings", "ledger")),
            *super().get_urls(),
        ]

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """The menu takes its place."""
        return []

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        scopes = {each: scope_of(request, each) for each in Permission}
        return super().each_context(request) | {
            "may": {each: scope.covers("tenant") for each, scope in scopes.items()},
            "may_everywhere": {each: scope.all_tenants for each, scope in scopes.items()},
            "time_zone": timezone.get_current_timezone_name(),
            "navigation": navigation(request) if self.has_permission(request) else None,
        }

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        scope = scope_of(request)
        if scope.to(Permission.REPORT).covers("tenant") and not scope.covers("tenant"):
            return redirect("admin:publications_messagetemplate_changelist")
        return super().index(request, overview(scope, clock.now()) if scope.covers("tenant") else {})
