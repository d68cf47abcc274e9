"""A round calls each of a person's addresses once. Each call is an attempt, and is claimed on its own."""

import math
import random
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from audiences.routing.cohorts import Cohort
from digests.addresses.destinations import address_book
from digests.channels import Destination
from digests.models import Digest
from digests.profiles import profile_for
from digests.states import State
from digests.transitions import DigestChanges


def still_to_call(digests: Sequence[Digest], cohorts: Mapping[int, Cohort]) -> dict[Digest, list[Destination]]:
    """Takes digests of one channel. Addresses are read for each call, so one that has changed hands gets nothing."""
    if not digests:
        return {}
    people = {digest.person: cohorts[digest.person_id] for digest in digests}
    destinations = address_book(digests[0].channel_record).destinations(people)
    return {digest: _not_yet_called(digest, destinations[digest.person_id]) for digest in digests}


def _not_yet_called(digest: Digest, destinations: list[Destination]) -> list[Destination]:
    if not digest.calls_left:
        return destinations
    of_round = digest.attempts.filter(number__gt=digest.attempts_made - digest.calls_in_round)
    called = set(of_round.values_list("provider", "to"))
    return [each for each in destinations if (each.provider, each.address) not in called]


def has_attempts_left(digest: Digest) -> bool:
    """Only calls that did not succeed count against the limit."""
    allowed = profile_for(digest.tenant.digests, digest.mode).max_send_attempts
    return digest.attempts_made - digest.calls_accepted < allowed


def spread(backoff: timedelta) -> timedelta:
    """Digests that failed together do not all return together: up to 4 s on a minute, and 30 s on an hour."""
    return backoff + timedelta(seconds=random.uniform(0, math.sqrt(backoff.total_seconds()) / 2))


def end_round(
    digest: Digest, changes: DigestChanges, *, cause: str, ended: datetime, is_hopeless: bool = False
) -> None:
    digest.calls_left = 0
    if digest.calls_accepted:
        changes.move(digest, State.SENT, "accepted by the provider")
    elif is_hopeless or not has_attempts_left(digest):
        changes.move(digest, State.FAILED, cause)
    else:
        rounds = digest.attempts_made // max(digest.calls_in_round, 1)
        digest.due_at = ended + spread(profile_for(digest.tenant.digests, digest.mode).backoff_after(rounds))
