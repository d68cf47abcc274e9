"""What one person in the audience would get on each channel: when, why, and in which words."""

from collections.abc import Iterator
from datetime import datetime

from django.db import Error as DatabaseError

from audiences.models import Person
from audiences.routing.channels import PAUSED, Channel
from audiences.routing.cohorts import Cohort, cohort_of
from audiences.routing.rules import Route, Rule, route
from digests.buffering.review import review
from digests.buffering.upcoming import digest_for, first_chance
from digests.composing.mail import Unrenderable
from digests.composing.short import read_short
from digests.models import Digest
from digests.profiles import profile_for
from messages_project.core.queue.work import describe
from messages_project.core.validation import format_duration
from messages_project.core.zones import zone
from messages_project.explain.preview.drafts import UNSTORED, Draft, entry_of, render_of
from messages_project.explain.preview.schemas import ChannelPreview
from messages_project.explain.trace.explanations import in_zone
from publications.delivery.sinks import Share

_BECAUSE = {
    Rule.DEACTIVATED: "The person is deactivated.",
    Rule.LOCKED: "The tenant has locked this category to `{mode}`.",
    Rule.UNSUBSCRIBED: "The person has unsubscribed from all mail.",
    Rule.PERSON_CATEGORY: "The person has chosen `{mode}` for this category.",
    Rule.TENANT_CATEGORY: "The tenant has chosen `{mode}` for this category.",
    Rule.PERSON_DEFAULT: "The person's own default is `{mode}`.",
    Rule.TENANT_DEFAULT: "The tenant's default is `{mode}`.",
    Rule.BUILT_IN: "Nobody has chosen a mode, and the built-in one is `{mode}`.",
    Rule.URGENT: "It is urgent, so it waits for no digest.",
    Rule.RESOLVED: "Its business has been reported as done.",
    Rule.MUTED: "The person has muted its subject.",
    Rule.NO_ADDRESS: "The person has no address on this channel.",
    Rule.NO_PROVIDER: "The tenant has no provider for this channel.",
    Rule.SUPPRESSED: "Their address has bounced or opted out. Correct it, or lift its suppression.",
    Rule.SENSITIVE: "Its category is sensitive, so it goes at once, and only on the channels that it names.",
}


def _digest(share: Share, at: datetime) -> Digest:
    """What a daily one has no room for goes to the weekly one."""
    digest = digest_for(share, share.mode_at(at), at)
    if digest.pk and digest.mode == "daily":
        room = profile_for(share.cohort.tenant.digests, digest.mode).max_buffer_events
        if len(review([digest], {digest.person_id: share.cohort}, now=digest.cutoff).kept[digest]) >= room:
            # A weekly one that closes at the same instant takes the overflow with it.
            return digest_for(share, "weekly", digest.cutoff - datetime.resolution)
    return digest


def _waits(digest: Digest, routed: Route, send_at: datetime) -> Iterator[str]:
    if digest.mode == PAUSED:
        yield f"Their pause would hold it until {in_zone(digest.cutoff)}."
    elif digest.mode != "instant":
        full = "Their daily digest is full. " if digest.mode != routed.mode else ""
        yield f"{full}It would wait in their {digest.mode} digest, which closes at {in_zone(digest.cutoff)}."
    elif routed.wait.delay:
        yield f"It would wait {format_duration(routed.wait.delay)}, and not be sent if they read it in their inbox."
    if send_at > digest.cutoff:
        yield f"Quiet hours would hold it until {in_zone(send_at)}."


def _with_message(view: ChannelPreview, draft: Draft, digest: Digest, person: Person, cohort: Cohort) -> ChannelPreview:
    try:
        render = render_of(draft, digest, person, cohort)
    except DatabaseError:
        raise
    except Exception as error:  # An adopter's layout can raise anything.
        cause = " ".join(error.errors.values()) if isinstance(error, Unrenderable) else describe(error)
        words = f"{view.explanation} But the {digest.channel_record.noun} cannot be rendered: {cause}"
        return view.model_copy(update={"send_at": None, "explanation": words})
    short = read_short(render) if digest.channel_record.registers_addresses else None
    message = {"text": short.text} if short else {"text": render.text, "html": render.html}
    return view.model_copy(update={"subject": render.subject, **message})


def _on(channel: Channel, draft: Draft, person: Person, cohort: Cohort, *, is_muted: bool) -> ChannelPreview:
    routed, at = route(draft.facts, cohort, channel, is_muted=is_muted), draft.publication.effective_at
    view = ChannelPreview(
        mode=routed.mode, cause=routed.rule, explanation=_BECAUSE[routed.rule].format(mode=routed.mode)
    )
    share = Share(UNSTORED, channel.name, routed.mode, cohort, [person.pk], wait=routed.wait)
    if routed.skip:
        return view
    if share.is_inbox_item:
        return view.model_copy(update={"send_at": at})

    try:
        digest = _digest(share, at)
        send_at = first_chance(digest, cohort, is_urgent=entry_of(draft, channel.name).is_urgent(cohort))
        send_at.astimezone(zone(cohort.zone))  # Its text has the local date.
    except OverflowError:
        view.explanation += " It would be due past the end of the year 9999, and so never leave."
        return view
    view.explanation = " ".join([view.explanation, *_waits(digest, routed, send_at)])
    if draft.has_expired(send_at):
        view.explanation += f" It would expire at {in_zone(draft.expires_at)}, and so never leave."
        return view
    view.send_at = send_at
    return _with_message(view, draft, digest, person, cohort) if channel.composer else view


def forecast_for(draft: Draft, person: Person) -> dict[str, ChannelPreview]:
    cohort, is_muted = cohort_of(person.pk), person.mutes.filter(subject=draft.publication.subject or "").exists()
    return {channel.name: _on(channel, draft, person, cohort, is_muted=is_muted) for channel in cohort.choices.channels}
