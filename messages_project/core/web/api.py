"""The base of every API view. A handler's annotations drive its validation and its OpenAPI entry."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, get_args, get_origin, get_type_hints

from django.http import HttpRequest, HttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from pydantic import BaseModel, ConfigDict, Field
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from messages_project.core import problems, strict_json
from messages_project.core.audit_log.recording import acting
from messages_project.core.problems import Invalid, UnsupportedMediaType
from messages_project.core.validation import M, Shape, validate
from messages_project.core.web import openapi as _registers_model_descriptions  # noqa: F401
from messages_project.core.web.callers import STRANGER, PersonCaller, PublisherCaller, Sender
from messages_project.core.web.rendering import PROBLEM_JSON

API_PREFIX = "api/messages/v1/"
API_PATHS = ("/api/", "/scim/")
Handler = Callable[..., Any]


class FieldFault(BaseModel):
    pointer: str
    detail: str


def _problem_types() -> list[Any]:
    kinds = (kind for _, kind in inspect.getmembers(problems, inspect.isclass) if issubclass(kind, problems.Problem))
    return sorted({f"urn:messages:problem:{kind.code}" for kind in kinds})


def _describe_occasional_members(schema: dict[str, Any]) -> None:
    state = {"type": "string", "description": "Only in `illegal-transition`."}
    schema["properties"] |= {"from": state, "to": state, "allowed": state | {"type": "array", "items": state}}
    schema["required"] = [name for name in schema["required"] if name != "errors"]


class ProblemDocument(BaseModel):
    model_config = ConfigDict(json_schema_extra=_describe_occasional_members)

    type: str = Field(
        description="More may be added: treat an unknown one by its status.",
        json_schema_extra={"x-extensible-enum": _problem_types()},
    )
    title: str
    status: int
    detail: str
    errors: list[FieldFault] | None = None


class ApiView(APIView):
    success_status = 200

    def identify(self, request: HttpRequest, **kwargs: Any) -> Sender:
        """Makes the view's checks of its caller, and neither runs it nor counts a request."""
        self.setup(request, **kwargs)
        self.request = self.initialize_request(request)
        self.check_permissions(self.request)
        return STRANGER if self.request.auth is None else Sender(self.parties())

    def parties(self) -> tuple[str, ...]:
        """Whose share of the web threads this request takes."""
        caller: object = self.request.auth
        return (caller.party if isinstance(caller, PublisherCaller | PersonCaller) else self.request.path,)


class PublisherView(ApiView):
    @property
    def caller(self) -> PublisherCaller:
        caller: object = self.request.auth
        assert isinstance(caller, PublisherCaller)
        return caller

    def perform_authentication(self, request: Request) -> None:
        self.caller.count_request()


class ManagingView(PublisherView):
    """What it changes is in the audit log."""

    @property
    def actor(self) -> str:
        return f"publisher {self.caller.name}"

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as self._acting:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self._acting.enter_context(acting(self.actor, "api"))


def media_type(request: Request) -> str:
    return request.content_type.partition(";")[0].strip().lower()


def require_json(request: Request) -> None:
    declared = media_type(request)
    if declared not in ("", "application/json") and not declared.endswith("+json"):
        raise UnsupportedMediaType("Send JSON, with the header `Content-Type: application/json`.")


def json_body(request: Request) -> Any:
    require_json(request)
    return strict_json.parse(request.body)


@functools.cache
def _repeatable(shape: type[BaseModel]) -> set[str]:
    """Its parameters that are optional lists."""
    fields = shape.model_fields.items()
    return {name for name, field in fields for option in get_args(field.annotation) if get_origin(option) is list}


def _read_query(request: Request, shape: type[M]) -> M:
    # An empty parameter means none, but not where that would turn the look-up of one person into a list of all.
    may_be_empty = shape.model_fields.keys() - {"email", "person"}
    given: dict[str, object] = {}
    for name, values in request.query_params.lists():
        if name in _repeatable(shape):
            if some := list(filter(None, values)):
                given[name] = some
        elif len(values) > 1:
            raise Invalid.at(name, detail="Give this parameter once.")
        elif values[0] or name not in may_be_empty:
            given[name] = values[0]
    return validate(shape, given, from_query=True)


def _never_null(member: dict[str, Any]) -> dict[str, Any]:
    """An optional parameter is left out."""
    ways = [way for way in member.get("anyOf", [member]) if way.get("type") != "null"]
    return ways[0] if len(ways) == 1 else {"anyOf": ways}


def _parameters(shape: type[BaseModel]) -> list[OpenApiParameter]:
    schema = shape.model_json_schema()
    return [
        OpenApiParameter(
            name,
            _never_null(member),
            required=name in schema.get("required", ()),
            description=member.get("description", ""),
        )
        for name, member in schema["properties"].items()
    ]


def operation(name: str, *, statuses: Sequence[int] = (200,), **openapi: Any) -> Callable[[Handler], Handler]:
    """Validates the handler's `query` and `body` arguments, and answers with the model that it returns.

    The first line of its docstring is the summary in the OpenAPI file, and the rest the description.
    """

    def decorate(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        query_shape, body_shape = hints.get("query", Shape), hints.get("body")
        summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")

        @functools.wraps(handler)
        def handle(view: ApiView, request: Request, **arguments: Any) -> HttpResponse:
            query = _read_query(request, query_shape)
            if "query" in hints:
                arguments["query"] = query
            if body_shape:
                arguments["body"] = validate(body_shape, json_body(request))
            answer = handler(view, request, **arguments)
            return answer if isinstance(answer, HttpResponse) else Response(answer, status=view.success_status)

        responses = dict.fromkeys(statuses, hints["return"]) | openapi.pop("responses", {})
        responses["default", PROBLEM_JSON] = OpenApiResponse(ProblemDocument, "A refusal, and how to mend it.")
        request = {"application/json": body_shape} if body_shape else None
        entry = {"request": request, "parameters": _parameters(query_shape), **openapi}
        describe = extend_schema(
            operation_id=name, summary=summary, description=description, responses=responses, **entry
        )
        return describe(handle)

    return decorate
