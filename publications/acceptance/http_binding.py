"""The CloudEvents HTTP binding: structured, binary and batch."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from rest_framework.request import Request

from messages_project.core import strict_json
from messages_project.core.problems import Invalid, Malformed, TooLarge
from messages_project.core.web.api import media_type, require_json
from publications.events import check_size

STRUCTURED, BATCH = "application/cloudevents+json", "application/cloudevents-batch+json"
MAX_BATCH = 100
# Any other `ce-` header is an extension, which is ignored.
_ATTRIBUTES = ("specversion", "source", "id", "type", "tenant", "subject", "time", "dataschema")


@dataclass(frozen=True)
class Submission:
    """The events have yet to go through `read_event`."""

    events: list[Any]
    is_batch: bool = False


def _header_value(name: str, value: str) -> str:
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\.)*)"', value):
        value = re.sub(r"\\(.)", r"\1", quoted[1])
    try:
        # WSGI hands over a header's bytes as Latin-1.
        return unquote_to_bytes(value.encode("latin-1")).decode()
    except UnicodeError:
        raise Malformed(f"The header ce-{name} is not UTF-8 once it is percent-decoded.") from None


def _binary(request: Request) -> dict[str, Any]:
    check_size(len(request.body))
    headers = {name: request.META.get(f"HTTP_CE_{name.upper()}") for name in _ATTRIBUTES}
    attributes = {name: _header_value(name, value) for name, value in headers.items() if value is not None}
    return {**attributes, "data": strict_json.parse_unchecked(request.body)}


def read_submission(request: Request) -> Submission:
    require_json(request)
    declared = media_type(request)
    if declared not in (STRUCTURED, BATCH) and "HTTP_CE_SPECVERSION" in request.META:
        return Submission([_binary(request)])

    events = strict_json.parse_unchecked(request.body)
    if declared == STRUCTURED and isinstance(events, list):
        raise Invalid.at(detail=f"An event is a JSON object. Send a batch as {BATCH}.")
    if declared != BATCH and not isinstance(events, list):
        check_size(len(request.body))
        return Submission([events])
    if not isinstance(events, list):
        raise Invalid.at(detail=f"A batch is a JSON array. Send one event as {STRUCTURED}.")
    if len(events) > MAX_BATCH:
        raise TooLarge(f"A batch may hold at most {MAX_BATCH} events. Split it.")
    return Submission(events, is_batch=True)
