from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request

from messages_project.core import clock
from messages_project.core.problems import NotFound, Problem
from messages_project.core.web.api import ProblemDocument, PublisherView, operation
from messages_project.core.web.callers import tenant_party
from messages_project.core.web.rendering import problem_response
from publications import contract
from publications.acceptance.accepting import Accepted, accept
from publications.acceptance.access import access_broadcast, access_files, access_publication, is_enrolled
from publications.acceptance.http_binding import BATCH, STRUCTURED, read_submission
from publications.content.files import storage
from publications.delivery.retraction import retract
from publications.receipts import deliveries_of, outcomes_of, read_receipt
from publications.schemas import (
    BatchResult,
    BatchResults,
    FileView,
    Identity,
    Outcomes,
    ReceiptOrResults,
    ReceiptView,
)


def _events_in_openapi(name: str) -> dict[str, Any]:
    event = {"$ref": f"#/components/schemas/{name}"}
    return {
        "request": {STRUCTURED: event, "application/json": event, BATCH: {"type": "array", "items": event}},
        "responses": {202: ReceiptView, 200: ReceiptOrResults},
    }


def _result(result: Accepted | Problem) -> BatchResult:
    if isinstance(result, Problem):
        return BatchResult(status=result.status, problem=ProblemDocument.model_validate(result.document()))
    return BatchResult(status=202 if result.is_new else 200, receipt=result.receipt)


class _Accepting(PublisherView):
    def accept(self, request: Request, *, broadcast: bool) -> ReceiptView | BatchResults:
        submission = read_submission(request)
        results = accept(self.caller, submission.events, now=clock.now(), broadcast=broadcast)
        if submission.is_batch:
            return BatchResults(results=list(map(_result, results)))
        [result] = results
        if isinstance(result, Problem):
            raise result
        self.success_status = 202 if result.is_new else 200
        return result.receipt


class Publications(_Accepting):
    @operation("publish", **_events_in_openapi("Publication"))
    def post(self, request: Request) -> ReceiptView | BatchResults:
        """Publish one event, or a batch of up to 100

        202 means newly accepted, and 200 a replay. A batch answers 200 with a result for each event.
        In binary mode the attributes are `ce-` headers, and the body is `data`.
        If another transaction is still writing the same source and id after 1 s, the whole request gets 503.
        Send it again after `Retry-After`.
        """
        return self.accept(request, broadcast=False)


class Receipts(PublisherView):
    @operation("getReceipt")
    def get(self, request: Request, query: Identity) -> ReceiptView:
        """Read a publication's acceptance and the progress of its delivery"""
        return read_receipt(access_publication(self.caller, query, "receipt").pk)


class PublicationOutcomes(PublisherView):
    @operation("getOutcomes")
    def get(self, request: Request, query: Identity) -> Outcomes:
        """Count a publication's people by channel and outcome"""
        return outcomes_of(deliveries_of(access_publication(self.caller, query, "receipt")))


class Retraction(PublisherView):
    @operation("retract")
    def post(self, request: Request, query: Identity) -> ReceiptView:
        """Retract a publication of yours"""
        publication = access_publication(self.caller, query, "retract")
        retract(publication.pk, now=clock.now())
        sees_delivery = is_enrolled(self.caller, "receipt", query.source, publication.tenant_id)
        return read_receipt(publication.pk, with_delivery=sees_delivery)


class Broadcasts(_Accepting):
    @operation("broadcast", **_events_in_openapi("Broadcast"))
    def post(self, request: Request) -> ReceiptView | BatchResults:
        """Publish one event to many tenants"""
        return self.accept(request, broadcast=True)


class BroadcastReceipt(PublisherView):
    @operation("getBroadcastReceipt")
    def get(self, request: Request, query: Identity) -> ReceiptView:
        """Read a broadcast's acceptance and its progress in each tenant"""
        return read_receipt(access_broadcast(self.caller, query, "receipt").pk)


class BroadcastOutcomes(PublisherView):
    @operation("getBroadcastOutcomes")
    def get(self, request: Request, query: Identity) -> Outcomes:
        """Count a broadcast's people by channel and outcome, in all its tenants together"""
        return outcomes_of(deliveries_of(access_broadcast(self.caller, query, "receipt")))


class BroadcastRetraction(PublisherView):
    @operation("retractBroadcast")
    def post(self, request: Request, query: Identity) -> ReceiptView:
        """Retract a broadcast of yours, in every tenant"""
        publication = access_broadcast(self.caller, query, "retract")
        retract(publication.pk, now=clock.now())
        return read_receipt(publication.pk)


class Files(PublisherView):
    def check_permissions(self, request: Request) -> None:
        self.tenant_id = access_files(self.caller, self.kwargs["tenant"])

    def parties(self) -> tuple[str, ...]:
        return self.caller.party, tenant_party(self.tenant_id)

    @operation("putFile", statuses=(201, 200), request={"application/octet-stream": OpenApiTypes.BINARY})
    def put(self, request: Request, tenant: str, sha256: str) -> FileView:
        """Store a file of up to 7 MiB, for your events in this tenant to attach

        The body is the file's bytes, and the path ends in their SHA-256. 201 means newly stored, and 200 a repeat.
        A file that no event names is kept for a week after it was last put.
        """
        is_new = storage.put(self.tenant_id, self.caller.id, sha256, request.body, now=clock.now())
        self.success_status = 201 if is_new else 200
        return FileView(sha256=sha256, size=len(request.body))


@require_safe
def list_contracts(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"items": list(contract.contracts()), "next": None})


@require_safe
def serve_contract(request: HttpRequest, name: str) -> HttpResponse:
    try:
        return HttpResponse(contract.contract_named(name), content_type="application/json")
    except NotFound as problem:
        return problem_response(problem)
