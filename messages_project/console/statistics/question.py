"""Whose statistics an operator asks for, and for which days."""

from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from django import forms
from django.http import QueryDict

from audiences.models import Tenant
from audiences.routing.channels import CHANNELS
from messages_project.core.admin.scope import OperatorScope
from messages_project.core.problems import Invalid
from messages_project.core.zones import zone
from messages_project.explain.statistics.queries import Selection
from messages_project.explain.statistics.schemas import Days
from publications.models import Statistic

MOST_DAYS = 3653
RANGES = {7: "7 days", 30: "30 days", 90: "90 days", 365: "A year"}
RANKINGS = ("ignored", "unsubscribed", "failed", "sent")


def _day(label: str) -> forms.DateField:
    errors = {"invalid": "Give a date as year-month-day, such as 2027-01-31."}
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(
        label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget, error_messages=errors
    )


def _choice(choices: Any, unknown: str, **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=choices, required=False, error_messages={"invalid_choice": unknown}, **options)


class Question(forms.Form):
    category = forms.CharField(
        required=False,
        max_length=255,
        strip=False,
        widget=forms.TextInput({"list": "categories", "placeholder": "All categories", "autocapitalize": "off"}),
    )
    channel = _choice(
        [("", "All channels"), *((name, channel.label) for name, channel in CHANNELS.items())],
        "There is no such channel.",
    )
    rank = _choice([(name, name) for name in RANKINGS], "They cannot be ranked so.", widget=forms.HiddenInput)
    # So many days up to today, in place of the dates.
    days = _choice(RANGES, "There is no such range.", widget=forms.HiddenInput)

    # Set if it is valid. With no tenant it is about all that the operator reaches.
    tenant: Tenant | None
    selection: Selection
    today: date

    def __init__(self, scope: OperatorScope, query: QueryDict, now: datetime) -> None:
        super().__init__(query.dict(), label_suffix="")
        self.scope, self.now = scope, now
        self.zones: dict[str, str] = dict(scope.tenants().values_list("key", "timezone"))
        everyone = [("", "All tenants" if scope.all_tenants else "All my tenants")] if len(self.zones) != 1 else []
        tenants = _choice([*everyone, *((key, key) for key in self.zones)], "You have no such tenant.")
        self.fields |= {"tenant": tenants, "from": _day("From"), "to": _day("To")}

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        key = given["tenant"] or (next(iter(self.zones)) if len(self.zones) == 1 else None)
        self.tenant = Tenant.objects.get(key=key) if key else None
        zones = {self.tenant.timezone} if self.tenant else {*self.zones.values()} or {"UTC"}
        self.today = max(self.now.astimezone(zone(name)).date() for name in zones)
        if given["days"]:
            given |= {"from": self.today - timedelta(days=int(given["days"]) - 1), "to": self.today}
        try:
            days = Days.model_validate({name: given[name] for name in ("from", "to") if given[name]})
            first, last = days.between(self.today)
        except Invalid as invalid:
            raise forms.ValidationError(invalid.faults[0].detail) from None
        if (last - first).days >= MOST_DAYS:
            raise forms.ValidationError("Choose at most ten years.")
        reached = [Statistic.ALL_TENANTS] if self.scope.all_tenants else list(self.scope.tenant_ids)
        ids = [self.tenant.pk] if self.tenant else reached
        self.selection = Selection(ids, first, last, given["category"], given["channel"])
        self.data = {**self.data, "from": first.isoformat(), "to": last.isoformat()}

    @property
    def zone(self) -> tzinfo:
        return zone(self.tenant.timezone if self.tenant else "UTC")
