"""The console's own error pages."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse

from messages_project.console.frame.time_zones import zone_name_of
from messages_project.core.admin.base import POLICY

_WORDS = {
    400: ("That cannot be read", "The address or the form holds something that the console does not understand."),
    403: ("You may not do that", "It is beyond your reach, which a superuser can widen, or nobody may do it."),
    404: ("There is no such page", "The address may be mistyped, or the record removed or beyond your reach."),
    500: ("Something went wrong", "The fault is ours, and is in the server’s log. It is safe to try again."),
    503: ("Try again shortly", "The database cannot be reached just now."),
}
EXPIRED_FORM = ("That form has expired", "Nothing was saved. Go back, reload the page, and try again.")


def is_console(request: HttpRequest) -> bool:
    return request.path.startswith(reverse("admin:index"))


def error_page(request: HttpRequest, status: int, words: tuple[str, str] | None = None) -> HttpResponse:
    context = dict(zip(("title", "advice"), words or _WORDS[status], strict=True))
    # The menu needs the database, which may be what has failed.
    if status < 500 and hasattr(request, "user") and admin.site.has_permission(request):
        frame = admin.site.each_context(request) | {"time_zone": zone_name_of(request)}
        page = render_to_string("admin/console/error.html", frame | context, request)
    else:
        page = render_to_string("admin/console/error.html", context | {"site_header": admin.site.site_header})
    return HttpResponse(page, status=status, headers={"Content-Security-Policy": POLICY})
