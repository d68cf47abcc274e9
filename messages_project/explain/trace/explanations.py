"""Each outcome as a sentence for an operator."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from django.utils import timezone

from audiences.models import Person
from audiences.routing.cohorts import Cohort, cohort_of
from audiences.routing.rules import Rule, route
from digests.buffering.upcoming import would_leave
from inbox.models import Item
from messages_project.core.validation import format_duration
from messages_project.explain.trace.absence import Absence, Mention, missing
from messages_project.explain.trace.search import SearchExtent
from publications.delivery.sinks import Share
from publications.models import Delivery, Publication

SENTENCES = {
    "off": "It was switched off on this channel, by the person or by the tenant. Which of them was not recorded.",
    "ineligible": "The person was deactivated.",
    "muted": "The person had muted its subject.",
    "no_address": "The person had no address on this channel.",
    "suppressed": "Their address had bounced or opted out, so nothing was sent to it. Such an address is used again "
    "once it is corrected, or its suppression is lifted.",
    "retracted": "The publisher retracted it before it had left.",
    "expired": "It expired before it had left.",
    "resolved": "The publisher reported its business as done before it had left.",
    "unread": "It is in their inbox, unread.",
    "read": "It is in their inbox, and they have read it.",
    "archived": "They have archived it.",
    "snoozed": "They have snoozed it.",
    "deduplicated": "A newer duplicate in the same digest took its place. Trace that one to see what became of it.",
    "already_read": "They had already read it in their inbox.",
    "pending": "They are in the audience, and delivery has not reached them yet.",
    "pruned": "They were in the audience. The record of what became of it has been pruned, by the tenant's retention.",
}
OFF_BY_RULE: dict[str, str] = {
    Rule.LOCKED: "The tenant had switched this category off on this channel, and locked it.",
    Rule.UNSUBSCRIBED: "The person had unsubscribed from all mail.",
    Rule.PERSON_CATEGORY: "The person had switched this category off on this channel.",
    Rule.TENANT_CATEGORY: "The tenant had switched this category off on this channel.",
    Rule.PERSON_DEFAULT: "The person had switched this channel off, as their own default.",
    Rule.TENANT_DEFAULT: "The tenant had switched this channel off, as its default.",
    Rule.NO_PROVIDER: "The tenant no longer had a provider for this channel.",
    Rule.SENSITIVE: "Its category is sensitive, and goes only on the channels that it names. This was not one.",
    Rule.BUILT_IN: "This channel is off until someone switches it on.",
}


def in_zone(instant: datetime | None) -> str:
    """In UTC, unless the console has activated its operator's zone."""
    with suppress(OverflowError):  # At the ends of the calendar.
        instant = instant and timezone.localtime(instant)
    return f"{instant:%Y-%m-%d %H:%M %Z}"


def cause_of(outcome: str, rule: str) -> str:
    return rule if outcome == "off" and rule else outcome


def explain_withdrawal(delivery: Delivery) -> str:
    """The start of a sentence."""
    if delivery.state == Delivery.State.EXPIRED:
        return f"It expired at {in_zone(delivery.expires_at)}"
    return f"The publisher retracted it at {in_zone(delivery.withdrawn_at)}"


def explain_click(at: datetime | None) -> str:
    """With a space before it, or empty."""
    return f" A link was followed at {in_zone(at)}." if at else ""


def explain_item(item: Item, delivery: Delivery) -> str:
    if not delivery.withdrawn_at:
        return SENTENCES[item.status]
    read = f"They had read it at {in_zone(item.read_at)}" if item.read_at else "It was unread"
    archived = ", and they had archived it" if item.archived_at else ""
    return f"It reached their inbox at {in_zone(item.created_at)}. {explain_withdrawal(delivery)}. {read}{archived}."


def explain_early_expiry(delivery: Delivery, leaves_at: datetime) -> str | None:
    """If it expires before it can leave."""
    if delivery.expires_at and delivery.expires_at <= leaves_at:
        return f"Its expiry, at {in_zone(delivery.expires_at)}, comes first."
    return None


def explain_skip(reason: str, rule: str) -> str:
    return OFF_BY_RULE.get(rule, SENTENCES[reason]) if reason == "off" else SENTENCES[reason]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def explain_obstacle(obstacle: Absence, mention: Mention) -> str:
    return {
        Absence.EXCEPTED: "The audience leaves them out by name, under `except`.",
        Absence.ACTOR: "They are its actor, who is left out unless `people` names them.",
        Absence.NOT_WATCHING: "It is for the watchers of its subject, and they are not one.",
        Absence.INACTIVE: "They are deactivated, and groups, roles, watchers and `everyone` reach only active people.",
        Absence.GUEST: "They are a guest, and groups, roles and `everyone` reach no guests.",
        Absence.GROUP_NOT_APPROVED: f"It names their group {_listed(mention.unapproved_groups)}, "
        "which is not approved. See the tenant's `approved_groups`.",
        Absence.MISNAMED: f"It names {_listed(mention.misnamed_as)}, which is not their id. "
        "An audience must give a person's exact id, and not their address.",
        Absence.NOT_NAMED: "It does not name them, or a group or role that they have.",
    }[obstacle]


def is_urgent(publication: Publication, cohort: Cohort) -> bool:
    return publication.is_sensitive or cohort.choices.is_urgent(publication.type, publication.priority)


def _soonest(share: Share, at: datetime) -> datetime:
    try:
        return would_leave(share, at)
    except OverflowError:  # It is scheduled for the last days of the calendar.
        return datetime.max.replace(tzinfo=UTC)


def _forecast(publication: Publication, mention: Mention, person: Person) -> str:
    delivery = publication.delivery
    if expiry := explain_early_expiry(delivery, publication.effective_at):
        return f"{expiry} Nobody will get it."
    if obstacle := mention.obstacle(person):
        return f"As things stand, they will not be in its audience. {explain_obstacle(obstacle, mention)}"
    facts, cohort = publication.facts_in(person.tenant_id), cohort_of(person.pk)
    sentences = ["As things stand, they will be in its audience."]
    is_muted, at = person.mutes.filter(subject=publication.subject or "").exists(), publication.effective_at
    for channel in cohort.choices.channels:
        mode, rule, skip, wait = route(facts, cohort, channel, is_muted=is_muted)
        share = Share(publication.pk, channel.name, mode, cohort, [person.pk], is_urgent(publication, cohort), wait)
        if skip:
            sentences.append(f"{channel.label} will be skipped. {explain_skip(skip, rule)}")
        elif share.is_inbox_item:
            continue
        elif delivery.expires_at and (expiry := explain_early_expiry(delivery, leaves := _soonest(share, at))):
            sentences.append(
                f"{channel.label} will not be sent, as it could not leave until {in_zone(leaves)}. {expiry}"
            )
        elif ends := share.pause_at(at):
            sentences.append(f"{channel.label} will wait for their pause to end, at {in_zone(ends)}.")
        elif wait.delay:
            sentences.append(f"{channel.label} will wait {format_duration(wait.delay)} for them to read it.")
    return " ".join(sentences)


def _too_late(delivery: Delivery, mention: Mention) -> str:
    if mention.is_named:
        return "It names them, but they were added to the directory only after it had stopped looking for them."
    if mention.everyone:
        return "It went to `everyone` before they were added to the directory, or before they were made active."
    if mention.watches:
        return "They began to watch its subject, or were made active, only after its audience had been worked out."
    names = [*mention.groups, *mention.roles] or mention.unapproved_groups
    if missing(delivery, "groups").issuperset(names):
        return f"Their group {_listed(names)} was added or approved only after it had stopped looking for that group."
    return f"They were added to {_listed(names)}, or made active, only after its audience had been worked out."


def explain_absence(absence: Absence, publication: Publication, mention: Mention, person: Person) -> str:
    delivery = publication.delivery
    match absence:
        case Absence.SCHEDULED:
            return f"It is scheduled for {in_zone(publication.effective_at)}. {_forecast(publication, mention, person)}"
        case Absence.PENDING:
            return f"Its audience has not been worked out yet. {_forecast(publication, mention, person)}"
        case Absence.RETRACTED:
            was_scheduled = delivery.withdrawn_at and delivery.withdrawn_at < publication.effective_at
            when = "while it was scheduled" if was_scheduled else "before its audience was worked out"
            return f"{explain_withdrawal(delivery)}, {when}. Nobody got it."
        case Absence.RESOLVED:
            return "The publisher reported its business as done while it was scheduled. Nobody got it."
        case Absence.EXPIRED:
            return f"It expired at {in_zone(delivery.expires_at)}, before its audience was worked out. Nobody got it."
        case Absence.AWAITING_DIRECTORY:
            return "They were missing from its audience at first. The directory has them now, and it will look again."
        case Absence.PRUNED:
            why = f"Whom it named was pruned at {in_zone(publication.pruned_at)}, so the cause is no longer known."
        case Absence.TOO_LARGE:
            why = "The audience was too large to be delivered."
        case Absence.TOO_LATE:
            why = _too_late(delivery, mention)
        case _:
            why = explain_obstacle(absence, mention)
    if delivery.state == Delivery.State.INCOMPLETE:
        why += f" The delivery is incomplete: {delivery.reason}."
    return f"They were not in the audience. {why}"


def crediting_operator(explanation: str, delivery: Delivery) -> str:
    """Names the operator who retracted it, if one did."""
    if not delivery.retracted_by:
        return explanation
    return explanation.replace("The publisher retracted it", f"The {delivery.retracted_by} retracted it")


def explain_reach(reach: SearchExtent) -> str:
    if reach.back_to is None:
        return "The tenant has no events."
    if reach.is_complete:
        sentence = f"The search looked at all of the tenant's events, back to {in_zone(reach.back_to)}."
    else:
        sentence = (
            f"The search looked at {reach.publications:,} events, back to {in_zone(reach.back_to)}. Of older ones, it "
            "lists only what reached them and has not been pruned. To look further back, give `since` or an event's id."
        )
    if reach.pruned:
        sentence += f" Whom {reach.pruned:,} of the events named has been pruned. They were not in those audiences."
    return sentence
