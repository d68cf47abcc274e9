"""Logs as one JSON object a line, with the request's id, and with no token or message content."""

import json
import logging
import re
import secrets
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime

from django.http import HttpRequest
from django.http.response import HttpResponseBase

_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_FIELDS = ("tenant", "source", "id", "publisher", "outcome")
# These paths end in something that signs a person in, unsubscribes them, or downloads a file.
_SECRET_PATHS = re.compile(r"(/inbox/(?:sign-in|unsubscribe|files)/)\S+")


def request_ids(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Middleware. Keeps a proxy's `X-Request-ID` if it is a plain one, and answers with it."""

    def with_id(request: HttpRequest) -> HttpResponseBase:
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        # Not reset afterwards: Django logs a failed request once the middleware has returned.
        _request_id.set(
            request_id := given if re.fullmatch(r"[\w.:-]{1,100}", given, re.ASCII) else secrets.token_hex(8)
        )
        response = get_response(request)
        response["X-Request-ID"] = request_id
        return response

    return with_id


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            # The lines after a database error's first can quote a row or a statement.
            "message": _SECRET_PATHS.sub(r"\1…", record.getMessage().partition("\n")[0]),
            "request_id": _request_id.get(),
            **{name: getattr(record, name, None) for name in _FIELDS},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text may quote what it was given, so only its kind and its place are kept.
            line["error"] = type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps({name: value for name, value in line.items() if value is not None}, default=str)
