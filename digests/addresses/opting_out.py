"""STOP and START. They come from a number to one sender, so they hold in every tenant that uses that sender."""

from datetime import datetime

from django.db import transaction

from audiences.locks import lock_people
from audiences.models import Address
from audiences.routing.channels import SMS
from audiences.suppressions import is_suppressed, stops_from, suppress_addresses
from digests.addresses.book import reached_through
from digests.models import Attempt
from digests.providers.kinds import Reply
from digests.tracking.recording import record_unsubscribes

MOST_REPLIES_REMEMBERED = 10


def _holders(sender: str, number: str) -> list[Address]:
    """Relies on address_in_any_tenant."""
    return reached_through(sender, Address.objects.filter(address=number))


def _stop(sender: str, holders: list[Address], now: datetime) -> None:
    suppress_addresses(holders, f"The number replied STOP to {sender}.", now=now, stopped_sender=sender)


def _unsubscribe(sender: str, holders: list[Address], now: datetime) -> None:
    subscribed = Address.objects.filter(~is_suppressed(), pk__in=[each.pk for each in holders])
    record_unsubscribes(list(subscribed.values_list("person", flat=True)), channel=SMS.name, now=now)
    _stop(sender, holders, now)


def obey_earlier_stop(attempt: Attempt, *, now: datetime) -> None:
    """Joins the caller's transaction. The attempt was refused for a STOP, which a START may have ended since."""
    holders = _holders(attempt.provider, attempt.to)
    if not any(each.restarted_at and each.restarted_at > attempt.started_at for each in holders):
        _unsubscribe(attempt.provider, holders, now)


@transaction.atomic(durable=True)
def obey_reply(sender: str, reply: Reply, *, now: datetime) -> None:
    """Owns its transaction. A repeat changes nothing, even after a later reply."""
    lock_people({each.person_id for each in _holders(sender, reply.address)})
    holders = _holders(sender, reply.address)
    if reply.provider_id and any(reply.provider_id in each.reply_ids for each in holders):
        return
    for each in holders:
        each.reply_ids = [reply.provider_id, *each.reply_ids][:MOST_REPLIES_REMEMBERED]
        each.restarted_at = now if reply.keyword == "start" else None
    Address.objects.bulk_update(holders, ["reply_ids", "restarted_at"])
    if reply.keyword == "start":
        stops_from(reply.address).filter(stopped_sender=sender).delete()
    else:
        _unsubscribe(sender, holders, now)


def inherit_stops(address: Address, *, now: datetime) -> None:
    """For a new address, whose number may have replied STOP while only others had it."""
    for sender in set(stops_from(address.address).values_list("stopped_sender", flat=True)):
        _stop(sender, reached_through(sender, [address]), now)
