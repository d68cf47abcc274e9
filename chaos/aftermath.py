"""Waits for the product to finish its work, and then records what clients can see."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import Any

from chaos.clients.offers import compose, offer
from chaos.clients.readers import Follower
from chaos.history import Attempt, Event, Receipt
from chaos.stage import until
from chaos.world import READERS, World, as_item, as_read
from tests.support.rabbitmq import INGRESS

_UNFINISHED = ("buffering", "closed", "rendered", "deferred", "send_pending")
_FINISHED = ("complete", "retracted")
SETTLE_SECONDS = 900
THREADS = 4
# Published when all else has ended, so that its completion is the last record. Its reader takes only an item.
_LAST = Event("hook-0", ("eve",), 1)


def settle(world: World) -> bool:
    """Whether all that was begun came to an end in time. If not, the checker says what is missing."""
    checks = (_is_delivered, _is_sent, _publish_the_last, _is_delivered, _is_notified, _is_followed)
    ended = [until(partial(check, world), seconds=SETTLE_SECONDS, pause=0.5) for check in checks]
    return all(ended)


def _is_delivered(world: World) -> bool:
    history = world.history
    is_drained = not world.stage.broker.look_at(INGRESS).message_count
    finished = {event for event, receipt in history.receipts.items() if receipt.state in _FINISHED}
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(partial(_read_receipt, world), history.events.keys() - finished))
    told = {offer.event for offer in history.offers if offer.answer != "unknown"}
    is_finished = all(receipt.state in _FINISHED for receipt in history.receipts.values())
    return is_drained and is_finished and told <= history.receipts.keys()


def _read_receipt(world: World, event: str) -> None:
    answer = world.about(event, "GET", "receipt", insist=True)
    if answer and answer.is_success:
        receipt = answer.json()
        world.history.receipts[event] = Receipt(receipt["acceptance"]["receipt_id"], receipt["delivery"]["state"])
        if world.history.events[event].amends and receipt["delivery"]["state"] == "complete":
            world.history.held.setdefault(event, time.time())


def _is_sent(world: World) -> bool:
    """The states are in the order that a digest takes, so none slips between two questions."""
    return not any(any(world.operator.listing(f"/tenants/{world.tenant}/digests", state=each)) for each in _UNFINISHED)


def _is_notified(world: World) -> bool:
    history = world.history
    owed = {(event, True) for event in history.receipts}
    owed |= {(offer.event, False) for offer in history.offers if offer.altered and offer.answer == "queued"}
    return owed <= {(each.event, bool(each.receipt_id)) for each in history.notifications}


def _publish_the_last(world: World) -> bool:
    return offer(world, compose(world, _LAST, audience={"people": _LAST.people}), "rest") != "unknown"


def _is_followed(world: World) -> bool:
    history = world.history
    pushed = ([record for batch in batches for record in batch.records] for batches in history.batches.values())
    return all(any(_LAST.id in record.events for record in records) for records in (history.followed, *pushed))


def observe(world: World) -> None:
    history = world.history
    Follower(world, history.records).read_to_the_end()
    for event, receipt in history.receipts.items():
        if history.events[event].audience > len(READERS):
            outcomes = world.about(event, "GET", "outcomes", insist=True).json()["inbox"]
            reached = sum(outcomes.get(outcome, 0) for outcome in ("unread", "read", "sent"))
            history.receipts[event] = receipt._replace(reached=reached)

    for person, api in world.people.items():
        began = time.time()
        history.inboxes[person] = inbox = [as_item(view) for view in api.listing("/inbox/items")]
        history.reads.append(as_read(person, "list", began, inbox))
        history.unread[person] = api.insist("GET", "/inbox/counts").json()["unread"]

    route = f"/tenants/{world.tenant}/digests"

    def attempts_of(digest: dict[str, Any]) -> tuple[str, list[Attempt]]:
        return digest["send_token"] or digest["id"], [
            Attempt(attempt["to"], datetime.fromisoformat(attempt["started_at"]).timestamp(), attempt["outcome"])
            for attempt in world.operator.insist("GET", f"{route}/{digest['id']}").json()["attempts"]
        ]

    with ThreadPoolExecutor(THREADS) as pool:
        for channel in history.takers:
            history.attempts[channel] = dict(pool.map(attempts_of, world.operator.listing(route, channel=channel)))
