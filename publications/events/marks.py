"""The mark that a template leaves where `person.name` goes. It is filled in for each reader.

It is made of Unicode's noncharacters, which a template takes out of every value. And only a publication that is
`personal` is searched for it, so no event can forge one.
"""

import re
from collections.abc import Callable

OPENS, CLOSES = "\ufdd0", "\ufdd1"
# What operators see in its place.
ANYONE = "[name]"
_MARK = re.compile(f"{OPENS}([0-9a-f]*){CLOSES}")


def mark(default: str = "") -> str:
    """The default is in hexadecimal, so that Markdown finds nothing in it."""
    return f"{OPENS}{default.encode().hex()}{CLOSES}"


def with_name(text: str, name: str | None, escape: Callable[[str], str] = str) -> str:
    """`name` is empty for a reader who has none, and None if there is no reader."""
    return _MARK.sub(lambda found: escape(ANYONE if name is None else name or bytes.fromhex(found[1]).decode()), text)
