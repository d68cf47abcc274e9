"""Each provider's state, with a test message and "Retry now"."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse

from audiences.models import Provider, Tenant
from audiences.names import mail_address
from digests.models import Attempt
from digests.providers.kinds import ProviderKind
from digests.providers.registry import LoadedProvider, provider_named, tenants_using
from digests.providers.short import ShortKind
from digests.sending.operations import waiting_to_retry
from digests.sending.overview import ProviderStatus, last_error, provider_statuses, recent_rates, waiting_for
from digests.sending.trying import send_test
from messages_project.console.outages import providers_within, retry_provider, row_of
from messages_project.core import clock
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission, scope_of
from messages_project.core.audit_log.models import history_of
from messages_project.core.audit_log.recording import record


class TestForm(forms.Form):
    address = forms.CharField(max_length=2048)
    tenant = forms.CharField(max_length=100)

    def __init__(self, data: QueryDict, kind: ProviderKind) -> None:
        super().__init__(data)
        self.kind = kind

    def clean_address(self) -> str:
        given = self.cleaned_data["address"]
        try:
            return self.kind.read_address(given)[0] if isinstance(self.kind, ShortKind) else mail_address(given)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean_tenant(self) -> Tenant:
        if tenant := Tenant.objects.filter(key=self.cleaned_data["tenant"]).first():
            return tenant
        raise forms.ValidationError("Give the key of the tenant whose sender the test should have.")


def _pace_in_words(pace: float | None) -> str:
    if not pace:
        return "no limit"
    count, unit = (
        (pace, "a second") if pace >= 1 else (pace * 60, "a minute") if pace >= 1 / 60 else (pace * 3600, "an hour")
    )
    return f"{count:,.1f} {unit}"


def test_form_of(provider: LoadedProvider) -> dict[str, Any]:
    return {
        "name": provider.name,
        "first_tenant": tenants_using(provider).order_by("key").first() or Tenant.objects.order_by("key").first(),
        "can_be_tested": provider.kind.address_can_be_typed,
        "is_mail": not isinstance(provider.kind, ShortKind),
    }


def _card(status: ProviderStatus, now: datetime) -> dict[str, Any]:
    provider = status.provider
    rates, row = recent_rates(provider.name, now), row_of(provider)
    return {
        **test_form_of(provider),
        # Named one by one, so that the page can reach no secret.
        **{name: getattr(provider.kind, name) for name in ("kind", "channel", "rate", "connections", "fallback")},
        "state": status.state,
        "pace": _pace_in_words(status.pace),
        "due": status.due,
        "retrying": waiting_to_retry(waiting_for(provider, now), now).count(),
        "paused_tenants": Tenant.objects.filter(pk__in=status.paused_tenants).order_by("key")[:20],
        "paused_hosts": status.paused_hosts[:20],
        "tenants": tenants_using(provider).count(),
        "last_error": last_error(provider.name),
        "last_action": history_of(row).first(),
        "rates": rates,
        "bounce_rate": 100 * rates.bounced / (rates.messages or 1),
        "complaint_rate": 100 * rates.complained / (rates.messages or 1),
        "pk": row.pk or None,
    }


def _test(request: HttpRequest, provider: LoadedProvider) -> None:
    form = TestForm(request.POST, provider.kind)
    if not form.is_valid():
        faults = (f"{name.capitalize()}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        messages.error(request, f"Nothing was sent. {' '.join(faults)}")
        return
    address = form.cleaned_data["address"]
    result = send_test(provider, form.cleaned_data["tenant"], address, now=clock.now())
    record("provider.tested", row_of(provider), {"tenant": form.cleaned_data["tenant"], "outcome": result.outcome})
    if result.outcome == Attempt.Outcome.SENT:
        messages.success(request, f"The provider {provider.name} took the test for {address}: {result.detail[:500]}")
    else:
        messages.error(
            request, f"The test through {provider.name} did not succeed. {result.cause} {result.detail[:500]}"
        )


def providers(request: HttpRequest) -> HttpResponse:
    """Tenants share providers, so only an operator of all tenants sees them. Any other may retry their own digests."""
    scope = scope_of(request, Permission.OPERATE if request.method == "POST" else Permission.VIEW)
    now, action = clock.now(), request.POST.get("action")
    if not scope.covers("tenant" if action == "retry" else None):
        raise PermissionDenied
    if request.method != "POST":
        cards = [_card(status, now) for status in provider_statuses(now)]
        context = {"title": "Providers", "cards": cards}
        return TemplateResponse(request, "admin/console/providers.html", admin.site.each_context(request) | context)

    if request.POST.get("provider") not in providers_within(scope):
        raise Http404
    provider = provider_named(request.POST["provider"])
    if action == "retry":
        return retry_provider(
            request, provider, now, back=request.path if scope.all_tenants else reverse("admin:index")
        )
    if action != "test" or not provider.kind.address_can_be_typed:
        raise Http404
    _test(request, provider)
    row = Provider.objects.filter(name=provider.name).first() if "from_its_page" in request.POST else None
    return redirect(page_url(row) if row else request.path)
