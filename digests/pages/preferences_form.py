"""The preferences page's form. It saves only what was changed on it, so it never undoes a change made elsewhere."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from audiences.languages.conventions import first_weekday, weekday_names
from audiences.models import Person
from audiences.routing.channels import MODES, Channel, Mode
from audiences.routing.cohorts import Cohort
from audiences.routing.modes import WEEKDAYS, Modes, Preferences
from audiences.routing.rules import mode_chosen
from digests.pages.language_field import LanguageField, name_of
from digests.profiles import profile_for
from messages_project.core import clock
from messages_project.core.zones import known_zone, zone

THEIR_DEFAULT = ""  # No category has this name.

MODE_LABELS = {
    "off": gettext_lazy("Off"),
    "instant": gettext_lazy("Right away"),
    "batched": gettext_lazy("In batches"),
    "daily": gettext_lazy("Daily digest"),
    "weekly": gettext_lazy("Weekly digest"),
}
_LONGEST_PAUSE = timedelta(days=3653)
_NOT_LISTED = gettext_lazy("Choose one from the list.")


class _WallTimeField(forms.TimeField):
    def __init__(self, label: Any) -> None:
        super().__init__(
            label=label,
            input_formats=["%H:%M"],
            widget=forms.TimeInput({"type": "time"}, format="%H:%M"),
            error_messages={"invalid": gettext_lazy("Give a time of day from 00:00 to 23:59.")},
        )

    def clean(self, value: Any) -> str | None:
        parsed = super().clean(value)
        return None if parsed is None else f"{parsed:%H:%M}"


@dataclass(frozen=True)
class Cell:
    channel: str
    field: forms.BoundField | None  # None where the tenant has locked it.
    locked_to: str
    mode: Mode  # As it is saved.
    note: str

    @property
    def pace(self) -> str:
        return "" if self.mode == "instant" else str(MODE_LABELS[self.mode])


@dataclass(frozen=True)
class CategoryRow:
    label: str
    cells: list[Cell]
    is_locked: bool
    is_urgent: bool
    is_default: bool


def _field_name(category: str, channel: Channel) -> str:
    return f"{channel.name}:{category}"


def _as_default(label: object) -> tuple[str, str]:
    return "", _("Default (%(choice)s)") % {"choice": label}


class PreferencesForm(forms.Form):
    unsubscribed = forms.BooleanField(label=gettext_lazy("Unsubscribe from all email"))
    timezone = forms.CharField(
        label=gettext_lazy("Time zone"),
        widget=forms.TextInput({"list": "zones", "autocomplete": "off", "spellcheck": "false"}),
    )
    digest_at = _WallTimeField(gettext_lazy("Digest time"))
    paused_until = forms.CharField(label=gettext_lazy("Away until"), widget=forms.TextInput({"type": "datetime-local"}))
    quiet_from = _WallTimeField(gettext_lazy("From"))
    quiet_until = _WallTimeField(gettext_lazy("Until"))

    def __init__(self, data: QueryDict | None, person: Person, cohort: Cohort, categories: dict[str, str]) -> None:
        chosen = cohort.preferences
        initial = chosen.model_dump(include={"unsubscribed", "timezone", "digest_at", "digest_weekday"})
        initial["language"] = person.preferences.get("language", "")
        if chosen.quiet_hours:
            initial |= {"quiet_from": chosen.quiet_hours.start, "quiet_until": chosen.quiet_hours.until}
        self.pause = chosen.paused_until if chosen.paused_until and chosen.paused_until > clock.now() else None
        if self.pause:
            initial["paused_until"] = f"{timezone.localtime(self.pause):%Y-%m-%dT%H:%M}"
        super().__init__(data, initial=initial, label_suffix="")
        self.usual_zone = person.timezone or cohort.tenant.timezone
        self.fields["timezone"].widget.attrs["placeholder"] = self.usual_zone
        self.cohort, self.choices = cohort, cohort.tenant.choices
        self.categories = {THEIR_DEFAULT: _("Your default")} | categories

        week, first = list(zip(WEEKDAYS, weekday_names(), strict=True)), first_weekday()
        weekdays = dict(week[first:] + week[:first])
        usual_day = weekdays[profile_for(cohort.tenant.digests, "weekly").weekday]
        self.fields["digest_weekday"] = forms.ChoiceField(
            label=_("Day of the weekly digest"), choices=[_as_default(usual_day), *weekdays.items()]
        )
        labelled = [tag for category in self.choices.categories.values() for tag in category.labels]
        self.fields["language"] = LanguageField(
            _as_default(name_of(person.language)) if person.language else ("", _("Automatic")),
            [initial["language"], cohort.tenant.language, *labelled],
        )
        for place, name in enumerate(self.categories):
            for channel in self.choices.channels:
                if not self.choices.category(name).leaves_no_choice(channel):
                    self.fields[_field_name(name, channel)] = self._mode_field(
                        name, channel, f"id_{channel.name}_{place}"
                    )
        for field in self.fields.values():
            field.required, field.show_hidden_initial = False, True
            field.error_messages = field.error_messages | {"invalid_choice": _NOT_LISTED}

    def _own_modes(self, name: str) -> Modes:
        chosen = self.cohort.preferences
        return (chosen.default if name == THEIR_DEFAULT else (chosen.categories or {}).get(name)) or Modes()

    def _mode_unless_chosen(self, name: str, channel: Channel) -> Mode:
        default = None if name == THEIR_DEFAULT else self.cohort.preferences.default
        return mode_chosen(self.choices, Preferences(default=default), name, channel)

    def _modes_by_default(self, name: str, channel: Channel) -> dict[str, Mode]:
        """What this category's "Default" would come to, for each value of their own default."""
        modes: dict[str, Mode] = {}
        for mode in (None, *MODES):
            chosen = Preferences(default=Modes.model_validate({channel.name: mode}))
            modes[mode or ""] = mode_chosen(self.choices, chosen, name, channel)
        return modes

    def _mode_field(self, name: str, channel: Channel, html_id: str) -> forms.ChoiceField:
        own = self._own_modes(name).on(channel)
        goes_at_once = self.choices.is_urgent(name, "normal") or self.choices.category(name).sensitive
        offered = ("off", "instant", own) if goes_at_once else MODES
        usual = _as_default(MODE_LABELS[self._mode_unless_chosen(name, channel)])
        names = {"category": self.categories[name], "channel": _(channel.label)}
        attributes = {"id": html_id, "aria-label": _("%(category)s: %(channel)s") % names}
        modes = self._modes_by_default(name, channel)
        attributes["data-modes"] = json.dumps(modes)
        if name != THEIR_DEFAULT:
            labels = {value: _as_default(MODE_LABELS[mode])[1] for value, mode in modes.items()}
            attributes["data-follows"] = _field_name(THEIR_DEFAULT, channel)
            attributes["data-labels"] = json.dumps(labels)
        return forms.ChoiceField(
            choices=[usual, *((mode, MODE_LABELS[mode]) for mode in MODES if mode in offered)],
            initial=own,
            widget=forms.Select(attributes),
        )

    def rows(self, notes: Mapping[str, str]) -> Iterator[CategoryRow]:
        for name, label in self.categories.items():
            category = self.choices.category(name)
            cells = [
                Cell(
                    _(channel.label),
                    None if category.leaves_no_choice(channel) else self[_field_name(name, channel)],
                    str(MODE_LABELS[self._mode_unless_chosen(name, channel)]),
                    mode_chosen(self.choices, self.cohort.preferences, name, channel),
                    notes.get(channel.name, ""),
                )
                for channel in self.choices.channels
            ]
            yield CategoryRow(label, cells, category.locked, category.priority == "urgent", name == THEIR_DEFAULT)

    def clean_timezone(self) -> str:
        typed = self.cleaned_data["timezone"].replace(" ", "_")
        try:
            return typed and known_zone(typed)
        except ValueError:
            raise forms.ValidationError(_("This is not a time zone. Choose one such as Europe/Berlin.")) from None

    def clean_paused_until(self) -> str | None:
        """A new time is read in the zone that the form has beside it, which may be new too."""
        typed = self.cleaned_data["paused_until"]
        if not typed or "paused_until" not in self.changed_data or self.has_error("timezone"):
            return None
        try:
            until = timezone.make_aware(
                datetime.fromisoformat(typed), zone(self.cleaned_data["timezone"] or self.usual_zone)
            )
        except ValueError:
            raise forms.ValidationError(_("Give a date and a time.")) from None
        if until <= (now := clock.now()):
            raise forms.ValidationError(_("Give a time in the future, or leave it empty."))
        if until > now + _LONGEST_PAUSE:
            raise forms.ValidationError(_("Give a time within ten years."))
        return until.astimezone(UTC).isoformat()

    def clean(self) -> None:
        if self.has_error("quiet_from") or self.has_error("quiet_until"):
            return
        start, until = self.cleaned_data["quiet_from"], self.cleaned_data["quiet_until"]
        if bool(start) != bool(until):
            self.add_error("quiet_until" if start else "quiet_from", _("Give both times, or neither."))
        elif start and start == until:
            self.add_error("quiet_until", _("Quiet hours must begin and end at different times."))

    def typed_changes(self) -> dict[str, str]:
        return {name: self.data.get(name, "") for name in self.changed_data}

    def show_unsaved(self, changes: dict[str, str]) -> None:
        """Lays `typed_changes` over what is saved now. They are judged only when the person saves them."""
        saved = {key: each.value() or "" for each in self for key in (each.html_name, each.html_initial_name)}
        self.data = saved | changes
        self.is_bound = bool(changes and self.changed_data)
        self.errors.clear()

    def patch(self) -> dict[str, Any]:
        """A JSON merge patch of what was changed."""
        changed = {name: self.cleaned_data[name] or None for name in self.changed_data}
        patch: dict[str, Any] = {name: value for name, value in changed.items() if name in Preferences.model_fields}
        if changed.keys() & {"quiet_from", "quiet_until"}:
            start, until = self.cleaned_data["quiet_from"], self.cleaned_data["quiet_until"]
            patch["quiet_hours"] = start and {"from": start, "until": until}
        for name in self.categories:
            keys = {channel.name: _field_name(name, channel) for channel in self.choices.channels}
            if modes := {channel: changed[key] for channel, key in keys.items() if key in changed}:
                has_any = any((self._own_modes(name).named() | modes).values())
                if name == THEIR_DEFAULT:
                    patch["default"] = modes if has_any else None
                else:
                    patch.setdefault("categories", {})[name] = modes if has_any else None
        return patch
