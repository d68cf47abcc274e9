"""Dates and times as YAML and people write them, put into their standard spelling.

Text that could mean two things, such as 01/02/2027, is returned as it is, for the strict readers to refuse.
"""

import re

_DATE = r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"
_CLOCK = r"(?P<hour>\d\d?)([:.H](?P<minute>\d\d)(:(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?(\s*(?P<half>[AP])\.?M\.?)?"
_OFFSET = r"Z|UTC|GMT|(UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?"
_WITHOUT_MARKS = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"


def _day(match: re.Match[str]) -> str:
    return f"{match['year']}-{match['month']:0>2}-{match['day']:0>2}"


def _clock(match: re.Match[str]) -> str | None:
    """None for a bare number, which may be in either half of the day."""
    hour = int(match["hour"])
    if match["half"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if match["half"] == "P" else 0)
    elif match["half"] or not match["minute"]:
        return None
    return f"{hour:02}:{match['minute'] or '00'}"


def standard_date(text: str) -> str:
    return _day(match) if (match := re.fullmatch(_DATE, text.strip())) else text


def standard_wall_time(text: str) -> str:
    match = re.fullmatch(_CLOCK, text.strip().upper())
    if not match or match["fraction"] or int(match["second"] or 0):
        return text
    return _clock(match) or text


def standard_instant(text: str) -> str:
    """Raises for one with no offset, which is UTC to YAML and local time to most people."""
    marked = re.sub(_WITHOUT_MARKS, r"\1-\2-\3T\4:\5:\6", text.strip().upper())
    match = re.fullmatch(rf"{_DATE}((T|,?\s+){_CLOCK}\s*(?P<offset>{_OFFSET})?)?", marked)
    if not match or not (clock := _clock(match) if match["hour"] else "00:00"):
        return text
    local = f"{_day(match)}T{clock}:{match['second'] or '00'}{(match['fraction'] or '').replace(',', '.')}"
    if not match["offset"]:
        raise ValueError(f"This names no offset from UTC. Write {local}Z for UTC, or one such as {local}+01:00.")
    return local + (f"{match['sign']}{match['hours']:0>2}:{match['minutes'] or '00'}" if match["sign"] else "Z")
