"""The interface between a digest and whatever carries it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Protocol

from digests.channels.attachments import Attachment
from digests.composing.fitting import ShortMessage
from digests.limits.circuits import FailureKind
from digests.models import Attempt, Digest, Render


@dataclass(frozen=True)
class Destination:
    """One place that a digest can go to."""

    provider: str  # Empty on a channel that has no providers.
    address: str  # As attempts show it.
    # Whatever else the provider needs to reach it, such as a subscription's keys. No attempt stores it.
    details: Any = None
    # For a provider whose addresses are on different servers. An outage of this one holds up no other.
    host: str = ""
    held_until: datetime | None = None  # Its provider has asked for a rest.


@dataclass(frozen=True)
class Outgoing:
    """`digest.send_token` is the same on every attempt: give it to a provider that can drop repeats."""

    digest: Digest
    render: Render
    attempt: Attempt
    timeout: float  # Seconds, for each wait on the provider.
    # Ask just before the step that cannot be undone. False means that another worker may soon take over.
    may_proceed: Callable[[], bool]
    # Renews the lease, for an adapter that waits longer than `timeout`. Call it at least once in each `timeout`.
    keep_alive: Callable[[], None] = lambda: None
    destination: Destination = Destination("", "")
    # Ask after any long wait in which nothing has left. If what it says has been withdrawn, return `UNCHECKED`.
    still_stands: Callable[[], bool] = lambda: True
    # Only an instant mail of one event has any.
    attachments: Sequence[Attachment] = ()

    @property
    def short(self) -> ShortMessage:
        """What it says, on push, SMS and chat."""
        return ShortMessage.model_validate_json(self.render.text)


@dataclass(frozen=True)
class Result:
    outcome: Attempt.Outcome
    detail: str  # The provider's words.
    cause: str = ""  # The kind of failure, with nothing particular to one person. Failed digests are grouped by it.
    failure: FailureKind | None = None
    provider_id: str = ""  # The provider's own name for the message, by which its feedback is matched.
    retry_after: timedelta | None = None
    is_dispatch: bool = True

    def before_dispatch(self) -> "Result":
        """It was found before any of the message was offered, such as in connecting. So it costs no attempt."""
        return replace(self, is_dispatch=False)

    @classmethod
    def sent(cls, detail: str, provider_id: str = "") -> "Result":
        return cls(Attempt.Outcome.SENT, detail, provider_id=provider_id)

    @classmethod
    def failed(cls, detail: str, cause: str = "") -> "Result":
        """It certainly did not arrive. The digest backs off, and nothing else follows."""
        return cls(Attempt.Outcome.FAILED, detail, cause)

    @classmethod
    def refused(cls, detail: str, cause: str = "") -> "Result":
        """Refused for a reason that may hold for other messages too. A run of these opens a circuit."""
        return cls(Attempt.Outcome.FAILED, detail, cause, FailureKind.REFUSED)

    @classmethod
    def sender_refused(cls, detail: str, cause: str = "") -> "Result":
        """The tenant's circuit opens."""
        return cls(Attempt.Outcome.FAILED, detail, cause, FailureKind.SENDER_REFUSED)

    @classmethod
    def gone(cls, detail: str, cause: str = "The address does not exist.") -> "Result":
        """The provider says that the address does not exist, so it is not tried again."""
        return cls(Attempt.Outcome.FAILED, detail, cause, FailureKind.GONE)

    @classmethod
    def too_fast(cls, detail: str, cause: str = "", retry_after: timedelta | None = None) -> "Result":
        """The provider slows down, or its circuit opens for `retry_after`."""
        return cls(Attempt.Outcome.FAILED, detail, cause, FailureKind.TOO_FAST, retry_after=retry_after)

    @classmethod
    def unreachable(cls, detail: str, cause: str = "") -> "Result":
        """No connection, or bad credentials. The provider's circuit opens."""
        return cls(Attempt.Outcome.FAILED, detail, cause, FailureKind.UNREACHABLE)

    @classmethod
    def outdated(cls, detail: str) -> "Result":
        """What it said was withdrawn before it left. The digest is checked again at once."""
        return cls(Attempt.Outcome.FAILED, detail, failure=FailureKind.OUTDATED)

    @classmethod
    def unknown(cls, detail: str, cause: str = "") -> "Result":
        """It may have arrived. A run of these opens a circuit."""
        return cls(Attempt.Outcome.UNKNOWN, detail, cause, FailureKind.NO_ANSWER)


UNCHECKED = Result.outdated("It was kept waiting, and is checked again.").before_dispatch()


class Adapter(Protocol):
    """Each sending thread makes its own, which must not connect until it sends. An adopter's is given `EMAIL_URL`."""

    def send(self, outgoing: Outgoing) -> Result:
        """Calls the provider once, and never retries. An exception counts as an unknown outcome."""

    def close(self) -> None:
        """Called when nothing is due. `send` may follow."""
