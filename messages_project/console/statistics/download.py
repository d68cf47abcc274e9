"""Statistics as a file for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache

from django.http import HttpResponse

from audiences.models import Tenant
from messages_project.explain.statistics.queries import MEASURES, Selection, ordered_totals

# A spreadsheet runs a cell that begins with one of these signs, or with its full-width form. Where its separator is
# the semicolon or the tab, a cell begins after each of those too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")


@lru_cache(maxsize=1000)
def _as_text(text: str) -> str:
    return _FORMULA.sub(r"\1'", text)


def _whose(key: str, name: str) -> list[str]:
    return [_as_text(key), _as_text(name or key)]


def _file(name: str, selection: Selection, keys: list[str], rows: Iterable[list[object]]) -> HttpResponse:
    csv.writer(text := io.StringIO()).writerows([["tenant", "tenant_name", *keys, *MEASURES], *rows])
    headers = {"Content-Disposition": f'attachment; filename="{name}-{selection.first}-{selection.last}.csv"'}
    # Without the byte order mark, Excel does not read it as UTF-8.
    return HttpResponse(text.getvalue().encode("utf-8-sig"), "text/csv; charset=utf-8", headers=headers)


def by_day(selection: Selection, tenant: Tenant | None) -> HttpResponse:
    keys = ["day", "category", "channel"]
    whose = _whose(tenant.key, tenant.name) if tenant else ["", "All tenants"]
    found = ordered_totals(selection, keys)
    rows = ([*whose, day, _as_text(category), *rest] for _, day, category, *rest in found)
    return _file(f"statistics-{tenant.key}" if tenant else "statistics", selection, keys, rows)


def by_tenant(selection: Selection) -> HttpResponse:
    keys = ["category", "channel"]
    tenants = Tenant.objects.filter(pk__in=selection.tenant_ids).values_list("pk", "key", "name")
    whose = {pk: _whose(*names) for pk, *names in tenants}
    found = sorted(ordered_totals(selection, ["tenant_id", *keys]), key=lambda total: whose[total.tenant_id])
    rows = ([*whose[pk], _as_text(category), *rest] for pk, _, category, *rest in found)
    return _file("statistics-by-tenant", selection, keys, rows)
