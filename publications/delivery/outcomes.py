"""Counts the people with each outcome, in three statements however many deliveries there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from messages_project.core.database.sql import fetch
from publications.delivery.sinks import Counted, sinks
from publications.models import Delivery

Counts = dict[str, Counter[str]]

# Relies on skips_of_batch and one_total_each.
_SKIPPED_OR_PRUNED = """
        SELECT delivery_id, channel, reason, sum(cardinality(people)) FROM publications_skipped
        WHERE delivery_id = ANY(%(ids)s::bigint[]) GROUP BY delivery_id, channel, reason
    UNION ALL
        SELECT delivery_id, channel, outcome, people FROM publications_prunedtotal
        WHERE delivery_id = ANY(%(ids)s::bigint[])
"""


def counts_of(deliveries: Iterable[Delivery]) -> Iterator[Counted]:
    """Joins the caller's transaction. One delivery, channel and outcome may come in several parts."""
    by_id = {delivery.pk: delivery for delivery in deliveries}
    yield from map(Counted._make, fetch(_SKIPPED_OR_PRUNED, ids=list(by_id)))
    for sink in sinks():
        yield from sink.outcomes(by_id)


def count_outcomes(deliveries: Iterable[Delivery]) -> Counts:
    """Joins the caller's transaction. Their sums, by channel and outcome. A channel with nobody is left out."""
    counts: Counts = defaultdict(Counter)
    for _, channel, outcome, people in counts_of(deliveries):
        counts[channel][outcome] += people
    return dict(counts)
