"""Hostile text for property tests, and what a browser would make of our HTML."""

import re
from html.parser import HTMLParser

from hypothesis import settings
from hypothesis import strategies as st

PIECES = [
    *"\\`*_~[]()<>|#!&-+=:.\"'\n\r\t a1é語😀\ufdd0\ufdd1\ufdd2\ufdd5\ufdef\u202e\u00a0\u2028",
    *["**", "~~", "\n\n", "```", "~~~", "\n> ", "\n- ", "\n1. ", "\n# ", "    ", "\n---\n", "\n|a|b|\n|-|-:|\n", "1."],
    *["<script>", "</script>", "<img src=x onerror=alert(1)>", "<!--", "-->", "<div>", "</a>", "<?x", "<![CDATA["],
    *["[a](", "![a](", "](", "[r]", "\n[r]: ", "https://ok.example/", "HTTP://ok.example/?a=1&b='\"", "<a@b.example>"],
    *["javascript:alert(1)", "JaVa\tScript:x", "java&#115;cript:x", "data:image/png;base64,AA", "//evil", "app:x"],
    *["&lt;", "&#10;", "&#0;", "&#xFDD0;", "&#xFDD2;", "&amp;", "{{ person.name }}", "{% if x %}", "\ufdd041\ufdd1"],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)

_OURS = {
    **{
        tag: set()
        for tag in [
            "p",
            "br",
            "hr",
            "strong",
            "em",
            "s",
            "code",
            "pre",
            "blockquote",
            "ul",
            "li",
            "table",
            "thead",
            "tbody",
            "tr",
        ]
    },
    **{f"h{level}": set() for level in range(1, 7)},
    "a": {"href", "rel"},
    "ol": {"start"},
    "th": {"align"},
    "td": {"align"},
}


class Parsed(HTMLParser):
    """Fails unless the HTML is well nested, and holds only our own tags and web links."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text, self._open = [], [], "", []
        self.feed(html)
        self.close()
        assert not self._open

    def handle_starttag(self, tag, attributes):
        assert dict(attributes).keys() <= _OURS[tag]
        if tag == "a":
            assert "a" not in self._open
            self.links.append(dict(attributes)["href"])
            assert re.fullmatch(r"(?i)https?://[^\x00-\x20/][^\x00-\x20]*", self.links[-1])
        self.text += "\n" * (tag == "br")
        self.tags.append(tag)
        self._open += [tag] * (tag not in ("br", "hr"))

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.text += data

    def _refuse(self, data):
        raise AssertionError(data)

    handle_comment = handle_decl = handle_pi = unknown_decl = _refuse
