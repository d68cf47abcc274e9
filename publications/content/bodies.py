"""A body as a tree. Each channel writes the same tree in its own markup, and a long one is cut in the tree."""

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from typing import NamedTuple

import regex
from django.utils.functional import cached_property  # Python 3.11's takes a lock.


class Node(NamedTuple):
    """`tag` is HTML's name for it. `value` is a link's URL, a list's first number, or a cell's alignment."""

    tag: str
    children: "list[Node | str]"
    value: str = ""


Nodes = list[Node | str]
# What opens and what closes a node. It must escape the node's `value`.
Markup = Callable[[Node], tuple[str, str]]

INLINE = frozenset({"a", "strong", "em", "s", "code"})
CUT = "…"
LINE_BREAK = re.compile(r"\r\n?|\n")
_CHARACTER = regex.compile(r"\X")


def plain_markup(node: Node) -> tuple[str, str]:
    tag, _, value = node
    if not value:
        return ("<hr>", "") if tag == "hr" else (f"<{tag}>", f"</{tag}>")
    if tag == "a":
        return f'<a href="{escape(value)}" rel="noreferrer">', "</a>"
    # Not `style`, which a page's policy may forbid.
    return f'<{tag} {"start" if tag == "ol" else "align"}="{value}">', f"</{tag}>"


def as_html(nodes: Nodes, markup: Markup = plain_markup) -> str:
    html = ""
    for node in nodes:
        if isinstance(node, str):
            text = escape(node, quote=False) if "&" in node or "<" in node or ">" in node else node
            html += LINE_BREAK.sub("<br>", text) if "\n" in text or "\r" in text else text
        else:
            opening, closing = markup(node)
            inside = escape(words_in(node.children), False) if node.tag == "pre" else as_html(node.children, markup)
            html += f"{opening}{inside}{closing}"
    return html


def is_inline(node: Node | str) -> bool:
    return isinstance(node, str) or node.tag in INLINE


def words_in(nodes: Iterable[Node | str]) -> str:
    """Only what a reader sees, so without the URLs of links."""
    return "".join([node if isinstance(node, str) else words_in(node.children) for node in nodes])


def inline_text(nodes: Iterable[Node | str]) -> str:
    text = ""
    for node in nodes:
        if isinstance(node, str):
            text += node
        else:
            text += (label := inline_text(node.children))
            if node.value and node.value.removeprefix("mailto:") != label:
                text += f" ({node.value})"
    return text


def rows_of(table: Node) -> list[list[Node]]:
    """Each row's cells, from the heading on."""
    return [elements_in(row) for section in elements_in(table) for row in elements_in(section)]


def elements_in(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Node)]


def _spaced_table(table: Node) -> str:
    lines = ["  ".join([inline_text(cell.children) for cell in row]).replace("\n", " ") for row in rows_of(table)]
    return "\n".join(filter(None, map(str.strip, lines)))


def _block_text(node: Node, table: Callable[[Node], str]) -> str:
    if (tag := node.tag) in ("ul", "ol"):
        items = []
        for number, item in enumerate(elements_in(node), int(node.value or 1)):
            bullet = f"{number}. " if tag == "ol" else "- "
            items.append(bullet + as_text(item.children, table, "\n").replace("\n", "\n" + " " * len(bullet)))
        return "\n".join(items)
    if tag == "blockquote":
        return "\n".join([f"> {line}".rstrip() for line in as_text(node.children, table).split("\n")])
    return table(node) if tag == "table" else inline_text(node.children)


def as_text(nodes: Nodes, table: Callable[[Node], str] = _spaced_table, between: str = "\n\n") -> str:
    blocks = [""]
    for node in nodes:
        if isinstance(node, str):
            blocks[-1] += node
        elif node.tag in INLINE:
            blocks[-1] += inline_text((node,))
        else:
            blocks += _block_text(node, table), ""
    return between.join(filter(None, blocks))


def _with_texts(nodes: Nodes, change: Callable[[str], str]) -> Nodes:
    return [
        change(node) if isinstance(node, str) else Node(node.tag, _with_texts(node.children, change), node.value)
        for node in nodes
    ]


def _with_link(node: Node | str, change: Callable[[str], str]) -> Node | str:
    if isinstance(node, str):
        return node
    if node.tag != "a":
        return Node(node.tag, [_with_link(child, change) for child in node.children], node.value)
    url = change(node.value)
    return Node("a", [url] if node.children == [node.value] else node.children, url)


def _links_in(nodes: Nodes) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Node):
            yield from [node.value] if node.tag == "a" else _links_in(node.children)


class _Cutter:
    """Keeps the beginning of a tree. No character, bare URL or row of a table is cut in two."""

    def __init__(self, characters: int, lines: int) -> None:
        self.characters, self.lines, self.has_cut = characters, lines, False

    def kept(self, nodes: Nodes) -> Iterator[Node | str]:
        for node in nodes:
            if self.characters <= 0 or self.lines <= 0:
                self.has_cut = True
            if self.has_cut:
                return
            if isinstance(node, str):
                yield self._beginning(node)
            elif node.tag == "tr" or (node.tag == "a" and node.children == [node.value]):
                self.characters -= len(words_in(node.children)) + len(node.children)
                self.lines -= node.tag == "tr"
                # A first row or link may be much longer than what was asked for.
                self.has_cut = self.characters < -200
                yield from [] if self.has_cut else [node]
            else:
                # A link's URL takes room in text, and every element takes some in HTML.
                self.characters -= 1 + len(node.value) // 2
                children = list(self.kept(node.children))
                self.lines -= node.tag not in INLINE and all(map(is_inline, node.children))
                yield from [Node(node.tag, children, node.value)] if any(children) or not self.has_cut else []

    def _beginning(self, text: str) -> str:
        lines = text[: self.characters + 32].split("\n")
        start = "\n".join(lines[: self.lines])
        if len(start) > self.characters:
            ends = (found.end() for found in _CHARACTER.finditer(start))
            start = start[: max((end for end in ends if end <= self.characters), default=0)]
        self.characters, self.lines = self.characters - len(start), self.lines - start.count("\n")
        if len(start) < len(text):
            self.characters, self.has_cut = 0, not text[len(start) :].isspace()
        return start.rstrip() if self.has_cut else start


def _mark_cut(nodes: Nodes) -> None:
    """Takes what a cutter made, whose last branch is its own copy as far as this goes."""
    last = nodes[-1] if nodes else ""
    if isinstance(last, str):
        nodes.append(CUT)
    elif last.tag in INLINE:
        nodes.append(f" {CUT}" if last.tag == "a" else CUT)
    elif last.tag in ("table", "hr"):
        nodes.append(Node("p", [CUT]))
    else:
        _mark_cut(last.children)


class Body:
    """Shared between readers and threads, so never changed."""

    def __init__(self, nodes: Nodes, *, is_plain: bool = False) -> None:
        self.nodes, self.is_plain = nodes, is_plain

    @cached_property
    def html(self) -> str:
        return as_html(self.nodes)

    @cached_property
    def text(self) -> str:
        return as_text(self.nodes)

    @cached_property
    def links(self) -> frozenset[str]:
        return frozenset(_links_in(self.nodes))

    def shortened(self, characters: int, lines: int = 1_000_000) -> "Body":
        """Itself, if it is no longer than about that."""
        if len(self.text) <= characters and self.text.count("\n") < lines and len(self.html) <= 20 * characters:
            return self
        cutter = _Cutter(characters, lines)
        nodes = list(cutter.kept(self.nodes))
        if not cutter.has_cut:
            return self
        _mark_cut(nodes)
        return Body(nodes if characters else [], is_plain=self.is_plain)

    def with_texts(self, change: Callable[[str], str]) -> "Body":
        return Body(_with_texts(self.nodes, change), is_plain=self.is_plain)

    def with_links(self, change: Callable[[str], str]) -> "Body":
        """A bare URL stays bare."""
        return Body([_with_link(node, change) for node in self.nodes], is_plain=self.is_plain)
