"""A template's filters: Liquid's usual ones with their growth bounded, and ours for the template's language."""

import html
import re
from collections.abc import Callable
from copy import copy
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation, localcontext
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from babel import dates, numbers
from liquid import Environment
from pydantic_core import to_json

from audiences.languages.conventions import british_if_english, locale_of
from messages_project.core.zones import known_zone
from messages_project.core.zones import zone as zone_named
from publications.content.templates.limits import LARGEST_NUMBER, Refusal, check_count, check_length

_LIQUID = Environment().filters
_STYLES = ("short", "medium", "long", "full")
# The directives of strftime, which Liquid's `date` takes, as Unicode date patterns.
_DIRECTIVES = {
    "Y": "yyyy",
    "y": "yy",
    "m": "MM",
    "-m": "M",
    "B": "MMMM",
    "b": "MMM",
    "d": "dd",
    "-d": "d",
    "e": "d",
    "A": "EEEE",
    "a": "EEE",
    "H": "HH",
    "-H": "H",
    "I": "hh",
    "-I": "h",
    "l": "h",
    "M": "mm",
    "S": "ss",
    "p": "a",
    "Z": "zzz",
    "z": "Z",
    "F": "yyyy-MM-dd",
    "R": "HH:mm",
    "T": "HH:mm:ss",
    "%": "%",
}


class Trusted(str):
    """What `markdown` gives. Any further filter makes it text again."""


class Encoded(str):
    """What `url_encode` gives, so that a link does not encode it twice."""


class Place(NamedTuple):
    language: str
    zone: str


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        # JSON, and so the content hash, does not tell 7.0 from 7.
        return str(int(value) if value == int(value) else value)
    if isinstance(value, dict):
        raise Refusal("This is a group of values, and not one. Name one of its members, after a full stop.")
    if isinstance(value, list | tuple | range):
        raise Refusal('This is a list, and not one value. Go through it with `for`, or use `join: ", "`.')
    raise Refusal("This has no value. Test it with `if`, or give it a `default`.")


def _decimal(value: Any) -> Decimal:
    try:
        number = Decimal(value if type(value) is int else text(value))
    except InvalidOperation:
        number = Decimal("NaN")
    if number.is_finite() and number.adjusted() > -100 and number.copy_abs() < LARGEST_NUMBER:
        return number
    raise Refusal("This needs a number, such as 12 or 12.5.")


def _number(value: Any) -> int | float:
    if type(value) in (int, float):
        return value if isinstance(value, int) else float(value)
    number = _decimal(value)
    return float(number) if "." in value or number != int(number) else int(number)


def _members(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _on_text(name: str) -> Callable[..., Any]:
    return lambda *values: _LIQUID[name](*map(text, values))


def _on_numbers(name: str) -> Callable[..., Any]:
    return lambda *values: _LIQUID[name](*map(_number, values))


def _replace(value: Any, old: Any, new: Any = "") -> str:
    value, old, new = text(value), text(old), text(new)
    check_length(len(value) + value.count(old) * (len(new) - len(old)))
    return str(value.replace(old, new))


def _split(value: Any, separator: Any) -> Any:
    value, separator = text(value), text(separator)
    check_count(len(value.split(None if separator == " " else separator, 10_000)) if separator else len(value))
    return _LIQUID["split"](value, separator)


def _join(value: Any, separator: Any = " ") -> str:
    texts = [text(each) for each in _members(value) if each is not None]
    check_length(sum(map(len, texts)) + len(texts) * len(text(separator)))
    return text(separator).join(texts)


def _concat(first: Any, second: Any) -> list[Any]:
    check_length(len(to_json(both := _members(first) + _members(second))))
    return both


def _map(value: Any, key: Any) -> list[Any]:
    return [each.get(text(key)) if isinstance(each, dict) else None for each in _members(value)]


def _uniq(value: Any, key: Any = None) -> list[Any]:
    """Liquid's own compares every pair."""
    members, first = _members(value), dict[bytes, Any]()
    for member, compared in zip(members, members if key is None else _map(members, key), strict=True):
        first.setdefault(to_json(compared), member)
    return list(first.values())


def _default(value: Any, other: Any = "", *, allow_false: bool = False) -> Any:
    is_false = value is False and not allow_false
    return other if value is None or is_false or value in ("", [], {}) else value


@lru_cache(maxsize=1024)
def _pattern(language: str, kind: str, digits: int | None, currency: str = "") -> numbers.NumberPattern:
    """With the currency already in it, since looking that up takes Babel longer than the number does."""
    locale = locale_of(language)
    pattern: numbers.NumberPattern = copy(getattr(locale, f"{kind}_formats")["standard" if currency else None])
    if digits is not None:
        pattern.frac_prec = digits, digits
    symbol = numbers.get_currency_symbol(currency, locale) if currency else ""
    for side in ("prefix", "suffix"):
        setattr(pattern, side, tuple(each.replace("¤", symbol) for each in getattr(pattern, side)))
    return pattern


def _written(place: Place, value: Any, kind: str, digits: Any, currency: str = "") -> str:
    if digits is not None and (type(digits) is not int or digits not in range(11)):
        raise Refusal("Give from 0 to 10 digits after the point.")
    with localcontext(rounding=ROUND_HALF_UP):
        return str(_pattern(place.language, kind, digits, currency).apply(_decimal(value), locale_of(place.language)))


@lru_cache(maxsize=1024)
def _money_writer(language: str, currency: str) -> Callable[[Any], str]:
    """An invoice has many amounts. Python groups digits by threes in a fifth of the time that Babel takes."""
    digits, locale = numbers.get_currency_precision(currency), locale_of(language)
    pattern, smallest = _pattern(language, "currency", digits, currency), Decimal(10) ** -digits
    if pattern.grouping != (3, 3):
        return lambda value: _written(Place(language, ""), value, "currency", digits, currency)
    signs = str.maketrans({",": numbers.get_group_symbol(locale), ".": numbers.get_decimal_symbol(locale)})

    def write(value: Any) -> str:
        is_negative = (amount := _decimal(value).quantize(smallest, ROUND_HALF_UP)) < 0
        return f"{pattern.prefix[is_negative]}{f'{abs(amount):,f}'.translate(signs)}{pattern.suffix[is_negative]}"

    return write


def _money(place: Place, value: Any, currency: Any) -> str:
    if len(code := text(currency).upper()) != 3 or not (code.isascii() and code.isalpha()):
        raise Refusal('A currency is three letters, such as "EUR".')
    return _money_writer(place.language, code)(value)


def _plural(place: Place, count: Any, one: Any = None, other: Any = None, **forms: Any) -> str:
    if other is None or not forms.keys() <= {"zero", "two", "few", "many"}:
        raise Refusal('Give the forms as `plural: "item", "items"`, or by name: zero, one, two, few, many and other.')
    chosen = (forms | {"one": one}).get(locale_of(place.language).plural_form(abs(_decimal(count))))
    return text(other if chosen is None else chosen)


def load_conventions(language: str) -> None:
    """Reading them from disk the first time must not count as the template's own time."""
    place = Place(language, "Europe/Berlin")
    _money(place, 1, "EUR")
    _datetime(place, 0)


def _moment(place: Place, value: Any, zone: Any) -> datetime:
    """A date, or a time with no offset, stays as it was written."""
    try:
        if type(value) in (int, float):
            # As seconds, JavaScript's milliseconds would be after the year 5000.
            moment = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        elif value in ("now", "today"):
            raise Refusal("A template has no clock. It needs a date from the event, such as `attributes.due`.")
        else:
            moment = datetime.fromisoformat(text(value).upper())
        return moment.astimezone(zone_named(known_zone(text(zone or place.zone)))) if moment.tzinfo else moment
    except (KeyError, ValueError, OverflowError, OSError):
        cure = "This needs a date such as 2027-03-14, or an instant such as 2027-03-14T08:00:00Z"
        raise Refusal(f"{cure}, and a zone such as Europe/Berlin." if zone else f"{cure}.") from None


def _date(place: Place, value: Any, style: Any = "long", *, zone: Any = None) -> str:
    moment, locale = _moment(place, value, zone), british_if_english(place.language)
    if style in _STYLES:
        return str(locale.date_formats[style].apply(moment, locale))
    directives = re.findall("%(-?.?)", text(style)[:200])
    if not directives or len(style) > 200 or not set(directives) <= _DIRECTIVES.keys():
        raise Refusal(f'Give one of {", ".join(_STYLES)}, or a pattern such as "%-d %B %Y".')
    return re.sub("%(-?.)", lambda found: dates.format_datetime(moment, _DIRECTIVES[found[1]], locale=locale), style)


def _time(place: Place, value: Any, *, zone: Any = None) -> str:
    """With its zone, since the reader's may be another."""
    moment, locale = _moment(place, value, zone), british_if_english(place.language)
    clock = dates.format_time(moment.time(), "short", locale=locale)
    if not moment.tzinfo:
        return clock
    # A language has names only for the zones near it, and tzdata has none for some.
    names = dates.format_datetime(moment, "z", locale=locale), moment.tzname() or ""
    return f"{clock} {next((name for name in names if name[:1].isalpha()), f'UTC{names[1]}')}"


def _datetime(place: Place, value: Any, style: Any = "long", *, zone: Any = None) -> str:
    pattern = str(dates.get_datetime_format("medium", british_if_english(place.language))).replace("'", "")
    return pattern.format(_time(place, value, zone=zone), _date(place, value, style, zone=zone))


_TEXT = """append base64_decode base64_encode capitalize downcase lstrip prepend remove remove_first remove_last
    replace_first replace_last rstrip squish strip truncate truncatewords upcase url_decode"""
_NUMBERS = "abs at_least at_most ceil divided_by floor minus modulo plus round times"
_LISTS = "compact find find_index has reject reverse size slice sort sort_natural sum where"

# These are first given the `Place`.
LOCAL: dict[str, Callable[..., Any]] = {
    "date": _date,
    "time": _time,
    "datetime": _datetime,
    "number": lambda place, value, digits=None: _written(place, value, "decimal", digits),
    "percent": lambda place, value, digits=None: _written(place, value, "percent", digits),
    "money": _money,
    "plural": _plural,
}
USE_THE_ZONE = frozenset({"date", "time", "datetime"})
FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _on_text(name) for name in _TEXT.split()},
    **{name: _on_numbers(name) for name in _NUMBERS.split()},
    **{name: _LIQUID[name] for name in _LISTS.split()},
    "replace": _replace,
    "split": _split,
    "join": _join,
    "concat": _concat,
    "map": _map,
    "uniq": _uniq,
    "default": _default,
    "first": lambda value: next(iter(_members(value)), None),
    "last": lambda value: next(reversed(_members(value)), None),
    "titlecase": lambda value: re.sub(r"(?<![^\s-])\w", lambda first: first[0].title(), text(value)),
    "strip_newlines": lambda value: re.sub(r"\r?\n", "", text(value)),
    "strip_html": lambda value: html.unescape(re.sub("<[^<>]*>", "", text(value))),
    "escape": text,  # Every value is escaped anyway.
    "url_encode": lambda value: Encoded(quote(text(value), safe="")),
    "markdown": lambda value: Trusted(text(value)),
    **LOCAL,
}

_EXAMPLES = {
    "money": 'money: "EUR"',
    "number": "number: 2",
    "date": 'date: "long", zone: "Europe/Paris"',
    "time": 'time: zone: "Europe/Paris"',
    "datetime": 'datetime: zone: "Europe/Paris"',
    "plural": 'plural: "item", "items"',
    "replace": 'replace: "old", "new"',
    "split": 'split: ","',
    "map": 'map: "name"',
    "where": 'where: "name", "value"',
    **{name: f'{name}: "words"' for name in ("append", "prepend", "remove", "default")},
    **{name: f"{name}: 20" for name in ("truncate", "truncatewords", "plus", "minus", "times", "divided_by")},
}
# What Knock, Novu and Shopify call ours.
_OTHER_NAMES = {
    **dict.fromkeys(("currency", "rounded_currency", "money_with_currency"), "money"),
    "format_number": "number",
    "format_date_in_locale": "date",
    "timezone": "datetime",
    "pluralize": "plural",
    "from_markdown": "markdown",
    "toSentence": "join",
}


def example_of(name: str) -> str:
    return f" It is written as in `| {_EXAMPLES[name]}`." if name in _EXAMPLES else ""


def cure_for_filter(unknown: str) -> str:
    if unknown == "newline_to_br":
        return " Leave it out: a value keeps its line breaks."
    close = [_OTHER_NAMES[unknown]] if unknown in _OTHER_NAMES else get_close_matches(unknown.lower(), FILTERS, 1, 0.76)
    return "".join(f" Did you mean `{name}`?{example_of(name)}" for name in close)
