"""What a provider says of a message after it left. It may come twice, late, or before the attempt's result."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from audiences.locks import lock_people, people_changed
from audiences.models import Person
from audiences.names import phone_number, with_ascii_domain
from audiences.preferences import people_unsubscribed
from audiences.routing.cohorts import cohort_of
from digests.addresses.destinations import address_book
from digests.addresses.opting_out import obey_earlier_stop
from digests.buffering.counting import change_entries
from digests.channels import Destination
from digests.composing.redaction import without_content
from digests.models import Attempt, Digest, Entry, Feedback
from digests.providers.kinds import Report
from digests.providers.registry import provider_named
from digests.tracking.recording import record_report
from messages_project.core.audit_log.recording import record
from messages_project.core.queue.work import storable
from publications.activity.writing import add_counts, counter

# A call that has had no answer for longer is not waited for.
ANSWERED_WITHIN = timedelta(minutes=1)
# Their details could hold a URL, or tell of the reader's device.
_WORDLESS = (Feedback.Kind.OPENED, Feedback.Kind.CLICKED)


def may_have_left(attempts: QuerySet[Attempt]) -> QuerySet[Attempt]:
    return attempts.exclude(outcome=Attempt.Outcome.FAILED)


def plain_address(address: str) -> str:
    """A provider may change its case, and give its domain in either form. A number may be typed."""
    try:
        return with_ascii_domain(address).casefold() if "@" in address else phone_number(address)
    except ValueError:
        return address


def attempts_meant(report: Report, among: QuerySet[Attempt]) -> list[Attempt]:
    """Those that the report can be about, newest first."""
    attempts = may_have_left(among).order_by("-number")
    provider_id, token = storable(report.provider_id), storable(report.send_token)
    found = list(attempts.filter(provider_id=provider_id).exclude(provider_id="")) if provider_id else []
    if token:  # With every attempt of the digest, so that a report on each of two copies counts once.
        found = list(attempts.filter(digest__send_token=token)) or found
    return [each for each in found if not report.address or plain_address(each.to) == plain_address(report.address)]


def may_be_early(report: Report, among: QuerySet[Attempt], now: datetime) -> bool:
    """Whether it has only the provider's id, and a call to its address has yet to be told its own."""
    if report.send_token or not report.provider_id:
        return False
    under_way = among.filter(started_at__gt=now - ANSWERED_WITHIN, finished_at=None).values_list("to", flat=True)
    return plain_address(report.address) in map(plain_address, under_way)


@transaction.atomic(durable=True)
def record_feedback(attempts: Iterable[Attempt], report: Report, *, now: datetime) -> None:
    """Owns its transaction. Takes one digest's attempts to one address, newest first. A repeat changes nothing."""
    newest, *_ = ids = [attempt.pk for attempt in attempts]
    lock_people(list(Attempt.objects.filter(pk=newest).values_list("digest__person", flat=True)))
    attempt = Attempt.objects.select_related("digest__person").filter(pk=newest).first()
    if attempt is None or Feedback.objects.filter(attempt__in=ids, kind=report.kind).exists():
        return
    digest, detail = attempt.digest, "" if report.kind in _WORDLESS else report.detail
    if report.kind in (Feedback.Kind.BOUNCED, Feedback.Kind.COMPLAINED):  # These stop someone's messages.
        record("feedback.reported", digest, {"kind": report.kind})
    for render in digest.renders.filter(sensitive=True):
        detail = without_content(detail, render)
    if report.kind == Feedback.Kind.BOUNCED:
        left = _record_bounce(attempt, detail, report.proves, now)
        has_others = digest.channel_record.registers_addresses and any(each.address != attempt.to for each in left)
        if not (digest.due_at and left) or (digest.lease_until and not has_others):  # No further call is to come.
            settle_if_bounced(digest)
        return
    _store(attempt, report.kind, storable(detail), now)
    preferences, is_complaint = digest.person.preferences, report.kind == Feedback.Kind.COMPLAINED
    if is_complaint and digest.channel_record.obeys_unsubscribe and not preferences.get("unsubscribed"):
        Person.objects.filter(pk=digest.person_id).update(preferences=preferences | {"unsubscribed": True})
        people_changed([digest.person_id], now=now)
        people_unsubscribed([digest.person_id], now=now)


def _store(attempt: Attempt, kind: str, detail: str, now: datetime) -> None:
    """A digest has one record of each kind, however many addresses it went to."""
    digest = attempt.digest
    if Feedback.objects.get_or_create(attempt=attempt, kind=kind, defaults={"detail": detail, "at": now})[1]:
        add_counts({counter(digest.tenant_id, digest.channel, "feedback", kind, now): 1})
        if Feedback.objects.filter(attempt__digest=digest, kind=kind).count() == 1:
            record_report(attempt, kind, now=now)


def record_bounce(attempt: Attempt, detail: str, *, now: datetime) -> list[Destination]:
    """Joins a transaction that holds the person's lock. Returns the addresses that they have left."""
    is_stop = provider_named(attempt.provider).kind.means_stop(detail) if attempt.provider else False
    return _record_bounce(attempt, detail, "stop" if is_stop else "gone", now)


def _record_bounce(attempt: Attempt, detail: str, proves: str, now: datetime) -> list[Destination]:
    digest, detail = attempt.digest, storable(detail)
    _store(attempt, Feedback.Kind.BOUNCED, detail, now)
    book = address_book(digest.channel_record)
    if proves == "gone":
        book.give_up(attempt, detail, now)
    elif proves == "stop":
        obey_earlier_stop(attempt, now=now)
    person = Person.objects.get(pk=digest.person_id)
    return book.destinations({person: cohort_of(person.pk)})[person.pk]


def settle_if_bounced(digest: Digest) -> None:
    """Unless it may have reached them through an address that has not bounced."""
    bounced = Feedback.objects.filter(kind=Feedback.Kind.BOUNCED, attempt__digest=digest).values("attempt__to")
    if (
        bounced.exists()
        and not digest.attempts.exclude(to__in=bounced).exclude(outcome=Attempt.Outcome.FAILED).exists()
    ):
        included = digest.entries.filter(outcome=Entry.Outcome.INCLUDED).values_list("pk", flat=True)
        change_entries(included, outcome=Entry.Outcome.BOUNCED.value)
