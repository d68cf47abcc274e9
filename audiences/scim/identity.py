"""Which person a user is, when a directory shows them for the first time."""

from collections.abc import Sequence
from typing import NamedTuple

from audiences.scim.user_details import IdAttribute, UserDetails


class UserLink(NamedTuple):
    """A person, and the user that they are or were."""

    person_id: str
    source: str
    scim_id: str
    external_id: str
    claim: str
    deleted: bool


LINK_COLUMNS = ("person__external_id", *UserLink._fields[1:])


class Unplaceable(Exception):
    pass


def place(
    user: UserDetails, source: str, attribute: IdAttribute, *, namesakes: Sequence[UserLink], holder: UserLink | None
) -> str:
    """Returns the person's id, which may be new. In doubt it refuses, since an inbox is private.

    `namesakes` made the same claim last, oldest first; `holder` is linked to the person whose id is claimed.
    """
    if not user.person_id:
        raise Unplaceable(f"The user has no usable {attribute}, which is a person's id in this tenant. Send one.")
    links = [*reversed(namesakes), *([holder] if holder else [])]
    taken = f"The {attribute} {user.person_id!r} belongs to"
    rivals = [link for link in links if link.source == source and not link.deleted]
    if not any(rival.claim == user.claim for rival in rivals):
        for link in links:
            if link not in rivals and _is_the_same(link, user, source):
                return link.person_id
    if rivals:
        raise Unplaceable(f"{taken} the user {rivals[0].scim_id}, now or before a rename. Give this user another.")
    if holder:
        raise Unplaceable(
            f"{taken} a deleted user, who had another name or externalId, and whose inbox is kept. "
            "Give this user another, or create them as they last were."
        )
    return user.person_id


def _is_the_same(former: UserLink, user: UserDetails, source: str) -> bool:
    if former.source == source and former.external_id and user.external_id:
        return former.external_id == user.external_id
    # A name that its owner gave up in a rename may have passed to someone else.
    return former.claim == user.claim
