"""Decides the fate of messages from the broker: each is accepted, or has its refusal recorded."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django import db

from messages_project.core import strict_json
from messages_project.core.caching import briefly_cached
from messages_project.core.problems import Forbidden, Problem, Unauthenticated
from messages_project.core.web.callers import PublisherCaller
from publications.acceptance.accepting import Accepted, accept
from publications.acceptance.authentication import caller_for
from publications.acceptance.templating import Postponed
from publications.events import check_size
from publications.ingress.refusals import record_refusal
from publications.models import Publisher

logger = logging.getLogger(__name__)


@briefly_cached
def _caller(sender: str) -> PublisherCaller:
    if not sender:
        raise Unauthenticated("The message has no sender. Set its `user_id` property to your RabbitMQ user.")
    if publisher := Publisher.objects.filter(active=True, broker_user=sender).first():
        return caller_for(publisher)
    raise Forbidden(f"No active publisher has the `broker_user` {sender}. Add it to one in the set-up file.")


def take_in(sender: str, bodies: Sequence[bytes], *, now: datetime) -> list[bool]:
    """Owns its transactions, which have committed when this returns. Says which bodies were accepted.

    If their templates are slow, it answers for only the first ones. Give it the others again.
    Raises only while the database cannot do its part, and may then be called again.
    """
    caller = None
    try:
        caller = _caller(sender)
    except Problem as problem:
        problems = dict.fromkeys(range(len(bodies)), problem)
    else:
        problems = _accept_bodies(caller, bodies, now)
    decided = min((place for place, each in problems.items() if isinstance(each, Postponed)), default=len(bodies))
    for place in sorted(problems.keys() & range(decided)):
        record_refusal(sender, caller, bodies[place], problems[place], now=now)
    return [place not in problems for place in range(decided)]


def _accept_bodies(caller: PublisherCaller, bodies: Sequence[bytes], now: datetime) -> dict[int, Problem]:
    values, problems = {}, {}
    for place, body in enumerate(bodies):
        try:
            check_size(len(body))
            values[place] = strict_json.parse_unchecked(body)
        except Problem as problem:
            problems[place] = problem
    results = zip(values, _accept_isolating_faults(caller, list(values.values()), now), strict=True)
    return problems | {place: result for place, result in results if isinstance(result, Problem)}


def _accept_isolating_faults(caller: PublisherCaller, values: list[Any], now: datetime) -> list[Accepted | Problem]:
    try:
        return accept(caller, values, now=now)
    except Exception as error:
        if isinstance(error, db.Error) and not isinstance(error, db.DataError | db.IntegrityError):
            raise  # No event is to blame.
        if len(values) > 1:
            return [result for value in values for result in _accept_isolating_faults(caller, [value], now)]
        logger.exception("An event from %s could not be handled, and goes to the dead letters", caller.name)
        return [Problem("Messages failed on this event, and its log says why. It is safe to send it again.")]
