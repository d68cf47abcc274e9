"""Settings as YAML, written just as in the set-up file."""

import re
from typing import Any

import yaml
from django import forms
from django.utils.html import format_html

from messages_project.setup.reading import SetupFile, UnreadableSetup


def as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=100) if value else ""


def as_block(value: Any) -> str | None:
    return format_html("<pre>{}</pre>", as_yaml(value)) if value else None


def _lines(text: str | None) -> list[str]:
    return (text or "").strip().splitlines()


class YamlField(forms.Field):
    def __init__(self, *, empty: Any, example: str, **options: Any) -> None:
        attributes = {"class": "yaml", "rows": 4, "spellcheck": "false", "placeholder": example}
        super().__init__(required=False, widget=forms.Textarea(attributes), **options)
        self._empty = empty

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else as_yaml(value)

    def clean(self, value: str | None) -> Any:
        # ${NAME} stays as it is typed: the server's environment holds its secrets.
        unexpanded = {name: f"${{{name}}}" for name in re.findall(r"\$\{(\w+)\}", value or "")}
        try:
            return SetupFile((value or "").encode(), unexpanded).content or self._empty
        except UnreadableSetup as unreadable:
            raise forms.ValidationError(str(unreadable)) from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return _lines(self.prepare_value(initial)) != _lines(data)


class NamesField(forms.Field):
    """One name on each line, since a name may hold a comma."""

    def __init__(self) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 3}), help_text="One on each line.")

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else "\n".join(value or [])

    def to_python(self, value: str | None) -> list[str]:
        return [name for line in (value or "").split("\n") if (name := line.strip())]
