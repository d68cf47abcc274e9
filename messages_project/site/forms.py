"""Says whose a posted form is. Django reads a form, for its CSRF token, before any view has checked a session."""

from collections.abc import Callable

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from inbox.sign_in import sessions
from messages_project.core.web import visits
from messages_project.site.errors import is_api

Handler = Callable[[HttpRequest], HttpResponseBase]


def identify_senders(get_response: Handler) -> Handler:
    """Middleware."""

    def identified(request: HttpRequest) -> HttpResponseBase:
        if request.method == "POST" and visits.may_pause() and not is_api(request):
            if request.path.startswith("/admin/"):
                if request.user.is_authenticated:
                    visits.authenticated_as(f"operator {request.user.pk}")
            elif person := sessions.person_of(request.session):
                visits.authenticated_as(person.party)
            visits.never_repeat()
        return get_response(request)

    return identified
