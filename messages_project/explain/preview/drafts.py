"""Rows that are never stored, on which discovery, routing and composing run as they do on real ones."""

from copy import copy
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from audiences.models import Person, Tenant
from audiences.routing.cohorts import Cohort
from audiences.routing.rules import PublicationFacts
from digests.buffering.entries import WaitingEntry
from digests.composing.rendering import render_for_its_reader
from digests.models import Digest, Entry, Render
from messages_project.core.problems import Invalid
from publications.acceptance.access import publishers_of
from publications.acceptance.attachments import has_files, with_files
from publications.acceptance.templating import fill
from publications.acceptance.tenant_rules import faults_by_settings, with_link_schemes
from publications.content import columns_of
from publications.content.sensitive import end_of_life
from publications.content.translations import translation_rows
from publications.events import Event, read_event
from publications.models import Publication, Translation

# No stored row has this id, so whatever is looked up by it finds nothing.
UNSTORED = 0


class Draft(NamedTuple):
    publication: Publication
    facts: PublicationFacts
    expires_at: datetime | None

    def has_expired(self, moment: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= moment


def draft_of(tenant: Tenant, value: Any, *, now: datetime) -> Draft:
    """Refuses what acceptance would, apart from a missing enrollment or an id that is taken."""
    event = read_event({"tenant": tenant.key} | value if isinstance(value, dict) else value)
    if event.tenant != tenant.key:
        raise Invalid.at("tenant", detail=f"This preview is for the tenant {tenant.key}. Give that, or leave it out.")
    if event.is_amendment:
        member = "replaces" if event.replaces else "resolves"
        raise Invalid.at("data", member, detail="This sends nothing, so it has no preview. Give an `audience` instead.")
    if faults := faults_by_settings(event, [tenant.pk]):
        raise Invalid(faults)
    event = with_link_schemes(event, lambda: [tenant.pk]) if "title" in event.data else fill(event, tenant.pk)
    if has_files(event):
        event = with_files(event, tenant.pk, publishers_of(event.source, tenant.pk))
    return draft_of_event(tenant, event, now=now)


def draft_of_event(tenant: Tenant, event: Event, *, now: datetime) -> Draft:
    publication = Publication(
        pk=UNSTORED,
        tenant=tenant,
        source=event.source,
        event_id=event.id,
        effective_at=max(event.deliver_at or now, now),
        sensitive_on=tenant.choices.category(event.type).sensitive_on,
        **columns_of(event) | {"language": event.language or tenant.choices.language},
    )
    publication.loaded_translations.update({row["language"]: Translation(**row) for row in translation_rows(event)})
    by_default = end_of_life(publication.effective_at) if publication.is_sensitive else None
    return Draft(publication, publication.facts_in(tenant.pk), event.expires_at or by_default)


def entry_of(draft: Draft, channel: str) -> WaitingEntry:
    publication, actor = draft.publication, draft.publication.actor or {}
    copied = ("type", "subject", "source", "dedup_key", "priority", "sensitive_on")
    return WaitingEntry(
        pk=UNSTORED,
        digest_id=UNSTORED,
        person_id=UNSTORED,
        publication_id=UNSTORED,
        channel=channel,
        outcome=Entry.Outcome.INCLUDED,
        pinned=False,
        **{name: getattr(publication, name) for name in copied},
        is_pruned=False,
        withdrawn_as=None,
        expires_at=draft.expires_at,
        correction_id=None,
        is_resolved=False,
        is_read=False,
        is_read_in_summary=False,
        is_muted=False,
        actor_id=actor.get("id"),
        actor_name=actor.get("name"),
    )


def render_of(draft: Draft, digest: Digest, person: Person, cohort: Cohort) -> Render:
    """It is written to a copy of the person that has no key, so its links unsubscribe and mute nobody."""
    stand_in = copy(person)
    stand_in.pk, stand_in.unsubscribe_key = UNSTORED, UUID(int=0)
    alone = Digest(pk=UNSTORED, person=stand_in, channel=digest.channel, mode=digest.mode, send_token="0" * 32)
    entries, publication = [entry_of(draft, digest.channel)], draft.publication
    return render_for_its_reader(alone, entries, cohort, {UNSTORED: publication}, publication.effective_at)
