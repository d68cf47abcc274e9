"""The call to a provider, and the adapters that are kept open between calls."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.db import Error as DatabaseError

from audiences.routing.channels import CHANNELS
from digests.channels import Adapter, Outgoing, Result
from digests.composing.redaction import without_content
from digests.providers.registry import LoadedProvider, adapter_for, adapters
from digests.sending.admission import Ticket
from digests.sending.answers import prolong_ticket, release_connections
from digests.sending.attempts import lease_from, prolong_attempt
from messages_project.core.queue.work import describe

# While other work goes on, or a provider's next turn is awaited, a connection stays open for this long.
KEPT_OPEN_SECONDS = 4


class Call(NamedTuple):
    outgoing: Outgoing
    ticket: Ticket | None  # None on a channel that has no providers.


def make_call(call: Call, adapter: Adapter | None, *, clock: Callable[[], datetime]) -> Result:
    outgoing = replace(call.outgoing, keep_alive=partial(_keep_alive, call, clock))
    if call.ticket and not adapter:
        result = send_through_provider(call.ticket.provider, outgoing)
    else:
        result = _send_once(adapter or adapter_for(outgoing.digest.channel), outgoing)
    if not outgoing.render.sensitive:
        return result
    detail = without_content(result.detail, outgoing.render)
    return replace(result, detail=detail, cause=without_content(result.cause, outgoing.render))


def send_through_provider(provider: LoadedProvider, outgoing: Outgoing) -> Result:
    with ExitStack() as stack:
        try:
            result = _send_once(stack.enter_context(adapters.lend(provider)), outgoing)
        except Exception as error:
            result = Result.unreachable(describe(error), "The provider's settings cannot be used.")
    return replace(result, detail=provider.without_secrets(result.detail), cause=provider.without_secrets(result.cause))


def _send_once(adapter: Adapter, outgoing: Outgoing) -> Result:
    try:
        return adapter.send(outgoing)
    except Exception as error:
        return Result.unknown(describe(error))


def _keep_alive(call: Call, clock: Callable[[], datetime]) -> None:
    """If the database does not answer, the call goes on, and its lease may end."""
    digest, now = call.outgoing.digest, clock()
    with suppress(DatabaseError):
        prolong_attempt(digest, until := lease_from(now, digest))
        if call.ticket:
            prolong_ticket(call.ticket, digest, until, now=now)


def close_idle_adapters(
    channel: str, given: Adapter | None, *, had_work: bool, is_waiting: bool, now: datetime
) -> None:
    release_connections(adapters.close_idle(channel, KEPT_OPEN_SECONDS if had_work or is_waiting else 0), now=now)
    record = CHANNELS[channel]
    is_on_thread = record.adapter and (settings.MAIL_ADAPTER or not record.has_default_provider)
    if not had_work and (given or is_on_thread):
        (given or adapter_for(channel)).close()
