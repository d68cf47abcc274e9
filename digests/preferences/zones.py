"""Time zones under names that a person can search for: a city, a country and the name of its time."""

from datetime import UTC, date, datetime, time
from functools import cache, lru_cache
from importlib.resources import files

from babel import Locale
from babel.core import get_global

from audiences.languages.conventions import locale_of
from audiences.languages.speaking import spoken_language
from messages_project.core.zones import zone


@cache
def _countries() -> dict[str, str]:
    """By zone. It leaves out the old names, which would list a city twice."""
    lines = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8").splitlines()
    return {row[2]: row[0] for line in lines if not line.startswith("#") and (row := line.split("\t"))}


def zone_of_city(city: str) -> str | None:
    """For a page with no script, on which the field is not a list."""
    found = [name for name in _countries() if name.rpartition("/")[2].casefold() == city.casefold()]
    return found[0] if len(found) == 1 else None


def _label(name: str, locale: Locale, day: date) -> str:
    if name not in _countries():
        return name
    in_cldr = get_global("zone_aliases").get(name, name)
    city = locale.time_zones.get(in_cldr, {}).get("city") or name.rpartition("/")[2].replace("_", " ")
    place = ", ".join(dict.fromkeys(filter(None, [city, locale.territories.get(_countries()[name])])))
    names = locale.meta_zones.get(get_global("meta_zones").get(in_cldr), {}).get("long", {})
    offset = f"{datetime.combine(day, time(12), UTC).astimezone(zone(name)):%z}"
    parts = [place, names.get("generic") or names.get("standard"), f"UTC{offset[:3]}:{offset[3:5]}"]
    return " · ".join(filter(None, parts))


def zone_label(name: str, now: datetime) -> str:
    return _label(name, locale_of(spoken_language()), now.date())


@lru_cache(maxsize=32)
def _all_labels(language: str, day: date) -> dict[str, str]:
    labels = {name: _label(name, locale_of(language), day) for name in (*_countries(), "UTC")}
    return dict(sorted(labels.items(), key=lambda each: each[1].casefold()))


def zone_labels(now: datetime) -> dict[str, str]:
    return _all_labels(spoken_language(), now.date())
