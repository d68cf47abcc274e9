"""A person's trace, as their page shows it: each event, what became of it on each channel, and what can be done."""

from datetime import datetime, time
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict
from django.utils import timezone

from audiences.models import Person
from audiences.routing.channels import CHANNELS, Channel
from audiences.suppressions import suppressions_about
from digests.models import Attempt, Digest
from digests.operations import foresee_carry_over
from digests.sending.operations import waiting_to_retry
from digests.states import State
from messages_project.core import clock
from messages_project.core.admin.forms import shaped
from messages_project.core.problems import CursorExpired, Invalid, NotFound
from messages_project.explain.trace.schemas import ChannelTrace, TraceFilter, TraceItem, TracePage
from messages_project.explain.trace.tracing import trace
from publications.models.ledger import PLACEHOLDER

PAGE_SIZE = 10
_ON_DEVICES = [channel.name for channel in CHANNELS.values() if channel.reaches_devices]


class Narrowing(forms.Form):
    id = forms.CharField(label="Event id", required=False)
    source = forms.CharField(required=False)
    type = forms.CharField(required=False)
    since = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    cursor = forms.CharField(required=False, widget=forms.HiddenInput)
    query: TraceFilter | None = None

    def __init__(self, given: QueryDict) -> None:
        super().__init__(given, label_suffix="", auto_id="events-%s")

    def clean(self) -> None:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if "since" in given:
            given["since"] = timezone.make_aware(datetime.combine(given["since"], time())).isoformat()
        self.query = shaped(self, TraceFilter, given | {"person": "anyone", "limit": PAGE_SIZE})

    def filters(self) -> dict[str, str]:
        return {field.name: field.data for field in self.visible_fields() if field.data}


class Line(NamedTuple):
    channel: Channel
    said: ChannelTrace
    explanation: str
    digest: Digest | None
    action: str  # Of the list of digests.


def _traced(person: Person, narrowing: Narrowing) -> TracePage | None:
    try:
        if narrowing.is_valid() and narrowing.query:
            return trace(person.tenant, narrowing.query.model_copy(update={"person": person.external_id}))
    except CursorExpired:
        narrowing.add_error(None, "This link is from before Messages was restored from a backup. Search again.")
    except Invalid as invalid:
        narrowing.add_error(None, invalid.faults[0].detail)
    except NotFound:
        narrowing.add_error(None, "They have just been erased.")
    return None


def _actions(digests: dict[int, Digest]) -> dict[int, str]:
    actions, now = dict[int, str](), clock.now()
    if failed := [pk for pk, digest in digests.items() if digest.state == State.FAILED]:
        actions |= dict.fromkeys(foresee_carry_over(Digest.objects.filter(pk__in=failed), now).digests, "carry_over")
    if pending := [pk for pk, digest in digests.items() if digest.state == State.SEND_PENDING]:
        waiting = waiting_to_retry(Digest.objects.filter(pk__in=pending), now)
        actions |= dict.fromkeys(waiting.values_list("pk", flat=True), "retry_now")
    return actions


def _device_addresses(person: Person, digests: dict[int, Digest]) -> list[str]:
    """Whoever knows one may be able to push to it. The longest come first, since one may begin with another."""
    pushes = [pk for pk, digest in digests.items() if digest.channel in _ON_DEVICES]
    tried = Attempt.objects.filter(digest__in=pushes).values_list("to", flat=True)
    gone = suppressions_about(person.tenant, [person.pk]).filter(channel__in=_ON_DEVICES)
    return sorted({*tried, *gone.values_list("address", flat=True)}, key=len, reverse=True)


def sent_to(person: Person, narrowing: Narrowing) -> dict[str, Any]:
    if not (traced := _traced(person, narrowing)):
        return {}
    ids = {int(said.digest) for item in traced.items for said in item.channels.values() if said.digest}
    digests = Digest.objects.in_bulk(ids)
    actions, hidden = _actions(digests), _device_addresses(person, digests)

    def line(channel: str, said: ChannelTrace) -> Line:
        explanation, pk = said.explanation, int(said.digest or 0)
        for address in hidden if channel in _ON_DEVICES else ():
            explanation = explanation.replace(f"to {address}", "to their device").replace(f" {address} ", " a device ")
        action = actions.get(pk, "") if said.outcome in ("failed", "bounced", "pending") else ""
        return Line(CHANNELS[channel], said, explanation, digests.get(pk), action)

    def shown(item: TraceItem) -> dict[str, Any]:
        lines = [line(channel, said) for channel, said in item.channels.items()]
        category, is_sensitive = person.tenant.choices.label(item.type), item.title == PLACEHOLDER
        title = category if is_sensitive else item.title
        return {"item": item, "title": title, "is_sensitive": is_sensitive, "category": category, "lines": lines}

    return {"traced": traced, "events": list(map(shown, traced.items))}
