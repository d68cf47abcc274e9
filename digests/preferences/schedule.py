"""The settings beside the grid, and the sentence on the next digest."""

from collections.abc import Mapping
from datetime import datetime, time

from babel import Locale, UnknownLocaleError
from django.utils import timezone
from django.utils.translation import gettext as _

from audiences.languages.catalogues import catalogues
from audiences.languages.conventions import first_weekday, weekday_names, written
from audiences.models import Person
from audiences.routing.cohorts import Cohort
from audiences.routing.modes import WEEKDAYS
from audiences.routing.rules import PublicationFacts, route
from digests.buffering.buffers import last_closed
from digests.buffering.upcoming import leaves_at, waiting_for
from digests.cutoffs import SCHEDULED_MODES
from digests.preferences.schemas import GridChoice, GridPause, GridSetting, GridSettings
from digests.preferences.values import THEIR_DEFAULT
from digests.preferences.words import as_default
from digests.preferences.zones import zone_label, zone_labels
from digests.profiles import profile_for
from digests.queries import upcoming_periods
from inbox.templatetags.inbox_pages import clock, day_in_sentence, on_day


def _next_digest(person: int, cohort: Cohort, now: datetime) -> datetime | None:
    """The earliest of the digests that hold something for them, and of those that their choices lead to."""
    names = {THEIR_DEFAULT, *cohort.choices.categories, *(cohort.preferences.categories or {})}
    routes = {
        (channel.name, route(PublicationFacts.of_category(name, cohort.choices), cohort, channel))
        for name in names
        for channel in cohort.choices.channels
    }
    moments = [max(leaves_at(digest, cohort), now) for digest in waiting_for(person)]
    for channel, mode, after in {(channel, way.mode, way.wait.pause_at(now) or now) for channel, way in routes}:
        if mode in SCHEDULED_MODES:
            closed = last_closed([person], channel, mode).get(person, "")
            moments += [
                each.send_at for each in upcoming_periods(cohort, mode, after=after, count=1, later_than=closed)
            ]
    return min(moments, default=None)


def next_digest_sentence(person: int, cohort: Cohort, now: datetime) -> str:
    if not (moment := _next_digest(person, cohort, now)):
        return _("You have no daily or weekly digest.")
    if moment == now:
        return _("Your next digest is on its way.")
    when = _("Your next digest is %(on_day)s at %(time)s.") % {"on_day": on_day(moment), "time": clock(moment)}
    return " ".join([when, _("If nothing is new, none is sent.")])


def language_name(tag: str) -> str:
    """In that language itself, so that someone who cannot read the page still finds theirs."""
    try:
        locale = Locale.parse(tag, sep="-")
    except (UnknownLocaleError, ValueError):
        return tag
    name = locale.get_display_name() or tag
    return name[0].upper() + name[1:]


def _languages(person: Person, cohort: Cohort, chosen: str) -> dict[str, str]:
    """Those that have a catalogue, and those in which the tenant writes. A change takes any tag."""
    labelled = (tag for category in cohort.choices.categories.values() for tag in category.labels)
    names = {tag: language_name(tag) for tag in (*catalogues(), chosen, cohort.tenant.language, *labelled) if tag}
    unchosen = as_default(language_name(person.language)) if person.language else _("Automatic")
    return {"": unchosen} | dict(sorted(names.items(), key=lambda each: each[1].casefold()))


def _weekdays(cohort: Cohort) -> dict[str, str]:
    week, first = list(zip(WEEKDAYS, weekday_names(), strict=True)), first_weekday()
    names: dict[str, str] = dict(week[first:] + week[:first])
    return {"": as_default(names[profile_for(cohort.tenant.digests, "weekly").weekday])} | names


def _usual_time(cohort: Cohort) -> str:
    times = {mode: time.fromisoformat(profile_for(cohort.tenant.digests, mode).at) for mode in SCHEDULED_MODES}
    usual = {mode: written(at, "clock") for mode, at in times.items()}
    if usual["daily"] == usual["weekly"]:
        return _("Leave it empty for %(time)s.") % {"time": usual["daily"]}
    return _("Leave it empty for %(daily)s daily and %(weekly)s weekly.") % usual


def _pause(value: str) -> GridPause:
    until = timezone.localtime(datetime.fromisoformat(value)) if value else None
    return GridPause(
        key="paused_until",
        label=_("Away until"),
        value=value,
        choices=[],
        date=until.date().isoformat() if until else "",
        time=f"{until:%H:%M}" if until else "",
        text=_("You are away until %(day)s, %(time)s.") % {"day": day_in_sentence(until), "time": clock(until)}
        if until
        else "",
    )


def settings_of(
    person: Person, cohort: Cohort, values: Mapping[str, str], now: datetime, *, all_zones: bool
) -> GridSettings:
    def setting(key: str, label: str, hint: str = "", choices: Mapping[str, str] = {}) -> GridSetting:
        listed = [GridChoice(value=value, label=label) for value, label in choices.items()]
        return GridSetting(key=key, label=label, value=values.get(key, ""), hint=hint, choices=listed)

    usual_zone = person.timezone or cohort.tenant.timezone
    zones = {"": as_default(zone_label(usual_zone, now))} | (zone_labels(now) if all_zones else {})
    if chosen := values.get("timezone"):
        zones[chosen] = zone_label(chosen, now)
    return GridSettings(
        unsubscribed=setting("unsubscribed", _("Unsubscribe from all email")),
        timezone=setting(
            "timezone", _("Time zone"), _("Leave it empty for %(usual_zone)s.") % {"usual_zone": usual_zone}, zones
        ),
        digest_at=setting("digest_at", _("Digest time"), _usual_time(cohort)),
        digest_weekday=setting("digest_weekday", _("Day of the weekly digest"), choices=_weekdays(cohort)),
        quiet_from=setting("quiet_from", _("From")),
        quiet_until=setting("quiet_until", _("Until")),
        paused_until=_pause(values.get("paused_until", "")),
        language=setting(
            "language",
            _("Language"),
            _(
                "For these pages and all that is sent to you. "
                "A notification that was not translated stays as it was written."
            ),
            _languages(person, cohort, values.get("language", "")),
        ),
    )
