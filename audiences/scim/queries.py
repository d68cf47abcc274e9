"""Pushed users and groups, as SCIM shows them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import scim2_models as scim
from django.conf import settings
from django.db.models import QuerySet
from scim2_models import Context

from audiences.models import Membership, ScimGroup, ScimResource, ScimUser, Tenant
from audiences.scim.filters import matching
from audiences.scim.resources import FullUser, Group, Model, parse
from audiences.scim.storage import pushed_groups, pushed_users

PAGE_SIZE = 100
LARGEST_PAGE = 1000

Document = dict[str, Any]
Related = dict[int, list[Document]]


def base_url(tenant: Tenant) -> str:
    return f"{settings.BASE_URL}/scim/v2/{tenant.key}"


def _references(rows: QuerySet[Membership, Any], endpoint: str, type_name: str) -> Related:
    related = defaultdict(list)
    for owner, scim_id, name in rows:
        reference = {"value": scim_id, "$ref": f"{endpoint}/{scim_id}", "type": type_name}
        related[owner].append(reference | ({"display": name} if name else {}))
    return related


def _groups_of(tenant: Tenant, users: Sequence[ScimUser]) -> Related:
    rows = Membership.objects.filter(person__scim_user__in=users, group__scim_group__isnull=False).order_by("group")
    columns = rows.values_list("person__scim_user", "group__scim_group__scim_id", "group__name")
    return _references(columns, f"{base_url(tenant)}/Groups", "direct")


def _members_of(tenant: Tenant, groups: Sequence[ScimGroup]) -> Related:
    rows = Membership.objects.filter(
        group__scim_group__in=groups, person__scim_user__source=ScimUser.PUSHED, person__scim_user__deleted=False
    ).order_by("pk")
    columns = rows.values_list("group__scim_group", "person__scim_user__scim_id", "person__name")
    return _references(columns, f"{base_url(tenant)}/Users", "User")


@dataclass(frozen=True)
class ResourceKind:
    name: str
    model: Model
    rows: Callable[[Tenant], QuerySet[Any]]
    # The attribute that is read from memberships, and how.
    relation: str
    related: Callable[[Tenant, Any], Related]

    def location(self, tenant: Tenant, row: ScimResource) -> str:
        return f"{base_url(tenant)}/{self.name}s/{row.scim_id}"

    def show(
        self, tenant: Tenant, rows: Sequence[ScimResource], wanted: scim.ResponseParameters[Any]
    ) -> list[Document]:
        documents = [self._project(tenant, row, wanted) for row in rows]
        # What is left of the sample entry tells which parts of the real ones were asked for, if any.
        samples = [document.pop(self.relation, None) for document in documents]
        if samples and (sample := samples[0]):
            related = self.related(tenant, rows)
            for row, document in zip(rows, documents, strict=True):
                entries = [{name: entry[name] for name in entry if name in sample[0]} for entry in related[row.pk]]
                if any(entries):
                    document[self.relation] = list(filter(None, entries))
        return documents

    def _project(self, tenant: Tenant, row: ScimResource, wanted: scim.ResponseParameters[Any]) -> Document:
        location = self.location(tenant, row)
        meta = scim.Meta(
            resource_type=self.name, created=row.created_at, last_modified=row.modified_at, location=location
        )
        sample = {"value": "-", "$ref": "https://example.org/", "type": "-", "display": "-"}
        resource = parse(self.model, row.document | {"id": row.scim_id, "meta": meta, self.relation: [sample]})
        return resource.model_dump(scim_ctx=Context.RESOURCE_QUERY_RESPONSE, response_parameters=wanted)


USERS = ResourceKind("User", FullUser, pushed_users, "groups", _groups_of)
GROUPS = ResourceKind("Group", Group, pushed_groups, "members", _members_of)


def listing(resources: Sequence[Document], *, total: int, start: int = 1) -> Document:
    return {
        "schemas": [str(scim.ListResponse.__schema__)],
        "totalResults": total,
        "startIndex": start,
        "itemsPerPage": len(resources),
        "Resources": resources,
    }


def search(tenant: Tenant, kinds: Sequence[ResourceKind], request: scim.SearchRequest[Any]) -> Document:
    """In order of creation, so that a new resource never shifts a page."""
    start, size = request.start_index or 1, min(PAGE_SIZE if request.count is None else request.count, LARGEST_PAGE)
    total = 0
    found: list[Document] = []
    for kind in kinds:
        rows = kind.rows(tenant).defer("folded").order_by("pk")
        if request.filter:
            rows = rows.filter(matching(kind.model, request.filter.ast))
        skipped, count = max(start - 1 - total, 0), rows.count()
        if skipped < count:
            found += kind.show(tenant, list(rows[skipped : skipped + size - len(found)]), request)
        total += count
    return listing(found, total=total, start=start)
