"""Stores what a closed digest will say, with its hash, before any dispatch."""

import hashlib
import hmac
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils.module_loading import import_string
from pydantic_core import to_json

from audiences.languages.speaking import speaking
from audiences.routing.channels import CHANNELS
from audiences.routing.cohorts import Cohort, cohorts_of
from digests.buffering.counting import change_entries
from digests.buffering.entries import WaitingEntry, settle
from digests.buffering.review import review
from digests.buffering.upcoming import note_spills
from digests.composing.attaching import attaches_files
from digests.composing.mail import MOST_SHOWN, Unrenderable
from digests.composing.redaction import describe_safely
from digests.composing.staleness import inputs_of
from digests.lines import line_up
from digests.models import Attempt, Digest, Entry, Render
from digests.profiles import profile_for
from digests.states import State
from digests.transitions import DigestChanges, sending_queue, work_on_due
from messages_project.core.database.sql import insert
from messages_project.core.queue.wakeups import Queue, wake_after_commit
from publications.content import latest_revision, load_content, load_translations
from publications.models import Publication


def render_due(*, now: datetime, limit: int = 100) -> int:
    """Owns its transaction. Relies on digest_to_render."""
    return work_on_due(State.CLOSED, partial(_render_closed, now=now), now=now, limit=limit)


def _render_closed(digests: Sequence[Digest], *, now: datetime) -> None:
    cohorts = cohorts_of({digest.person_id for digest in digests})
    reviewed = review(digests, cohorts, now=now)
    settle(reviewed.outcomes)
    publications = publications_of(*reviewed.kept.values())
    note_spills(digests)
    changes, renders = DigestChanges(digests, now=now), []
    for digest, entries in reviewed.kept.items():
        if render := render_or_finish(digest, entries, cohorts[digest.person_id], publications, changes):
            renders.append(render)
            changes.move(digest, State.RENDERED, "rendered")
    line_up([render.digest for render in renders], cohorts)
    changes.save()
    insert(renders)
    for queue in {sending_queue(render.digest.channel_record) for render in renders} - {Queue.DIGESTS}:
        wake_after_commit(queue)


def publications_of(*digests: Iterable[WaitingEntry]) -> dict[int, Publication]:
    """The content that these digests' texts could show."""
    shown = (entry for entries in digests for entry in islice(entries, MOST_SHOWN))
    return load_content({entry.publication_id for entry in shown if CHANNELS[entry.channel].composer})


def render_or_finish(
    digest: Digest,
    entries: list[WaitingEntry],
    cohort: Cohort,
    publications: Mapping[int, Publication],
    changes: DigestChanges,
) -> Render | None:
    """The unsaved render; or None, with the digest moved to the state that says why there is nothing to send.

    An entry that cannot be rendered is quarantined, and the others go on.
    """
    quarantined = False
    while entries:
        try:
            return render_for_its_reader(digest, entries, cohort, publications, changes.now)
        except Unrenderable as unrenderable:
            for entry, error in unrenderable.errors.items():
                change_entries([entry.pk], outcome=Entry.Outcome.QUARANTINED.value, detail=error)
            quarantined = True
            reviewed = review([digest], {digest.person_id: cohort}, now=changes.now)
            settle(reviewed.outcomes)
            entries = reviewed.kept[digest]
            publications = publications_of(entries)
        except DatabaseError:
            raise
        except Exception as error:
            cause = f"The {digest.channel_record.noun} cannot be rendered: {describe_safely(error, entries)}"
            changes.move(digest, State.FAILED, cause)
            return None

    if quarantined:
        changes.move(digest, State.FAILED, "Every entry was quarantined.")
    elif digest.attempts_made and digest.attempts.filter(outcome=Attempt.Outcome.UNKNOWN).exists():
        # `skipped_empty` would claim that nothing left.
        changes.move(digest, State.FAILED, "Nothing was left to send, but an earlier attempt may have arrived.")
    else:
        changes.move(digest, State.SKIPPED_EMPTY, "nothing left to send")
    return None


def render_for_its_reader(
    digest: Digest,
    entries: Sequence[WaitingEntry],
    cohort: Cohort,
    publications: Mapping[int, Publication],
    now: datetime,
) -> Render:
    """Stores nothing. Raises what the composer does."""
    most_shown = profile_for(cohort.tenant.digests, digest.mode).max_buffer_events
    with speaking(digest.person.own_language, cohort.tenant.language, name=digest.person.name):
        if composer := digest.channel_record.composer:
            load_translations(publications[entry.publication_id] for entry in entries[:MOST_SHOWN])
            render: Render = import_string(composer)(digest, cohort, entries, publications).compose(most_shown)
        else:
            render = Render(shown=min(len(entries), most_shown))
        render.inputs |= inputs_of(digest, entries, cohort)
    render.digest, render.created_at = digest, now
    render.publications = [entry.publication_id for entry in entries]
    said: list[object] = [render.publications, render.shown, render.sender, render.subject, render.text, render.html]
    if (
        attaches_files(digest, entries)
        and (shown := latest_revision(publications[entries[0].publication_id])).attachments
    ):
        render.attached = shown.pk
        said.append(shown.attachments)
    content = to_json(said)
    render.sensitive = any(entry.is_sensitive for entry in entries)
    if render.sensitive:  # Operators see the hash, and could try every short code against a plain one.
        content = hmac.digest(settings.SECRET_KEY.encode(), content, "sha256")
    digest.render_hash = render.hash = f"sha256:{hashlib.sha256(content).hexdigest()}"
    return render
