"""Compares the statistics with a count from the outcomes that the API gives."""

from collections import Counter

from publications.models import Delivery, Publication, Statistic
from publications.receipts import outcomes_of

ITEMS = {"unread", "read", "snoozed", "archived"}
WAITING = {"buffered", "pending"}


def statistics():
    """By (tenant, category, channel, measure), over all days."""
    counts = Counter()
    for row in Statistic.objects.exclude(category="").exclude(tenant_id=Statistic.ALL_TENANTS):
        assert row.count >= 0
        counts[row.tenant_id, row.category, row.channel, row.measure] += row.count
    return +counts


def assert_statistics_equal_outcomes():
    """The workers must have drained. Outcomes do not say how a bounced mail had ended, or what a withdrawn item was."""
    counted, least, everyone = statistics(), Counter(), Counter()
    for pk, *about in Publication.objects.exclude(tenant=None).values_list("pk", "tenant", "type"):
        for channel, outcomes in outcomes_of(Delivery.objects.filter(pk=pk)).model_dump().items():
            for outcome in outcomes.keys() - WAITING:
                everyone[*about, channel] += outcomes[outcome]
                if channel != "inbox" or outcome not in ("retracted", "expired"):
                    named = {"sent": "sent", "failed": "failed", "quarantined": "failed", "bounced": "bounced"}
                    least[*about, channel, "sent" if outcome in ITEMS else named.get(outcome, "skipped")] += outcomes[
                        outcome
                    ]

    ended = Counter()
    for (*key, measure), count in counted.items():
        ended[*key] += count * (measure in ("sent", "failed", "skipped"))
    assert ended == everyone and everyone
    assert least - counted == {}
    assert all(count == least[key] for key, count in counted.items() if key[-1] == "bounced")
