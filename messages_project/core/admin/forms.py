"""The admin's forms save only what was edited, and check it with the same shapes as the API and the set-up file."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from django import forms
from django.db.models import Model, QuerySet
from pydantic import BaseModel

from messages_project.core.admin.merging import merge
from messages_project.core.problems import Fault, Invalid, Location
from messages_project.core.validation import validate

M = TypeVar("M", bound=Model)
S = TypeVar("S", bound=BaseModel)

# Pydantic speaks of Python's types. An operator has typed text.
_PLAIN_WORDS = {
    r"Input should be a valid dictionary.*|Give an object of names.*": "Give names with values here, as `name: value`.",
    r"Input should be a valid (list|tuple|set|frozenset).*": "Give a list here.",
    r"Input should be a valid boolean.*": "Give true or false.",
    r"Input should be a valid integer.*": "Give a whole number.",
    r"Input should be a valid number.*": "Give a number.",
    r"Input should be greater than or equal to (.*)": r"Give at least \1",
    r"Input should be less than or equal to (.*)": r"Give at most \1",
    r"Input should be greater than (.*)": r"Give more than \1",
    r"Input should be (.*)": r"Give \1",
    r"\w+ should have (at \w+ \d+ \w+).*": r"Give \1.",
    r"String should match pattern.*": "This is not written in a form that is allowed here.",
}


class EditForm(forms.ModelForm[M]):
    """The page keeps a hidden copy of what it showed, so a stale page cannot undo what others have changed since."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._has_merged = False
        for field in self.fields.values():
            field.show_hidden_initial = bool(self.instance.pk)

    def clean(self) -> dict[str, Any] | None:
        """Leaves in `cleaned_data` the row as it is now, with the operator's edits."""
        for name, edited in self.cleaned_data.items():
            if self.fields[name].show_hidden_initial:
                self.cleaned_data[name] = self._merged(name, edited)
        return super().clean()

    def full_clean(self) -> None:
        super().full_clean()
        if self._has_merged and self.errors:
            self.add_error(None, "Someone else has changed this since you opened it. Open it again to see how.")

    def _merged(self, name: str, edited: Any) -> Any:
        field, stored = self.fields[name], self.initial.get(name)
        if isinstance(edited, QuerySet):
            edited = list(edited)
        elif isinstance(field, forms.ModelChoiceField):
            stored = getattr(self.instance, name)
        if name not in self.changed_data:
            return stored
        if not isinstance(edited, dict | list):
            return edited
        shown = self._shown(name)
        self._has_merged |= shown != self._as_shown(name, stored)
        return merge(shown, edited, stored)

    def _shown(self, name: str) -> Any:
        widget = self.fields[name].hidden_widget()
        return self._read(name, widget.value_from_datadict(self.data, self.files, self[name].html_initial_name))

    def _as_shown(self, name: str, stored: Any) -> Any:
        return self._read(name, self.fields[name].prepare_value(stored))

    def _read(self, name: str, text: Any) -> Any:
        try:
            value = self.fields[name].clean(text)
        except forms.ValidationError:
            return None
        return list(value) if isinstance(value, QuerySet) else value


class NamesField(forms.Field):
    """One name on each line, since a name may hold a comma."""

    def __init__(self) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 3}), help_text="One on each line.")

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else "\n".join(value or [])

    def to_python(self, value: str | None) -> list[str]:
        return [name for line in (value or "").split("\n") if (name := line.strip())]


def shaped(form: forms.BaseForm, shape: type[S], values: Any, **fields: str) -> S | None:
    """None if there are faults, each of which is put beside its field.

    `fields` maps a member to a field of another name.
    """
    already_refused = set(form.errors)
    try:
        return validate(shape, values, from_text=True)
    except Invalid as invalid:
        for fault in in_plain_words(invalid, values):
            field, words = _place(form, fault, fields)
            if field not in already_refused:
                form.add_error(field, words)
    return None


def in_plain_words(invalid: Invalid, values: Any) -> list[Fault]:
    """One fault for each place. A value that may be of two types has a fault for each, and they are joined."""
    places: dict[Location, list[str]] = {}
    for fault in invalid.faults:
        if fault.detail != "Input should be ''.":
            places.setdefault(_as_typed(fault, values), []).append(_reworded(fault.detail))
    outer = {place[:length] for place in places for length in range(len(place))}
    return [Fault(place, " Or: ".join(details)) for place, details in places.items() if place not in outer]


def _reworded(detail: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
        if found := re.fullmatch(pattern, detail):
            return found.expand(words)
    return detail


def _as_typed(fault: Fault, value: Any) -> Location:
    """A location also names the types that were tried, which are nowhere in what was typed."""
    place = []
    for depth, part in enumerate(fault.location, 1):
        if part in (value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
            place.append(part)
            value = value[part]
        elif depth == len(fault.location) and fault.detail == "This is required.":
            place.append(part)
    return tuple(place)


def _place(form: forms.BaseForm, fault: Fault, fields: Mapping[str, str]) -> tuple[str | None, str]:
    member, *inside = list(map(str, fault.location)) or [""]
    field = fields.get(member, member)
    if field not in form.fields:
        return None, str(fault)
    return field, f"{'.'.join(inside)}: {fault.detail}" if inside else fault.detail
