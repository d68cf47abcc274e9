from publications.content.avatars import TONES, initials, tone
from tests.support.bodies import INITIALS


def test_a_name_in_any_script_has_initials():
    assert {name: initials(name) for name in INITIALS} == INITIALS


def test_every_tone_is_used_and_white_is_legible_on_it():
    assert {tone(f"user-{number}") for number in range(40)} == set(TONES)
    for colour in TONES:
        red, green, blue = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour[1:]))
        assert 1.05 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05) >= 4.5
