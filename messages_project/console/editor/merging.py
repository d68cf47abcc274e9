"""Joins a writer's changes to what someone else has saved meanwhile. Where both changed one field, neither wins."""

from typing import NamedTuple

from messages_project.console.editor.drafts import BUTTONS, FIELDS, Draft, read_sample, sample_text
from messages_project.core.admin.merging import merge

_BLANK = dict.fromkeys(FIELDS, "")
_CHANGED = "Someone else has changed this too. Yours is above, and this is theirs:"
_THEY_REMOVED = "Someone else has removed this language. It is kept, since you changed it. Remove it if you agree."
_I_REMOVED = "You removed this language, but someone else has changed it. It is back. Remove it again if you wish."


class Conflict(NamedTuple):
    language: str  # Empty for the sample.
    field: str
    words: str
    theirs: str | None


def _units(*versions: dict[str, str]) -> list[tuple[str, ...]]:
    """Removing a button moves the later ones up. One button's words must not then be joined to another's link."""
    if len({sum(bool(texts[label]) for label, _ in BUTTONS) for texts in versions}) == 1:
        return [(name,) for name in FIELDS]
    return [*((name,) for name in FIELDS if "." not in name), *BUTTONS]


def _merge_texts(tag: str, versions: list[dict[str, str]], conflicts: list[Conflict]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for names in _units(*versions):
        base, mine, theirs = ({name: texts[name] for name in names} for texts in versions)
        merged |= theirs if mine == base else mine
        if base not in (mine, theirs):
            conflicts += [Conflict(tag, name, _CHANGED, theirs[name]) for name in names if mine[name] != theirs[name]]
    return merged


def _merge_sample(drafts: list[Draft], conflicts: list[Conflict]) -> str:
    """Key by key, since each writer adds the variables that their own words need."""
    base, mine, theirs = (read_sample(draft.sample) for draft in drafts)
    if (merged := merge(base, mine, theirs)) != (as_they_would := merge(base, theirs, mine)):
        conflicts.append(Conflict("", "sample", _CHANGED, sample_text(as_they_would)))
    return sample_text(mine if theirs == base else merged)


def merged_draft(base: Draft, mine: Draft, theirs: Draft) -> tuple[Draft, list[Conflict]]:
    """A field in conflict keeps what was typed. Raises `Mistakes` if the sample cannot be read."""
    conflicts: list[Conflict] = []
    drafts, languages = [base, mine, theirs], {}
    leading = theirs if mine.first == base.first else mine
    for tag in {**leading.languages, **mine.languages, **theirs.languages}:
        before, own, other = (draft.languages.get(tag) for draft in drafts)
        if own and other:
            languages[tag] = _merge_texts(tag, [before or _BLANK, own, other], conflicts)
        elif (left := own or other) and left != before:
            languages[tag] = left
            if before:
                conflicts.append(Conflict(tag, "title", _THEY_REMOVED if own else _I_REMOVED, None))
    if not languages:  # Each removed what the other kept.
        languages = theirs.languages
        conflicts.append(Conflict(theirs.first, "title", _I_REMOVED, None))
    has_seen_the_first = next(iter(languages.values())) == mine.languages[mine.first]
    checked = [tag for tag in mine.checked if has_seen_the_first and tag in languages]
    return Draft(languages=languages, sample=_merge_sample(drafts, conflicts), checked=checked), conflicts
