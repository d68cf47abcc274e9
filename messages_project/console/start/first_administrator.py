"""How an empty installation gets its first user: `messages up` prints a link, which works while there is no user."""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.forms import BaseUserCreationForm
from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from messages_project.console.sign_in.pages import after_password
from messages_project.console.sign_in.sessions import acting_as
from messages_project.core.audit_log.recording import record
from messages_project.core.database.sql import execute

LINK_LASTS = timedelta(days=1)
_SALT = "first administrator"


class FirstUserForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username", "email"]
        help_texts = {"username": "", "email": "Optional. Tests and your first event can be sent to it."}


def _is_wanted() -> bool:
    return settings.CONSOLE_PASSWORDS and not User.objects.exists()


def invitation() -> str:
    if not _is_wanted():
        return ""
    query = urlencode({"key": signing.dumps("", salt=_SALT)})
    link = f"{settings.BASE_URL}{reverse('admin:first_administrator')}?{query}"
    return f"\nMake the first administrator, and send a first message (the link works once, for a day):\n  {link}\n"


def _is_invited(request: HttpRequest) -> bool:
    try:
        signing.loads(request.GET.get("key", ""), salt=_SALT, max_age=LINK_LASTS)
    except signing.BadSignature:
        return False
    return True


@transaction.atomic(durable=True)
def _make(form: FirstUserForm) -> User | None:
    """Owns its transaction. Of two who race, one wins."""
    execute("SELECT pg_advisory_xact_lock(hashtext(%(name)s))", name=_SALT)
    if not _is_wanted():
        return None
    form.instance.is_staff = form.instance.is_superuser = True
    user = form.save()
    with acting_as(user):
        record("user.created", user, {"is_superuser": True})
    return user


@never_cache
@sensitive_post_parameters()
def first_administrator(request: HttpRequest) -> HttpResponse:
    if not _is_wanted():
        return redirect("admin:start")
    context = admin.site.each_context(request) | {"title": "Make the first administrator"}
    if not _is_invited(request):
        return TemplateResponse(request, "start/first_administrator.html", context, status=403)
    form = FirstUserForm(request.POST if request.method == "POST" else None, label_suffix="")
    if not form.is_valid():
        return TemplateResponse(request, "start/first_administrator.html", context | {"form": form})
    if user := _make(form):
        return after_password(request, user, reverse("admin:start"))
    return redirect("admin:start")
