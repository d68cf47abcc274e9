"""One exception for each problem type, and those that arise in the client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from messages_client.answers import Accepted, Progress
from messages_client.contract import MOST_BYTES_IN_FILES, PROBLEM_PREFIX


class MessagesError(Exception):
    """`retryable` says that the same call may succeed later, and `retry_after` how many seconds were asked for."""

    retryable: bool = False
    retry_after: float | None = None
    attempts: int = 1


@dataclass(frozen=True)
class FieldFault:
    pointer: str
    detail: str


@dataclass(frozen=True)
class ProblemDocument:
    type: str
    status: int
    detail: str = ""
    errors: list[FieldFault] | None = None


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


class Problem(MessagesError):
    """An RFC 9457 problem. Raised itself for a type that is newer than this client."""

    code: ClassVar[str]

    def __init__(self, document: ProblemDocument) -> None:
        super().__init__(document)
        self.type, self.status, self.detail = document.type, document.status, document.detail
        self.errors = document.errors or []
        self.retryable = is_transient(document.status)

    def __str__(self) -> str:
        return f"{self.status} {self.type.removeprefix(PROBLEM_PREFIX)}: {self.detail}"


class Malformed(Problem):
    code = "malformed"


class Unauthenticated(Problem):
    code = "unauthenticated"


class Forbidden(Problem):
    code = "forbidden"


class NotFound(Problem):
    code = "not-found"


class MethodNotAllowed(Problem):
    code = "method-not-allowed"


class RequestTimeout(Problem):
    code = "request-timeout"


class IdentityConflict(Problem):
    code = "identity-conflict"


class IllegalTransition(Problem):
    code = "illegal-transition"


class CursorExpired(Problem):
    code = "cursor-expired"


class TooLarge(Problem):
    code = "too-large"


class UnsupportedMediaType(Problem):
    code = "unsupported-media-type"


class Invalid(Problem):
    code = "invalid"


class RateLimited(Problem):
    code = "rate-limited"


class Internal(Problem):
    code = "internal"


class Unavailable(Problem):
    code = "unavailable"


PROBLEM_TYPES: Mapping[str, type[Problem]] = {PROBLEM_PREFIX + each.code: each for each in Problem.__subclasses__()}


def problem_for(document: ProblemDocument) -> Problem:
    return PROBLEM_TYPES.get(document.type, Problem)(document)


def refusal(kind: type[Problem], status: int, detail: str, errors: list[FieldFault] | None = None) -> Problem:
    """One that the client can tell without asking."""
    return kind(ProblemDocument(PROBLEM_PREFIX + kind.code, status, detail, errors))


def check_file(content: bytes) -> None:
    if len(content) > MOST_BYTES_IN_FILES:
        raise refusal(TooLarge, 413, "A file may have at most 7 MiB. Link to it instead.")


class NoAnswer(MessagesError):
    """The request may or may not have taken effect. Repeating it is safe."""

    retryable = True


class UnexpectedAnswer(MessagesError):
    """Something answered, but not as Messages does: a proxy's error page, say, or a redirect."""

    status: int | None = None


class _WithDetails(MessagesError):
    """Keeps every argument in `args`, so that it survives pickling, as task queues need."""

    def __str__(self) -> str:
        return str(self.args[0])


class PartlyRefused(_WithDetails):
    """Some of `publish_many` were refused. `results` has each publication's receipt or problem, in order."""

    def __init__(self, message: str, results: Sequence[Accepted | Problem]) -> None:
        super().__init__(message, results)
        self.results = results


class WaitTimeout(_WithDetails):
    """The delivery goes on. `receipt` is the last that was read."""

    retryable = True

    def __init__(self, message: str, receipt: Progress) -> None:
        super().__init__(message, receipt)
        self.receipt = receipt
