"""From an empty installation to a first message. Each step is ticked by what the database holds."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from audiences.models import Person, Provider, Tenant
from audiences.routing.channels import EMAIL
from digests.composing.senders import sender_of
from digests.lines import providers_of
from digests.models import Attempt
from digests.providers.registry import provider_channels, provider_named
from digests.sending.overview import RATED_FOR
from messages_project.console.preview.forms import enrolled_in
from messages_project.core import clock
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.audit_log.models import AuditRecord
from publications.admin.tokens import type_to_try
from publications.models import Enrollment, Publication, Publisher

# With this many, an installation is in use, even if it does without a step.
ENOUGH_EVENTS = 100
_BACK = {"then": "start"}


def _has_a_way_in() -> bool:
    own = Q(tokens__isnull=False) | Q(token_use__isnull=False)
    return Publisher.objects.filter(own | Q(issuer__isnull=False) | ~Q(broker_user="")).exists()


def _writes_files(provider: str) -> bool:
    return provider_named(provider).kind.kind in ("file", "filemail")


def _has_sent() -> bool:
    """Whether a provider that reaches people has taken a test, or lately a message."""
    real = [name for name in provider_channels() if not _writes_files(name)]
    tests = AuditRecord.objects.filter(action="provider.tested", changes__outcome=Attempt.Outcome.SENT)
    recent = Attempt.objects.filter(started_at__gt=clock.now() - RATED_FOR, outcome=Attempt.Outcome.SENT)
    return (
        tests.filter(label__in=[f"provider {name}" for name in real]).exists()
        or recent.filter(provider__in=real).exists()
    )


_STEPS: dict[str, tuple[str, Callable[[], bool]]] = {
    "tenant": ("Add a tenant", lambda: Tenant.objects.exists()),
    "person": ("Add someone to send to", lambda: Person.objects.exists()),
    "publisher": ("Add a publisher", lambda: Enrollment.objects.filter(capabilities__contains=["publish"]).exists()),
    "token": ("Make its token", _has_a_way_in),
    "provider": ("Add a mail provider, and test it", _has_sent),
    "event": ("Send an event", lambda: Publication.objects.exists()),
}


def progress() -> dict[str, Any]:
    steps = [{"name": name, "title": title, "is_done": is_done()} for name, (title, is_done) in _STEPS.items()]
    left = [step for step in steps if not step["is_done"]]
    return {"steps": steps, "done": len(steps) - len(left), "next": left[0] if left else None}


def progress_if_new() -> dict[str, Any]:
    return {} if Publication.objects.values("pk")[:ENOUGH_EVENTS].count() == ENOUGH_EVENTS else progress()


def _link(name: str, *arguments: Any, **query: Any) -> str:
    return f"{reverse(f'admin:{name}', args=arguments)}?{urlencode(query | _BACK)}"


def _of_the_first_tenant(tenant: Tenant, operator: Any) -> dict[str, Any]:
    enrollment = enrolled_in([tenant]).select_related("publisher").first()
    person = Person.objects.filter(tenant=tenant, active=True).order_by("pk").first()
    provider = providers_of(tenant, EMAIL)[0]
    myself = {"external_id": operator.username, "email": operator.email}
    event = {"type": type_to_try(tenant), "title": "Hello from Messages", "body": "It works.", "urgent": "on"}
    is_default = provider == Provider.DEFAULT
    row = Provider.objects.filter(name=provider).only("pk").first()
    return {
        "tenant": tenant,
        "sender": sender_of(tenant),
        "change_tenant": _link("audiences_tenant_change", tenant.pk),
        "change_provider": _link("audiences_provider_change", row.pk) if row else reverse("admin:providers"),
        "person": person,
        "publisher": enrollment and enrollment.publisher,
        "provider": provider,
        "mail_folder": unquote(urlsplit(settings.EMAIL_URL).path) if is_default and _writes_files(provider) else "",
        "add_person": _link("audiences_person_add", tenant=tenant.pk, **myself),
        "add_publisher": _link("publications_publisher_add", tenant=tenant.pk),
        "add_token": enrollment and _link("make_token", enrollment.publisher_id),
        "add_provider": _link("audiences_provider_add", tenants=tenant.key),
        "test_provider": _link("providers"),
        "send": enrollment and person and _link("preview", tenant=tenant.key, person=person.external_id, **event),
    }


def start(request: HttpRequest) -> HttpResponse:
    if not scope_of(request, Permission.ADMINISTER).all_tenants:
        raise PermissionDenied
    context = {"title": "Get started", "add_tenant": _link("audiences_tenant_add")} | progress()
    if tenant := Tenant.objects.order_by("pk").first():
        context |= _of_the_first_tenant(tenant, request.user)
        context["event"] = Publication.objects.only("pk").order_by("pk").last()
    return TemplateResponse(request, "start/checklist.html", admin.site.each_context(request) | context)


def leading_back(view: Callable[..., HttpResponse]) -> Any:
    """A form that the checklist opened returns to it once it is saved."""

    @wraps(view)
    def led_back(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = view(request, *args, **kwargs)
        is_saved = request.method == "POST" and response.status_code == 302
        if is_saved and request.GET.get("then") == "start" and not request.POST.keys() & {"_continue", "_addanother"}:
            response["Location"] = reverse("admin:start")
        return response

    return led_back
