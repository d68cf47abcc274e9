"""Pages of a list of millions: a bounded count, and a tenant's newest rows however many newer ones others have.

Left to itself, PostgreSQL reads a table from its end until it has a page of the tenant's rows, which may be all of it.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.db.models import Model, QuerySet

from messages_project.core.database.sql import fetch, is_among

# How far a list counts beyond the start of the page that is shown.
COUNTED_AHEAD = 500
# For each row that is wanted, how many are looked at before another way is tried.
LOOKED_AT = 4
# An operator of more has too many to read each one's newest rows.
MOST_TENANTS = 20

# With `=`, PostgreSQL would drop the tenant from the order, and could then choose the primary key's index.
_NEWEST = """
    SELECT id FROM {table} WHERE tenant_id BETWEEN tenant AND tenant ORDER BY tenant_id DESC, id DESC LIMIT %(looked_at)s
"""
_THROUGH = """
    SELECT found.* FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
        SELECT own.* FROM ({parents}) parent, LATERAL (
            SELECT {key} FROM {table} WHERE {column} = parent.id {order} LIMIT %(most)s
        ) own LIMIT %(most)s
    ) found
"""
_MOST_PARENTS = (
    "SELECT max((SELECT count(*) FROM ({parents}) parent)) FROM unnest(%(tenants)s::bigint[]) tenant"
)


class QuickPaginator(Paginator[Any]):
    """Stops counting at `most`."""

    def __init__(self, *args: Any, most: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.most = most

    @cached_property
    def _counted(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.most + 1].count())

    @cached_property
    def count(self) -> int:
        return min(self._counted, self.most)

    @property
    def has_more(self) -> bool:
        return self._counted > self.most


class Through(NamedTuple):
    """Leads from a tenant's newest rows of a table that has an index on (tenant, id), to the rows of a list."""

    relation: str = ""  # From the listed row to that one. With none, they are the same.
    order: str = ""  # For one that has very many rows: the next column of their index.
    reaches_all: bool = True

    def _parents(self, model: type[Model]) -> str:
        parent: Any = model._meta.get_field(self.relation).related_model if self.relation else model
        return _NEWEST.format(table=parent._meta.db_table)

    def ids(self, model: type[Model], tenants: list[int], most: int) -> list[int]:
        meta: Any = model._meta
        statement = _THROUGH.format(
            parents=self._parents(model),
            key=meta.pk.column,
            table=meta.db_table,
            column=(meta.get_field(self.relation) if self.relation else meta.pk).column,
            order=self.order and f"ORDER BY {self.order} DESC",
        )
        return [pk for (pk,) in fetch(statement, tenants=tenants, most=most, looked_at=LOOKED_AT * most)]

    def is_exhausted(self, model: type[Model], tenants: list[int], most: int) -> bool:
        statement = _MOST_PARENTS.format(parents=self._parents(model))
        return self.reaches_all and fetch(statement, tenants=tenants, looked_at=LOOKED_AT * most) < [(LOOKED_AT * most,)]


def newest(rows: QuerySet[Any], tenants: Collection[int], ways: Sequence[Through], most: int) -> QuerySet[Any]:
    """`rows` are all those of these tenants. Narrows them to about the newest `most`, if that can be done cheaply."""
    model, keys = rows.model, list(tenants)
    if not ways or not 0 < len(keys) <= MOST_TENANTS:
        return rows
    by_age = model._default_manager.order_by("-pk").values_list("pk", flat=True)
    if not (edge := list(by_age[LOOKED_AT * most :][:1])):
        return rows
    ids = set(rows.filter(pk__gt=edge[0]).order_by("-pk").values_list("pk", flat=True)[:most])
    if len(ids) < most:
        ids.update(*(way.ids(model, keys, most) for way in ways))
    if len(ids) < most and not all(way.is_exhausted(model, keys, most) for way in ways):
        return rows
    return rows.filter(is_among(model, model._meta.pk.column, sorted(ids)[-most:])) if ids else rows.none()
