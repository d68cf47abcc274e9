"""What acceptance works out from an event's bodies: the text to search, and their size once they are rendered."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from messages_project.core.problems import Invalid, Location
from messages_project.core.search import searchable
from publications.content.markdown import DEEPEST, MARKDOWN, MOST_ELEMENTS, Markdown, read_body
from publications.events import Event
from publications.events.marks import with_name

# Of Markdown, as HTML and as text together: one body, and all of an event's.
LARGEST_BODY, LARGEST_TOTAL = 256 * 1024, 1024 * 1024


class Measure(NamedTuple):
    html: str
    text: str
    is_too_large: bool = False
    app_schemes: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        """The bytes that it adds to an item."""
        return len(self.html.encode()) + len(self.text.encode())

    @property
    def fault(self) -> str | None:
        if self.is_too_large:
            return (
                f"Markdown may have {MOST_ELEMENTS:,} elements, such as cells and links, nested {DEEPEST} deep. "
                "Shorten it, or link to it."
            )
        return "Markdown may take 256 KiB once it is rendered. Shorten it." if self.size > LARGEST_BODY else None


class Measured(str):
    """Markdown that a template made, and has measured without parsing it."""

    measure: Measure


def measure(source: str, format: str | None = MARKDOWN, link_schemes: list[str] | None = None) -> Measure:
    if isinstance(source, Measured):
        return source.measure
    if isinstance(body := read_body(source, format, link_schemes), Markdown):
        return Measure(body.html, body.text, body.is_too_large, body.app_schemes)
    return Measure(body.html, body.text)


def _body(event: Event, text: dict[str, Any]) -> Measure:
    return measure(text.get("body", ""), event.data.get("format"), event.link_schemes)


def _bodies(event: Event) -> Iterator[tuple[Location, Measure]]:
    if "body" in event.data:
        yield ("data", "body"), _body(event, event.data)
    for tag, text in event.data.get("translations", {}).items():
        if "body" in text:
            yield ("data", "translations", tag, "body"), _body(event, text)


def search_text_of(event: Event, text: dict[str, Any]) -> str:
    """Takes the event's `data`, or one of its translations."""
    body = _body(event, text).text if event.data.get("format") == MARKDOWN else text.get("body", "")
    words = f"{text['title']}\n{body}"
    return searchable(with_name(words, "") if event.is_personal else words)


def largest_rendering(event: Event) -> int | None:
    return max((body.size for _, body in _bodies(event)), default=None)


def check_markdown(event: Event) -> set[str]:
    """Raises if it is too large. Returns the schemes, other than the web's, that its links use."""
    total, schemes = 0, set[str]()
    for location, body in _bodies(event) if event.data.get("format") == MARKDOWN else ():
        if (total := total + body.size) > LARGEST_TOTAL or body.fault:
            in_all = "An event's Markdown may take 1 MiB in all once it is rendered. Shorten it."
            raise Invalid.at(*location, detail=body.fault or in_all)
        schemes |= body.app_schemes
    return schemes
