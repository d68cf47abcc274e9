"""Cutting a message to size. These need no database."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from digests.composing.fitting import CUT, ShortMessage, excerpt, fitted, sms_segments

FAMILY, FLAG, LINK, PAGE = "👨‍👩‍👧", "🇬🇧", "https://acme.example/invoices/7", "https://m.example/d/1"


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("a" * 160, 1),
        ("a" * 161, 2),
        ("é" * 306, 2),
        ("a" * 307, 3),
        ("€" * 80, 1),
        ("€" * 80 + "a", 2),
        ("a" * 152 + "€" + "a" * 152, 3),  # The two places of the € cannot lie across segments.
        ("a" * 69 + "ç", 1),
        ("a" * 70 + "ç", 2),
        ("я" * 134, 2),
        ("😀" * 35, 1),
        ("😀" * 66, 2),
        ("😀" * 67, 3),
    ],
)
def test_segments_are_counted_in_the_alphabet_that_will_be_used(text, segments):
    assert sms_segments(text) == segments


@given(st.lists(st.sampled_from(["a", " ", FAMILY, FLAG, "e\u0301", f" {LINK} "]), max_size=30), st.integers(0, 120))
def test_no_character_and_no_link_is_cut(units, length):
    text = "".join(units)
    cut = excerpt(text, length)

    assert len(cut) <= length
    if len(text) <= length:
        assert cut == text
    else:
        beginnings = {"".join(units[:count]).rstrip() for count in range(len(units))}
        assert cut.removesuffix(CUT).rstrip() in beginnings | {text.rstrip()}
        assert f"{LINK}{CUT}" not in cut


def test_a_link_that_follows_a_word_with_no_space_is_not_cut_either():
    assert excerpt(f"请看{LINK}", 20) == "请看..."


@pytest.mark.parametrize(
    ("title", "body", "url", "room", "expected"),
    [
        ("Due", "Pay by Friday", LINK, 49, ["Due", "Pay by Friday", LINK]),
        ("Due", "Pay by Friday", LINK, 45, ["Due", "Pay by...", LINK]),
        ("Invoice 7 is due", "Pay", LINK, 42, ["Invoice...", LINK]),
        ("Due", "", LINK, 30, ["Due", PAGE]),
        ("Due", "Pay", LINK, 10, ["Due", "Pay"]),
        (LINK * 2, "Pay", LINK, 40, [CUT, LINK]),
    ],
)
def test_the_body_gives_way_first_then_the_title_and_last_the_link(title, body, url, room, expected):
    message = ShortMessage(title=title, body=body, url=url, page_url=PAGE, language="en")
    assert fitted(message, lambda each: len(each.text) <= room).text.splitlines() == expected
