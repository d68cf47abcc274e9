"""From a template and an event's values to the event's content."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from publications.content.markdown import MARKDOWN
from publications.content.measuring import measure
from publications.content.templates.definitions import Definition
from publications.content.templates.filters import Place, load_conventions
from publications.content.templates.limits import Budget, Refusal
from publications.content.templates.liquid import Context, Failure, Field
from publications.content.templates.printing import Output
from publications.contract import is_link
from publications.events.marks import with_name

# In characters, as for an event that brings its own text.
_LONGEST = {"title": 500, "mail_subject": 500, "label": 255, "short": 2000}
_SECONDS_TO_PARSE = 0.5
_BREAKS = re.compile(r"[ \x00-\x1f\x7f-\x9f\u2028\u2029]+")
SAMPLE_ACTOR, SAMPLE_SUBJECT = {"id": "ada", "name": "Ada Lovelace"}, "sample/1"
SAMPLE_TENANT = {"key": "acme", "name": "Acme", "timezone": "UTC"}


class Mistake(Exception):
    """`field` is such as `title` or `actions.0.url`. `detail` quotes the template, but never a value."""

    def __init__(self, language: str, field: str, line: int | None, detail: str) -> None:
        super().__init__(language, field, line, detail)
        self.language, self.field, self.line, self.detail = language, field, line, detail

    def __str__(self) -> str:
        return f"{self.language}, {self.field}{f', line {self.line}' if self.line else ''}: {self.detail}"


class Values(NamedTuple):
    attributes: dict[str, Any]
    actor: dict[str, Any] | None
    subject: str | None
    tenant: dict[str, str]  # Its `key`, `name` and `timezone`.


class Filled(NamedTuple):
    data: dict[str, Any]  # As an event's.
    is_personal: bool


def sample_values(definition: Definition, tenant: dict[str, str] | None = None) -> Values:
    return Values(definition.sample, SAMPLE_ACTOR, SAMPLE_SUBJECT, tenant or SAMPLE_TENANT)


def _on_one_line(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _BREAKS.sub(" ", text)


def _finished(kind: str, output: Output) -> str:
    if kind == "url":
        if (link := output.as_link()) and not is_link(link):
            raise Refusal(
                "This must make a link with no spaces, which begins with https:// or one of the tenant's schemes."
            )
        return link
    if kind == "body":
        if (body := output.as_markdown()) and (fault := measure(body).fault):
            raise Refusal(fault)
        return body
    text = (output.getvalue() if kind == "short" else _on_one_line(output.getvalue())).strip()
    if len(text) > _LONGEST[kind] and len(with_name(text, "")) > _LONGEST[kind]:
        raise Refusal(f"This makes over {_LONGEST[kind]:,} characters. Shorten a value with `truncate`.")
    if kind == "title" and not text:
        raise Refusal("This makes no text, and a message needs a title.")
    return text


def _as_event(fields: dict[str, str]) -> dict[str, Any]:
    """What came out empty is left out, so that an `if` can take away an action."""
    text: dict[str, Any] = {name: value for name, value in fields.items() if value and "." not in name}
    pairs = ((fields.get(f"actions.{place}.label"), fields.get(f"actions.{place}.url")) for place in range(3))
    text["actions"] = [{"label": label, "url": url} for label, url in pairs if label and url]
    return text


class Template:
    def __init__(self, definition: Definition) -> None:
        """One that cannot be parsed raises only when it is used."""
        self._fields: dict[str, list[tuple[str, str, Field]]] = {language: [] for language in definition.languages}
        self._unparsed: list[tuple[str, str, int, str]] = []
        for language in definition.languages:
            load_conventions(language)
        budget = Budget(_SECONDS_TO_PARSE)
        for language, text in definition.languages.items():
            for name, source in text.sources().items():
                kind = name.rpartition(".")[2]
                try:
                    budget.check_time()
                    self._fields[language].append((name, kind, Field(source, is_link=kind == "url")))
                except Failure as failure:
                    self._unparsed.append((language, name, failure.line, failure.detail))
                except Refusal:
                    self._unparsed.append((language, name, 1, "The template has too many tags in all. Shorten it."))
                    break
        parsed = [field for fields in self._fields.values() for *_, field in fields]
        self.names_tenant = any(field.names_tenant for field in parsed)
        self.reads_tenant = self.names_tenant or any(field.uses_zone for field in parsed)

    def _render(self, values: Values, texts: dict[str, dict[str, str]], named: list[str]) -> Iterator[Mistake]:
        """Fills `texts`, and `named` with the fields that print the reader's name."""
        yield from (Mistake(*each) for each in self._unparsed)
        context = Context(values._asdict())
        # A link is often the same in every language.
        done: dict[tuple[str, str], str] = {}
        for language, fields in self._fields.items():
            context.place, texts[language] = Place(language, values.tenant.get("timezone") or "UTC"), {}
            for name, kind, field in fields:
                try:
                    if field.is_local or (text := done.get((kind, field.source))) is None:
                        done[kind, field.source] = text = _finished(kind, output := field.render(context))
                        named += [name] * output.has_mark
                    texts[language][name] = text
                except Failure as failure:
                    yield Mistake(language, name, failure.line, failure.detail)
                except Refusal as refusal:
                    yield Mistake(language, name, 1, str(refusal))
                if context.budget.is_spent:
                    return

    def mistakes(self, values: Values) -> list[Mistake]:
        """The first in each field."""
        return list(self._render(values, {}, []))

    def fill(self, values: Values) -> Filled:
        """Raises the first `Mistake`."""
        texts: dict[str, dict[str, str]] = {}
        named: list[str] = []
        for mistake in self._render(values, texts, named):
            raise mistake
        (language, main), *others = ((tag, _as_event(fields)) for tag, fields in texts.items())
        return Filled(main | {"format": MARKDOWN, "language": language, "translations": dict(others)}, bool(named))


@lru_cache(maxsize=512)
def compiled(definition_json: str) -> Template:
    return Template(Definition.model_validate_json(definition_json))
