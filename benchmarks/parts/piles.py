"""Each step on a database full of finished work, beside the same on a new one. It runs only with FULL=1."""

import runpy
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from operator import methodcaller

import httpx

from benchmarks.driving import event, median_ms, post_all, set_up, signed_in
from benchmarks.harness import FULL, ROOT, Row, alternate, as_superuser, installation, scaled, seconds, side, wait_until
from benchmarks.mailing import send_buffers
from tests.support.mail import MailServer
from tests.support.piling import AUDIENCE

PEOPLE, PILED, NOTES = scaled(2000) * 50, scaled(1_000_000), scaled(20) * 100
TEAMS = [f"team-{number}" for number in range(5)]  # A tenth of the people.
_UNCOUNTED = "SELECT FROM publications_delivery WHERE day IS NULL AND batches_done > 0 LIMIT 1"


class Site:
    def __init__(self, stack: ExitStack, smtp: MailServer, piled: int) -> None:
        self.smtp = smtp
        self.up = stack.enter_context(installation(EMAIL_URL=smtp.url))
        self.database = stack.enter_context(as_superuser(self.up))
        self.publisher = set_up(self.up, "acme")
        self.publisher.add_people("acme", PEOPLE)
        self.publisher.deliver(event("acme", "p0", type="mailed"))
        send_buffers(self.database, smtp, 1)
        # It copies rows, so it must be the one that knows this installation's tables.
        runpy.run_path(str(side.code / "tests/support/piling.py"))["pile_up"](self.database, piled)
        self.scraping()
        if side.code == ROOT:
            wait_until(lambda: not self.database.execute(_UNCOUNTED).rowcount, every=1)

    def until_settled(self) -> None:
        waiting = "SELECT FROM publications_delivery WHERE step IS NOT NULL LIMIT 1"
        wait_until(lambda: not self.database.execute(waiting).rowcount)

    def notes(self) -> float:
        people = [f"p{number * 37 % PEOPLE}" for number in range(NOTES)]
        batches = [[event("acme", person) for person in people[start : start + 100]] for start in range(0, NOTES, 100)]
        return 1000 * (post_all(self.publisher, "/publications", batches) + seconds(self.until_settled))

    def fanout(self) -> float:
        return 1000 * self.publisher.deliver(event("acme", groups=TEAMS))

    def sweep(self) -> float:
        self.publisher.await_delivery(name := self.publisher.publish(event("acme", groups=TEAMS)))
        self.publisher.call("POST", f"/publications/retract?{name}")
        return 1000 * seconds(self.until_settled)

    def digests(self) -> float:
        self.publisher.deliver(event("acme", groups=TEAMS[:1], type="mailed"))
        return 1000 * send_buffers(self.database, self.smtp, PEOPLE // 50)

    def reading(self) -> float:
        reader = signed_in(self.publisher, "acme", "p0")

        def read() -> None:
            reader.call("GET", "/inbox/counts")
            page = reader.call("GET", "/inbox/items?limit=5")
            reader.call("PATCH", f"/inbox/items/{page['items'][0]['id']}", {"read": not page["items"][0]["read_at"]})
            reader.call("GET", f"/inbox/changes?cursor={page['changes_cursor']}")

        return median_ms(read, 30)

    def scraping(self) -> float:
        headers = {"Authorization": f"Bearer {self.up.data.secret('metrics_token')}"}
        with httpx.Client(headers=headers, timeout=600, trust_env=False) as client:
            return median_ms(lambda: client.get(f"{self.up.url}/metrics").raise_for_status(), 9)


STEPS = {
    "notes": f"accepting and delivering {NOTES:,} one-person publications",
    "fanout": f"fanout to {PEOPLE // 10:,}",
    "sweep": "clearing that fanout away after its retraction",
    "digests": f"closing and mailing {PEOPLE // 50:,} digests",
    "reading": "counts, a page, a mark and the feed",
    "scraping": "a scrape of `/metrics`",
}


def run() -> Iterator[Row]:
    if not FULL:
        return
    with ExitStack() as stack:
        smtp = stack.enter_context(MailServer())
        piled, new = Site(stack, smtp, PILED), Site(stack, smtp, 0)
        piled.database.execute("CHECKPOINT")
        beside = f"with {PILED * AUDIENCE:,} items and {PILED:,} settled deliveries and digests"
        for step, work in STEPS.items():
            times = alternate(piled=partial(methodcaller(step), piled), new=partial(methodcaller(step), new))
            yield Row(f"{beside}: {work}", "ms", times["piled"], "on a new database", times["new"], at_most=1.5)
            beside = "the same"
