"""What the editor adds to a template's mistakes, since it knows the variables, and what is valid but seldom meant."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

from messages_project.console.editor.drafts import Draft, sample_text
from messages_project.console.editor.variables import with_variables
from publications.content.templates.engine import Mistake
from publications.content.templates.liquid import Field, cure_for_unknown
from publications.content.templates.syntax import Failure, line_at

MOST_COMPARED = 20
_MISSING = re.compile(r"`([\w.-]{1,200})` is missing\.")
_LIQUID = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|`[^`]*`", re.DOTALL)
_EVERYWHERE = {
    r"\{ ?[A-Za-z][\w.]* ?\}": "Readers will see these braces. A variable needs two on each side.",
    r"</?(a|b|br|div|em|h[1-6]|i|img|li|p|span|strong|table|u|ul)\b[^<>@]*>": (
        "Readers will see this HTML as it is typed. Format the body with the buttons above it."
    ),
}
_IN_THE_BODY = {r"\]\((www\.|/)": "This will not be a link. Its address must begin with https://."}
_ELSEWHERE = {r"\*\*[^*\n]+\*\*|\]\(http": "Only the body takes formatting, so readers will see these marks."}
# The value that a sample is given, by the filter that the variable goes through.
_VALUES = {"money|number|percent|plural|plus|minus|times|divided_by|round": 42, "date|time": "2030-03-14T08:00:00Z"}


def _meant(name: str, known: list[str]) -> str:
    """Compared by their last parts, since most names begin alike."""
    if any(each == name or each.startswith(f"{name}.") for each in known):
        return ""
    group, _, last = name.lower().rpartition(".")
    siblings = {each.rpartition(".")[2].lower(): each for each in known if each.lower().rpartition(".")[0] == group}
    return "".join(f"Did you mean `{siblings[each]}`?" for each in get_close_matches(last[:100], siblings, 1, 0.8))


def _made_up(name: str, source: str, depth: int = 0) -> Any:
    """A value that suits what the template does with it."""
    path = re.escape(name)
    if depth < 2 and (loop := re.search(rf"\bfor\s+(\w+)\s+in\s+{path}(?![\w.])", source)):
        keys = list(dict.fromkeys(re.findall(rf"(?<![\w.]){loop[1]}\.(\w+)", source)))[:MOST_COMPARED]
        return [{key: _made_up(f"{loop[1]}.{key}", source, depth + 1) for key in keys} or ""]
    for filters, value in _VALUES.items():
        if re.search(rf"{path}\s*\|\s*({filters})", source):
            return value
    if re.search(rf"money:\s*{path}\b", source):
        return "EUR"
    return "https://example.org/" if re.search("(url|link)$", name, re.IGNORECASE) else ""


def advice_on(mistake: Mistake, draft: Draft, known: list[str], sample: dict[str, Any] | None) -> dict[str, str]:
    """For a missing value: a better `detail`, and a `sample` that has it. Give `sample` if that is what lacks it."""
    if not (found := _MISSING.search(mistake.detail)):
        return {}
    name, advice = found[1], {}
    if meant := _meant(name, known):
        advice["detail"] = f"{mistake.detail[: found.end()]} {meant}"
    root, *keys = name.split(".")
    if sample is not None and root == "attributes" and 0 < len(keys) < 10:
        value = _made_up(name, draft.languages[mistake.language][mistake.field])
        for key in reversed(keys):
            value = {key: value}
        if (extended := with_variables(sample, value)) != sample:
            advice["sample"] = sample_text(extended)
    return advice


def _cautions(field: str, source: str, known: list[str]) -> Iterator[tuple[int, str]]:
    try:
        parsed = Field(source)
    except Failure:
        return
    for name, line in islice(parsed.outside_names().items(), MOST_COMPARED):
        if cure := cure_for_unknown(name):
            yield line, f"No event has `{name}`. {cure}"
        elif meant := _meant(name, known):
            yield line, f"`{name}` is not among the variables. {meant}"
    words = _LIQUID.sub(lambda tag: "x" + "\n" * tag[0].count("\n"), source)
    for pattern, detail in (_EVERYWHERE | (_IN_THE_BODY if field == "body" else _ELSEWHERE)).items():
        if found := re.search(pattern, words):
            yield line_at(words, found.start()), detail


def cautions(draft: Draft, known: list[str]) -> list[dict[str, Any]]:
    """The first in each field. They do not stop a save. Give only a draft with no mistakes, which parses in time."""
    return [
        {"language": tag, "field": field, "line": line, "detail": detail}
        for tag, texts in draft.languages.items()
        for field, source in texts.items()
        if source
        for line, detail in islice(_cautions(field, source, known), 1)
    ]
