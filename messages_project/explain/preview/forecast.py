"""Who would get an event, and how, as things stand."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from audiences.directory.settings import DirectorySettings
from audiences.models import Person, Tenant
from audiences.queries import person_named
from audiences.routing.cohorts import cohorts_of
from audiences.routing.rules import route
from messages_project.core.database.sql import snapshot
from messages_project.explain.preview.drafts import Draft, draft_of
from messages_project.explain.preview.personal import forecast_for
from messages_project.explain.preview.schemas import ChannelPreview, PreviewView
from messages_project.explain.trace.absence import Absence, Mention
from messages_project.explain.trace.explanations import explain_obstacle
from publications.delivery.discovery import look_ahead
from publications.schemas import UnknownNames
from publications.subjects.mutes import who_muted

PEOPLE_AT_A_TIME = 20_000


def _totals(tenant: Tenant, draft: Draft, people: list[int]) -> dict[str, dict[str, int]]:
    totals = {channel: Counter[str]() for channel in tenant.choices.channels}
    subject = draft.publication.subject or ""
    for start in range(0, len(people), PEOPLE_AT_A_TIME):
        cohorts = cohorts_of(people[start : start + PEOPLE_AT_A_TIME])
        muted = who_muted([subject] if subject else [], cohorts).get(subject, set())
        alike = Counter((cohort, person in muted) for person, cohort in cohorts.items())
        for (cohort, is_muted), count in alike.items():
            for channel, counted in totals.items():
                routed = route(draft.facts, cohort, channel, is_muted=is_muted)
                counted[routed.skip or routed.mode] += count
    return {channel.name: dict(counted.most_common()) for channel, counted in totals.items()}


def _left_out(draft: Draft, person: Person) -> ChannelPreview:
    mention = Mention.by(draft.publication, person, DirectorySettings.model_validate(person.tenant.directory))
    if obstacle := mention.obstacle(person):
        cause, why = obstacle, explain_obstacle(obstacle, mention)
    elif draft.has_expired(draft.publication.effective_at):
        cause, why = Absence.EXPIRED, "It would have expired before its audience was worked out."
    else:
        cause, why = Absence.TOO_LARGE, "The audience is too large to be delivered."
    return ChannelPreview(mode="off", cause=cause, explanation=f"They would not be in the audience. {why}")


class Forecast(NamedTuple):
    view: PreviewView
    draft: Draft
    person: Person | None


@snapshot()
def forecast(
    tenant: Tenant, event: Any, external_id: str | None, *, now: datetime, or_anyone: bool = False, language: str = ""
) -> Forecast:
    """Owns its transaction, in which the database refuses any write.

    With `or_anyone`, one of the audience stands in if no person is named. `language` replaces the person's own.
    """
    draft = draft_of(tenant, event, now=now)
    person = person_named(tenant, external_id) if external_id else None
    delivery, people = look_ahead(draft.publication, now=now)
    if has_expired := draft.has_expired(draft.publication.effective_at):
        people = []
    if or_anyone and people and not person:
        person = Person.objects.get(pk=people[0])
    if person and language:
        person.preferences = person.preferences | {"language": language}
    view = PreviewView(
        audience=len(people),
        unknown=UnknownNames(**delivery.unknown or {}),
        reason="expired" if has_expired else delivery.reason,
        channels=_totals(tenant, draft, people),
        template_version=draft.publication.template_version,
    )
    if person and person.pk in people:
        view.person = forecast_for(draft, person)
    elif person:
        view.person = dict.fromkeys(view.channels, _left_out(draft, person))
    return Forecast(view, draft, person)
