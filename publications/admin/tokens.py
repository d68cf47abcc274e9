"""The pages that make and revoke a publisher's tokens."""

import json
import shlex
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from audiences.models import Person, Tenant
from audiences.queries import with_address
from messages_project.core import clock
from messages_project.core.admin.base import ScopedAdmin
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission
from messages_project.core.web.api import API_PREFIX
from publications.models import Publisher, Token, TokenUse
from publications.models.tokens import LONGEST_LABEL
from publications.tokens.operations import make_token, revoke_token

_LIFETIMES = {1: "1 day", 7: "7 days", 30: "30 days", 90: "90 days", 365: "1 year", 730: "2 years"}
MOST_ENDED_SHOWN = 5


class TokenForm(forms.Form):
    label = forms.CharField(
        label="What it is for",
        max_length=LONGEST_LABEL,
        required=False,
        help_text="Such as “production”. It is only a note.",
    )
    days = forms.TypedChoiceField(label="It lasts", choices=_LIFETIMES, coerce=int, initial=90)
    # The token's id is chosen before it is made, so one form makes one token, however often it is sent.
    id = forms.UUIDField(initial=uuid4, widget=forms.HiddenInput)


def type_to_try(tenant: Tenant) -> str:
    """One that the tenant accepts."""
    return next(iter(tenant.categories), "hello") if tenant.unknown_categories == "refuse" else "hello"


def _trial(publisher: Publisher, token: str, operator: Any) -> dict[str, Any]:
    """A command that publishes. It is for the operator, or a tenant's only person, and so disturbs no customer."""
    enrollments = publisher.enrollment_set.filter(capabilities__contains=["publish"]).select_related("tenant")
    if not (enrollment := enrollments.order_by("pk").first()):
        return {}
    tenant = enrollment.tenant
    people = Person.objects.filter(tenant=tenant, active=True)
    found = list(with_address(people, operator.email)[:2]) if operator.email else []
    found = found or list(people[:2])
    reader = found[0] if len(found) == 1 else None
    audience = {"people": [reader.external_id] if reader else []}
    event = {
        "specversion": "1.0",
        "tenant": tenant.key,
        "source": enrollment.source,
        "id": f"hello-{uuid4().hex[:8]}",
        "type": type_to_try(tenant),
        "data": {"title": "Hello from curl", "priority": "urgent", "audience": audience},
    }
    lines = [
        f"curl -i {shlex.quote(f'{settings.BASE_URL}/{API_PREFIX}publications')}",
        f"-H 'Authorization: Bearer {token}'",
        "-H 'Content-Type: application/cloudevents+json'",
        f"-d {shlex.quote(json.dumps(event))}",
    ]
    return {"curl": " \\\n  ".join(lines), "reader": reader, "tenant": tenant}


def _tokens_of(publisher: Publisher) -> dict[str, Any]:
    now, tokens = clock.now(), publisher.tokens.order_by("-made_at")
    use = TokenUse.objects.filter(publisher=publisher).first()
    ended = tokens.filter(expires_at__lte=now)[:MOST_ENDED_SHOWN]
    return {
        "tokens": [*tokens.filter(expires_at__gt=now), *ended],
        "use": use,
        "needs_replacing": use and use.needs_replacing(now),
        "now": now,
    }


class TokenPages(ScopedAdmin[Publisher]):
    change_form_template = "start/publisher.html"

    def get_urls(self) -> list[Any]:
        guarded = self.admin_site.admin_view
        return [
            path("<int:pk>/tokens/add/", guarded(self.make), name="make_token"),
            path("<int:pk>/tokens/<uuid:token_id>/revoke/", guarded(self.revoke), name="revoke_token"),
            *super().get_urls(),
        ]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        tokens = _tokens_of(publisher) if (publisher := kwargs.get("obj")) else {}
        return super().render_change_form(request, context | tokens, *args, **kwargs)

    def _access(self, request: HttpRequest, pk: int) -> Publisher:
        if not self.permits(request, Permission.ADMINISTER):
            raise PermissionDenied
        return self.access(request, str(pk))

    def make(self, request: HttpRequest, pk: int) -> HttpResponse:
        """The token is in the answer to the POST, which no cache keeps, and nowhere else."""
        publisher = self._access(request, pk)
        if publisher.issuer:
            messages.error(request, f"{publisher} gets its tokens from the issuer {publisher.issuer}.")
            return redirect(page_url(publisher))
        form = TokenForm(request.POST if request.method == "POST" else None, label_suffix="")
        context = {"title": f"A new token for {publisher}", "publisher": publisher}
        if not form.is_valid():
            return self.page(request, "start/make_token.html", context | {"form": form})
        given, by = form.cleaned_data, request.user.get_username()
        token, text = make_token(publisher, timedelta(days=given["days"]), by=by, label=given["label"], id=given["id"])
        trial = _trial(publisher, text, request.user) if text else {}
        return self.page(request, "start/token.html", context | {"token": token, "text": text} | trial)

    def revoke(self, request: HttpRequest, pk: int, token_id: UUID) -> HttpResponse:
        publisher = self._access(request, pk)
        token = get_object_or_404(Token, publisher=publisher, pk=token_id)
        if request.method == "POST":
            revoke_token(token, now=clock.now())
            return done(request, f"The token “{token}” of {publisher} is revoked.", page_url(publisher))
        context = {"title": f"Revoke the token “{token}” of {publisher}?", "publisher": publisher, "token": token}
        is_in_use = TokenUse.objects.filter(publisher=publisher, token=token).exists()
        return self.page(request, "start/revoke_token.html", context | {"is_in_use": is_in_use})
