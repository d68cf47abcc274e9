import re
from itertools import combinations
from math import dist

import pytest

from audiences.brand import Palette, contrast
from inbox.colours import PALETTE_SIZE, category_colours
from tests.support.clients import ok
from tests.support.environment import ROOT
from tests.support.world import configure

TOKENS = {
    name: colours
    for name, *colours in re.findall(
        r"--([\w-]+): var\([\w-]+, light-dark\((#\w+), (#\w+)\)", (ROOT / "inbox/static/inbox/tokens.css").read_text()
    )
}


def test_no_colour_repeats_until_all_are_in_use_and_other_types_move_no_category():
    categories, others = ["billing", "comment", "mention", "security", "task"], ["alert", "build", "deploy"]

    colours = category_colours(categories, [*others, "task"])

    assert sorted(colours.values()) == list(range(PALETTE_SIZE))
    assert category_colours(reversed(categories)).items() <= colours.items()
    assert sorted(category_colours(map(str, range(2 * PALETTE_SIZE))).values()) == sorted([*colours.values()] * 2)


@pytest.mark.parametrize("scheme", [0, 1], ids=["light", "dark"])
def test_the_colours_stand_out_from_the_page_and_from_each_other(scheme):
    palette = [TOKENS[f"category-{number}"][scheme] for number in range(PALETTE_SIZE)]

    assert min(contrast(colour, TOKENS[ground][scheme]) for colour in palette for ground in ("page", "card")) >= 3
    assert min(dist(*(bytes.fromhex(colour[1:]) for colour in pair)) for pair in combinations(palette, 2)) > 75
    assert TOKENS["accent"][scheme] == Palette()[scheme]


def test_the_page_and_the_widget_give_a_category_the_same_colour(reader, deliver, ada):
    configure(categories={name: {} for name in ("billing", "comment", "mention", "security", "task")})
    deliver("Declared", type="task"), deliver("Undeclared", type="alert")

    shown = re.findall(r'class="category tone-(\d)"[^>]*><bdi>(\w+)', reader.get("/inbox/").text)

    colours = {name: int(colour) for colour, name in shown}
    assert len(set(shown)) == len(set(colours.values())) == 6
    del colours["alert"]
    assert ok(ada.get("/inbox/widget"))["category_colours"] == colours
