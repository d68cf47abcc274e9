"""The subjects that a person wants to hear no more of."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from audiences.locks import lock_people, people_changed
from audiences.models import Person
from messages_project.core.audit_log.recording import record
from messages_project.core.database.sql import Prepared, fetch
from messages_project.core.problems import Invalid, NotFound
from messages_project.core.web import cursors
from publications.models import Mute
from publications.subjects.schemas import MuteChoice, MutePage, MuteView

MOST_MUTES = 10_000

# Relies on a_person_mutes_a_subject_once.
_MUTED = Prepared("""
    SELECT subject, array_agg(person_id) FROM publications_mute
    WHERE subject = ANY(%(subjects)s::text[]) AND person_id BETWEEN %(first)s AND %(last)s GROUP BY subject
""")


@transaction.atomic(durable=True)
def set_mute(person_id: int, choice: MuteChoice, *, now: datetime) -> None:
    """Owns its transaction. Muting ends what is waiting on that subject, so unmuting has nothing to release."""
    if not lock_people([person_id]):
        raise NotFound("This person has been erased.")
    mutes = Mute.objects.filter(person=person_id)
    if not choice.muted:
        # What was being attempted at the time of the mute, and has failed since, is still waiting.
        people_changed([person_id], now=now)
        if mute := mutes.filter(subject=choice.subject).first():
            record("mute.removed", mute)
            mute.delete()
    elif not mutes.filter(subject=choice.subject).exists():
        if mutes.count() >= MOST_MUTES:
            raise Invalid.at("subject", detail=f"A person can mute {MOST_MUTES:,} subjects. Unmute some first.")
        tenant = Person.objects.values_list("tenant", flat=True).get(pk=person_id)
        mute = Mute.objects.create(person_id=person_id, tenant_id=tenant, subject=choice.subject, since=now)
        record("mute.added", mute)
        people_changed([person_id], now=now)


def who_muted(subjects: Collection[str], people: Collection[int]) -> dict[str, set[int]]:
    """By subject, in one look-up; it may hold other people too. The caller holds these people's locks."""
    if not (subjects and people):
        return {}
    rows = fetch(_MUTED, subjects=list(subjects), first=min(people), last=max(people))
    return {subject: set(ids) for subject, ids in rows}


def list_mutes(person_id: int, query: cursors.Paging) -> MutePage:
    """Newest first."""
    mutes = Mute.objects.filter(person=person_id)
    page, following = cursors.page_of(mutes, query, f"mutes:{person_id}", newest_first=True)
    return MutePage(items=[MuteView(subject=mute.subject, since=mute.since) for mute in page], next=following)
