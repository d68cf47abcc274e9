"""Refusals, as RFC 9457 problem details."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

MOST_FAULTS_SHOWN = 50

Location = tuple[str | int, ...]


class Fault(NamedTuple):
    """One thing wrong with an input, and where."""

    location: Location
    detail: str
    line: int | None = None  # Within the text that is there.

    @property
    def pointer(self) -> str:
        return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in self.location)

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.location else self.detail


class Problem(Exception):
    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal"
    title: ClassVar[str] = "Something went wrong"
    headers: Mapping[str, str] = {}

    def __init__(self, detail: str, **members: object) -> None:
        super().__init__(detail)
        self.detail = detail
        self.members = members

    def document(self) -> dict[str, object]:
        return {
            "type": f"urn:messages:problem:{self.code}",
            "title": self.title,
            "status": self.status,
            "detail": self.detail,
            **self.members,
        }


class Malformed(Problem):
    status, code, title = 400, "malformed", "The body cannot be read"


class Unauthenticated(Problem):
    status, code, title = 401, "unauthenticated", "A valid token is needed"
    headers = {"WWW-Authenticate": "Bearer"}


class Forbidden(Problem):
    status, code, title = 403, "forbidden", "The caller may not do this"


class NotFound(Problem):
    status, code, title = 404, "not-found", "Not found"


class MethodNotAllowed(Problem):
    status, code, title = 405, "method-not-allowed", "The route does not take this method"


class IdentityConflict(Problem):
    status, code, title = 409, "identity-conflict", "The identity is taken"


class IllegalTransition(Problem):
    status, code, title = 409, "illegal-transition", "The digest cannot make this move"


class CursorExpired(Problem):
    status, code, title = 410, "cursor-expired", "The cursor can no longer be followed"


class RequestTimeout(Problem):
    status, code, title = 408, "request-timeout", "The request arrived too slowly"


class TooLarge(Problem):
    status, code, title = 413, "too-large", "The request is too large"


class UnsupportedMediaType(Problem):
    status, code, title = 415, "unsupported-media-type", "The content type is not supported"


class Invalid(Problem):
    status, code, title = 422, "invalid", "The request is not valid"

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults: Sequence[Fault] = list(faults)
        first, *others = self.faults
        super().__init__(
            f"{first} (and {len(others)} more)" if others else str(first),
            errors=[{"pointer": fault.pointer, "detail": fault.detail} for fault in self.faults[:MOST_FAULTS_SHOWN]],
        )

    @classmethod
    def at(cls, *location: str | int, detail: str) -> "Invalid":
        return cls([Fault(location, detail)])


class RateLimited(Problem):
    status, code, title = 429, "rate-limited", "Too many requests"

    def __init__(self, detail: str, retry_after: int) -> None:
        super().__init__(detail)
        self.headers = {"Retry-After": str(retry_after)}


class Unavailable(Problem):
    status, code, title = 503, "unavailable", "Try again shortly"
    headers = {"Retry-After": "2"}
