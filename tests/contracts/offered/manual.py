"""What the manual shows as code. Only that is offered, so a name that the manual drops counts as gone."""

import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[3]
_FOR_DEVELOPERS = {"architecture", "internals", "tour"}


@cache
def _snippets():
    pages = [_ROOT / "README.md", *(_ROOT / "docs").rglob("*.md")]
    texts = (page.read_text() for page in pages if not {page.stem, page.parent.name} & _FOR_DEVELOPERS)
    return [code.strip("`") for text in texts for code in re.findall(r"(?s)```.*?```|`[^`]+`", text)]


@cache
def _words():
    return set(re.findall(r"\w+", " ".join(_snippets())))


def shows(name):
    return name in _words()


def shows_call(name):
    return any(f"{name}(" in code for code in _snippets())


def arguments_of(command):
    """The words that follow it, wherever it is shown."""
    usage = re.compile(rf"(?m)(?:^|messages |manage\.py ){command}\b(.*)")
    return {word for code in _snippets() for rest in usage.findall(code) for word in re.findall(r"[\w-]+", rest)}


def settings():
    cells = re.findall(r"(?m)^\| (`[A-Z_]+`[^|]*)\|", (_ROOT / "docs/reference/settings.md").read_text())
    return re.findall(r"`([A-Z_]+)`", " ".join(cells))
