"""How much of what was sent had links that count their clicks, going by today's settings."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from audiences.models import Tenant
from audiences.routing.channels import INBOX
from messages_project.core.database.sql import fetch
from messages_project.explain.statistics.queries import SELECTED, Selection
from publications.models import Statistic

# By category: 1 if it is tracked, else 0. The empty name stands for those that are not listed.
Weights = dict[str, int]

_TRACKED = f"""
    SELECT day, category, channel,
           sum(count * weight) FILTER (WHERE measure = 'sent')::bigint,
           coalesce(sum(count * weight) FILTER (WHERE measure = 'clicked'), 0)::bigint
    FROM publications_statistic,
         LATERAL (SELECT %(weights)s::jsonb -> tenant_id::text AS own) tenant,
         LATERAL (SELECT coalesce(own -> category, own -> '')::int AS weight) weighed
    WHERE {SELECTED} AND channel <> '{INBOX.name}' AND measure IN ('sent', 'clicked')
    GROUP BY GROUPING SETS ((day, channel), (category, channel))
"""


def _weights(tracks: bool, categories: dict[str, dict[str, Any]]) -> Weights:
    weights = {"": int(tracks)}
    for name, category in categories.items():
        own = False if category.get("sensitive") else category.get("track_clicks")
        if own not in (None, tracks):
            weights[name] = int(own)
    return weights


def _less(own: Weights, usual: Weights) -> Weights:
    return {name: own.get(name, own[""]) - usual.get(name, usual[""]) for name in own | usual}


def _by_tenant(tenant_ids: Sequence[int]) -> dict[int, Weights]:
    is_all = Statistic.ALL_TENANTS in tenant_ids
    tenants = Tenant.objects.all() if is_all else Tenant.objects.filter(pk__in=tenant_ids)
    settings = tenants.values_list("pk", "track_clicks", "categories")
    weights = {pk: _weights(tracks, categories) for pk, tracks, categories in settings}
    if not (is_all and weights):
        return weights
    # The sums of all tenants are weighed as most tenants are, so only the rows of those that differ are read.
    [(commonest, _)] = Counter(frozenset(each.items()) for each in weights.values()).most_common(1)
    usual = dict(commonest)
    return {Statistic.ALL_TENANTS: usual} | {pk: _less(own, usual) for pk, own in weights.items()}


def tracked(selection: Selection) -> dict[tuple[Any, Any, str], tuple[int, int]]:
    """What was sent and what was clicked outside the inbox, by (day, None, channel) and (None, category, channel)."""
    weights = {pk: each for pk, each in _by_tenant(selection.tenant_ids).items() if any(each.values())}
    if not weights:
        return {}
    rows = fetch(_TRACKED, **vars(selection) | {"tenant_ids": list(weights), "weights": json.dumps(weights)})
    return {(day, category, channel): (sent, clicked) for day, category, channel, sent, clicked in rows if sent}
