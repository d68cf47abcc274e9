"""A person's preferences: in words, and in the form that they use themselves."""

from collections.abc import Iterator
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from audiences.models import Person
from audiences.preferences import patch_preferences
from audiences.routing.cohorts import Cohort, cohort_of
from audiences.routing.rules import PublicationFacts, Recipient, Rule, route
from digests.pages import language_field
from digests.pages.preferences_form import MODE_LABELS, THEIR_DEFAULT, PreferencesForm
from digests.profiles import profile_for
from digests.queries import categories_in_digests_of
from inbox.models import Item
from messages_project.console.people.access import access_person, name_of, page_about
from messages_project.core import clock
from messages_project.core.admin.confirming import done
from messages_project.core.admin.display import page_url
from messages_project.core.admin.scope import Permission
from messages_project.core.problems import Invalid
from messages_project.core.zones import zone, zone_names

RECENT_ITEMS = 200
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


class Setting(NamedTuple):
    label: str
    value: str
    why: str

    @property
    def is_own(self) -> bool:
        return self.why in _THEIRS


def _categories(cohort: Cohort, *others: str) -> dict[str, str]:
    """Labels by type: the tenant's, and any other that they have chosen for."""
    names = (*others, *cohort.choices.categories, *(cohort.preferences.categories or ()))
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
        Setting("Language", language_field.name_of(tag) if tag else "Automatic", why(chosen.language, person.language)),
    ]


def edit_preferences(request: HttpRequest, pk: int) -> HttpResponse:
    person = access_person(request, pk, Permission.OPERATE)
    cohort = cohort_of(pk)
    recent = Item.objects.filter(person=pk).order_by("-changed").values_list("publication__type", flat=True)
    categories = _categories(cohort, *filter(None, recent[:RECENT_ITEMS]), *categories_in_digests_of(pk))
    with timezone.override(zone(cohort.zone)):  # The form shows a pause in their zone.
        form = PreferencesForm(request.POST if request.method == "POST" else None, person, cohort, categories)
    form.fields["quiet_from"].label, form.fields["quiet_until"].label = "Quiet from", "Quiet until"
    if form.is_valid():
        try:
            patch_preferences(pk, form.patch(), now=clock.now())
        except Invalid:
            form.add_error(None, "They have choices for too many categories. Set some back to their default.")
        else:
            return done(request, f"Saved the preferences of {name_of(person)}.", page_url(person))
    timing = ["timezone", "digest_at", "digest_weekday", "quiet_from", "quiet_until", "paused_until", "language"]
    return page_about(
        request,
        person,
        "preferences",
        title=f"Preferences of {name_of(person)}",
        form=form,
        rows=list(form.rows({})),
        timing=[form[name] for name in timing],
        zones=sorted(zone_names()),
    )
