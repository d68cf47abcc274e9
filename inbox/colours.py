"""Which colour of the design tokens, `--category-N`, marks each category."""

from collections.abc import Iterable
from zlib import crc32

PALETTE_SIZE = 8


def category_colours(categories: Iterable[str], other_types: Iterable[str] = ()) -> dict[str, int]:
    """No colour repeats until all are in use. The tenant's categories choose first, so no other type moves them.

    Each takes the first free colour from one that follows from its name, so a new category leaves most as they were.
    """
    colours: dict[str, int] = {}
    free: set[int] = set()
    for name in dict.fromkeys([*sorted(categories), *sorted(other_types)]):
        free = free or set(range(PALETTE_SIZE))
        wanted = crc32(name.encode(errors="replace"))
        colours[name] = min(free, key=lambda colour: (colour - wanted) % PALETTE_SIZE)
        free.remove(colours[name])
    return colours
