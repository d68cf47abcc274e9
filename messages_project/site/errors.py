"""Django's own error answers: problem documents for programs, pages for people."""

import sys
from collections.abc import Callable
from contextlib import suppress

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views import csrf, defaults

from audiences.scim.views import error_response as scim_error
from inbox.languages import remembered_language, speaking_to
from inbox.sign_in.visitors import speaking_to_visitor
from messages_project.console.errors import EXPIRED_FORM, error_page, is_console
from messages_project.core.problems import Malformed, NotFound, Problem, Unavailable
from messages_project.core.web.api import API_PATHS
from messages_project.core.web.rendering import as_problem, problem_response


def refusal_for(path: str, problem: Problem) -> HttpResponse:
    """In the words of the protocol that the path belongs to."""
    return scim_error(problem) if path.startswith("/scim/") else problem_response(problem)


def is_api(request: HttpRequest) -> bool:
    return request.path.startswith(API_PATHS)


def _page(view: Callable[..., HttpResponse], request: HttpRequest, *arguments: object) -> HttpResponse:
    with suppress(DatabaseError), speaking_to_visitor(request):
        return view(request, *arguments)
    return _page_unaided(view, request, *arguments)


def _page_unaided(view: Callable[..., HttpResponse], request: HttpRequest, *arguments: object) -> HttpResponse:
    """It reads nothing but the headers, since the database or the request itself may be what failed."""
    with speaking_to(request, own=remembered_language(request)):
        return view(request, *arguments)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        return refusal_for(request.path, Malformed("The request's headers or query string cannot be read."))
    return error_page(request, 400) if is_console(request) else _page_unaided(defaults.bad_request, request, exception)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403) if is_console(request) else defaults.permission_denied(request, exception)


def expired_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(request, 403, EXPIRED_FORM) if is_console(request) else _page(csrf.csrf_failure, request, reason)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        advice = "There is no such route. Routes have no trailing slash; /api/messages/v1/docs lists them."
        return refusal_for(request.path, NotFound(advice))
    return error_page(request, 404) if is_console(request) else _page(defaults.page_not_found, request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the exception. An outage of the database is a 503 on every route."""
    error = sys.exception()
    problem = as_problem(error) if isinstance(error, Exception) else None
    if not isinstance(problem, Unavailable):
        problem = Problem("The fault is ours, and is in the server's log. It is safe to retry.")
    if is_api(request):
        return refusal_for(request.path, problem)
    page = error_page(request, problem.status) if is_console(request) else _page_unaided(defaults.server_error, request)
    return HttpResponse(page.content, status=problem.status, headers=problem.headers)
