"""What became of an entry, in the words of the API."""

from digests.models import Entry
from digests.states import TERMINAL, State
from publications.models import Delivery

_BY_STATE: dict[str, str] = {State.BUFFERING: "buffered", State.SENT: "sent", State.FAILED: "failed"}


def entry_outcome(stored: str, digest_state: str, delivery: Delivery, *, is_resolved: bool | None = None) -> str:
    """Give `is_resolved` if the delivery's publication is not loaded."""
    if stored in Entry.IN_PLAY and digest_state not in TERMINAL:
        if delivery.withdrawn_at:
            return delivery.state
        if delivery.publication.is_resolved if is_resolved is None else is_resolved:
            return Entry.Outcome.RESOLVED.value
    return _BY_STATE.get(digest_state, "pending") if stored == Entry.Outcome.INCLUDED else stored
