"""A short message in Slack's Block Kit, for a bot or for an incoming webhook.

All text is in `rich_text` and `plain_text`, which Slack shows as it is. Its `mrkdwn` has no escape for `*` or `_`.
"""

from collections.abc import Iterator
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import Any

from digests.composing.chat import Chat, ever_smaller
from digests.composing.fitting import CUT, Link, ShortMessage, shortened
from digests.providers.short import as_json
from publications.content.bodies import Node, Nodes, as_text, elements_in, is_inline, words_in

Element = dict[str, Any]
# A piece of text, with its styles and its link.
Run = tuple[str, tuple[frozenset[str], str]]

# Slack states no limit for a whole message, but has been seen to refuse blocks of some 13,000 characters.
MOST_BYTES = 10_000
LONGEST_LABEL, DEEPEST_INDENT = 75, 8
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code": "code"}
_HEADINGS = {f"h{level}": "bold" for level in range(1, 7)}
_LISTS = {"ul": "bullet", "ol": "ordered"}
_RULE = "———"


def _runs(nodes: Nodes, styles: frozenset[str] = frozenset(), url: str = "", between: str = "\n\n") -> Iterator[Run]:
    for place, node in enumerate(nodes):
        if place and not (is_inline(node) and is_inline(nodes[place - 1])):
            yield between, (frozenset(), "")
        if isinstance(node, str):
            yield node, (styles, url)
        elif node.tag in ("hr", *_LISTS):
            yield as_text([node]) or _RULE, (styles, url)
        else:
            style = (_STYLES | _HEADINGS | {"pre": "code"}).get(node.tag)
            link = node.value if node.tag == "a" else url
            yield from _runs(node.children, styles | {style} if style else styles, link, between)


def _holding(kind: str, nodes: Nodes, between: str = "\n\n") -> Element:
    """Slack refuses an element that is empty."""
    elements = []
    for (styles, url), runs in groupby(filter(itemgetter(0), _runs(nodes, between=between)), itemgetter(1)):
        element: Element = {"type": "link", "url": url} if url else {"type": "text"}
        element["text"] = "".join(text for text, _ in runs)
        elements.append(element | {"style": dict.fromkeys(sorted(styles), True)} if styles else element)
    return {"type": f"rich_text_{kind}", "elements": elements or [{"type": "text", "text": " "}]}


def _is_list(node: Node | str) -> bool:
    return isinstance(node, Node) and node.tag in _LISTS


def _lists(node: Node, indent: int, border: Element) -> Iterator[Element]:
    """Slack's lists do not nest. One with a deeper indent follows, and the outer one then goes on from an offset."""
    items: list[Element] = []
    members = elements_in(node)
    for count, item in enumerate(members, 1):
        nested = [child for child in elements_in(item) if _is_list(child)]
        items.append(_holding("section", [child for child in item.children if not _is_list(child)], "\n"))
        if nested or count == len(members):
            written = {"type": "rich_text_list", "style": _LISTS[node.tag], "elements": items, **border}
            offset = int(node.value or 1) - 1 + count - len(items) if node.tag == "ol" else 0
            yield written | {name: n for name, n in (("indent", indent), ("offset", offset)) if n > 0}
            items = []
        for inner in nested:
            yield from _lists(inner, min(indent + 1, DEEPEST_INDENT), border)


def _stands_apart(node: Node | str) -> bool:
    return isinstance(node, Node) and node.tag in ("blockquote", "pre", *_LISTS)


def _parts(nodes: Nodes, *, is_quoted: bool = False) -> Iterator[Element]:
    border = {"border": 1} if is_quoted else {}
    for is_apart, group in groupby(nodes, _stands_apart):
        members = list(group)
        if not is_apart:
            yield _holding("quote" if is_quoted else "section", members)
        for node in elements_in(Node("", members)) if is_apart else ():
            if node.tag == "blockquote":
                yield from _parts(node.children, is_quoted=True)
            elif node.tag == "pre":
                yield _holding("preformatted", [words_in(node.children)]) | border
            else:
                yield from _lists(node, 0, border)


def _button(place: int, action: Link) -> Element:
    label = shortened(action.label.strip(), lambda text: len(text.encode("utf-16-le")) <= 2 * LONGEST_LABEL)
    text = {"type": "plain_text", "text": label or action.label.strip()[:30] + CUT, "emoji": False}
    button = {"type": "button", "action_id": f"action-{place}", "text": text, "url": action.url}
    return button if place else button | {"style": "primary"}


def _blocks(chat: Chat) -> list[Element]:
    title, *rest = chat.nodes
    blocks = [{"type": "rich_text", "elements": list(_parts(nodes))} for nodes in ([title], rest)]
    blocks.append({"type": "actions", "elements": [_button(*each) for each in enumerate(chat.buttons)]})
    return [block for block in blocks if block["elements"]]


def blocks_of(message: ShortMessage) -> list[Element]:
    return next(blocks for blocks in map(_blocks, ever_smaller(message)) if len(as_json(blocks)) <= MOST_BYTES)


def post_of(message: ShortMessage, notification: ShortMessage) -> Element:
    """`notification` is the message, cut to what a phone or a screen reader is to be told."""
    # Mentions and labelled links are written in angle brackets, which escaping turns into text.
    plain = dict.fromkeys(["mrkdwn", "link_names", "unfurl_links", "unfurl_media"], False)
    return {"text": escape(notification.text, quote=False), "blocks": blocks_of(message), **plain}
