"""The rows that must stay level with the last release, with default settings. Beside it, they take under 5 minutes."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.driving import event, median_ms, post_all, set_up, signed_in, workers_paused
from benchmarks.harness import Row, alternate, installation, scaled, seconds, wait_until
from benchmarks.mailing import send_buffers
from benchmarks.parts.acceptance import backlog, notes
from benchmarks.parts.fanout import COPY_PEOPLE
from tests.support.mail import MailServer
from tests.support.stream import listen

ROUNDS = 6  # Even, so that each side goes first as often.
PEOPLE, MAILS, SINGLES, BATCHES, SAMPLES = scaled(30_000), scaled(1000), scaled(500), scaled(20), scaled(20)
# Each round opens buffers in a tenant of its own, where nobody has one yet.
MAILED = [f"mail-{number}" for number in range(ROUNDS)]


def run() -> Iterator[Row]:
    with MailServer() as smtp, installation(EMAIL_URL=smtp.url) as up, up.as_owner() as owner:
        publisher = set_up(up, "big", "acme", *MAILED)
        publisher.add_people("big", PEOPLE)
        owner.execute(COPY_PEOPLE, [MAILED])
        publisher.add_people("acme", MAILS)
        reader, unbuffered = signed_in(publisher, "acme", "p0"), iter(MAILED)
        publisher.deliver(event("big"))

        def vacuum() -> None:
            owner.execute("VACUUM ANALYZE")  # Or autovacuum would do it in the time of another measurement.

        def accepting(bodies: list, events: int) -> float:
            with workers_paused(up):
                taken = post_all(publisher, "/publications", bodies)
            wait_until(lambda: not backlog(owner), every=0.1)
            return events / taken

        def sending() -> float:
            publisher.deliver(event("acme", type="mailed"))
            vacuum()
            return MAILS / send_buffers(owner, smtp, MAILS)

        def fanning_out(tenant: str, type: str = "note") -> float:
            taken = publisher.deliver(event(tenant, type=type))
            vacuum()
            return PEOPLE / taken

        def opening() -> float:
            return median_ms(lambda: (reader.call("GET", "/inbox/counts"), reader.call("GET", "/inbox/items")), 60)

        def arriving() -> float:
            taken = []
            with listen(up.url, reader.token) as stream:
                stream.next("counts")
                for _ in range(SAMPLES):
                    time.sleep(0.07)  # So that each meets an idle system.
                    taken.append(seconds(lambda: (publisher.publish(event("acme", "p0")), stream.next("change"))))
            return 1000 * statistics.median(taken)

        works = {
            ("acceptance of single events, 8 clients, workers paused", "events/s"): (
                lambda: accepting(notes(SINGLES), SINGLES)
            ),
            ("acceptance in batches of 100", "events/s"): (
                lambda: accepting([notes(100) for _ in range(BATCHES)], 100 * BATCHES)
            ),
            (f"{MAILS:,} digests due at one instant", "mails/s"): sending,
            ("from publishing to the reader's stream", "ms"): arriving,
            ("counts and first page", "ms"): opening,
            (f"fanout to {PEOPLE:,} inboxes, with mail off", "items/s"): lambda: fanning_out("big"),
            (f"fanout to {PEOPLE:,} people, opening everyone's daily mail", "people/s"): (
                lambda: fanning_out(next(unbuffered), "mailed")
            ),
        }
        accepting(notes(200), 200)  # Warms the server and the workers.
        vacuum()
        for (work, unit), measurement in works.items():
            yield Row(work, unit, alternate(ROUNDS, ours=measurement)["ours"])
