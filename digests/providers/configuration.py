"""The `providers` section of the set-up file, and a tenant's list of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator

from audiences.models import Provider
from audiences.routing.channels import CHANNELS, EMAIL
from digests.providers.kinds import read_kind
from digests.providers.states import changing_states, states_in_force
from messages_project.core.changes import assign, report
from messages_project.core.problems import Fault, Invalid, Location


def _provider_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError("A provider's name is up to 100 letters, digits, dots, hyphens and underscores.")
    if text == Provider.DEFAULT:
        raise ValueError("This name stands for EMAIL_URL. Choose another.")
    return text


ProviderName = Annotated[str, AfterValidator(_provider_name)]


def start_afresh(name: str, now: datetime) -> None:
    """Closes the provider's circuits and ends its slowness, for all its tenants."""
    with changing_states([scope for scope in states_in_force(now) if scope.provider == name], now) as states:
        for pacing in states.values():
            pacing.start_afresh()


def apply_provider(name: str, given: Mapping[str, Any], *, now: datetime) -> Iterator[str]:
    location = ("providers", name)
    provider = Provider.objects.filter(name=name).first() or Provider(name=name, settings={})
    is_new, before = provider._state.adding, provider.settings
    try:
        kind = read_kind(given).completed(before)
    except Invalid as invalid:
        raise Invalid(Fault((*location, *fault.location), fault.detail) for fault in invalid.faults) from None
    if not is_new and kind.channel != provider.channel:
        raise Invalid.at(*location, detail=f"{name} is a provider of {provider.channel}. Give this one another name.")
    after = kind.named()
    if assign(provider, {"channel": kind.channel, "settings": after}):
        start_afresh(name, now)  # The change may be the cure.
    changed = sorted(key for key in before | after if before.get(key) != after.get(key))
    yield from report(provider, changed, is_new=is_new)


def check_providers(names: Sequence[str], location: Location) -> None:
    if not names:
        return
    channels = {Provider.DEFAULT: EMAIL.name} | dict(Provider.objects.values_list("name", "channel"))
    for place, name in enumerate(names):
        if name not in channels:
            detail = f"There is no provider {name}. Add it under `providers`, or mend the name."
        elif name in names[:place]:
            detail = "This is listed twice. Keep one."
        elif CHANNELS[channels[name]].address_field and channels[name] in map(channels.get, names[:place]):
            detail = f"A tenant has at most one provider for {channels[name]}. Keep one."
        else:
            continue
        raise Invalid.at(*location, place, detail=detail)
