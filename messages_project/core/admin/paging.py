"""Pages of a list of millions: a bounded count, and a tenant's newest rows however many newer ones others have.

Left to itself, PostgreSQL reads a table from its end until it has a page of the tenant's rows, which may be all of it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

from django.apps import apps
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet

from messages_project.core.database.sql import fetch

# How far a list counts beyond the start of the page that is shown.
COUNTED_AHEAD = 500
# For each row that is wanted, how many are looked at before another way is tried.
LOOKED_AT = 4
# An operator of more has too many to read each one's newest rows.
MOST_TENANTS = 20

# With `=`, PostgreSQL would drop the tenant from the order, and could then choose the primary key's index.
_NEWEST = """
    SELECT {column} AS id FROM {table} WHERE tenant_id BETWEEN tenant AND tenant
    ORDER BY tenant_id DESC, {table}.id DESC LIMIT %(looked_at)s
"""
_THROUGH = """
    SELECT found.* FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
        SELECT own.* FROM ({parents}) parent, LATERAL (
            SELECT {key} FROM {table} WHERE {column} = parent.id {order} LIMIT %(most)s
        ) own LIMIT %(most)s
    ) found
"""
_MOST_PARENTS = "SELECT max((SELECT count(*) FROM ({parents}) parent)) FROM unnest(%(tenants)s::bigint[]) tenant"


class QuickPaginator(Paginator[Any]):
    """Stops counting at `most`. Given the ids of the rows in order, it fetches only those of the page."""

    def __init__(self, *args: Any, most: int, ids: list[int] | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.most, self.ids = most, ids

    @cached_property
    def _counted(self) -> int:
        rows: Any = self.object_list
        if self.ids is not None:
            return len(self.ids)
        return int(rows.order_by().values("pk")[: self.most + 1].count())

    @cached_property
    def count(self) -> int:
        return min(self._counted, self.most)

    @property
    def has_more(self) -> bool:
        return self._counted > self.most

    def page(self, number: int | str) -> Page[Any]:
        page, rows = super().page(number), cast(QuerySet[Any], self.object_list)
        if self.ids is not None:
            page.object_list = rows.filter(pk__in=self.ids[max(page.start_index() - 1, 0) : page.end_index()])
        return page


def _field(name: str) -> Any:
    """Such as `digests.Digest.send_token`, since a list may need a table of a higher app."""
    model, _, field = name.rpartition(".")
    return apps.get_model(model)._meta.get_field(field)


class Through(NamedTuple):
    """Leads from a tenant's newest rows of a table that has an index on (tenant, id), to the rows of a list."""

    relation: str = ""  # From the listed row to that one. With none, they are the same.
    order: str = ""  # For one that has very many rows: the next column of their index.
    reaches_all: bool = True
    # Where no relation leads: the column of that table, and an equal one of a table that shares the list's keys.
    joined: tuple[str, str] | None = None

    def _columns(self, model: type[Model]) -> tuple[Any, Any]:
        """The two that are equal: of that table, and of the one whose keys are the list's."""
        if self.joined:
            return _field(self.joined[0]), _field(self.joined[1])
        own: Any = model._meta.get_field(self.relation) if self.relation else model._meta.pk
        return own.target_field if self.relation else own, own

    def _parents(self, model: type[Model]) -> str:
        column, _ = self._columns(model)
        return _NEWEST.format(table=column.model._meta.db_table, column=column.column)

    def ids(self, model: type[Model], tenants: list[int], most: int) -> list[int]:
        _, column = self._columns(model)
        meta = column.model._meta
        statement = _THROUGH.format(
            parents=self._parents(model),
            key=meta.pk.column,
            table=meta.db_table,
            column=column.column,
            order=self.order and f"ORDER BY {self.order} DESC",
        )
        return [pk for (pk,) in fetch(statement, tenants=tenants, most=most, looked_at=LOOKED_AT * most)]

    def is_exhausted(self, model: type[Model], tenants: list[int], most: int) -> bool:
        statement = _MOST_PARENTS.format(parents=self._parents(model))
        return self.reaches_all and fetch(statement, tenants=tenants, looked_at=LOOKED_AT * most) < [
            (LOOKED_AT * most,)
        ]


def newest_ids(rows: QuerySet[Any], tenants: list[int], ways: Sequence[Through], most: int) -> list[int] | None:
    """Of `rows`, which are all those of these tenants. None if PostgreSQL's own plan is as good."""
    model, ids = rows.model, set[int]()
    if not 0 < len(tenants) <= MOST_TENANTS:
        return None
    if any(way.relation for way in ways):
        # An old row there may have a new one here, so the end of this table is read too.
        by_age = model._default_manager.order_by("-pk").values_list("pk", flat=True)
        if not (edge := list(by_age[LOOKED_AT * most :][:1])):
            return None
        ids.update(rows.filter(pk__gt=edge[0]).order_by("-pk").values_list("pk", flat=True)[:most])
    if len(ids) < most:
        ids.update(*(way.ids(model, tenants, most) for way in ways))
    is_enough = len(ids) >= most or all(way.is_exhausted(model, tenants, most) for way in ways)
    return sorted(ids, reverse=True)[:most] if is_enough else None
