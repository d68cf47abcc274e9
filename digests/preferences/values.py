"""Preferences as text by key, as a form has them, and the merge patch that a change of some comes to."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.utils.translation import gettext as _

from audiences.languages.tags import language_tag
from audiences.models import Person
from audiences.routing.channels import CHANNELS, MODES, Channel
from audiences.routing.modes import WEEKDAYS
from digests.preferences.zones import zone_of_city
from digests.profiles import profile_for
from messages_project.core.problems import Fault, Invalid
from messages_project.core.validation import CONTROL_CHARACTERS
from messages_project.core.zones import known_zone, zone

THEIR_DEFAULT = ""  # No category has this name.
_PLAIN = ("timezone", "language", "digest_at", "digest_weekday")
_LONGEST_PAUSE = timedelta(days=3653)
_LONGEST_TYPE = 255


class _Refused(Exception):
    """Its words are for the person."""


def cell_key(category: str, channel: Channel) -> str:
    return f"{channel.name}:{category}"


def values_of(stored: Mapping[str, Any], now: datetime) -> dict[str, str]:
    """Only what is set."""
    quiet, pause = stored.get("quiet_hours", {}), stored.get("paused_until")
    rows = {THEIR_DEFAULT: stored.get("default", {}), **stored.get("categories", {})}
    values = {
        **{name: stored.get(name) for name in _PLAIN},
        "unsubscribed": stored.get("unsubscribed") and "on",
        "quiet_from": quiet.get("from"),
        "quiet_until": quiet.get("until"),
        "paused_until": pause and datetime.fromisoformat(pause) > now and pause,
        **{cell_key(row, CHANNELS[name]): mode for row, modes in rows.items() for name, mode in modes.items()},
    }
    return {key: value for key, value in values.items() if value}


def _one_of(*allowed: str) -> Callable[[str], str]:
    def checked(typed: str) -> str:
        if typed not in allowed:
            raise _Refused(_("Choose one from the list."))
        return typed

    return checked


def _zone(typed: str) -> str:
    name = typed.replace(" ", "_")
    try:
        return known_zone(zone_of_city(name) or name)
    except ValueError:
        raise _Refused(_("This is not a time zone. Choose one such as Europe/Berlin.")) from None


def _language(typed: str) -> str:
    try:
        return language_tag(typed)
    except ValueError:
        raise _Refused(_("Choose one from the list.")) from None


def _wall_time(typed: str) -> str:
    try:
        hour, minute = map(int, typed.split(":"))
        return f"{time(hour, minute):%H:%M}"
    except (ValueError, OverflowError):
        raise _Refused(_("Give a time of day from 00:00 to 23:59.")) from None


_READERS: dict[str, Callable[[str], str]] = {
    "timezone": _zone,
    "language": _language,
    "digest_at": _wall_time,
    "digest_weekday": _one_of(*WEEKDAYS),
    "quiet_from": _wall_time,
    "quiet_until": _wall_time,
    "unsubscribed": _one_of("on"),
    "paused_until": str,  # It is read last, since it depends on the zone and the digest's time.
}


def _read(key: str, typed: str, person: Person) -> str:
    if key in _READERS:
        return typed and _READERS[key](typed)
    name, colon, category = key.partition(":")
    channel, choices = CHANNELS.get(name), person.tenant.choices
    is_category = colon and len(category) <= _LONGEST_TYPE and not CONTROL_CHARACTERS.search(category)
    if not (channel and choices.has(channel) and is_category):
        raise _Refused(_("There is no such setting."))
    if choices.category(category).leaves_no_choice(channel):
        raise _Refused(_("This cannot be changed."))
    return typed and _one_of(*MODES)(typed)


def _pause(typed: str, values: Mapping[str, str], person: Person, now: datetime) -> str:
    """A date alone ends at their digest's time, so that the catch-up wakes nobody at midnight."""
    try:
        until = datetime.fromisoformat(typed)
    except ValueError:
        raise _Refused(_("Give a date.")) from None
    if until.tzinfo:
        return typed  # As an undo gives it. It is judged as any merge patch is.
    if len(typed) <= len(date.max.isoformat()):
        at = values.get("digest_at") or profile_for(person.tenant.digests, "daily").at
        until = datetime.combine(until, time.fromisoformat(at))
    until = until.replace(tzinfo=zone(values.get("timezone") or person.timezone or person.tenant.timezone))
    if until <= now:
        raise _Refused(_("Give a time in the future, or leave it empty."))
    if until > now + _LONGEST_PAUSE:
        raise _Refused(_("Give a time within ten years."))
    return until.astimezone(UTC).isoformat()


def _checked(typed: Mapping[str, str], before: Mapping[str, str], person: Person, now: datetime) -> dict[str, str]:
    """All values, with these laid over them."""
    after, faults = dict(before), {}
    for key, value in sorted(typed.items(), key=lambda each: each[0] == "paused_until"):
        try:
            read = _read(key, value.strip(), person)
            after[key] = _pause(read, after, person, now) if read and key == "paused_until" else read
        except _Refused as refusal:
            faults[key] = str(refusal)
    start, until = after.get("quiet_from"), after.get("quiet_until")
    if not faults.keys() & {"quiet_from", "quiet_until"}:
        if bool(start) != bool(until):
            faults["quiet_until" if start else "quiet_from"] = _("Give both times, or neither.")
        elif start and start == until:
            faults["quiet_until"] = _("Quiet hours must begin and end at different times.")
    if faults:
        raise Invalid(Fault(("set", key), detail) for key, detail in faults.items())
    return after


def patch_for(typed: Mapping[str, str], before: Mapping[str, str], person: Person, now: datetime) -> dict[str, Any]:
    """It leaves no empty row behind. Raises `Invalid`, in the person's words."""
    after = _checked(typed, before, person, now)
    patch: dict[str, Any] = {key: after[key] or None for key in (*_PLAIN, "paused_until") if key in typed}
    if "unsubscribed" in typed:
        patch["unsubscribed"] = bool(after["unsubscribed"]) or None
    if typed.keys() & {"quiet_from", "quiet_until"}:
        start = after.get("quiet_from")
        patch["quiet_hours"] = {"from": start, "until": after["quiet_until"]} if start else None
    for row in {key.partition(":")[2] for key in typed if key not in _READERS}:
        modes = {name: after.get(cell_key(row, channel)) or None for name, channel in CHANNELS.items()}
        place, name = (patch, "default") if row == THEIR_DEFAULT else (patch.setdefault("categories", {}), row)
        place[name] = modes if any(modes.values()) else None
    if "categories" in patch and not any(value and key.partition(":")[2] for key, value in after.items()):
        patch["categories"] = None
    return patch
