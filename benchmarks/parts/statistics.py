"""The statistics page and route with ten million items, beside the same with a thousand.

Both have the same publications, over the same days. The workers deliver and count them, and only the audience differs.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from operator import methodcaller

from benchmarks.driving import Client, console, event, median_ms, post_all, set_up, workers_paused
from benchmarks.harness import Row, alternate, as_superuser, installation, scaled, wait_until

SINCE = "0.3.0"
PUBLICATIONS, PEOPLE, CATEGORIES, DAYS = 1000, scaled(10_000), 20, 29
_SPREAD_OVER_DAYS = f"""
    UPDATE publications_publication SET effective_at = effective_at - id % {DAYS} * interval '1 day'
"""


class Site:
    def __init__(self, stack: ExitStack, people: int) -> None:
        self.items = PUBLICATIONS * people
        up = stack.enter_context(installation())
        publisher = set_up(up, "acme")
        publisher.add_people("acme", people)
        up.apply({"publishers": {"analyst": {"grants": [{"tenant": "acme", "capabilities": ["observe"]}]}}})
        self.analyst = Client(up.port, up.run("token", "--publisher", "analyst").stdout.strip())
        events = [event("acme", type=f"category-{number % CATEGORIES}") for number in range(PUBLICATIONS)]
        with as_superuser(up) as database:
            with workers_paused(up):
                batches = [events[start : start + 100] for start in range(0, PUBLICATIONS, 100)]
                post_all(publisher, "/publications", batches)
                assert database.execute(_SPREAD_OVER_DAYS).rowcount == PUBLICATIONS
            wait_until(lambda: self.counted() == self.items, every=1, limit=1800)
            database.execute("VACUUM ANALYZE")

        self.console = stack.enter_context(console(up))
        assert f"{self.items:,}" in self.console.get("/admin/statistics/").text

    def counted(self) -> int:
        return sum(row["sent"] for row in self.analyst.call("GET", "/tenants/acme/statistics")["items"])

    def page(self) -> float:
        return median_ms(lambda: self.console.get("/admin/statistics/").raise_for_status(), 20)

    def route(self) -> float:
        return median_ms(self.counted, 50)


def run() -> Iterator[Row]:
    with ExitStack() as stack:
        large, small = Site(stack, PEOPLE), Site(stack, 1)
        for step, work in {"page": "the statistics page", "route": "`GET /statistics`"}.items():
            times = alternate(large=partial(methodcaller(step), large), small=partial(methodcaller(step), small))
            work += f", with {large.items:,} items"
            yield Row(work, "ms", times["large"], f"with {small.items:,}", times["small"], at_most=1.2)
