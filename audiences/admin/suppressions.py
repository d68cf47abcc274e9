"""The addresses that get nothing because they bounced."""

from collections.abc import Iterable

from django.contrib import admin
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from audiences.finding import lowered
from audiences.locks import lock_people
from audiences.models import Suppression
from messages_project.core.admin.base import LedgerAdmin, TenantFilter
from messages_project.core.admin.confirming import answer_to, ask, counted, done, record
from messages_project.core.admin.display import link_column, text_column, time_column


@admin.register(Suppression)
class SuppressionAdmin(LedgerAdmin[Suppression]):
    tenant_path = "tenant"
    list_display = [
        text_column("address", "address"),
        text_column("channel", "channel"),
        link_column("person", "bounced for"),
        text_column("tenant", "tenant"),
        time_column("since", "since"),
        text_column("detail", "the provider’s words"),
    ]
    fields = ["address", "channel", "person", "tenant", "reason", "since", "detail"]
    list_select_related = ["person", "tenant"]
    list_filter = [TenantFilter]
    search_fields = ["address"]
    search_help_text = "A whole address."
    actions = ["lift"]

    def matches(self, request: HttpRequest, term: str) -> Iterable[Q]:
        return [Q(address__in=lowered(term))]

    @admin.action(description="Lift, so that the address is tried again", permissions=["operate"])
    def lift(self, request: HttpRequest, suppressions: QuerySet[Suppression]) -> HttpResponse:
        if (answer := answer_to(request)) is None:
            title = f"Lift {counted(suppressions.count(), 'suppression', 'suppressions')}?"
            return ask(self, request, title, suppressions, suppressions, is_personal=True)
        lifted = 0
        for suppression in suppressions.filter(pk__lte=answer["newest"]).select_related("person"):
            with transaction.atomic(durable=True):
                lock_people([suppression.person_id])
                if suppression.delete()[0]:
                    record(
                        request, [suppression.person], f"Lifted the suppression of their {suppression.channel} address."
                    )
                    lifted += 1
        words = f"Lifted {counted(lifted, 'suppression', 'suppressions')}."
        return done(request, f"{words} What was skipped meanwhile is not sent again.")
