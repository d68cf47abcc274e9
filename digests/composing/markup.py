"""Writes a body for mail: as HTML with inline styles, and as text with aligned tables."""

import unicodedata
from functools import lru_cache
from html import escape

from django.utils.safestring import SafeString
from rich.cells import cell_len

from publications.content.bodies import Body, Node, as_html, as_text, inline_text, rows_of

# A longer cell sticks out of its column, so that one long cell does not pad all the others.
WIDEST_COLUMN = 40
_MONOSPACE = "font-family:Consolas,Menlo,monospace;font-size:13px"
# Whatever has a background has a colour too, so that it stays readable in a frame that has no dark styles.
_SHADED = "background:#f1f3f7;color:#1a1f2b"
# Outlook for Windows draws borders and padding reliably only on table cells.
_BOX = '<table role="presentation" width="100%" cellpadding="0" cellspacing="0" style="{}"><tr>'.format(
    "margin:10px 0;table-layout:fixed;font-size:inherit;line-height:inherit"
)
_END_OF_BOX = "</td></tr></table>"


def _padded(text: str, width: int, alignment: str) -> str:
    room = max(width - cell_len(text), 0)
    before = {"right": room, "center": room // 2}.get(alignment, 0)
    return " " * before + text + " " * (room - before)


def aligned_table(table: Node) -> str:
    """For a font of fixed width."""
    rows = rows_of(table)
    if not rows:
        return ""
    texts = [[" ".join(inline_text(cell.children).split()) for cell in row] for row in rows]
    columns = [[min(cell_len(text), WIDEST_COLUMN) for text in column] for column in zip(*texts, strict=True)]
    widths, alignments = list(map(max, columns)), [cell.value for cell in rows[0]]
    heading, *others = texts
    lines = [heading, ["-" * width for width in widths], *others] if any(heading) else others
    return "\n".join("  ".join(map(_padded, line, widths, alignments)).rstrip() for line in lines)


def mail_text(body: Body) -> str:
    return body.text if body.is_plain else as_text(body.nodes, aligned_table)


def side_of(text: str, direction: str) -> str:
    """Where its lines begin. Mail programs know no logical sides, and Outlook no `dir="auto"`."""
    if direction == "auto":
        strong = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
        return "left" if next(strong, "L") == "L" else "right"
    return "right" if direction == "rtl" else "left"


@lru_cache(maxsize=4)
def _tags(side: str, is_single: bool) -> dict[str, tuple[str, str]]:
    """Those that need nothing of their node. The classes are for the dark colours in body.html."""
    headings = {
        # The mail's own heading is its `h1`. In a digest, none is larger than its entry's title.
        f"h{level}": (
            f'<h{min(level + 1, 6)} style="margin:16px 0 6px;font-size:{size}px;line-height:1.3">',
            f"</h{min(level + 1, 6)}>",
        )
        for level, size in enumerate((18, 17, 15, 15, 15, 15) if is_single else [15] * 6, 1)
    }
    return headings | {
        "p": ('<p style="margin:10px 0">', "</p>"),
        "hr": ('<hr style="margin:16px 0;border:0;border-top:1px solid #e3e6ec">', ""),
        "code": (f'<code class="c" style="padding:1px 4px;border-radius:4px;{_SHADED};{_MONOSPACE}">', "</code>"),
        "pre": (
            f'{_BOX}<td class="c" dir="ltr" align="left" style="padding:10px 12px;border-radius:8px;{_SHADED}">'
            f'<pre style="margin:0;white-space:pre-wrap;{_MONOSPACE}">',
            f"</pre>{_END_OF_BOX}",
        ),
        "blockquote": (
            f'{_BOX}<td class="q" style="padding-{side}:12px;border-{side}:3px solid #c9ceda;color:#5b6474">'
            '<blockquote style="margin:0">',
            f"</blockquote>{_END_OF_BOX}",
        ),
        "table": (
            '<div style="overflow-x:auto"><table width="100%" cellpadding="8" cellspacing="0" '
            'style="margin:6px 0 12px;border-collapse:collapse;color:inherit;font-size:14px;word-break:normal">',
            "</table></div>",
        ),
    }


def mail_html(body: Body, accent: str, direction: str, *, is_single: bool) -> SafeString:
    side = "left" if body.is_plain else side_of(body.text, direction)
    tags = _tags(side, is_single)

    def markup(node: Node) -> tuple[str, str]:
        tag, children, value = node
        if tag in tags:
            return ("", "") if body.is_plain else tags[tag]
        attributes = ""
        if tag == "a":
            # A table breaks no word, and a bare URL in it would push the other columns out of the mail.
            breaks = ";word-break:break-word" if len(value) > WIDEST_COLUMN and children == [value] else ""
            attributes = f' href="{escape(value)}" rel="noreferrer" style="color:{accent}{breaks}"'
        elif tag in ("ul", "ol"):
            start = f' start="{value}"' if value else ""
            attributes = f'{start} style="margin:8px 0;margin-{side}:24px;padding:0"'
        elif tag in ("th", "td"):
            line = "2px solid #c9ceda" if tag == "th" else "1px solid #e3e6ec"
            attributes = f' align="{value or side}" valign="top" style="border-bottom:{line}"'
        return f"<{tag}{attributes}>", f"</{tag}>"

    return SafeString(as_html(body.nodes, markup))
