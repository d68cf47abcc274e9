"""Which token each publisher last used, and when that ends. A request writes only if the token is another one."""

import logging
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import QuerySet
from prometheus_client.core import GaugeMetricFamily, Metric

from audiences.identity.tokens import VerifiedToken
from messages_project.core import clock
from publications.models import Publisher, TokenUse

logger = logging.getLogger(__name__)

# Tokens that take turns cause a few writes, and from then on one in each BETWEEN_WRITES.
BETWEEN_WRITES, WRITES_AT_ONCE = timedelta(seconds=30), 5
# The longest tokens that are taken to be renewed by a program. The extra minute is for rounding.
_RENEWED_BUILT_IN, _RENEWED_OUTSIDE = timedelta(hours=1, minutes=1), timedelta(days=7, minutes=1)
_NOTED = ["token", "made_at", "expires_at", "renews", "busy_until"]


def note_use(publisher: Publisher, verified: VerifiedToken) -> None:
    """`publisher` was loaded with its `token_use`, and is shared by this process's requests."""
    last: TokenUse | None = getattr(publisher, "token_use", None)
    if last and (last.expires_at, last.token_id) == (verified.expires_at, verified.id):
        return
    now = clock.now()
    busy_until = max(last.busy_until if last else now, now) + BETWEEN_WRITES
    if busy_until > now + WRITES_AT_ONCE * BETWEEN_WRITES:
        return
    lifetime = verified.expires_at - (verified.made_at or now)
    publisher.token_use = use = TokenUse(
        token_id=verified.id,
        made_at=verified.made_at,
        expires_at=verified.expires_at,
        renews=lifetime < (_RENEWED_OUTSIDE if verified.issuer else _RENEWED_BUILT_IN),
        busy_until=busy_until,
    )
    try:
        TokenUse.objects.bulk_create([use], update_conflicts=True, update_fields=_NOTED, unique_fields=["publisher"])
    except DatabaseError as error:  # A database that takes no writes can still answer this request's reads.
        logger.warning("The token that %s uses could not be noted: %s", publisher, error)


def last_used() -> QuerySet[TokenUse]:
    return TokenUse.objects.filter(publisher__active=True).select_related("publisher", "token")


def collect(now: datetime) -> Iterable[Metric]:
    meaning = "When the token that a publisher last used ends, or was revoked."
    ends = GaugeMetricFamily("messages_publisher_token_expiry_timestamp_seconds", meaning, labels=["publisher"])
    meaning = "1 if that token is so brief that a program must be renewing it."
    renews = GaugeMetricFamily("messages_publisher_token_renews", meaning, labels=["publisher"])
    for use in last_used().order_by("publisher__name"):
        ends.add_metric([use.publisher.name], use.ends_at.timestamp())
        renews.add_metric([use.publisher.name], use.renews)
    return [ends, renews]
