"""SCIM 2.0 over HTTP (RFC 7644)."""

from datetime import timedelta
from types import ModuleType
from typing import Any

import scim2_models as scim
from django.http import HttpResponse
from pydantic_core import to_json
from rest_framework.request import Request

from audiences.models import ScimResource
from audiences.scim import groups, queries, service, users
from audiences.scim.queries import GROUPS, USERS, Document, ResourceKind
from audiences.scim.resources import LONGEST_FILTER, FullUser, Group, bound, parse, standard_filter
from audiences.scim.storage import access_resource, bounded
from audiences.scim.user_details import attributes
from audiences.views import TenantAPIView
from messages_project.core import clock
from messages_project.core.database.sql import execute, snapshot
from messages_project.core.problems import Invalid, Malformed, NotFound, Problem
from messages_project.core.queue.work import storable
from messages_project.core.web.api import json_body
from messages_project.core.web.rendering import as_problem

SCIM_JSON = "application/scim+json"
CONTACT_PRECISION = timedelta(seconds=10)

# A read never waits for the directory's lock only to say that it happened.
_RECORD_CONTACT = """
    UPDATE audiences_directory SET pushed_at = %(now)s WHERE tenant_id = (
        SELECT tenant_id FROM audiences_directory
        WHERE tenant_id = %(tenant)s AND (pushed_at IS NULL OR pushed_at < %(lately)s)
        FOR NO KEY UPDATE SKIP LOCKED
    )
"""


def answer(document: Document, status: int = 200, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(to_json(document), status=status, content_type=SCIM_JSON, headers=headers)


def error_response(error: Problem | scim.SCIMException) -> HttpResponse:
    if isinstance(error, Malformed | Invalid):
        refusal = scim.InvalidSyntaxException if isinstance(error, Malformed) else scim.InvalidValueException
        error = refusal(detail=error.detail)
    document = {"schemas": [str(scim.Error.__schema__)], "status": str(error.status), "detail": storable(str(error))}
    if isinstance(error, Problem):
        return answer(document, error.status, dict(error.headers))
    return answer(document | ({"scimType": error.scim_type} if error.scim_type else {}), error.status)


class ScimView(TenantAPIView):
    grant = "directory"
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        now = clock.now()
        execute(_RECORD_CONTACT, tenant=self.tenant.pk, now=now, lately=now - CONTACT_PRECISION)

    def handle_exception(self, exc: Exception) -> Any:
        if refusal := exc if isinstance(exc, scim.SCIMException) else as_problem(exc):
            return error_response(refusal)
        raise exc

    @property
    def query(self) -> Document:
        return {name: value for name, value in self.request.query_params.items() if value}

    def search(self, given: Any, *kinds: ResourceKind) -> HttpResponse:
        if len(str(attributes(bounded(given)).get("filter"))) > LONGEST_FILTER:
            raise scim.InvalidFilterException(detail=f"A filter has at most {LONGEST_FILTER} characters. Shorten it.")
        if isinstance(text := attributes(given).get("filter"), str):
            given = {name: standard_filter(text) if name.lower() == "filter" else given[name] for name in given}
        model: Any = kinds[0].model if len(kinds) == 1 else FullUser | Group
        request = parse(bound(scim.SearchRequest, model), given, scim.Context.SEARCH_REQUEST)
        with snapshot():
            return answer(queries.search(self.tenant, kinds, request))


class ResourceView(ScimView):
    """Its route says which kind of resource it serves."""

    kind: ResourceKind = USERS

    @property
    def writer(self) -> ModuleType:
        return users if self.kind is USERS else groups

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # Read before any write, so that a refusal has changed nothing.
        self.wanted = parse(bound(scim.ResponseParameters, self.kind.model), self.query)

    def show(self, row: ScimResource, status: int = 200) -> HttpResponse:
        [document] = self.kind.show(self.tenant, [row], self.wanted)
        return answer(document, status, {"Location": self.kind.location(self.tenant, row)})


class Collection(ResourceView):
    def get(self, request: Request) -> HttpResponse:
        return self.search(self.query, self.kind)

    def post(self, request: Request) -> HttpResponse:
        return self.show(self.writer.create(self.tenant, json_body(request), now=clock.now()), 201)


class CollectionSearch(ResourceView):
    def post(self, request: Request) -> HttpResponse:
        return self.search(json_body(request), self.kind)


class SingleResource(ResourceView):
    def get(self, request: Request, scim_id: str) -> HttpResponse:
        return self.show(access_resource(self.kind.rows(self.tenant), scim_id))

    def put(self, request: Request, scim_id: str) -> HttpResponse:
        return self.show(self.writer.replace(self.tenant, scim_id, json_body(request), now=clock.now()))

    def patch(self, request: Request, scim_id: str) -> HttpResponse:
        row = self.writer.patch(self.tenant, scim_id, json_body(request), now=clock.now())
        # A group may be huge, so it is shown only on request.
        if self.kind is GROUPS and not (self.wanted.attributes or self.wanted.excluded_attributes):
            return HttpResponse(status=204, content_type=SCIM_JSON)
        return self.show(row)

    def delete(self, request: Request, scim_id: str) -> HttpResponse:
        self.writer.delete(self.tenant, scim_id, now=clock.now())
        return HttpResponse(status=204, content_type=SCIM_JSON)


class Root(ScimView):
    def get(self, request: Request) -> HttpResponse:
        return self.search(self.query, USERS, GROUPS)


class RootSearch(ScimView):
    def post(self, request: Request) -> HttpResponse:
        return self.search(json_body(request), USERS, GROUPS)


class Discovery(ScimView):
    def get(self, request: Request, resource_type: str, name: str = "") -> HttpResponse:
        if "filter" in self.query:
            raise scim.ForbiddenException(detail="The discovery endpoints take no filter. Leave it out.")
        if resource_type == "ServiceProviderConfig":
            return answer(self._located(service.CONFIGURATION, resource_type, resource_type))
        documents = {
            document["id"].lower(): self._located(document, resource_type, f"{resource_type}s/{document['id']}")
            for document in service.catalogue(resource_type)
        }
        if not name:
            return answer(queries.listing(list(documents.values()), total=len(documents)))
        if name.lower() not in documents:
            raise NotFound(f"There is no such {resource_type}. /{resource_type}s lists them.")
        return answer(documents[name.lower()])

    def _located(self, document: Document, resource_type: str, path: str) -> Document:
        meta = {"resourceType": resource_type, "location": f"{queries.base_url(self.tenant)}/{path}"}
        return document | {"meta": meta}


class UnknownEndpoint(ScimView):
    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs["path"].strip("/") in ("Bulk", "Me"):
            raise scim.NotImplementedException(detail="/Bulk and /Me are not served. Use /Users and /Groups.")
        raise NotFound("There is no such endpoint. /ResourceTypes lists them.")
