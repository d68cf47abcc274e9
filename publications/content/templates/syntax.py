"""A field's tags, before the library parses them, and its syntax errors in a writer's words."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from liquid.exceptions import LiquidError

_TAG = re.compile(
    r"\{\{.*?\}\}|\{%[-–]?\s*(?=[#\w])(?P<name>#|\w++)(?P<rest>.*?)%\}|(?P<unclosed>\{[{%])",
    re.DOTALL,
)
_UNREAD = ("comment", "doc", "raw")
_BLOCKS = ("if", "unless", "case", "for", "capture", *_UNREAD)
_BRANCHES = {"elsif": ("if", "unless"), "else": ("if", "unless", "case", "for"), "when": ("case",)}
_NAMES = (*_BLOCKS, *(f"end{name}" for name in _BLOCKS), *_BRANCHES, "assign", "break", "continue", "#")

_STRING = r""""[^"]*"|'[^']*'"""
# What a word processor makes of quotes, spaces and hyphens. Within straight quotes it is the writer's own text.
_TYPESET = re.compile(
    rf"""{_STRING}|(?P<quoted>[“”„«»][^"“”„«»]*[“”«»]|[‘’‚][^"‘‚]{{0,200}}?[‘’](?!\w))"""
    r"|(?P<space>[^\S\n]|\u200b)|(?P<dash>(?<=\{[{%])–|–(?=[%}]\}))"
)

# The first that fits a tag, with its strings left out, is why it cannot be read.
_CURES = {
    r"^\{\{\s*[#/]": "A condition is written `{% if attributes.note %}…{% endif %}`, and a loop with `{% for … %}`.",
    r"^\{\{\{": "Use two braces, and not three.",
    r"^\{\{[\s-]*\}\}": "Put a variable between the braces.",
    r"""["'“”„‘’]""": 'Put the same straight quotes on both sides of the words, as in `"there"`.',
    r"^\{%.*\{\{": "Within `{% … %}`, write a variable without braces.",
    r"^..+\{\{": "Close the first `{{` with `}}`.",
    r"&&|\|\|": "Join conditions with `and` or `or`. For a value that may be missing, use `| default: …`.",
    r"\bnot\b|!(?!=)": "For the opposite of a condition, use `unless` or `!=`.",
    r"^\{%\W*(if|unless|elsif)\b.*\|": "A condition takes no filter. Use `{% assign name = … %}` first, and test that.",
    r"^\{%\W*(if|unless|elsif)\b": "Test a value by its name, or with `==`, `!=`, `<`, `>` or `contains`.",
    r"^\{%\W*for\b": "A loop is written `{% for line in attributes.lines %}`.",
    r"^\{%\W*assign\b[^=]*$": "Give it a name and a value, as in `{% assign total = attributes.total %}`.",
    r"^\{%\W*(case|when|capture)\W*$": "It needs a name or a value after that word.",
    r"[*/+]|\s-\s": "For sums, use the filters `plus`, `minus`, `times` and `divided_by`, as in `| times: 2`.",
    r"\|[\s-]*[}%]\}": "Name a filter after the `|`, or remove it.",
    r"\|\s*\w+(\s+[\w.]|\s*\()": 'Put a colon after the filter’s name, as in `| money: "EUR"`.',
    r"": 'A name has no spaces, words need quotes, and a filter follows `|`, as in `{{ actor.name | default: "us" }}`.',
}


class Failure(Exception):
    def __init__(self, detail: str, line: int) -> None:
        self.detail, self.line = detail, line


def line_at(source: str, index: int) -> int:
    return source.rstrip().count("\n", 0, index if index >= 0 else None) + 1


def _failure(tag: re.Match[str], detail: str) -> Failure:
    return Failure(detail, line_at(tag.string, tag.start()))


def _check_size(tag: re.Match[str]) -> None:
    """The library prints an unclosed tag as text, and takes minutes over some."""
    if opening := tag["unclosed"]:
        closing = "}}" if opening == "{{" else "a name and %}"
        raise _failure(tag, f"This `{opening}` is not closed. It needs `{closing}`.")
    if len(tag[0]) > 2000 or re.search(r"\s{100}", tag[0]) or len(re.findall(r"[\[(]|\b(and|or)\b", tag[0])) > 50:
        raise _failure(tag, "This tag is too long. Check that it is closed, or split it.")


def _tags(source: str) -> Iterator[re.Match[str]]:
    """Without those in a comment or in `raw`."""
    unread, depth = "", 0
    for tag in _TAG.finditer(source):
        _check_size(tag)
        if depth:
            depth += (tag["name"] == unread == "comment") - (tag["name"] == f"end{unread}")
            if depth:
                continue
        elif tag["name"] in _UNREAD:
            unread, depth = tag["name"], 1
        yield tag


def _plain(found: re.Match[str]) -> str:
    if found["quoted"]:
        return f'"{found[0][1:-1]}"'
    return " " if found["space"] else "-" if found["dash"] else found[0]


def straightened(source: str) -> str:
    """So that a tag pasted from a word processor works. Raises `Failure`."""
    parts, end = [], 0
    for tag in _tags(source):
        if not tag[0].isascii():
            parts += [source[end : tag.start()], _TYPESET.sub(_plain, tag[0])]
            end = tag.end()
    return "".join(parts) + source[end:]


def check_blocks(source: str) -> None:
    """The library names neither the tag that is left open nor its line, and drops whatever follows an `else`."""
    opened: list[re.Match[str]] = []
    in_else: set[re.Match[str]] = set()
    for tag in (each for each in _tags(source) if each["name"]):
        name, block = tag["name"], opened[-1]["name"] if opened else None
        if name not in _NAMES:
            close = [f"end{block}"] if name == "end" and block else get_close_matches(name.lower(), _NAMES, 1, 0.75)
            cure = f"Did you mean `{close[0]}`?" if close else "Use `if` or `for`, or print a value with `{{ … }}`."
            raise _failure(tag, f"There is no tag `{name}`. {cure}")
        if name in _BLOCKS:
            opened.append(tag)
        elif name == f"end{block}":
            opened.pop()
        elif name.startswith("end"):
            if any(name == f"end{each['name']}" for each in opened):
                break
            cure = f"The `{block}` before it needs `{{% end{block} %}}`." if block else "Add one, or remove this."
            raise _failure(tag, f"This `{name}` has no `{name.removeprefix('end')}` to close. {cure}")
        elif name in _BRANCHES:
            if block not in _BRANCHES[name]:
                first = _BRANCHES[name][0]
                raise _failure(tag, f"`{name}` belongs between `{{% {first} … %}}` and `{{% end{first} %}}`.")
            if opened[-1] in in_else:
                raise _failure(tag, f"This `{name}` follows an `else`, which must be the last choice.")
            if name == "else" and tag["rest"].strip().rstrip("-"):
                raise _failure(tag, "`else` takes no condition. Write `{% elsif … %}`.")
            if name == "else":
                in_else.add(opened[-1])
    if opened:
        name = opened[-1]["name"]
        raise _failure(opened[-1], f"This `{name}` is not closed. Put `{{% end{name} %}}` where it ends.")


def _alone(tag: re.Match[str]) -> str:
    """The least source in which it can stand."""
    if (name := tag["name"]) in _BRANCHES:
        return f"{{% {_BRANCHES[name][0]} x %}}{tag[0]}{{% end{_BRANCHES[name][0]} %}}"
    return f"{tag[0]}{{% end{name} %}}" if name in _BLOCKS else "" if name and name.startswith("end") else tag[0]


def unreadable(source: str, parse: Callable[[str], object]) -> Failure:
    """Finds the tag that `parse` refuses, since the library gives no place for one that ends too soon."""
    for tag in _tags(source):
        try:
            parse(_alone(tag))
        except LiquidError:
            bare, quoted = re.sub(_STRING, " x ", tag[0]), " ".join(tag[0].replace("`", "'").split())
            cure = next(cure for pattern, cure in _CURES.items() if re.search(pattern, bare, re.DOTALL))
            return _failure(tag, f"`{quoted[:80]}{'…' * (len(quoted) > 80)}` is not valid Liquid. {cure}")
    return Failure("This is not valid Liquid. Check that its tags are in order, and not nested too deeply.", 1)
