"""A template as its editor holds it: every field as text, whether or not it is valid yet."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from audiences.languages.tags import Language
from messages_project.core import strict_json
from messages_project.core.problems import Fault, Invalid, Problem
from messages_project.core.validation import Shape, validate
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Mistake
from publications.models import TemplateVersion

BUTTONS = [(f"actions.{place}.label", f"actions.{place}.url") for place in range(3)]
LABELS = {
    "title": "Title",
    "body": "Body",
    "url": "Link",
    **{
        name: label
        for number, names in enumerate(BUTTONS, 1)
        for name, label in zip(names, (f"Button {number}", f"Link of button {number}"), strict=True)
    },
    "mail_subject": "Mail subject",
    "short": "Short text",
    "sample": "Sample",
}
FIELDS = [name for name in LABELS if name != "sample"]


def _as_typed(text: str) -> str:
    """Browsers differ in how they end a line. White space alone is nothing."""
    return re.sub(r"\r\n?", "\n", text) if text.strip() else ""


Typed = Annotated[str, AfterValidator(_as_typed)]
Texts = Annotated[dict[str, Typed], AfterValidator(lambda texts: {name: texts.get(name, "") for name in FIELDS})]


class Mistakes(Exception):
    def __init__(self, found: list[Mistake]) -> None:
        self.found = found


def sample_text(sample: dict[str, Any]) -> str:
    return json.dumps(sample, indent=2, ensure_ascii=False)


def read_sample(text: str) -> dict[str, Any]:
    """Raises `Mistakes`. One in the sample has no language."""
    line = None
    try:
        json.loads(text := text or "{}")
        if isinstance(sample := strict_json.parse(text.encode()), dict):
            return sample
        detail = 'Give names with their values, in braces: {"number": 7}.'
    except json.JSONDecodeError as error:
        line = error.lineno
        detail = (
            "This is not JSON. Put words in straight double quotes, and a comma between values but not after the last."
        )
    except (ValueError, RecursionError):
        detail = "A number here is too long, or the values are nested too deeply."
    except Problem as problem:
        detail = problem.detail
    raise Mistakes([Mistake("", "sample", line, detail)])


def _gaps(tag: str, texts: dict[str, str]) -> Iterator[Mistake]:
    if not texts["title"]:
        yield Mistake(tag, "title", None, "Every language needs a title.")
    is_after_a_gap = False
    for label, url in BUTTONS:
        if bool(texts[label]) != bool(texts[url]):
            yield Mistake(tag, url if texts[label] else label, None, "A button needs both its words and a link.")
        elif texts[label] and is_after_a_gap:
            yield Mistake(tag, label, None, "The button before this one is empty. Fill it in, or remove it.")
        is_after_a_gap |= not (texts[label] or texts[url])


def _as_defined(texts: dict[str, str]) -> dict[str, Any]:
    actions = [{"label": texts[label], "url": texts[url]} for label, url in BUTTONS if texts[label] or texts[url]]
    return {name: text for name, text in texts.items() if text and "." not in name} | {"actions": actions}


class Draft(Shape):
    languages: Annotated[dict[Language, Texts], Field(min_length=1, max_length=100)]
    sample: Typed = ""
    checked: list[Language] = []  # Translations that the writer has found still right.

    @classmethod
    def of(cls, version: TemplateVersion) -> Self:
        definition = Definition.model_validate_json(version.definition)
        languages = {tag: text.sources() for tag, text in definition.languages.items()}
        return cls(languages=languages, sample=sample_text(definition.sample))

    @property
    def first(self) -> str:
        return next(iter(self.languages))

    def says_the_same_as(self, other: "Draft") -> bool:
        """Raises `Mistakes`."""
        mine, theirs = ((list(each.languages.items()), sample_text(read_sample(each.sample))) for each in (self, other))
        return mine == theirs

    def gaps(self) -> list[Mistake]:
        return [gap for tag, texts in self.languages.items() for gap in _gaps(tag, texts)]

    def definition(self) -> Definition:
        """Raises `Mistakes`. What its `gaps` lack is filled in, so that the other fields can be checked."""
        languages = {tag: {"title": "?"} | _as_defined(texts) for tag, texts in self.languages.items()}
        try:
            return validate(Definition, {"languages": languages, "sample": read_sample(self.sample)})
        except Invalid as invalid:
            raise Mistakes([self.mistake_at(fault) for fault in invalid.faults]) from None

    def mistake_at(self, fault: Fault) -> Mistake:
        detail = re.sub(r"\w+ should have (at most \d+ \w+).*", r"This may have \1.", fault.detail)
        match fault.location:
            case ("languages", str(tag), *field) if field:
                return Mistake(tag, ".".join(map(str, field)), None, detail)
            case ("languages", *_):
                return Mistake(self.first, "title", None, f"The list of languages is too long. {detail}")
        return Mistake("", "sample", None, detail)
