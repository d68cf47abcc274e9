"""Who follows a subject. An event with `audience.watchers` goes to them."""

from datetime import datetime

from django.db import transaction

from audiences.directory.writing import lock_directory
from audiences.models import Tenant
from messages_project.core.audit_log.recording import record
from messages_project.core.database.sql import execute, fetch
from messages_project.core.problems import Invalid
from messages_project.core.web import cursors
from publications.models import Watcher
from publications.subjects.schemas import WatcherChange, WatcherCounts, WatcherFilter, WatcherPage, WatcherView

_IDS = """
    SELECT (SELECT id FROM audiences_person WHERE tenant_id = %(tenant)s AND external_id = wanted)
    FROM unnest(%(names)s::text[]) WITH ORDINALITY AS given(wanted, place) ORDER BY place
"""
_ADD = """
    INSERT INTO publications_watcher (tenant_id, subject, person_id, since)
    SELECT %(tenant)s, %(subject)s, unnest(%(people)s::bigint[]), %(now)s ON CONFLICT DO NOTHING
"""


def _ids_of(tenant: Tenant, names: list[str]) -> list[int | None]:
    return [pk for (pk,) in fetch(_IDS, tenant=tenant.pk, names=names)]


@transaction.atomic(durable=True)
def change_watchers(tenant: Tenant, change: WatcherChange, *, now: datetime) -> WatcherCounts:
    """Owns its transaction. All or nothing, and repeating it changes nothing."""
    lock_directory(tenant.pk)
    joining = _ids_of(tenant, change.add)
    if None in joining:
        place = joining.index(None)
        detail = f"{tenant} has no person with the id {change.add[place]}. Add them to the directory first."
        raise Invalid.at("add", place, detail=detail)
    leaving = filter(None, _ids_of(tenant, change.remove))
    removed, _ = Watcher.objects.filter(tenant=tenant, subject=change.subject, person__in=list(leaving)).delete()
    added = execute(_ADD, tenant=tenant.pk, subject=change.subject, people=joining, now=now)
    if added or removed:  # The subject is content, and could name a person.
        record(
            "watchers.changed", "the watchers of a subject", {"added": added, "removed": removed}, tenant_id=tenant.pk
        )
    return WatcherCounts(subject=change.subject, added=added, removed=removed)


def list_watchers(tenant: Tenant, query: WatcherFilter) -> WatcherPage:
    """Relies on a_person_watches_a_subject_once."""
    watchers = Watcher.objects.filter(tenant=tenant, subject=query.subject).order_by("person")
    if query.cursor:
        watchers = watchers.filter(person__gt=cursors.decode("watchers", query.cursor))
    rows = list(watchers.values_list("person", "person__external_id", "since")[: query.limit + 1])
    page, following = cursors.cut_page(rows, query.limit, "watchers", lambda row: row[0])
    return WatcherPage(items=[WatcherView(person=name, since=since) for _, name, since in page], next=following)
