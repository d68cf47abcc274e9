"""A message's body and its actors, as the pages show them."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from publications.content.avatars import initials, tone
from publications.content.bodies import Body, Node, Nodes, as_html, is_inline, plain_markup, words_in

register = template.Library()

# In characters and lines.
PLAIN_EXCERPT, MARKDOWN_EXCERPT = (240, 3), (240, 5)
# A list or a small table is better seen whole than with its last row folded away.
MARKDOWN_UNFOLDED = (400, 8)
# More than a row's second line can hold.
GIST_CHARACTERS = 200

# All headings lie one level under the title, so that a body cannot break the page's outline.
_MARKUP = {
    **dict.fromkeys(["h1", "h2"], ("<h4>", "</h4>")),
    **dict.fromkeys(["h3", "h4", "h5", "h6"], ('<h4 class="minor">', "</h4>")),
    # They scroll sideways, so the keyboard must reach them.
    **{tag: (f'<{tag} tabindex="0">', f"</{tag}>") for tag in ("table", "pre")},
}


def _markup(node: Node) -> tuple[str, str]:
    if node.tag == "a":
        return f'<a href="{escape(node.value)}" rel="noreferrer" data-opens>', "</a>"
    return _MARKUP.get(node.tag) or plain_markup(node)


@register.filter
def marked_up(body: Body) -> SafeString:
    """Plain text has no paragraph around it and keeps its newlines, so it needs `white-space: pre-wrap`."""
    if not body.is_plain:
        return mark_safe(as_html(body.nodes, _markup))
    words = [child for node in body.nodes if isinstance(node, Node) for child in node.children]
    return mark_safe(as_html(words, _markup).replace("<br>", "\n"))


@register.filter
def excerpt(body: Body) -> Body:
    """The body itself if it is short."""
    if body.is_plain:
        return body.shortened(*PLAIN_EXCERPT)
    return body if body.shortened(*MARKDOWN_UNFOLDED) is body else body.shortened(*MARKDOWN_EXCERPT)


def _spaced_words(nodes: Nodes) -> str:
    return "".join(
        f" {_spaced_words(node.children)} " if isinstance(node, Node) and not is_inline(node) else words_in([node])
        for node in nodes
    )


@register.filter
def gist(body: Body) -> str:
    """Its first words on one line, with no markup."""
    return " ".join(_spaced_words(body.shortened(GIST_CHARACTERS).nodes).split())


@register.filter
def avatar(actor: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> SafeString:
    """The picture lies over the initials. Their colour is a shape, since the pages' policy forbids `style`."""
    given = dict(actor)
    picture = '<img src="{url}" alt="" loading="lazy" referrerpolicy="no-referrer">' if given.get("avatar_url") else ""
    return format_html(
        '<span class="avatar" aria-hidden="true"><svg><rect width="100%" height="100%" fill="{tone}"/></svg>'
        "<span>{initials}</span>" + picture + "</span>",
        tone=tone(given["id"]),
        initials=initials(given["name"]),
        url=given.get("avatar_url"),
    )
