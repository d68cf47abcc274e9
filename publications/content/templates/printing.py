"""Joins a template's own text and the values that it printed, so that each value stays text where it stands."""

import re
from collections.abc import Iterator
from html import escape
from itertools import compress
from urllib.parse import quote

from publications.content.bodies import LINE_BREAK, Node, Nodes, words_in
from publications.content.markdown import as_code, as_markdown, read_markdown
from publications.content.measuring import Measure, Measured
from publications.content.templates.filters import Encoded
from publications.content.templates.limits import Refusal

LONGEST = 20_000
# NUL cannot be stored, and the noncharacters would forge a mark.
RESERVED = re.compile("[\x00\ufdd0-\ufdef]")
_SLOT = re.compile("\ufdef(\\d+)\ufdef")
_MAY_HAVE_CODE = re.compile(r"`|~~~|    |\t")
_IN_A_LINK = re.compile(r"(?:(?:<|\]\()[A-Za-z][A-Za-z0-9+.-]+:|https?://)[^\s<>()]*+\Z")
_MARGIN = re.compile(r"\A(?:[ \t>]|(?:[-+*]|[\d\ufdef]+[.)]) )*+")
_PROBE = "\ufdef"
_IN_A_QUERY = re.compile(r"[?&#][^?&#=]*=[^&#]*\Z")


class Output:
    """Liquid writes the template's own text to it."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.values: list[int] = []  # Which of the parts are values.
        self.markdown: list[int] = []  # And which are values that are to be read as Markdown.
        self.length, self.has_mark = 0, False

    def write(self, text: str, /) -> int:
        self.parts.append(text)
        self.length += len(text)
        if self.length > LONGEST:
            raise Refusal(f"This makes over {LONGEST:,} characters. Shorten it with `truncate`, or a loop's `limit`.")
        return 0

    def print(self, value: str) -> None:
        self.values.append(len(self.parts))
        self.write(value)

    def print_markdown(self, value: str) -> None:
        self.markdown.append(len(self.parts))
        self.write(value)

    def getvalue(self) -> str:
        return "".join(self.parts)

    def as_link(self) -> str:
        for place in self.values:
            if not (self.parts[place].isascii() and self.parts[place].isalnum()):
                self.parts[place] = _in_link(self.parts[place], self._line_before(place), also_safe="()[]'*")
        return self.getvalue().strip()

    def as_markdown(self) -> str:
        parts, printed = self.parts, {str(place): self.parts[place] for place in self.values}
        escaped = {place: each for place in self.values if (each := as_markdown(parts[place])) != parts[place]}
        own = list(parts)
        for place in self.values:
            own[place] = f"\ufdef{place}\ufdef"
        for place in self.markdown:
            own[place] = parts[place] = _confined(parts[place], self._line_before(place, own))
        # Where a value lands is read from the text without the values, so that none of them has a say in it.
        outline = "".join(own)
        in_code = dict(_in_code(read_markdown(outline, ()).nodes)) if escaped and _MAY_HAVE_CODE.search(outline) else {}
        has_links = "](" in outline or "<" in outline or "://" in outline
        for place in self.values if escaped or has_links else ():
            line = self._line_before(place, own) if in_code or has_links else ""
            if place in in_code:
                parts[place] = as_code(parts[place], _next_line(line) if in_code[place] == "pre" else " ")
            elif _IN_A_LINK.search(line):
                parts[place] = _in_link(parts[place], line)
            else:
                parts[place] = escaped.get(place, parts[place])
        source = self.getvalue().strip("\n").rstrip()
        if not printed or any(not value or ":" in value if has_links else "://" in value for value in printed.values()):
            return source
        return _measured(source, outline, printed)

    def _line_before(self, place: int, parts: list[str] | None = None) -> str:
        return "".join((parts or self.parts)[max(place - 20, 0) : place])[-500:].rpartition("\n")[2]


def _next_line(line: str) -> str:
    """A line break that stays in the quote or the list in which this line is."""
    return "\n" + re.sub(r"[^\s>]", " ", "".join(_MARGIN.findall(line)))


def _confined(markdown: str, line: str) -> str:
    """So that a comment stays in the cell, quote or list in which it is printed, and takes nothing after it along."""
    if line.lstrip("> ").startswith("|"):
        return re.sub(r"\\?\|", r"\\|", LINE_BREAK.sub(" ", markdown)).rstrip("\\")
    markdown = LINE_BREAK.sub(next_line := _next_line(line), markdown.lstrip() if line.strip() else markdown)
    if "```" in markdown or "~~~" in markdown:
        # The parser says whether it leaves a block of code open, and which fence would close that.
        fences = ["", *(next_line + max(re.findall(f"{sign}*", markdown), key=len) for sign in "`~")]
        endings = (read_markdown(f"{line}{markdown}{fence}\n\n{_PROBE}", ()).nodes[-1:] for fence in fences)
        markdown += next(compress(fences, (ending == [Node("p", [_PROBE])] for ending in endings)), "")
    return markdown


def _measured(source: str, outline: str, values: dict[str, str]) -> str:
    """Values that make no link leave the tree as it is. So events share one parse, of the text without them."""
    tree = read_markdown(outline, ())
    if tree.app_schemes or tree.is_too_large:
        return source
    measured = Measured(source)
    html, text = _SLOT.split(tree.html), _SLOT.split(tree.text)
    html[1::2] = [escape(values[slot], quote=False).replace("\n", "<br>") for slot in html[1::2]]
    text[1::2] = [values[slot] for slot in text[1::2]]
    measured.measure = Measure("".join(html), "".join(text))
    return measured


def _in_code(nodes: Nodes) -> Iterator[tuple[int, str]]:
    for node in nodes:
        if isinstance(node, str):
            continue
        if node.tag in ("code", "pre"):
            yield from ((int(place), node.tag) for place in _SLOT.findall(words_in(node.children)))
        else:
            yield from _in_code(node.children)


def _in_link(value: str, before: str, also_safe: str = "") -> str:
    """A parameter's value is encoded whole. Elsewhere it may be a path or a whole link, and keeps what those have."""
    if isinstance(value, Encoded) or (not before.strip() and " " not in value.strip()):
        return value
    return quote(value, safe="" if _IN_A_QUERY.search(before) else f"%/:?#@!$&+,;={also_safe}")
