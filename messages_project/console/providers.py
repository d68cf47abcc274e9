"""Each provider's state, with a test message and "Retry now". The set-up file makes and changes providers."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from audiences.models import Provider, Tenant
from audiences.names import mail_address
from digests.models import Attempt
from digests.providers.kinds import ProviderKind
from digests.providers.registry import LoadedProvider, provider_channels, provider_named, tenants_using
from digests.providers.short import ShortKind
from digests.sending.operations import digests_through, retry_provider, waiting_to_retry
from digests.sending.overview import ProviderStatus, last_error, provider_statuses, recent_rates
from digests.sending.trying import send_test
from messages_project.core import clock
from messages_project.core.admin.confirming import actor_of, answer_to, counted, done, last_recorded, record
from messages_project.core.admin.scope import scope_of


def _tenants_of(provider: LoadedProvider) -> QuerySet[Tenant]:
    return Tenant.objects.filter(tenants_using(provider.name, provider.kind.channel).condition("pk")).order_by("key")


def _row_of(provider: LoadedProvider) -> Provider:
    """Its history goes by its name, since the default provider has no row."""
    return Provider(pk=provider.name, name=provider.name)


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


def _card(status: ProviderStatus, now: datetime) -> dict[str, Any]:
    provider = status.provider
    rates = recent_rates(provider.name, now)
    return {
        "name": provider.name,
        # Named one by one, so that the page can reach no secret.
        **{name: getattr(provider.kind, name) for name in ("kind", "channel", "rate", "connections")},
        "state": status.state,
        "pace": _pace_in_words(status.pace),
        "due": status.due,
        "retrying": waiting_to_retry(digests_through(provider), now).count(),
        "paused_tenants": Tenant.objects.filter(pk__in=status.paused_tenants).order_by("key")[:20],
        "paused_hosts": status.paused_hosts[:20],
        "tenants": _tenants_of(provider).count(),
        "first_tenant": _tenants_of(provider).first(),
        "last_error": last_error(provider.name),
        "last_action": last_recorded(_row_of(provider)),
        "rates": rates,
        "bounce_rate": 100 * rates.bounced / (rates.messages or 1),
        "complaint_rate": 100 * rates.complained / (rates.messages or 1),
        "can_be_tested": provider.kind.address_can_be_typed,
        "is_mail": not isinstance(provider.kind, ShortKind),
    }


def _test(request: HttpRequest, provider: LoadedProvider) -> None:
    form = TestForm(request.POST, provider.kind)
    if not form.is_valid():
        faults = (f"{name.capitalize()}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        messages.error(request, f"Nothing was sent. {' '.join(faults)}")
        return
    address = form.cleaned_data["address"]
    record(request, [_row_of(provider)], f"Sent a test from {form.cleaned_data['tenant']}.")
    result = send_test(provider, form.cleaned_data["tenant"], address, now=clock.now())
    if result.outcome == Attempt.Outcome.SENT:
        messages.success(request, f"The provider {provider.name} took the test for {address}: {result.detail[:500]}")
    else:
        messages.error(
            request, f"The test through {provider.name} did not succeed. {result.cause} {result.detail[:500]}"
        )


def _retry(request: HttpRequest, provider: LoadedProvider, now: datetime) -> HttpResponse:
    if answer_to(request) is None:
        asked = {"title": f"Retry {provider.name} now?", "action": "retry", "provider": provider.name}
        asked |= {"asked_at": now.isoformat(), "newest": "0", "eligible": "1"}
        return TemplateResponse(request, "admin/console/confirm.html", admin.site.each_context(request) | asked)
    record(request, [_row_of(provider)], "Retried now.")
    waiting = counted(retry_provider(provider, actor=actor_of(request), now=now), "digest", "digests")
    return done(request, f"{provider.name} is being tried again now, with {waiting} that waited for a retry.")


def providers(request: HttpRequest) -> HttpResponse:
    """Tenants share providers, so only an operator of all tenants sees them."""
    scope, now = scope_of(request), clock.now()
    if not scope.all_tenants or (request.method == "POST" and not scope.may_write):
        raise PermissionDenied
    if request.method != "POST":
        cards = [_card(status, now) for status in provider_statuses(now)]
        context = {"title": "Providers", "cards": cards, "may_operate": scope.may_write}
        return TemplateResponse(request, "admin/console/providers.html", admin.site.each_context(request) | context)

    if request.POST.get("provider") not in provider_channels():
        raise Http404
    provider = provider_named(request.POST["provider"])
    if request.POST.get("action") == "retry":
        return _retry(request, provider, now)
    if request.POST.get("action") != "test" or not provider.kind.address_can_be_typed:
        raise Http404
    _test(request, provider)
    return redirect(request.path)
