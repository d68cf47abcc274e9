"""What stands for an actor who has no picture. The widget does the same in `inbox/widget/source/avatar.js`."""

import unicodedata

import regex

# White text on each has a contrast of at least 4.5.
TONES = ("#1f7a6e", "#a8570f", "#7d46b5", "#2470b3", "#b53a68", "#4f7620", "#5559c7", "#8a5a44")

# A word's first letter or digit, with its marks.
_INITIAL = regex.compile(r"(?<!\S)[^\s\p{L}\p{N}]*+(?=[\p{L}\p{N}])(\X)")
_SYMBOL = regex.compile(r"(?=[\p{S}\p{P}])\X")
_ASIDE = regex.compile(r"(?<=\S)\s*+[(\[<,|].*", regex.DOTALL)
# In other scripts two initials would join into a word, or be too wide.
_PAIRS = regex.compile(r"[\p{Script=Latin}\p{Script=Greek}\p{Script=Cyrillic}\p{Script=Armenian}\p{Script=Hebrew}]")
# Stacked accents would leave the circle.
_LONGEST = 12


def initials(name: str) -> str:
    """Those of its first and last words: "AL" for "Ada King Lovelace (Sales)". Without a letter, its first emoji."""
    name = unicodedata.normalize("NFC", name)
    letters = _INITIAL.findall(_ASIDE.sub("", name)) or _INITIAL.findall(name) or _SYMBOL.findall(name)[:1] or ["?"]
    ends = [letters[0], letters[-1]]
    shown = ends if len(letters) > 1 and all(map(_PAIRS.match, ends)) else ends[:1]
    return "".join(_capital(each if len(each) <= _LONGEST else each[0]) for each in shown)


def _capital(letter: str) -> str:
    """Not "SS" for "ß". Georgian has capitals, but no name begins with one."""
    return letter.upper() if len(letter.upper()) == len(letter) and _PAIRS.match(letter) else letter


def tone(actor_id: str) -> str:
    """The colour behind their initials, the same on every surface."""
    total = 0
    for character in actor_id:
        total = (total * 31 + ord(character)) % 65521
    return TONES[total % len(TONES)]
