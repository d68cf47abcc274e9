"""What a chat message shows, as one tree and some buttons. Each service's writer puts that in its own markup."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from digests.composing.fitting import Link, ShortMessage
from digests.composing.markup import aligned_table
from digests.tracked_links import untracked
from messages_project.core.domains import ascii_domain
from publications.content.bodies import Body, Node, Nodes, words_in
from publications.content.markdown import read_body

# How much of the body is tried, in characters, before any link is left out.
EXCERPTS = (3000, 1000, 300)
_WEB_LINK = re.compile(r"(?i:(https?))://([^/?#:@\\]+)(:[0-9]{1,5})?([/?][^#]*)?(?:#(.*))?", re.DOTALL)
_HOST = re.compile(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?")
_NOT_IN_A_URI = re.compile(r"[^A-Za-z0-9._~:/?@!$&'()*+,;=%-]|%(?![0-9A-Fa-f]{2})")
LONGEST_URL = 3000


class Chat(NamedTuple):
    """Its tree has no table, and every link in it and on a button is a well-formed one for the web."""

    nodes: Nodes
    buttons: list[Link]

    @property
    def with_buttons_as_links(self) -> Nodes:
        return [*self.nodes, *_lines([Node("a", [label], url) for label, url in self.buttons])]


def _nodes(stored: list[Any]) -> Nodes:
    return [each if isinstance(each, str) else Node(each[0], _nodes(each[1]), each[2]) for each in stored]


def body_of(message: ShortMessage) -> Body:
    return Body(_nodes(message.tree)) if message.tree else read_body(message.body, None)


def _escaped(part: str) -> str:
    return _NOT_IN_A_URI.sub(lambda found: quote(found[0], safe=""), part)


def web_url(url: str) -> str | None:
    """As RFC 3986 writes it, or None. A service refuses a whole message for one link that it does not like."""
    if found := _WEB_LINK.fullmatch(url):
        scheme, host, port, path, fragment = found.groups("")
        with suppress(UnicodeError):
            if _HOST.fullmatch(host := ascii_domain(host)):
                url = f"{scheme.lower()}://{host}{port}{_escaped(path)}{'#' * bool(fragment)}{_escaped(fragment)}"
                return url if len(url) <= LONGEST_URL else None
    return None


def _for_chat(nodes: Nodes) -> Iterator[Node | str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
        elif node.tag == "table":
            yield Node("pre", [aligned_table(node)])
        elif node.tag != "a":
            yield node._replace(children=list(_for_chat(node.children)))
        elif url := web_url(node.value):
            is_bare = node.children == [node.value]
            yield Node("a", [untracked(node.value)] if is_bare else node.children, url)
        else:
            yield from node.children
            if words_in(node.children) != node.value.removeprefix("mailto:"):
                yield f" ({node.value})"


def _lines(lines: Nodes) -> Nodes:
    return [Node("p", [part for line in lines for part in ("\n", line)][1:])] if lines else []


def _chat(message: ShortMessage, body: Body) -> Chat:
    title: Node | str = Node("strong", [message.title])
    links = [*message.files, *(action for action in message.actions if not web_url(action.url))]
    if web_url(message.url):
        title = Node("a", [title], message.url)
    elif message.url:
        links.append(Link(message.url, message.url))
    nodes = [Node("p", [title]), *body.nodes, *_lines([Node("a", [label], url) for label, url in links])]
    buttons = [Link(action.label, url) for action in message.actions if (url := web_url(action.url))]
    return Chat(list(_for_chat(nodes)), buttons)


def ever_smaller(message: ShortMessage) -> Iterator[Chat]:
    """The whole of it, and then less and less, down to its title. Send the first that fits."""
    body = body_of(message)
    for characters in EXCERPTS:
        yield _chat(message, shown := body.shortened(characters))
    while message.links:
        yield _chat(message := message.without_longest_link(), shown)
    for url in (message.url, message.page_url, ""):
        yield _chat(message.but(url=url), Body([]))
