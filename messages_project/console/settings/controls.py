"""The field for each type of member. It turns a value into what is shown, and back. Only the shape checks a value."""

import json
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from messages_project.console.settings.members import Schema

# An empty list, where a blank field would mean the default.
NONE = "(none)"
MOST_TICKS = 100
BLANK_ROWS = 2
_PLAIN = {"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}
# Browsers ignore `off` on a password, and password managers have switches of their own.
_NOT_THE_OPERATORS = {"autocomplete": "new-password", "data-1p-ignore": True, "data-lpignore": "true"}


class Control(forms.Field):
    """`to_python` gives None for a member that is not given."""

    def show(self, value: Any) -> Any:
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def to_python(self, shown: Any) -> Any:
        return str(shown or "").replace("\r\n", "\n").strip() or None

    def validate(self, value: Any) -> None:
        """Whether it is required depends on the other members."""


class Text(Control):
    def __init__(self, default: Any = None, *, is_long: bool = False) -> None:
        attributes = _PLAIN | {"placeholder": self.show(default) or False}
        super().__init__(widget=forms.Textarea(attributes | {"rows": 3}) if is_long else forms.TextInput(attributes))


class _BlankTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class Secret(Control):
    """Nothing is ever written into it, not even what has just been typed."""

    def __init__(self, schema: Schema, *, is_long: bool = False) -> None:
        self._is_json, self._is_exact = schema.get("type") in ("object", "array"), schema.get("format") == "password"
        is_long = is_long or self._is_json
        widget = _BlankTextarea(_PLAIN | {"rows": 3}) if is_long else forms.PasswordInput(_PLAIN | _NOT_THE_OPERATORS)
        super().__init__(widget=widget)

    def show(self, value: Any) -> str:
        return ""

    def to_python(self, shown: Any) -> Any:
        text = (shown or None) if self._is_exact else super().to_python(shown)
        try:
            return json.loads(text) if text and self._is_json else text
        except (ValueError, RecursionError):
            raise forms.ValidationError("Paste the JSON itself, and not the path of a file.") from None


class Tick(Control):
    widget = forms.CheckboxInput

    def __init__(self, default: bool) -> None:
        super().__init__()
        self._default = default

    def show(self, value: Any) -> bool:
        return self._default if value is None else bool(value)

    def to_python(self, shown: Any) -> bool:
        return bool(shown)


class Choice(Control):
    def __init__(self, options: Mapping[str, str]) -> None:
        super().__init__(widget=forms.Select(choices=list(options.items())))


class Lines(Control):
    """A list. In a row of a table it is one line, with commas."""

    def __init__(self, schema: Schema, default: Any = None, *, in_a_row: bool = False) -> None:
        self._schema, self._between = schema, ", " if in_a_row else "\n"
        self.or_all = bool(schema.get("or_all"))
        attributes = _PLAIN | {"placeholder": self.show(default or None) or False}
        rows = {"rows": max(2, len(default or ()))}
        super().__init__(widget=forms.TextInput(attributes) if in_a_row else forms.Textarea(attributes | rows))

    def show(self, value: Any) -> str:
        if value == [] and self._schema.get("nullable"):
            return NONE
        if value == ["all"] and self.or_all:  # A tenant may have that key.
            return f"all{self._between}all"
        return value if isinstance(value, str) else self._between.join(map(str, value or ()))

    def to_python(self, shown: Any) -> Any:
        lines = [line for each in str(shown or "").split(self._between[0]) if (line := each.strip())]
        if lines == ["all"] and self.or_all:
            return "all"
        return [] if lines == [NONE] else list(dict.fromkeys(lines)) or None


class Ticks(Control):
    # It cannot be a tenant's key, as `all` can.
    ALL = "*"

    def __init__(self, options: Mapping[str, str], default: Any, *, or_all: bool) -> None:
        choices = {self.ALL: "All, also those that are added later"} if or_all else {}
        super().__init__(widget=forms.CheckboxSelectMultiple(choices=[*choices.items(), *options.items()]))
        self._default, self._or_all = default, or_all

    def show(self, value: Any) -> list[str]:
        return [self.ALL] if value == "all" else list(value or self._default or ())

    def to_python(self, shown: Any) -> Any:
        ticked = list(map(str, shown)) if isinstance(shown, list) else []
        return "all" if self._or_all and self.ALL in ticked else ticked or None


class _Table(forms.Widget):
    use_fieldset = True

    def __init__(self, columns: Mapping[str, Control]) -> None:
        super().__init__()
        self._columns = columns

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[list[str]]:
        rows = zip_longest(*(data.getlist(f"{name}.{column}") for column in self._columns), fillvalue="")
        return [list(row) for row in rows if any(row)]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        is_disabled, value = bool(attrs.get("disabled")), value or []
        rows = [
            [
                control.widget.render(f"{name}.{key}", cell, {"aria-label": control.label, "disabled": is_disabled})
                for (key, control), cell in zip(self._columns.items(), row, strict=True)
            ]
            for row in [*value, *[[""] * len(self._columns)] * (0 if is_disabled else BLANK_ROWS)]
        ]
        context = {"columns": self._columns.values(), "rows": rows, "is_open": not is_disabled}
        return render_to_string("settings/rows.html", context)


class Rows(Control):
    """A list of shapes, or names with their values. Emptying a row removes it."""

    KEY, VALUE = "_key", "_value"

    def __init__(self, columns: Mapping[str, Control]) -> None:
        super().__init__(widget=_Table(columns))
        self.columns = columns

    def show(self, value: Any) -> list[list[str]]:
        rows = value or []
        if isinstance(value, dict):
            rows = [
                {self.KEY: key} | ({self.VALUE: each} if self.VALUE in self.columns else each)
                for key, each in value.items()
            ]
        return [[control.show(row.get(key)) for key, control in self.columns.items()] for row in rows]

    def _read(self, row: Any) -> dict[str, Any]:
        cells = zip(self.columns.items(), row if isinstance(row, list) else (), strict=False)
        read = {key: value for (key, control), cell in cells if (value := control.to_python(cell)) is not None}
        # Left out, such a member would mean all. An empty list is refused.
        blank: dict[str, Any] = {key: [] for key, each in self.columns.items() if getattr(each, "or_all", False)}
        return read and blank | read

    def to_python(self, shown: Any) -> Any:
        rows = list(filter(None, map(self._read, shown if isinstance(shown, list) else ())))
        if self.KEY not in self.columns:
            return rows or None
        named = {row.pop(self.KEY, ""): row.get(self.VALUE, "") if self.VALUE in self.columns else row for row in rows}
        if "" in named or len(named) < len(rows):
            raise forms.ValidationError(f"Give each row its own {str(self.columns[self.KEY].label).lower()}.")
        return named or None


def _options(schema: Schema) -> dict[str, str]:
    if schema.get("type") == "boolean":
        return {"true": "Yes", "false": "No"}
    return {each: each for each in schema.get("enum", ())}


def _choice(options: Mapping[str, str], default: Any) -> Choice:
    usual = options.get(Text().show(default))
    return Choice({"": f"Default ({usual})" if usual else "–"} | dict(options))


def _column(schema: Schema) -> Control:
    if schema.get("type") == "array":
        return Lines(schema, in_a_row=True)
    return _choice(_options(schema), None) if _options(schema) else Text()


def _rows(schema: Schema) -> Rows:
    each = schema.get("items") or schema.get("additionalProperties", {})
    columns = each.get("properties") or {Rows.VALUE: each}
    key = {Rows.KEY: schema.get("propertyNames", {})} if schema["type"] == "object" else {}
    return Rows({name: _column(inner) for name, inner in (key | columns).items()})


def control_for(
    schema: Schema, value: Any, *, default: Any = None, options: Mapping[str, str] | None = None, is_long: bool = False
) -> Control:
    """`options` are the values to choose from, each with its label, where the schema does not know them."""
    kind, items = schema.get("type"), schema.get("items", {})
    if kind == "object" or "properties" in items:
        return _rows(schema)
    if kind == "boolean" and not schema.get("nullable"):
        return Tick(bool(default))
    if options is None:
        options = _options(items or schema) or None
    if options is None or len(options) > MOST_TICKS:
        return Lines(schema, default) if kind == "array" else Text(default, is_long=is_long or "\n" in str(value))
    # What is stored stays a choice, so that saving does not drop it.
    stored = value if isinstance(value, list) else [value] if isinstance(value, str) and kind != "array" else []
    options = {**options, **{each: each for each in stored if each and each not in options}}
    if kind == "array":
        return Ticks(options, schema.get("default"), or_all=bool(schema.get("or_all")))
    return _choice(options, default)
