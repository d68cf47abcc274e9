"""What changed between two versions, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from messages_project.console.editor.drafts import FIELDS, LABELS, Draft
from messages_project.console.editor.languages import english_name

# Comparing takes the square of the length, so longer passages are marked whole.
MOST_PIECES = 500
_LINES, _WORDS = r".*\n|.+", r"\w+|\s+|."


def _marked(before: str, after: str, pattern: str = _LINES) -> Iterator[str]:
    old, new = re.findall(pattern, before), re.findall(pattern, after)
    is_short = max(len(old), len(new)) <= MOST_PIECES
    steps = SequenceMatcher(None, old, new).get_opcodes() if is_short else [("whole", 0, len(old), 0, len(new))]
    for step, old_start, old_end, new_start, new_end in steps:
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if step == "equal":
            yield format_html("{}", added)
        elif step == "replace" and pattern == _LINES:
            yield from _marked(removed, added, _WORDS)
        else:
            changes = (("del", removed), ("ins", added))
            yield from (format_html("<{0}>{1}</{0}>", tag, text) for tag, text in changes if text)


def _texts(draft: Draft | None) -> dict[str, str]:
    if not draft:
        return {}
    languages = draft.languages.items()
    fields = {
        f"{english_name(tag)}: {LABELS[name].lower()}": texts[name] for tag, texts in languages for name in FIELDS
    }
    return {"Languages": ", ".join(map(english_name, draft.languages)), **fields, "Sample": draft.sample}


def differences(before: Draft | None, after: Draft) -> list[tuple[str, SafeString]]:
    """Each changed field's name, with its text as HTML."""
    old, new = _texts(before), _texts(after)
    pairs = {name: (old.get(name, ""), new.get(name, "")) for name in new | old}
    return [(name, mark_safe("".join(_marked(*pair)))) for name, pair in pairs.items() if pair[0] != pair[1]]
