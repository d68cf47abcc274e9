"""Saves a draft, once it has been merged with the live version and tried on recent events."""

from typing import NamedTuple

from django.db import transaction
from django.http import HttpRequest

from messages_project.console.editor.drafts import Draft, Mistakes
from messages_project.console.editor.events import Trial, try_on
from messages_project.console.editor.languages import english_name
from messages_project.console.editor.merging import Conflict, merged_draft
from messages_project.console.editor.places import Place, live_version
from messages_project.console.editor.previews import mistakes_with
from messages_project.core import clock
from messages_project.core.admin.confirming import actor_of, counted
from messages_project.core.audit_log.recording import record
from messages_project.core.problems import Invalid
from publications.content.templates.definitions import Definition
from publications.content.templates.engine import Template, sample_values
from publications.content.templates.filling import TenantFacts
from publications.content.templates.versions import lock_template, save_version
from publications.models import MessageTemplate, TemplateVersion

_UNUSED = " Readers will not see it yet: these events bring their own title. Ask an engineer to leave that out."


class Conflicts(Exception):
    def __init__(self, found: list[Conflict]) -> None:
        self.found = found


class WouldFail(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class Saved(NamedTuple):
    version: TemplateVersion
    words: str


def _outcome_of(trial: Trial) -> str:
    if trial.failed:
        return f"It fails on {trial.failed} of the last {counted(trial.tried, 'event', 'events')}."
    last = "event" if trial.tried == 1 else f"{trial.tried} events"
    return f"It works on the last {last}." if trial.tried else "There were no recent events to try it on."


class Saving:
    """If it is refused, `draft` is what has been merged so far, and `live` is the version that it was merged with."""

    def __init__(self, request: HttpRequest, place: Place, draft: Draft) -> None:
        self.request, self.place, self.draft = request, place, draft
        self.live: TemplateVersion | None = None

    @transaction.atomic
    def save(self, base: Draft | None, *, anyway: bool, note: str = "") -> Saved:
        """Owns its transaction. With no `base`, nothing is merged. Raises `Mistakes`, `Conflicts` or `WouldFail`."""
        template = lock_template(self.place.tenant, self.place.type)
        live = live_version(template)
        if base and live:
            self.draft, conflicts = merged_draft(base, self.draft, stored := Draft.of(live))
            self.live = live
            if conflicts:
                raise Conflicts(conflicts)
            if not stored.says_the_same_as(base):
                note = f", with what {live.saved_by} saved meanwhile"
        if live and self.draft.says_the_same_as(Draft.of(live)):
            words = self._note_checks(template, live.number)
            return Saved(live, words or f"Nothing was new, so version {live.number} stays live.")

        definition = self.draft.definition()
        sample = sample_values(definition, TenantFacts.of(self.place.reading_tenant()).variables)
        if found := [*self.draft.gaps(), *mistakes_with(Template(definition), sample, self.place.link_schemes)]:
            raise Mistakes(found)
        trial = try_on(definition, self.place)
        if trial.failures and not anyway:
            raise WouldFail(trial)
        version = self._store(template, definition)
        words = f"Saved as version {version.number}{note}."
        self._note_checks(template, version.number)
        return Saved(version, f"{words} {_outcome_of(trial)}{_UNUSED * trial.have_titles}")

    def _store(self, template: MessageTemplate, definition: Definition) -> TemplateVersion:
        place, by = self.place, actor_of(self.request)
        try:
            return save_version(place.tenant, place.type, definition, by=by, now=clock.now(), based_on=template.live)
        except Invalid as invalid:
            raise Mistakes([self.draft.mistake_at(fault) for fault in invalid.faults]) from None

    def _note_checks(self, template: MessageTemplate, number: int) -> str:
        if not (tags := [tag for tag in self.draft.languages if tag in self.draft.checked]):
            return ""
        template.checked = (template.checked or {}) | dict.fromkeys(tags, number)
        template.save(update_fields=["checked"])
        words = f"Marked as still right: {', '.join(map(english_name, tags))}."
        record("template.checked", template, {"languages": tags})
        return words
