"""Why someone is not in a publication's audience.

The directory keeps no history. So this compares whom the audience names with the person as they are now, and with
what discovery recorded as missing. Someone who fits now, and was not found then, did not fit then.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from audiences.directory.settings import DirectorySettings
from audiences.models import Group, Person
from audiences.names import fold
from publications.models import Delivery, Publication


class Absence(StrEnum):
    EXCEPTED = "excepted"
    ACTOR = "actor"
    # Its audience has not been worked out, or never was.
    SCHEDULED = "scheduled"
    PENDING = "pending"
    RETRACTED = "retracted"
    EXPIRED = "expired"
    RESOLVED = "resolved"
    # It has been.
    PRUNED = "pruned"
    TOO_LARGE = "too_large"
    AWAITING_DIRECTORY = "awaiting_directory"
    TOO_LATE = "too_late"
    INACTIVE = "inactive"
    GUEST = "guest"
    GROUP_NOT_APPROVED = "group_not_approved"
    MISNAMED = "misnamed"
    NOT_WATCHING = "not_watching"
    NOT_NAMED = "not_named"


def _reached_only_by_name(person: Person) -> Absence | None:
    if not person.active:
        return Absence.INACTIVE
    return Absence.GUEST if person.guest else None


@dataclass(frozen=True)
class Mention:
    """How an audience speaks of one person, as they are now. Names are as the publisher spelled them."""

    is_excepted: bool
    is_named: bool
    misnamed_as: list[str]  # Their address, or their id in other letter case.
    everyone: bool
    roles: list[str]
    groups: list[str]
    unapproved_groups: list[str]
    is_actor: bool = False
    watches: bool | None = None  # None if it is not for watchers.

    @classmethod
    def of(cls, audience: dict[str, Any], person: Person, directory: DirectorySettings) -> Self:
        """Takes a person whose memberships were prefetched."""
        held = {(membership.group.kind, membership.group.key) for membership in person.memberships.all()}
        groups = [name for name in audience.get("groups", ()) if (Group.Kind.GROUP, fold(name)) in held]
        alike = {person.external_id.lower(), person.email.lower()}
        people = audience.get("people", ())
        return cls(
            is_excepted=person.external_id in audience.get("except", ()),
            is_named=person.external_id in people,
            misnamed_as=[name for name in people if name.lower() in alike and name != person.external_id],
            everyone=bool(audience.get("everyone")),
            roles=[name for name in audience.get("roles", ()) if (Group.Kind.ROLE, fold(name)) in held],
            groups=[name for name in groups if directory.approves(name)],
            unapproved_groups=[name for name in groups if not directory.approves(name)],
        )

    @classmethod
    def by(cls, publication: Publication, person: Person, directory: DirectorySettings) -> Self:
        """With what its actor and its subject add."""
        is_broadcast = publication.tenant_id is None or publication.parent_id is not None
        watching = person.watching.filter(subject=publication.subject or "")
        return replace(
            cls.of(publication.audience, person, directory),
            is_actor=not is_broadcast and (publication.actor or {}).get("id") == person.external_id,
            watches=watching.exists() if publication.audience.get("watchers") else None,
        )

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def obstacle(self, person: Person) -> Absence | None:
        """What would keep them out if the audience were worked out now."""
        if self.is_excepted:
            return Absence.EXCEPTED
        if self.is_named:
            return None
        if self.is_actor:
            return Absence.ACTOR
        if self.watches:
            return None if person.active else Absence.INACTIVE
        if self.everyone or self.roles or self.groups:
            return _reached_only_by_name(person)
        if self.unapproved_groups:
            return Absence.GROUP_NOT_APPROVED
        if self.misnamed_as:
            return Absence.MISNAMED
        return Absence.NOT_NAMED if self.watches is None else Absence.NOT_WATCHING


def missing(delivery: Delivery, kind: str) -> set[str]:
    """The `people` or `groups` that its last discovery did not find. A group that is not approved is one."""
    return set((delivery.unknown or {}).get(kind, ()))


def _will_look_again(delivery: Delivery, mention: Mention, person: Person) -> bool:
    if delivery.withdrawn_at or not delivery.step or not delivery.reason:
        return False
    return (
        delivery.reason == Delivery.Reason.DIRECTORY_INCOMPLETE
        or person.external_id in missing(delivery, "people")
        or not missing(delivery, "groups").isdisjoint(mention.groups)
    )


def _before_discovery(publication: Publication, now: datetime) -> Absence:
    delivery = publication.delivery
    if delivery.withdrawn_at:
        return Absence(delivery.state)
    if delivery.state == Delivery.State.COMPLETE and publication.is_resolved:
        return Absence.RESOLVED
    if delivery.expires_at and delivery.expires_at <= now:
        return Absence.EXPIRED
    return Absence.SCHEDULED if publication.effective_at > now else Absence.PENDING


def absence_of(publication: Publication, mention: Mention, person: Person, *, now: datetime) -> Absence:
    delivery, obstacle = publication.delivery, mention.obstacle(person)
    if obstacle in (Absence.EXCEPTED, Absence.ACTOR):
        return obstacle
    if delivery.directory_version is None:
        return _before_discovery(publication, now)
    if publication.pruned_at:
        return Absence.PRUNED
    if delivery.reason == Delivery.Reason.TOO_LARGE:
        return Absence.TOO_LARGE
    if obstacle == Absence.GROUP_NOT_APPROVED and set(mention.unapproved_groups) - missing(delivery, "groups"):
        # It was still approved then.
        return _reached_only_by_name(person) or Absence.TOO_LATE
    if obstacle:
        return obstacle
    return Absence.AWAITING_DIRECTORY if _will_look_again(delivery, mention, person) else Absence.TOO_LATE
