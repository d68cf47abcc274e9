"""The check before each call: what a claimed digest still says, and whether it may leave now."""

from collections.abc import Sequence

from audiences.routing.cohorts import Cohort
from digests.buffering.entries import WaitingEntry
from digests.buffering.waiting import held_until
from digests.channels import Destination
from digests.composing.rendering import publications_of, render_or_finish
from digests.composing.staleness import is_stale
from digests.cutoffs import first_open_moment
from digests.models import Digest, Render
from digests.profiles import profile_for
from digests.sending.rounds import end_round, has_attempts_left
from digests.states import State
from digests.transitions import DigestChanges


def render_to_send(
    digest: Digest,
    entries: list[WaitingEntry],
    cohort: Cohort,
    destinations: Sequence[Destination],
    changes: DigestChanges,
) -> Render | None:
    """None if no call is to be made now. The digest has then been finished, deferred or given a later time."""
    render: Render | None = digest.latest_render
    is_current = not is_stale(digest.latest_render, digest, entries, cohort)
    profile = profile_for(cohort.tenant.digests, digest.mode)
    opens = first_open_moment(changes.now, cohort.preferences.quiet_hours, cohort.zone)
    is_quiet = opens > changes.now and profile.quiet_hours_respect and not any(e.is_urgent(cohort) for e in entries)
    resumes = held_until(entries, cohort, changes.now)
    is_paused = resumes > changes.now

    if digest.calls_accepted and (is_quiet or is_paused or not is_current):
        # An address has taken it as it was, so it is sent, and the rest of the round is dropped.
        end_round(digest, changes, cause="", ended=changes.now)
        return None
    if not is_current:
        if not (render := render_or_finish(digest, entries, cohort, publications_of(entries), changes)):
            return None
        render.save()

    if is_quiet or is_paused:
        if digest.state != State.DEFERRED:
            changes.move(digest, State.DEFERRED, "pause" if is_paused else "quiet hours")
        digest.due_at = resumes if is_paused else opens
    elif not has_attempts_left(digest):
        end_round(digest, changes, cause="The profile no longer allows another attempt.", ended=changes.now)
    elif not destinations:
        end_round(digest, changes, cause="No address was left.", ended=changes.now, is_hopeless=not digest.calls_left)
    else:
        return render
    return None
