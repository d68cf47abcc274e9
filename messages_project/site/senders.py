"""Says who has sent a request, from its headers alone and before Django runs it. It changes nothing."""

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends import signed_cookies
from django.http import HttpRequest
from django.urls import Resolver404, resolve

from audiences.models import Issuer
from inbox.sign_in import sessions
from inbox.sign_in.visitors import issuer_called_by
from messages_project.console.errors import is_console
from messages_project.console.sign_in.pages import issuer_called
from messages_project.core.web.api import ApiView
from messages_project.core.web.callers import STRANGER, Sender
from messages_project.core.web.session_store import SessionStore


def identify(request: HttpRequest) -> Sender:
    try:
        match = request.resolver_match = resolve(request.path_info)
    except Resolver404:
        return STRANGER
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    view: type = getattr(match.func, "view_class", object)
    if issubclass(view, ApiView):
        return view().identify(request, **match.kwargs)
    if is_console(request):
        waited_for = issuer_called(request) if match.url_name in ("sign_on", "sign_on_callback") else None
        return _waiting_for(waited_for) if waited_for else _operator(request)
    if request.session.session_key and (person := sessions.person_of(request.session)):
        return Sender((person.party,))
    issuer = issuer_called_by(match.func, request)
    return _waiting_for(issuer) if issuer else STRANGER


def _waiting_for(issuer: Issuer) -> Sender:
    """They count against the server that they will wait for, so that other strangers do not wait too."""
    return Sender((issuer.issuer,), is_authenticated=False)


def _operator(request: HttpRequest) -> Sender:
    # Django's check may end or renew a session, so it gets a copy that is stored nowhere.
    stored, request.session = request.session, signed_cookies.SessionStore()
    request.session.update(dict(stored.items()))
    user = auth.get_user(request)
    return Sender((f"operator {user.pk}",)) if user.is_authenticated else STRANGER
