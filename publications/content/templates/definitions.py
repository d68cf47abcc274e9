"""A template as it is written in the set-up file, and as each version stores it."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from audiences.languages.tags import Language, repeats_among
from messages_project.core.validation import Shape

Source = Annotated[str, Field(max_length=20_000)]


class ActionTemplate(Shape):
    label: Source
    url: Source


class TextTemplate(Shape):
    """One language. Each member is Liquid."""

    title: Annotated[Source, Field(min_length=1)]
    body: Source | None = None
    url: Source | None = None
    actions: Annotated[list[ActionTemplate], Field(max_length=3)] = []
    mail_subject: Source | None = None
    short: Source | None = None

    def sources(self) -> dict[str, str]:
        """By field, such as `title` or `actions.0.url`."""
        fields = {name: getattr(self, name) for name in ("title", "body", "url", "mail_subject", "short")}
        for place, action in enumerate(self.actions):
            fields |= {f"actions.{place}.label": action.label, f"actions.{place}.url": action.url}
        return {name: source for name, source in fields.items() if source}


class Definition(Shape):
    sample: dict[str, Any] = {}  # An event's `attributes`.
    # The first is the main text, so store this as text: jsonb would reorder it.
    languages: Annotated[dict[Language, TextTemplate], Field(min_length=1, max_length=51)]

    @field_validator("languages", mode="before")
    @classmethod
    def _names_each_language_once(cls, given: Any) -> Any:
        for tag, first in repeats_among(map(str, given) if isinstance(given, dict) else ()):
            raise ValueError(f"{first} and {tag} mean the same language. Keep one.")
        return given
