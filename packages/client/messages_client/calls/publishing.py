"""A publisher's own routes."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice, tee
from typing import Any

from messages_client import batches
from messages_client.answers import Accepted, BroadcastProgress, Outcomes, Progress, Receipt
from messages_client.calls.base import Call
from messages_client.calls.files import Contents, Files, with_contents
from messages_client.contract import BATCH, STRUCTURED, Route
from messages_client.errors import PartlyRefused, Problem, TooLarge, Unauthenticated, WaitTimeout
from messages_client.events import Broadcast, Publication
from messages_client.transport import Steps, encode, read

_FINAL_STATES = frozenset({"complete", "retracted", "expired"})
_FIRST_POLL, _SLOWEST_POLL = 0.05, 2.0


class Publishing(Files):
    @Call
    def publish(self, publication: Publication) -> Steps[Accepted]:
        """Returns once it is durably accepted, which is before anyone has it. It uploads its files first."""
        event, contents = with_contents(publication)
        yield from self._upload(event, contents, set())
        return (yield from self._submit(Route.PUBLISH, event))

    def _submit(self, route: Route, event: Mapping[str, Any]) -> Steps[Accepted]:
        return self._transport.call(
            route,
            lambda response: batches.accepted(read(Receipt, response), response.status_code),
            body=encode(event),
            content_type=STRUCTURED,
        )

    @Call
    def publish_many(self, publications: Iterable[Publication]) -> Steps[list[Accepted]]:
        """Sends any number, in order. A refused one stops no other, and raises `PartlyRefused` at the end.

        After any other error some may have been accepted: send the same ones again.
        """
        results = yield from self._submit_many(map(with_contents, publications))
        if problems := [result for result in results if isinstance(result, Problem)]:
            summary = f"{len(problems)} of {len(results)} publications were refused. The first: {problems[0]}"
            raise PartlyRefused(summary, results)
        return [result for result in results if isinstance(result, Accepted)]

    @Call
    def publish_events(
        self, events: Iterable[Mapping[str, Any]], *, contents: Contents | None = None
    ) -> Steps[list[Accepted | Problem]]:
        """As `publish_many`, for CloudEvents as JSON objects. A refusal is returned in its event's place.

        `contents` is asked for the bytes of each SHA-256 that they attach. With none, nothing is uploaded.
        """
        return self._submit_many((event, contents) for event in events)

    def _submit_many(
        self, given: Iterable[tuple[Mapping[str, Any], Contents | None]]
    ) -> Steps[list[Accepted | Problem]]:
        results: list[Accepted | Problem] = []
        (to_encode, to_upload), uploaded = tee(given), set[tuple[str, str]]()
        for batch in batches.split(encode(event) for event, _ in to_encode):
            refused: dict[int, Problem] = {}
            for place, (event, contents) in enumerate(islice(to_upload, len(batch))):
                try:
                    yield from self._upload(event, contents, uploaded) if contents else ()
                except Problem as problem:
                    if problem.retryable or isinstance(problem, Unauthenticated):
                        raise
                    refused[place] = problem
            answers = iter(
                (yield from self._submit_batch([each for at, each in enumerate(batch) if at not in refused]))
            )
            results += [refused.get(place) or next(answers) for place in range(len(batch))]
        return results

    def _submit_batch(self, batch: list[bytes]) -> Steps[list[Accepted | Problem]]:
        if not batch:
            return []
        parse, body = partial(batches.read_results, len(batch)), b"[%b]" % b",".join(batch)
        try:
            return (yield from self._transport.call(Route.PUBLISH, parse, body=body, content_type=BATCH))
        except TooLarge as problem:
            return [problem] * len(batch)

    @Call
    def receipt(self, source: str, id: str) -> Steps[Progress]:
        return self._ask(Route.RECEIPT, Progress, query={"source": source, "id": id})

    @Call
    def wait(self, source: str, id: str, *, timeout: float = 60, past_incomplete: bool = False) -> Steps[Progress]:
        """Returns once the delivery is `complete`, `incomplete`, `retracted` or `expired`; look at which.

        `incomplete` is neither success nor final: some or all of the audience were not reached, and the server may
        still reach them as the directory changes. `past_incomplete` waits for that too. In any other state, known
        or not, it raises `WaitTimeout` after `timeout` seconds.
        """
        wanted = _FINAL_STATES if past_incomplete else _FINAL_STATES | {"incomplete"}
        deadline, pause, query = time.monotonic() + timeout, _FIRST_POLL, {"source": source, "id": id}
        while True:
            receipt = yield from self._transport.call(
                Route.RECEIPT, partial(read, Progress), query=query, deadline=deadline
            )
            if receipt.delivery.state in wanted:
                return receipt
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeout(f"After {timeout:g} s the delivery is still {receipt.delivery.state}.", receipt)
            yield min(pause, left)
            pause = min(pause * 2, _SLOWEST_POLL)

    @Call
    def outcomes(self, source: str, id: str) -> Steps[Outcomes]:
        return self._ask(Route.OUTCOMES, Outcomes, query={"source": source, "id": id})

    @Call
    def retract(self, source: str, id: str) -> Steps[Receipt]:
        return self._ask(Route.RETRACT, Receipt, query={"source": source, "id": id})

    @Call
    def broadcast(self, broadcast: Broadcast) -> Steps[Accepted]:
        return self._submit(Route.BROADCAST, broadcast.to_event())

    @Call
    def broadcast_receipt(self, source: str, id: str) -> Steps[BroadcastProgress]:
        return self._ask(Route.BROADCAST_RECEIPT, BroadcastProgress, query={"source": source, "id": id})

    @Call
    def broadcast_outcomes(self, source: str, id: str) -> Steps[Outcomes]:
        """In all its tenants together."""
        return self._ask(Route.BROADCAST_OUTCOMES, Outcomes, query={"source": source, "id": id})

    @Call
    def retract_broadcast(self, source: str, id: str) -> Steps[BroadcastProgress]:
        return self._ask(Route.RETRACT_BROADCAST, BroadcastProgress, query={"source": source, "id": id})
