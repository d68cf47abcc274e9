"""A digest waits in the line of the provider that it needs, so a provider's backlog costs the others nothing.

If several providers could make its next call, its line names them all, with spaces between, and the first has the
first chance. While a provider's host is in trouble, the name is `provider/host`, and likewise for one of a tenant's
senders. An empty line needs no provider: a summary's, or one that has yet to be sorted.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from audiences.addresses import addresses_of
from audiences.models import Provider, Tenant
from audiences.routing.channels import Channel
from audiences.routing.cohorts import Cohort
from digests.limits.circuits import Scope
from digests.models import Digest


def line_for(scopes: Iterable[Scope]) -> str:
    return " ".join(dict.fromkeys(f"{scope.provider}/{scope.host}".rstrip("/") for scope in scopes))


def scopes_in(line: str) -> list[Scope]:
    return [Scope(provider, host=host) for provider, _, host in (name.partition("/") for name in line.split(" "))]


def naming(provider: str) -> str:
    """A pattern for the lines that name it."""
    return rf"(^| ){re.escape(provider)}($|[ /])"


def providers_of(tenant: Tenant, channel: Channel) -> list[str]:
    own = [name for name, its_channel in tenant.provider_channels.items() if its_channel == channel.name]
    return own or ([Provider.DEFAULT] if channel.has_default_provider else [])


def line_up(digests: Sequence[Digest], cohorts: Mapping[int, Cohort]) -> None:
    """By their people's addresses alone. The check before a call moves any that is in the wrong line."""
    listed = {digest: providers_of(cohorts[digest.person_id].tenant, digest.channel_record) for digest in digests}
    known_at = defaultdict(set)
    if with_a_choice := {digest.person_id for digest, names in listed.items() if len(names) > 1}:
        for address in addresses_of(with_a_choice):
            if not address.is_suppressed:
                known_at[address.person].add(address.provider)
    for digest, names in listed.items():
        digest.line = line_for(map(Scope, sorted(known_at[digest.person_id].intersection(names) or names)))
