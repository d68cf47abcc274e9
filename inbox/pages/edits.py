"""What the inbox's buttons do, and the words for having done it."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from audiences.languages.conventions import first_working_day, written
from inbox.items.schemas import ItemPatch
from inbox.models import Edit

MORNING = time(9)


class NoFutureTime(Exception):
    """What was typed as the end of a snooze is no time, or one that has passed."""


@dataclass(frozen=True)
class Snooze:
    verb: str
    label: str
    until: datetime
    now: datetime

    @cached_property
    def when(self) -> str:
        is_today = timezone.localdate(self.until) == timezone.localdate(self.now)
        return written(timezone.localtime(self.until), "clock" if is_today else "weekday and clock")


def _morning_in(days: int, now: datetime) -> datetime:
    return datetime.combine(timezone.localdate(now) + timedelta(days), MORNING, timezone.get_current_timezone())


def snoozes(now: datetime) -> list[Snooze]:
    """Mornings are those of the current time zone. Each ends on the minute, as the menu shows it."""
    minute = now.replace(second=0, microsecond=0)
    next_week = _morning_in((first_working_day() - timezone.localdate(now).weekday()) % 7 or 7, now)
    choices = [
        ("snooze-hour", _("For an hour"), minute + timedelta(hours=1)),
        ("snooze-hours", _("For four hours"), minute + timedelta(hours=4)),
        ("snooze-day", _("Until tomorrow morning"), _morning_in(1, now)),
        ("snooze-week", _("Until next week") if next_week.weekday() else _("Until Monday morning"), next_week),
    ]
    return [Snooze(*choice, now) for choice in choices]


def suggested_snooze(now: datetime) -> str:
    """What the field for any date starts with, so that choosing a day is enough."""
    return f"{_morning_in(1, now):%Y-%m-%dT%H:%M}"


def _typed_time(typed: str, now: datetime) -> datetime:
    try:
        until = timezone.make_aware(datetime.fromisoformat(typed)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise NoFutureTime from None
    if until <= now:
        raise NoFutureTime
    return until


def patch_for(verb: str, now: datetime, *, until: str = "") -> ItemPatch | None:
    """`until` is what was typed beside the button. Raises `NoFutureTime`."""
    if verb == "snooze-until":
        return ItemPatch(snoozed_until=_typed_time(until, now))
    patches = {
        "read": ItemPatch(read=True),
        "unread": ItemPatch(read=False),
        "archive": ItemPatch(archived=True),
        "restore": ItemPatch(archived=False, snoozed_until=None),
        **{snooze.verb: ItemPatch(snoozed_until=snooze.until) for snooze in snoozes(now)},
    }
    return patches.get(verb)


def report(edit: Edit) -> str:
    verb, count = edit.button.partition(":")[0], edit.count
    if not count:
        return _("Nothing was changed.")
    sentences = {
        "read": ngettext("%(count)d notification marked as read.", "%(count)d notifications marked as read.", count),
        "unread": ngettext(
            "%(count)d notification marked as unread.", "%(count)d notifications marked as unread.", count
        ),
        "archive": ngettext("%(count)d notification archived.", "%(count)d notifications archived.", count),
        "restore": ngettext(
            "%(count)d notification moved to the inbox.", "%(count)d notifications moved to the inbox.", count
        ),
        "snooze": ngettext("%(count)d notification snoozed.", "%(count)d notifications snoozed.", count),
        "undo": ngettext("%(count)d notification put back.", "%(count)d notifications put back.", count),
    }
    return sentences[verb.partition("-")[0]] % {"count": count}
