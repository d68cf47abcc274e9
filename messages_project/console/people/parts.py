"""Finds rows by any part of their text, through a `trigram_index`, at a cost that does not grow with the table.

Such an index is quick only for rare keys, since it reads all the rows of each key that it is given. So a few pages of
the table are read first. A common text is found there often enough, and otherwise they show which keys are rare.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Model

from messages_project.core.database.sql import fetch

SAMPLED_PAGES = 16
# A key that more than this share of the rows has costs more to read than it saves, unless the rarest has a good part
# as many: alone, that one would leave too many rows to compare.
RARE, GOOD_PART = 0.05, 0.2
# How many keys are given to the index, and how many of its rows are compared: at first, and if those were too few.
MOST_KEYS, MOST_COMPARED = (6, 16), (1000, 10_000)

_SAMPLE = """
    SELECT id, tenant_id, {text} FROM {table}
    TABLESAMPLE SYSTEM (least(100, 100.0 * %(pages)s * 8192 / (pg_relation_size('{table}') + 1))) REPEATABLE (0)
"""
# Planned apart, or the limit would tempt the planner to scan the table. Its last row says that there were more.
_INDEXED = """
    WITH candidate AS MATERIALIZED (
        SELECT id, tenant_id, {text} AS text FROM {table}
        WHERE trigram_keys(tenant_id, {text}) @> %(keys)s::integer[] {in_tenants}
    )
    SELECT CASE WHEN place <= %(compared)s THEN id END, text
    FROM (SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS place FROM candidate LIMIT %(compared)s + 1) read
    WHERE place > %(compared)s OR tenant_id = ANY(%(tenants)s::bigint[]) AND text LIKE ALL(%(patterns)s::text[])
    LIMIT %(most)s + 1
"""
_IN_TENANTS = "AND trigram_keys(tenant_id, {text}) && %(tenant_keys)s::integer[]"


class Texts(NamedTuple):
    by_id: dict[int, str]
    has_more: bool = False


def _pattern(part: str) -> str:
    return "%" + part.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"


def _trigrams(parts: Sequence[str]) -> set[bytes]:
    return {each[at : at + 3] for each in map(str.encode, parts) for at in range(len(each) - 2)}


def with_parts(model: type[Model], text: str, parts: Sequence[str], tenants: Collection[int], *, most: int) -> Texts:
    """Up to `most` rows whose `text` has all the parts. Unless one is three bytes long, there are none."""
    if not (trigrams := _trigrams(parts)):
        return Texts({})
    names, ours = {"table": model._meta.db_table, "text": text}, set(tenants)
    sample = fetch(_SAMPLE.format(**names), pages=SAMPLED_PAGES)
    found = {pk: text for pk, tenant, text in sample if tenant in ours and all(map(text.__contains__, parts))}

    sampled = "\n".join(text for *_, text in sample).encode()
    counts = {each: sampled.count(each) for each in sorted(trigrams)}
    rarest = sorted(counts, key=counts.__getitem__)
    rare = [each for each in rarest if counts[each] <= max(RARE * len(sample), counts[rarest[0]] / GOOD_PART)]
    are_most_ours = sum(tenant in ours for _, tenant, _ in sample) > len(sample) / 2
    statement = _INDEXED.format(**names, in_tenants="" if are_most_ours else _IN_TENANTS.format(**names))
    values = {"tenants": list(ours), "tenant_keys": [-each for each in ours], "patterns": list(map(_pattern, parts))}

    for keys, most_keys, compared in zip((rare, rarest), MOST_KEYS, MOST_COMPARED, strict=True):
        if len(found) > most:
            break
        numbers = [int.from_bytes(each) for each in keys[:most_keys]]
        rows = dict(fetch(statement, keys=numbers, compared=max(compared, 2 * most), most=most, **values))
        is_whole = rows.pop(None, None) is None
        found |= rows
        if is_whole and len(found) <= most:
            return Texts(found)
    return Texts(dict(sorted(found.items())[-most:]), has_more=True)
