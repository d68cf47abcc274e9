"""Reads a body, as text or as Markdown, into a tree that holds only our own tags and the links that we allow."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyromark

from publications.content.bodies import LINE_BREAK, Body, Node, Nodes
from publications.contract import is_link
from publications.events.marks import OPENS

MOST_ELEMENTS, DEEPEST = 5000, 24
MARKDOWN = "markdown"
_SMALL = 1500  # Characters.

_PARSER = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
_TAGS = {"Paragraph": "p", "HtmlBlock": "p", "Item": "li", "TableHead": "tr", "TableRow": "tr"}
_TAGS |= {"Strong": "strong", "Emphasis": "em", "Strikethrough": "s"}
_ALIGNMENTS = {"None": "", "Left": "left", "Center": "center", "Right": "right"}
_WITHOUT_LINKS = frozenset({"Link", "Image", "CodeBlock"})
# Not spaces, controls, direction marks, quotation marks, the punctuation of CJK, or Unicode's noncharacters.
_IN_URL = (
    r"""[^\s\x00-\x1f\x7f-\x9f<>"`()\[\]«»‘’“”…\u200b-\u200f\u202a-\u202e\u2066-\u2069"""
    r"""\u3000-\u3003\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\ufdd0-\ufdef]"""
)
# Brackets belong to it only in pairs, and punctuation at its end belongs to the sentence. The pattern begins with
# a letter and not with its look behind, so that the search can skip ahead.
_BARE_URL = re.compile(rf"[Hh](?<![A-Za-z0-9].)(?ai:ttps?)://(?:{_IN_URL}++|\({_IN_URL}*+\)|\[{_IN_URL}*+\])++")
_ENDS_SENTENCE = ".,:;!?'*"
# The parser cannot turn HTML off, and knows no bare URLs. So noncharacters hide from it what would begin a tag, and
# what would be emphasis inside a URL.
_TAG_START = re.compile(r"<(?![A-Za-z][A-Za-z0-9+.-]{1,31}:[^\s<>]*+>|[^\s<>@]++@[^\s<>]++>)(?=[A-Za-z/!?])")
_EMPHASIS = re.compile(r"(?<!\\)[_~]")
_HIDDEN = {"_": "\ufdd3", "~": "\ufdd4"}
# And a template hides what would end the code in which it prints a value. These are stored, so they cannot change.
_HIDDEN_IN_CODE = str.maketrans("~`|", "\ufdd4\ufdd5\ufdd6")
_SHOWN = str.maketrans("\ufdd3\ufdd4\ufdd5\ufdd6", "_~`|", "\ufdd2")
_ANY_HIDDEN = re.compile("[\ufdd2-\ufdd6]")
# Or a value that is read as Markdown could forge the mark for a reader's name.
_RESERVED_ENTITY = re.compile(r"&(?=#(?:x0*fd[de][0-9a-f]|0*(?:6497[6-9]|649[89][0-9]|6500[0-7]));)", re.IGNORECASE)

_HARMLESS = re.compile(r"[^\W_]+(?:[ ,.'/-][^\W_]+)*")
_MEANS_SOMETHING = re.compile(
    r"""[\\`*~\[\]<>|()\n\t\v\f]  # Anywhere.
    | (?<![^\W_])_ | _(?![^\W_]) | &(?=[#\w]*+(?:;|\Z)) | (?<!\w)\#(?!\w)  # Beside certain characters.
    | \A[-+=:.\s] | \s\Z | (?<=\d)\.(?!\S) | !\Z  # Where they could begin a block, or an image.""",
    re.VERBOSE,
)


class Markdown(Body):
    is_too_large = False
    # Those of its links that are not for the web. Each is a link only if its scheme was allowed.
    app_schemes: frozenset[str] = frozenset()


def _with_links(text: str) -> Iterator[Node | str]:
    end = 0
    for found in _BARE_URL.finditer(text):
        if is_link(url := found[0].rstrip(_ENDS_SENTENCE)):
            yield from (text[end : found.start()], Node("a", [url], url))
            end = found.start() + len(url)
    yield text[end:]


def _paragraph(text: str) -> Nodes:
    return [Node("p", list(filter(None, _with_links(text))) if "://" in text else [text])] if text else []


def _hide_in_url(url: re.Match[str]) -> str:
    inside = url[0].rstrip(f"{_ENDS_SENTENCE}_~")
    return _EMPHASIS.sub(lambda found: _HIDDEN[found[0]], inside) + url[0][len(inside) :]


class _Reader:
    def __init__(self, source: str, link_schemes: tuple[str, ...]) -> None:
        self.link_schemes, self.app_schemes = link_schemes, set[str]()
        source = LINE_BREAK.sub("\n", source) if "\r" in source else source  # The parser knows no lone CR in code.
        hidden = _RESERVED_ENTITY.sub("&\ufdd2", source) if "&#" in source else source
        hidden = _TAG_START.sub("<\ufdd2", hidden) if "<" in source else hidden
        if "://" in source and ("_" in source or "~" in source):
            hidden = _BARE_URL.sub(_hide_in_url, hidden)
        self.source, self.has_hidden = hidden, not hidden.isascii() and bool(_ANY_HIDDEN.search(hidden))
        self.alignments: tuple[str, ...] = ()

    def _shown(self, text: str) -> str:
        return text.translate(_SHOWN) if self.has_hidden else text

    def nodes(self) -> Nodes:
        """Raises `OverflowError` past the limits. It is one loop, since a page may need twenty of these at once."""
        nodes: Nodes = []
        # For each open element: its start, its earlier siblings, and whether a link could be made among those.
        opened: list[tuple[Any, Nodes, bool]] = []
        may_link, elements = True, 0
        event: Any
        for event in _PARSER.events(self.source):
            if type(event) is str:
                nodes.append(Node("hr", []) if event == "Rule" else "\n")
            elif "Text" in event:
                text = event["Text"].translate(_SHOWN) if self.has_hidden else event["Text"]
                if may_link and "://" in text:
                    nodes += filter(None, _with_links(text))
                else:
                    nodes.append(text)
            elif "Start" in event:
                opened.append((start := event["Start"], nodes, may_link))
                nodes, elements = [], elements + 1
                if elements > MOST_ELEMENTS or len(opened) > DEEPEST:
                    raise OverflowError
                if type(start) is dict:
                    may_link = may_link and _WITHOUT_LINKS.isdisjoint(start)
                    self.alignments = start.get("Table", self.alignments)
            elif "End" in event:
                children, (start, nodes, may_link) = nodes, opened.pop()
                if start == "TableCell":
                    tag = "th" if opened[-1][0] == "TableHead" else "td"
                    nodes.append(Node(tag, children, _ALIGNMENTS[self.alignments[len(nodes)]]))
                elif type(start) is str:
                    nodes.append(Node(_TAGS[start], children))
                else:
                    kind, details = start.popitem()
                    nodes += self._element(kind, details, children, may_link)
            else:
                kind, text = event.popitem()
                nodes.append(Node("code", [self._shown(text)]) if kind == "Code" else self._shown(text))
        return nodes

    def _element(self, kind: str, details: Any, children: Nodes, may_link: bool) -> Nodes:
        if kind in ("Link", "Image"):
            return self._link(details, children, may_link)
        if kind == "Table":
            heading, *rows = children
            return [Node("table", [Node("thead", [heading]), *([Node("tbody", rows)] if rows else [])])]
        if kind == "List":
            return [Node("ul" if details is None else "ol", children, "" if details in (None, 1) else str(details))]
        if kind == "CodeBlock":
            return [Node("pre", ["".join(map(str, children)).removesuffix("\n")])]
        return [Node(details["level"].lower() if kind == "Heading" else "blockquote", children)]

    def _link(self, details: dict[str, str], label: Nodes, may_link: bool) -> Nodes:
        """An image is one too, so that nothing is loaded for whoever reads it."""
        written = self._shown(details["dest_url"])
        url = f"mailto:{written}" if details["link_type"] == "Email" else written
        if not may_link:  # An image inside a link.
            return label or [written]
        # A reader's name is never part of a URL.
        if is_link(url) and OPENS not in url:
            if not (is_web := (scheme := url.partition(":")[0].lower()) in ("http", "https")):
                self.app_schemes.add(scheme)
            if is_web or scheme in self.link_schemes:
                return [Node("a", label or [written], url)]
        return [*label, f" ({written})"] if written and label not in ([], [written]) else label or [written]


def _parse(source: str, link_schemes: tuple[str, ...]) -> Markdown:
    reader = _Reader(source.removeprefix("\ufeff"), link_schemes)
    try:
        body = Markdown(reader.nodes())
    except OverflowError:
        body = Markdown(_paragraph(source), is_plain=True)
        body.is_too_large = True
    if reader.app_schemes:
        body.app_schemes = frozenset(reader.app_schemes)
    return body


@lru_cache(maxsize=2048)
def _parse_small(source: str, link_schemes: tuple[str, ...]) -> Markdown | None:
    """A short text can make a large tree, and only a few of those are kept."""
    body = _parse(source, link_schemes)
    return body if len(body.html) <= 2 * _SMALL else None


_parse_large = lru_cache(maxsize=64)(_parse)


def read_markdown(source: str, link_schemes: tuple[str, ...]) -> Markdown:
    """One with too many elements, or too deep, is read as text. Acceptance refuses those."""
    return (len(source) <= _SMALL and _parse_small(source, link_schemes)) or _parse_large(source, link_schemes)


def read_body(source: str, format: str | None, link_schemes: list[str] | None = None) -> Body:
    if format == MARKDOWN:
        return read_markdown(source, tuple(link_schemes or ()))
    body = Body(_paragraph(source), is_plain=True)
    body.text = source
    return body


def _escaped(found: re.Match[str]) -> str:
    # A table takes a doubled backslash before the end of a cell for an escape of that.
    return f"&#{ord(found[0])};" if found[0].isspace() or found[0] == "\\" else f"\\{found[0]}"


def as_markdown(text: str) -> str:
    """What Markdown reads as exactly this text, wherever it stands outside code."""
    if _HARMLESS.fullmatch(text):
        return text
    return _MEANS_SOMETHING.sub(_escaped, LINE_BREAK.sub("\n", text))


def as_code(text: str, line_break: str) -> str:
    """The same inside code, where a backslash escapes nothing."""
    return LINE_BREAK.sub(line_break, text.translate(_HIDDEN_IN_CODE))
