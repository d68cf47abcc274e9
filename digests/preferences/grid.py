"""The one reading of a person's preferences from which the page, the element and the hook are all drawn."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from audiences.languages.speaking import speaking, spoken_language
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


def _choices(name: str, channel: Channel, own: str, cohort: Cohort) -> list[GridChoice]:
    unchosen = Preferences(default=None if name == THEIR_DEFAULT else cohort.preferences.default)
    goes_at_once = cohort.choices.is_urgent(name, "normal") or cohort.choices.category(name).sensitive
    offered = [mode for mode in MODES if not goes_at_once or mode in ("off", "instant", own)]
    return [
        GridChoice(value="", label=as_default(MODE_LABELS[mode_chosen(cohort.choices, unchosen, name, channel)])),
        *(GridChoice(value=mode, label=str(MODE_LABELS[mode])) for mode in offered),
    ]


def _row(name: str, label: str, cohort: Cohort, values: Mapping[str, str]) -> GridRow:
    cells = []
    for channel in cohort.choices.channels:
        key, is_locked = cell_key(name, channel), cohort.choices.category(name).leaves_no_choice(channel)
        own, mode = values.get(key, ""), mode_chosen(cohort.choices, cohort.preferences, name, channel)
        cells.append(
            GridCell(
                key=key,
                channel=channel.name,
                label=_("%(category)s: %(channel)s") % {"category": label, "channel": _(channel.label)},
                value="" if is_locked else own,
                mode=mode,
                text=str(MODE_LABELS[mode]),
                choices=[] if is_locked else _choices(name, channel, own, cohort),
                locked=_locked(cohort) if is_locked else None,
            )
        )
    return GridRow(type=name, label=label, hint=_hint(name, cohort), cells=cells)


def grid_of(caller: PersonCaller, hints: Sequence[str], now: datetime, *, all_zones: bool = False) -> Grid:
    """In the language and zone that they have now, which a change may just have set. `hints` are their browser's."""
    reader, person = Reader.of(caller), Person.objects.get(pk=caller.id)
    cohort, values = reader.cohort, values_of(reader.cohort.preferences.named(), now)
    values |= {"language": person.preferences.get("language", "")}  # A cohort has none.
    with speaking(person.own_language, cohort.tenant.language, hints), timezone.override(zone(cohort.zone)):
        others = [*(cohort.preferences.categories or {}), *categories_in_digests_of(caller.id)]
        labels = {THEIR_DEFAULT: _("Your default")} | categories_known_to(reader, *others)
        channels, notices = channels_and_notices(person, cohort)
        return Grid(
            language=spoken_language(),
            direction=direction(spoken_language()),
            channels=channels,
            rows=[_row(name, label, cohort, values) for name, label in labels.items()],
            settings=settings_of(person, cohort, values, now, all_zones=all_zones),
            zone=cohort.zone,
            next_digest=next_digest_sentence(caller.id, cohort, now),
            notices=notices,
            strings=strings(),
        )
