"""Dates, weeks, lists and plurals as the reader's language has them. Names and rules are CLDR's, through Babel."""

from collections.abc import Sequence
from datetime import date, time
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.dates import parse_pattern
from babel.lists import format_list
from babel.localedata import locale_identifiers
from babel.units import format_unit
from django.utils.translation import pgettext

from audiences.languages.catalogues import SOURCE_LANGUAGE
from audiences.languages.speaking import spoken_language
from audiences.languages.tags import likely_region
from audiences.languages.wanted import wanted_languages

# Our English is British: a week begins on Monday, and a list has no comma before its "and".
_ENGLISH = "en-GB"
_PATTERNS = {
    # Translators: Unicode date patterns (UTS 35). Put words in single quotes. This one gives "Monday 1 March".
    "day": lambda: pgettext("date pattern", "EEEE d MMMM"),
    "date": lambda: pgettext("date pattern", "d MMMM y"),
    "clock": lambda: pgettext("date pattern", "HH:mm"),
    "weekday": lambda: pgettext("date pattern", "EEEE"),
    "weekday and clock": lambda: pgettext("date pattern", "EEE HH:mm"),
    "day and clock": lambda: pgettext("date pattern", "EEE d MMM, HH:mm"),
}


@lru_cache(maxsize=1024)
def locale_of(tag: str) -> Locale:
    """The closest that CLDR has, so `zh-Hant-US` keeps its script and `de-CH-x-own` its region."""
    subtags = tag.split("-")
    for length in range(len(subtags), 0, -1):
        try:
            return Locale.parse("-".join(subtags[:length]), sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return locale_of(_ENGLISH)


def british_if_english(tag: str) -> Locale:
    return locale_of(_ENGLISH if tag == SOURCE_LANGUAGE else tag)


def written(moment: date | time, style: str) -> str:
    """In the zone that it has. `style` is a key of `_PATTERNS`."""
    return parse_pattern(_PATTERNS[style]()).apply(moment, locale_of(spoken_language()))


def weekday_names() -> list[str]:
    """From Monday, as they stand alone in a menu."""
    names = locale_of(spoken_language()).days["stand-alone"]["wide"]
    return [names[day] for day in range(7)]


@lru_cache(maxsize=1024)
def _locale_in(region: str) -> Locale:
    """Babel keeps a region's week only in that region's locales, and has none for a pair such as `fr-US`."""
    names = [name for name in locale_identifiers() if region and name.endswith(f"_{region}")]
    return Locale.parse(min(names)) if names else locale_of(_ENGLISH)


def _readers_region() -> Locale:
    tag = next(iter(wanted_languages.get()), SOURCE_LANGUAGE)
    return _locale_in(likely_region(_ENGLISH if tag == SOURCE_LANGUAGE else tag))


def first_weekday() -> int:
    """Monday is 0."""
    return _readers_region().first_week_day


def first_working_day() -> int:
    """Monday is 0. It is where "next week" begins, even for a reader whose calendar starts on Sunday."""
    return (_readers_region().weekend_end + 1) % 7


def listed(names: Sequence[str]) -> str:
    return format_list(names, locale=british_if_english(spoken_language()))


def file_size(size: int) -> str:
    """As in "84 kB" or "1.2 MB". Takes bytes."""
    unit, amount = ("kilobyte", max(round(size / 1000), 1)) if size < 999_500 else ("megabyte", size / 1_000_000)
    return format_unit(amount, f"digital-{unit}", "short", "0.#", locale_of(spoken_language()))


@lru_cache(maxsize=256)
def plural_examples(tag: str) -> dict[str, int]:
    """A number for each of the language's plural categories, such as `few`."""
    return {locale_of(tag).plural_form(number): number for number in range(200)}
