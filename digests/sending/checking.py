"""The check before each call: what a claimed digest still says, and whether it may leave now."""

from collections.abc import Mapping, Sequence
from functools import partial

from audiences.routing.cohorts import Cohort, with_addresses
from digests.buffering.entries import WaitingEntry, settle
from digests.buffering.review import review
from digests.buffering.upcoming import note_spills
from digests.buffering.waiting import gather_paused, held_until
from digests.channels import Destination
from digests.composing.rendering import publications_of, render_or_finish
from digests.composing.staleness import is_stale
from digests.cutoffs import first_open_moment
from digests.feedback.recording import settle_if_bounced
from digests.limits.circuits import Scope
from digests.models import Digest, Render
from digests.providers.registry import with_fallbacks
from digests.providers.states import save_states
from digests.sending.admission import Admission, scope_of
from digests.sending.attempts import Call, begin_attempt, give_up_on_leases, stop_trying
from digests.sending.claims import Claim
from digests.sending.plans import Plan, plans_for
from digests.states import State
from digests.transitions import DigestChanges
from messages_project.core.database.sql import insert
from messages_project.core.queue.work import Worked, work_on
from publications.models import Publication

TOO_LONG = "Its provider was paused for three days."


def claim_and_begin(claim: Claim, admission: Admission, limit: int) -> Worked[list[Call]]:
    """Owns its transactions. Records an attempt for each digest that may leave now, and moves the others on."""
    due, begin = Digest.objects.filter(due_at__lte=claim.due_by), partial(_begin, claim=claim, admission=admission)
    return work_on(due, claim=partial(claim.take, limit=limit), do=begin, now=admission.now)


def _begin(claimed: Sequence[Digest], claim: Claim, admission: Admission) -> list[Call]:
    now = admission.now
    cohorts = {d.person_id: Cohort.of_person(d.person, d.tenant, d.mail_is_suppressed) for d in claimed}
    cohorts = with_addresses(cohorts, {d.person_id for d in claimed if d.channel_record.registers_addresses})
    plans = plans_for(claimed, cohorts)
    scopes = {scope_of(plan.digest, each, claim.provider) for plan in plans for each in plan.destinations}
    locked = admission.lock(filter(admission.counts_calls, {each for scope in scopes for each in scope.with_wider()}))
    give_up_on_leases([plan for plan in plans if plan.digest.lease_until], admission)

    plans = [plan for plan in plans if not plan.digest.lease_until]
    digests = [plan.digest for plan in plans]
    gather_paused(digests, cohorts, now=now)
    reviewed = review(digests, cohorts, now=now)
    taken = {digest.pk for digest in digests if digest.state == State.SENT}  # What has left keeps its outcome.
    settle({entry: outcome for entry, outcome in reviewed.outcomes.items() if entry.digest_id not in taken})

    note_spills(digests)
    stale = {d for d, its in reviewed.kept.items() if is_stale(d.latest_render, d, its, cohorts[d.person_id])}
    content = publications_of(*(reviewed.kept[digest] for digest in stale)) if stale else {}

    changed: list[Digest] = []
    changes, calls = DigestChanges(changed, now=now), list[Call]()
    for plan in plans:
        digest, entries, cohort = plan.digest, reviewed.kept[plan.digest], cohorts[plan.digest.person_id]
        before = digest.line, digest.due_at, digest.render_hash
        if render := _render_to_send(plan, entries, cohort, content if digest in stale else None, changes):
            if claim.gives_up:
                stop_trying(digest, changes, TOO_LONG, blamed=claim.provider)
            elif chosen := _choose(plan, claim.provider, admission):
                calls.append(begin_attempt(plan, render, *chosen, admission, changes))
            elif not admission.line_up(plan):
                why = "The profile allows no further attempt." if plan.destinations else "No address was left."
                stop_trying(digest, changes, why)
        if digest.pk in taken and not digest.due_at:
            settle_if_bounced(digest)
        if before != (digest.line, digest.due_at, digest.render_hash):
            changed.append(digest)
    save_states(locked, now)
    changes.save()
    insert([call.attempt for call in calls])
    return calls


def _choose(plan: Plan, provider: str, admission: Admission) -> tuple[Destination, Scope] | None:
    """The newest address that is due, and that this provider has room for."""
    for destination, at in plan.still_to_call():
        scope = scope_of(plan.digest, destination, provider)
        if at <= admission.now and provider in with_fallbacks(destination.provider) and admission.room(scope):
            return destination, scope
    return None


def _render_to_send(
    plan: Plan,
    entries: list[WaitingEntry],
    cohort: Cohort,
    content: Mapping[int, Publication] | None,
    changes: DigestChanges,
) -> Render | None:
    """None if it has been finished or deferred. `content` is given if the stored render is stale."""
    digest, now = plan.digest, changes.now
    render: Render | None = digest.latest_render
    opens = first_open_moment(now, cohort.preferences.quiet_hours, cohort.zone)
    is_quiet = opens > now and plan.profile.quiet_hours_respect and not any(e.is_urgent(cohort) for e in entries)
    resumes = held_until(entries, cohort, now)

    if digest.state == State.SENT and (is_quiet or resumes > now or content is not None):
        stop_trying(digest, changes, "")  # An address has taken it as it was, and the others go without.
        return None
    if content is not None:
        if not (render := render_or_finish(digest, entries, cohort, content, changes)):
            digest.line = ""
            return None
        render.save()
        digest.latest_render = render
    if is_quiet or resumes > now:
        if digest.state != State.DEFERRED:
            changes.move(digest, State.DEFERRED, "pause" if resumes > now else "quiet hours")
        digest.due_at = resumes if resumes > now else opens
        return None
    return render
