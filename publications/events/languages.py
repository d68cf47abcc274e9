"""An event's `language` and `translations`, beyond what its schema can check."""

from collections.abc import Iterator
from typing import Any

from audiences.languages.tags import language_tag, repeats_among
from messages_project.core.problems import Fault


def language_faults(data: dict[str, Any]) -> Iterator[Fault]:
    named: list[tuple[str, tuple[str, ...]]] = [
        (tag, ("data", "translations", tag)) for tag in data.get("translations", ())
    ]
    if "language" in data:
        named.insert(0, (data["language"], ("data", "language")))
    for tag, location in named:
        try:
            language_tag(tag)
        except ValueError as error:
            yield Fault(location, str(error))
    for tag, first in repeats_among(tag for tag, _ in named):
        other = "the main text" if first == data.get("language") else first
        yield Fault(("data", "translations", tag), f"This is in the same language as {other}. Keep one of them.")
