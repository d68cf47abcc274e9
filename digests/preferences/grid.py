"""The one reading of a person's preferences from which the page, the element and the hook are all drawn."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from audiences.languages.speaking import spoken_language
from audiences.languages.tags import direction
from audiences.models import Person
from audiences.routing.channels import MODES, Channel
from audiences.routing.cohorts import Cohort
from audiences.routing.modes import Preferences
from audiences.routing.rules import mode_chosen
from digests.preferences.addresses import channels_and_notices
from digests.preferences.schedule import next_digest_sentence, settings_of
from digests.preferences.schemas import Grid, GridCell, GridChoice, GridRow
from digests.preferences.values import THEIR_DEFAULT, cell_key, values_of
from digests.preferences.words import MODE_LABELS, as_default, plain, strings
from digests.queries import categories_in_digests_of
from inbox.pages.listing import categories_known_to
from inbox.sign_in.visitors import Reader
from messages_project.core.web.callers import PersonCaller
from messages_project.core.zones import zone


def _locked(cohort: Cohort) -> str:
    return plain(_("Locked: <bdi>%(name)s</bdi> sets this for everyone.")) % {"name": cohort.tenant.display_name}


def _hint(name: str, cohort: Cohort) -> str:
    category = cohort.choices.category(name)
    if name == THEIR_DEFAULT:
        text = _(
            "For every category that is left on Default, listed here or not, "
            "unless <bdi>%(name)s</bdi> has chosen for it."
        )
        return plain(text) % {"name": cohort.tenant.display_name}
    if any(map(category.leaves_no_choice, cohort.choices.channels)):
        return _locked(cohort)
    return _("Urgent: it never waits for a digest.") if category.priority == "urgent" else ""


def _cell(name: str, label: str, channel: Channel, cohort: Cohort, values: Mapping[str, str]) -> GridCell:
    choices, key = cohort.choices, cell_key(name, channel)
    is_locked = choices.category(name).leaves_no_choice(channel)
    own, mode = "" if is_locked else values.get(key, ""), mode_chosen(choices, cohort.preferences, name, channel)
    unchosen = Preferences(default=None if name == THEIR_DEFAULT else cohort.preferences.default)
    default = MODE_LABELS[mode_chosen(choices, unchosen, name, channel)]
    goes_at_once = choices.is_urgent(name, "normal") or choices.category(name).sensitive
    offered = {each: MODE_LABELS[each] for each in MODES if not goes_at_once or each in ("off", "instant", own)}
    listed = [] if is_locked else [("", as_default(default)), *offered.items()]
    return GridCell(
        key=key,
        channel=channel.name,
        label=_("%(category)s: %(channel)s") % {"category": label, "channel": _(channel.label)},
        value=own,
        mode=mode,
        text=str(MODE_LABELS[mode]),
        default_text=str(default),
        choices=[GridChoice(value=value, label=str(text)) for value, text in listed],
        locked=_locked(cohort) if is_locked else None,
    )


def _rows(person: Person, cohort: Cohort, values: Mapping[str, str]) -> Iterator[GridRow]:
    others = [*(cohort.preferences.categories or {}), *categories_in_digests_of(person.pk)]
    reader = Reader(PersonCaller(person.pk, person.tenant_id), cohort, person.name)
    for name, label in ({THEIR_DEFAULT: _("Your default")} | categories_known_to(reader, *others)).items():
        cells = [_cell(name, label, channel, cohort, values) for channel in cohort.choices.channels]
        yield GridRow(type=name, label=label, hint=_hint(name, cohort), cells=cells)


def grid_of(person: Person, cohort: Cohort, now: datetime, *, all_zones: bool = False) -> Grid:
    """In the language that is being spoken, and in their zone."""
    values = values_of(cohort.preferences.named(), now)
    values |= {"language": person.preferences.get("language", "")}  # A cohort has none.
    channels, notices = channels_and_notices(person, cohort)
    with timezone.override(zone(cohort.zone)):
        return Grid(
            language=spoken_language(),
            direction=direction(spoken_language()),
            channels=channels,
            rows=list(_rows(person, cohort, values)),
            settings=settings_of(person, cohort, values, now, all_zones=all_zones),
            zone=cohort.zone,
            next_digest=next_digest_sentence(person.pk, cohort, now),
            notices=notices,
            strings=strings(),
        )
