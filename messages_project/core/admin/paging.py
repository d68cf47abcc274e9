"""Pages of a list of millions: a bounded count, and a tenant's newest rows however many newer ones others have.

Left to itself, PostgreSQL reads a table from its end until it has a page of the tenant's rows, which may be all of it.
"""

from functools import cached_property
from typing import Any, NamedTuple, cast

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet

from messages_project.core.database.sql import fetch

# How far a list counts beyond the start of the page that is shown.
COUNTED_AHEAD = 500
# An operator of more has too many to read each one's newest rows.
MOST_TENANTS = 20

# With `=`, PostgreSQL would drop the tenant from the order, and could then choose the primary key's index.
# The empty limit has it plan for a quick start, since the reading stops early.
_THROUGH = """
    SELECT found.id FROM unnest(%(tenants)s::bigint[]) tenant, LATERAL (
        SELECT parent.id AS parent, own.* FROM (
            SELECT {parent_key} AS id FROM {parents} WHERE tenant_id BETWEEN tenant AND tenant
            ORDER BY tenant_id DESC, 1 DESC LIMIT (SELECT NULL::bigint)
        ) parent, LATERAL (
            SELECT {key} AS id, {order} AS place FROM {table} WHERE {column} = parent.id ORDER BY 2 DESC LIMIT %(most)s
        ) own LIMIT %(most)s
    ) found ORDER BY parent DESC, place DESC LIMIT %(most)s
"""


class Listed(NamedTuple):
    ids: list[int]
    # Unless they are in the order of their own age: what they are grouped by.
    grouped_by: str = ""


class QuickPaginator(Paginator[Any]):
    """Stops counting at `most`. Given the ids of the rows in order, it fetches only those of the page."""

    def __init__(self, *args: Any, most: int, listed: Listed | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.most, self.listed = most, listed

    @cached_property
    def _counted(self) -> int:
        rows: Any = self.object_list
        if self.listed:
            return len(self.listed.ids)
        return int(rows.order_by().values("pk")[: self.most + 1].count())

    @cached_property
    def count(self) -> int:
        return min(self._counted, self.most)

    @property
    def has_more(self) -> bool:
        return self._counted > self.most

    def page(self, number: int | str) -> Page[Any]:
        page, rows = super().page(number), cast(QuerySet[Any], self.object_list)
        if self.listed:
            ids = self.listed.ids[max(page.start_index() - 1, 0) : page.end_index()]
            page.object_list = sorted(rows.filter(pk__in=ids), key=lambda row: ids.index(row.pk))
        return page


class Through(NamedTuple):
    """Leads from a tenant's newest rows of a table that has an index on (tenant, id), to the rows of a list."""

    relation: str = ""  # From the listed row to that one. With none, they are the same.
    order: str = ""  # Among those of one: the next column of their index, if it has one.

    def ids(self, model: type[Model], tenants: list[int], most: int) -> list[int]:
        meta: Any = model._meta
        own = meta.get_field(self.relation) if self.relation else meta.pk
        parent = own.target_field if self.relation else own
        statement = _THROUGH.format(
            parents=parent.model._meta.db_table,
            parent_key=parent.column,
            table=meta.db_table,
            key=meta.pk.column,
            column=own.column,
            order=self.order or meta.pk.column,
        )
        return [pk for (pk,) in fetch(statement, tenants=tenants, most=most)]


def ids_near_the_end(rows: QuerySet[Any], looked_at: int, most: int) -> list[int]:
    """Those of `rows` that are among the last of their table, newest first."""
    by_age = rows.model._default_manager.order_by("-pk").values_list("pk", flat=True)
    edge = next(iter(by_age[looked_at : looked_at + 1]), 0)
    return list(rows.filter(pk__gt=edge).order_by("-pk").values_list("pk", flat=True)[:most])
