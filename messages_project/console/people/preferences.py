"""A person's preferences: in words, and in the form that they use themselves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse

from audiences.models import Person
from audiences.routing.cohorts import Cohort, cohort_of
from audiences.routing.rules import PublicationFacts, Recipient, Rule, route
from digests.preferences.forms import GridForm, change_in, typed_changes
from digests.preferences.grid import grid_of
from digests.preferences.operations import change_grid
from digests.preferences.schedule import language_name
from digests.preferences.values import THEIR_DEFAULT
from digests.preferences.words import MODE_LABELS
from digests.profiles import profile_for
from messages_project.console.people.access import access_person, name_of, page_about
from messages_project.core import clock
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission
from messages_project.core.problems import Fault, Invalid

OWN, DEFAULT, FROM_DIRECTORY = "their choice", "default", "from their profile"
_WHY = {
    Rule.PERSON_CATEGORY: OWN,
    Rule.PERSON_DEFAULT: "their own default",
    Rule.UNSUBSCRIBED: "they unsubscribed",
    Rule.LOCKED: "locked by the tenant",
    Rule.URGENT: "urgent",
    Rule.SENSITIVE: "sensitive",
}
_THEIRS = {_WHY[rule] for rule in (Rule.PERSON_CATEGORY, Rule.PERSON_DEFAULT, Rule.UNSUBSCRIBED)}
_TIMING = {
    "timezone": "Time zone",
    "digest_at": "Digest time",
    "digest_weekday": "Day of the weekly digest",
    "quiet_from": "Quiet from",
    "quiet_until": "Quiet until",
    "paused_until": "Away until",
    "paused_time": "Back at (optional)",
    "language": "Language",
}


class Setting(NamedTuple):
    label: str
    value: str
    why: str

    @property
    def is_own(self) -> bool:
        return self.why in _THEIRS


def _categories(cohort: Cohort) -> dict[str, str]:
    """Labels by type: the tenant's, and any other that they have chosen for."""
    names = (*cohort.choices.categories, *(cohort.preferences.categories or ()))
    labels = {name: cohort.choices.label(name) for name in names}
    return dict(sorted(labels.items(), key=lambda pair: pair[1].casefold()))


def modes_in_words(cohort: Cohort) -> Iterator[tuple[str, list[Setting]]]:
    """As if they were active and had every address, since the page says elsewhere if they are not."""
    choices, categories = cohort.choices, _categories(cohort)
    recipient = Recipient(choices, cohort.preferences)
    for name, label in (categories | {THEIR_DEFAULT: "Anything else" if categories else "Everything"}).items():
        facts = PublicationFacts.of_category(name, choices)
        routes = {channel.label: route(facts, recipient, channel) for channel in choices.channels}
        yield label, [Setting(on, str(MODE_LABELS[to.mode]), _WHY.get(to.rule, DEFAULT)) for on, to in routes.items()]


def timing_in_words(person: Person, cohort: Cohort) -> list[Setting]:
    chosen, tenant, quiet = cohort.preferences, cohort.tenant, cohort.preferences.quiet_hours
    daily, weekly = (profile_for(tenant.digests, mode) for mode in ("daily", "weekly"))
    day = (chosen.digest_weekday or weekly.weekday).capitalize()

    def why(own: object, listed: object = None) -> str:
        return OWN if own else FROM_DIRECTORY if listed else DEFAULT

    tag = person.own_language or tenant.language
    return [
        Setting("Time zone", cohort.zone, why(chosen.timezone, person.timezone)),
        Setting("Daily digest", f"At {chosen.digest_at or daily.at}", why(chosen.digest_at)),
        Setting(
            "Weekly digest", f"{day} at {chosen.digest_at or weekly.at}", why(chosen.digest_at or chosen.digest_weekday)
        ),
        Setting("Quiet hours", f"{quiet.start} to {quiet.until}" if quiet else "None", why(quiet)),
        Setting("Language", language_name(tag) if tag else "Automatic", why(chosen.language, person.language)),
    ]


def edit_preferences(request: HttpRequest, pk: int) -> HttpResponse:
    person = access_person(request, pk, Permission.OPERATE)
    faults: Sequence[Fault] = ()
    if request.method == "POST":
        try:
            change_grid(pk, change_in(request.POST.dict()), is_undoable=False, now=clock.now())
            return done(request, f"Saved the preferences of {name_of(person)}.", page_url(person))
        except Invalid as refusal:
            faults = refusal.faults
    grid = grid_of(person, cohort_of(pk), clock.now(), all_zones=True)
    form = GridForm(grid, typed_changes(request.POST.dict()), faults)
    return page_about(
        request,
        person,
        "preferences",
        title=f"Preferences of {name_of(person)}",
        form=form,
        timing=[(label, form.fields[name]) for name, label in _TIMING.items()],
        usual_zone=person.timezone or person.tenant.timezone,
    )
