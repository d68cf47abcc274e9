"""Routing: how someone takes a publication on a channel, and which rule decided that.

Fanout, the review before a send, the preferences page and the trace all ask `route`, so they cannot disagree.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple

from audiences.routing.channels import INBOX, Channel, Mode
from audiences.routing.modes import Preferences, TenantChoices

# Why someone in an audience gets nothing on a channel.
Skip = Literal["ineligible", "off", "resolved", "muted", "no_address", "suppressed"]


class Rule(StrEnum):
    """Batches store these words, so none may change."""

    DEACTIVATED = "deactivated"
    LOCKED = "locked"
    UNSUBSCRIBED = "unsubscribed"
    PERSON_CATEGORY = "person_category"
    TENANT_CATEGORY = "tenant_category"
    PERSON_DEFAULT = "person_default"
    TENANT_DEFAULT = "tenant_default"
    BUILT_IN = "built_in"
    URGENT = "urgent"
    RESOLVED = "resolved"
    MUTED = "muted"
    NO_ADDRESS = "no_address"
    NO_PROVIDER = "no_provider"
    SUPPRESSED = "suppressed"
    SENSITIVE = "sensitive"


class PublicationFacts(NamedTuple):
    """What routing needs to know of a publication."""

    category: str
    priority: str = "normal"
    is_resolved: bool = False
    # If it was sensitive when it was accepted: the only channels that may carry it.
    sensitive_on: Collection[str] | None = None

    @classmethod
    def of_category(cls, name: str, choices: TenantChoices) -> "PublicationFacts":
        """Those of a publication that were accepted now."""
        return cls(name, sensitive_on=choices.category(name).sensitive_on)


@dataclass(frozen=True, eq=False)
class Recipient:
    """What routing needs to know of a person."""

    choices: TenantChoices
    preferences: Preferences
    active: bool = True
    # The names of the channels that need an address which they do not have.
    unaddressed: frozenset[str] = frozenset()
    # The names of those on which every address of theirs is suppressed.
    suppressed: frozenset[str] = frozenset()


class Wait(NamedTuple):
    """What keeps it back, beside its mode."""

    delay: timedelta = timedelta(0)  # From the arrival of its item.
    paused_until: datetime | None = None  # It may be past.

    def pause_at(self, now: datetime, *, due: datetime | None = None) -> datetime | None:
        """The end of the pause that holds it now. One that ends before it is `due` does not."""
        ends = self.paused_until
        return ends if ends and ends > now and ends >= (due or now) else None


NO_WAIT = Wait()


class Route(NamedTuple):
    mode: Mode  # `off` with every skip.
    rule: Rule
    skip: Skip | None = None
    wait: Wait = NO_WAIT


def route(publication: PublicationFacts, recipient: Recipient, channel: Channel, *, is_muted: bool = False) -> Route:
    """`is_muted` says that they have muted its subject."""
    if not recipient.active:
        return Route("off", Rule.DEACTIVATED, "ineligible")
    if not recipient.choices.has(channel):
        return Route("off", Rule.NO_PROVIDER, "off")
    if _is_barred(publication, recipient.choices, channel):
        return Route("off", Rule.SENSITIVE, "off")
    mode, rule = _first_choice(publication.category, recipient, channel)
    if mode == "off":
        return Route("off", rule, "off")
    if publication.sensitive_on is not None:
        mode, rule = "instant", Rule.SENSITIVE
    elif mode != "instant" and recipient.choices.is_urgent(publication.category, publication.priority):
        mode, rule = "instant", Rule.URGENT
    # An item shows its resolution, so it is still given.
    if publication.is_resolved and not (mode == "instant" and channel.instant_is_item):
        return Route("off", Rule.RESOLVED, "resolved")
    if is_muted and not passes_mute(publication, recipient.choices, channel):
        return Route("off", Rule.MUTED, "muted")
    if channel.name in recipient.unaddressed:
        return Route("off", Rule.NO_ADDRESS, "no_address")
    if channel.name in recipient.suppressed:
        return Route("off", Rule.SUPPRESSED, "suppressed")
    if publication.sensitive_on is not None:
        return Route(mode, rule)
    delay = recipient.choices.category(publication.category).after.get(channel.name)
    if not (delay and mode == "instant" and route(publication, recipient, INBOX, is_muted=is_muted).mode == "instant"):
        delay = NO_WAIT.delay
    return Route(mode, rule, wait=Wait(delay, _pause(publication, recipient, channel)))


def _is_barred(publication: PublicationFacts, choices: TenantChoices, channel: Channel) -> bool:
    """Later settings can take a channel from a sensitive publication, but never give it one."""
    if publication.sensitive_on is None:
        return False
    return channel.name not in publication.sensitive_on or choices.category(publication.category).bars(channel)


def _pause(publication: PublicationFacts, recipient: Recipient, channel: Channel) -> datetime | None:
    ends, choices = recipient.preferences.paused_until, recipient.choices
    if not ends or channel.instant_is_item or choices.is_urgent(publication.category, publication.priority):
        return None
    return None if choices.category(publication.category).locks(channel) else ends


def passes_mute(publication: PublicationFacts, choices: TenantChoices, channel: Channel) -> bool:
    category = choices.category(publication.category)
    is_urgent = choices.is_urgent(publication.category, publication.priority)
    return is_urgent or category.ignores_mute or category.locks(channel)


def mode_chosen(choices: TenantChoices, preferences: Preferences, category: str, channel: Channel) -> Mode:
    """What these settings come to, for someone who is active and has an address."""
    return route(PublicationFacts.of_category(category, choices), Recipient(choices, preferences), channel).mode


def _first_choice(category: str, recipient: Recipient, channel: Channel) -> tuple[Mode, Rule]:
    """The first setting that names the channel decides."""
    person, of_tenant = recipient.preferences, recipient.choices.category(category)
    if of_tenant.locked and (mode := of_tenant.on(channel)):
        return mode, Rule.LOCKED
    if person.unsubscribed and channel.obeys_unsubscribe:
        return "off", Rule.UNSUBSCRIBED
    for modes, rule in (
        ((person.categories or {}).get(category), Rule.PERSON_CATEGORY),
        (of_tenant, Rule.TENANT_CATEGORY),
        (person.default, Rule.PERSON_DEFAULT),
        (recipient.choices.default, Rule.TENANT_DEFAULT),
    ):
        if modes and (mode := modes.on(channel)):
            return mode, rule
    return channel.built_in_mode, Rule.BUILT_IN
