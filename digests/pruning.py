"""Removes old digests, with their entries and stored mails. Runs as the maintenance role, under the people's locks."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.fields.json import KT
from django.utils.html import escape
from pydantic_core import to_json

from digests.buffering.counting import change_entries, measured_entries
from digests.buffering.outcomes import entry_outcome
from digests.buffering.prospects import STANDING
from digests.models import Attempt, Digest, Entry, Render, Spill, Transition
from digests.providers.files import remove_message_files
from digests.providers.mail_files import remove_drafts, remove_mail_files
from digests.states import TERMINAL, State
from digests.tracked_links import without_tracking
from messages_project.core.database.sql import fetch
from publications.delivery.sinks import Holders
from publications.models import Delivery
from publications.pruning import count_measures, keep_totals

# Until its date is over in every zone, a scheduled digest is what keeps its period from opening again.
PERIOD_GUARD = timedelta(days=2)
RENDERS_AT_A_TIME = 200
_NO_TEXT = {"subject": "", "text": "", "html": ""}

# An entry that was folded, or has moved on, may still be in a render. Relies on one_digest_per_period.
_RENDERS_HOLDING = """
    SELECT render.id FROM unnest(%(people)s::bigint[]) person, LATERAL (
        SELECT id FROM digests_digest WHERE person_id = person AND render_hash IS NOT NULL AND (
            finished_at IS NULL OR finished_at >= (
                SELECT min(effective_at) FROM publications_publication WHERE id = ANY(%(publications)s::bigint[])
            )
        )
        OFFSET 0
    ) digest, LATERAL (
        SELECT id FROM digests_render WHERE digest_id = digest.id AND pruned_at IS NULL AND (
            inputs -> 'quoted' ?| %(publications)s::bigint[]::text[] OR (
                SELECT true FROM digests_entry
                WHERE digest_id = digest.id AND publication_id = ANY(%(publications)s::bigint[]) LIMIT 1
            )
        )
        OFFSET 0
    ) render
"""


def old_digests(people: Collection[int], cutoff: datetime, now: datetime) -> QuerySet[Digest]:
    """Not those that hold something an operator could still send."""
    entries = Entry.objects.filter(STANDING, digest=OuterRef("pk"))
    unsent = entries.filter(outcome__in=[Entry.Outcome.INCLUDED, Entry.Outcome.BOUNCED])
    return (
        Digest.objects.filter(person__in=people, finished_at__lt=cutoff)
        .exclude(scheduled=True, cutoff__gt=now - PERIOD_GUARD)
        .exclude(Q(state=State.FAILED) & Exists(unsent))
        .exclude(Exists(entries.filter(outcome=Entry.Outcome.QUARANTINED)))
    )


def _remove_files(send_tokens: dict[int, str | None]) -> None:
    """Takes them by their digests' ids."""
    remove_mail_files(filter(None, send_tokens.values()))
    remove_drafts(list(send_tokens))
    remove_message_files(list(send_tokens))


def prune_digests(digests: QuerySet[Digest]) -> int:
    """What an unfinished digest carried, as only an erased person's can, ends as ineligible."""
    ids = list(digests.values_list("pk", flat=True))
    # A result is stored without the person's lock. One that is being stored commits first, and a later one is void.
    list(Attempt.objects.filter(digest__in=ids, finished_at=None).select_for_update(no_key=True).values("pk"))
    rows = {digest.pk: digest for digest in Digest.objects.filter(pk__in=ids).only("state", "send_token")}
    entries = Entry.objects.filter(digest__in=rows)
    unfinished = [pk for pk, digest in rows.items() if digest.state not in TERMINAL]
    waiting = Entry.objects.filter(digest__in=unfinished, outcome__in=[Entry.Outcome.INCLUDED, Entry.Outcome.BOUNCED])
    change_entries(waiting.values_list("pk", flat=True), outcome=Entry.Outcome.INELIGIBLE.value)
    last = list(entries.exclude(outcome__in=Entry.SUCCEEDED).values_list("publication", "channel", "outcome", "digest"))
    deliveries = Delivery.objects.only("state", "withdrawn_at").in_bulk({row[0] for row in last})
    measures = count_measures(
        measured_entries("SELECT * FROM digests_entry WHERE digest_id = ANY(%(ids)s::bigint[])"), rows
    )

    # Before the rows, which are the only way to find the files again.
    _remove_files({pk: digest.send_token for pk, digest in rows.items()})
    entries.delete()
    Spill.objects.filter(Q(digest__in=rows) | Q(target__in=rows)).delete()
    for model in (Render, Attempt, Transition):
        model.objects.filter(digest__in=rows).delete()
    Digest.objects.filter(pk__in=rows).delete()
    outcomes = (
        (each, channel, entry_outcome(outcome, rows[digest].state, deliveries[each]))
        for each, channel, outcome, digest in last
    )
    keep_totals(outcomes, measures)
    return len(rows)


def spent_sensitive_renders(cutoff: datetime) -> QuerySet[Render]:
    """Relies on render_sensitive."""
    return Render.objects.filter(sensitive=True, pruned_at=None, digest__finished_at__lte=cutoff)


def forget_renders(render_ids: Collection[int], *, now: datetime) -> int:
    """One statement. It needs no lock, since nothing writes to a finished digest's renders."""
    renders = Render.objects.filter(pk__in=render_ids)
    _remove_files(dict(renders.values_list("digest", "digest__send_token")))
    return renders.update(**_NO_TEXT, inputs={}, pruned_at=now)


def forget_renders_naming(names: Collection[str] | None, holders: Sequence[Holders], *, now: datetime) -> None:
    """Of the renders that hold or quote these publications, empties those that say one of the names, or all for None.

    It needs no lock. One that has yet to leave is made again. A written file is a delivered message, and stays.
    """
    spellings = {each for name in names or () for each in (name, escape(name), to_json(name).decode()[1:-1])}
    says_one = re.compile(f"(?:{'|'.join(map(re.escape, spellings))})(?![a-z0-9])", re.IGNORECASE).search
    people, publications = {person for each in holders for person in each.people}, {e.publication_id for e in holders}
    found = [pk for (pk,) in fetch(_RENDERS_HOLDING, people=list(people), publications=list(publications))]
    for start in range(0, len(found), RENDERS_AT_A_TIME):
        renders = Render.objects.filter(pk__in=found[start : start + RENDERS_AT_A_TIME])
        rows = renders.values_list("pk", "text", "html", "subject", KT("inputs__event_reply_to"))
        said = [(pk, *without_tracking(text, html), *others) for pk, text, html, *others in rows]
        naming = [pk for pk, *texts in said if names is None or any(map(says_one, filter(None, texts)))]
        inputs = RawSQL("inputs - 'event_reply_to'", ())
        Render.objects.filter(pk__in=naming).update(**_NO_TEXT, inputs=inputs, pruned_at=now)
