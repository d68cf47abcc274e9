"""What a provider holds or has failed, within an operator's scope, and the one action that sends it all."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.contrib import admin
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from audiences.models import Provider
from audiences.routing.channels import CHANNELS
from digests import operations
from digests.limits.circuits import Circuit, Scope
from digests.lines import line_for, providers_of
from digests.models import Digest
from digests.providers.registry import LoadedProvider, provider_channels, provider_named, with_fallbacks
from digests.providers.states import start_afresh, states_in_force
from digests.sending.operations import retry_now
from digests.sending.overview import waiting_for
from digests.states import State
from messages_project.core.admin.confirming import actor_of, answer_to, counted, done
from messages_project.core.admin.scope import OperatorScope, Permission, scope_of
from messages_project.core.audit_log.recording import record
from messages_project.core.queue.wakeups import Queue, wake
from messages_project.monitoring.backlog import needing_attention


def row_of(provider: LoadedProvider) -> Provider:
    """For its history. The default provider has no row."""
    return Provider.objects.filter(name=provider.name).first() or Provider(pk=0, name=provider.name)


def _failed_at(provider: LoadedProvider, scope: OperatorScope) -> QuerySet[Digest]:
    return needing_attention(scope.confine(Digest.objects.filter(state=State.FAILED, line=provider.name)))


@dataclass
class Outage:
    provider: LoadedProvider
    scope: OperatorScope
    circuits: dict[Scope, Circuit]
    now: datetime

    @cached_property
    def paused(self) -> list[Scope]:
        seen = (each for each in self.circuits if self.scope.all_tenants or each.tenant in (0, *self.scope.tenant_ids))
        return [each for each in seen if self.circuits[each].is_open(self.now)]

    @property
    def is_paused_for_all(self) -> bool:
        return Scope(self.provider.name) in self.paused

    @property
    def paused_for(self) -> list[str]:
        tenants = self.scope.tenants().filter(pk__in=[each.tenant for each in self.paused])
        return [*map(str, tenants[:5]), *sorted({each.host for each in self.paused if each.host})[:5]]

    @cached_property
    def waiting(self) -> QuerySet[Digest]:
        return self.scope.confine(waiting_for(self.provider, self.now))

    @cached_property
    def held(self) -> QuerySet[Digest]:
        """By an open circuit."""
        held = Q(pk=None)
        for each in self.paused:
            held |= Q(
                pk__isnull=False, **{"tenant": each.tenant} if each.tenant else {}, line__contains=line_for([each])
            )
        return self.waiting.filter(held)

    @cached_property
    def held_count(self) -> int:
        return self.held.count()

    @cached_property
    def failed_count(self) -> int:
        return _failed_at(self.provider, self.scope).count()

    @property
    def is_busy(self) -> bool:
        """If so, a backlog is the provider's doing, and not the workers'."""
        is_paced = any(each.holds_back(self.now) and not each.test_at for each in self.circuits.values())
        return is_paced or waiting_for(self.provider, self.now).filter(lease_until__gt=self.now).exists()


def providers_within(scope: OperatorScope) -> list[str]:
    """Those of an operator's tenants, with their fallbacks."""
    if scope.all_tenants:
        return list(provider_channels())
    own = (name for tenant in scope.tenants() for each in CHANNELS.values() for name in providers_of(tenant, each))
    return sorted({each for name in set(own) for each in with_fallbacks(name)})


def outages(scope: OperatorScope, now: datetime) -> list[Outage]:
    """One for each provider, in trouble or not."""
    own = defaultdict[str, dict[Scope, Circuit]](dict)
    for each, circuit in states_in_force(now).items():
        own[each.provider][each] = circuit
    return [Outage(provider_named(name), scope, own[name], now) for name in providers_within(scope)]


def retry_provider(request: HttpRequest, provider: LoadedProvider, now: datetime, *, back: str) -> HttpResponse:
    """Asks first."""
    scope, by = scope_of(request, Permission.OPERATE), actor_of(request)
    waiting, failed = scope.confine(waiting_for(provider, now)), _failed_at(provider, scope)
    if (answer := answer_to(request)) is None:
        effect = operations.foresee_carry_over(failed, now)
        asked = {"title": f"Retry {provider.name} now?", "action": "retry", "provider": provider.name, "back": back}
        told = {"waiting": waiting.count(), "effect": effect, "sends": operations.sends_of(effect)}
        told |= {"uncertain": effect.may_have_arrived, "unsent": effect.left_out.listed()}
        context = asked | told | {"asked_at": now.isoformat(), "newest": "0", "eligible": "1"}
        return TemplateResponse(request, "admin/console/confirm.html", admin.site.each_context(request) | context)

    count = waiting.count()  # Before the workers get to them.
    with transaction.atomic(durable=True):
        start_afresh(provider.name, now, None if scope.all_tenants else scope.tenant_ids)
        record("provider.retried", row_of(provider))
    wake(Queue.MAIL)
    retry_now(waiting, actor=by, now=now)
    failed = failed.filter(finished_at__lte=answer["asked_at"])
    if answer["skip_uncertain"]:
        failed = failed.exclude(pk__in=operations.may_have_arrived(failed))
    carried = len(operations.carry_over(failed, close=answer["send_now"], actor=by, now=now).digests)
    waited = counted(count, "message", "messages")
    words = f"The provider {provider.name} is being tried again now, with {waited} that waited"
    return done(request, f"{words} and {carried:,} that had failed." if carried else f"{words}.", back)
