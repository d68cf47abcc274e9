"""Listing and marking in a full inbox beside a nearly empty one, and fanout to watchers beside fanout to a group."""

import itertools
from collections.abc import Iterator
from functools import partial

from benchmarks.driving import Client, event, median_ms, post_all, set_up, signed_in
from benchmarks.harness import Row, alternate, installation, scaled, wait_until

SINCE = "0.2.0"
ITEMS, PEOPLE = scaled(1000) * 100, scaled(100_000)
# Whose inbox has which shape: the subject of its item number n.
SHAPES = {
    "in one thread": lambda n: "task/0",
    "in threads of two": lambda n: f"task/{n // 2}",
    "each with its own subject": lambda n: f"task/{n}",
}

JOIN_GROUP = """
    INSERT INTO audiences_membership (group_id, person_id)
    SELECT g.id, p.id FROM audiences_group g JOIN audiences_person p USING (tenant_id) WHERE g.key = 'team-0'
    ON CONFLICT DO NOTHING
"""
MUTE_A_TENTH = """
    INSERT INTO publications_mute (subject, person_id, since)
    SELECT subject, person_id, now() FROM publications_watcher WHERE subject = %s AND person_id %% 10 = 0
"""


def about(subject: str, made: dict, actor: object = "someone") -> dict:
    return made | {"subject": subject, "data": made["data"] | {"actor": {"id": f"a-{actor}", "name": "Ann"}}}


def pages() -> Iterator[Row]:
    with installation() as up, up.as_owner() as owner:
        publisher = set_up(up, "acme")
        publisher.add_people("acme", 2 * len(SHAPES))
        readers: dict[tuple[str, int], Client] = {}
        for place, (shape, size) in enumerate(itertools.product(SHAPES, (ITEMS, 20))):
            events = [about(SHAPES[shape](n), event("acme", f"p{place}"), n) for n in range(size)]
            post_all(publisher, "/publications", [events[n : n + 100] for n in range(0, size, 100)], clients=2)
            reader = readers[shape, size] = signed_in(publisher, "acme", f"p{place}")
            wait_until(lambda r=reader, n=size: r.call("GET", "/inbox/counts")["unread"] == n, every=0.5)
        owner.execute("VACUUM ANALYZE")

        def page(shape: str, size: int) -> float:
            # Ten rows, which every shape but the first can fill from 20 items.
            return median_ms(lambda: readers[shape, size].call("GET", "/inbox/threads?limit=10"), 60)

        for shape in SHAPES:
            times = alternate(full=partial(page, shape, ITEMS), small=partial(page, shape, 20))
            work = f"a page of threads, with {ITEMS:,} items {shape}"
            yield Row(work, "ms", times["full"], "with 20", times["small"], at_most=2)

        def mark(size: int) -> float:
            reader, flags = readers["in one thread", size], itertools.cycle([True, False])
            [latest] = reader.call("GET", "/inbox/items?limit=1")["items"]
            return median_ms(lambda: reader.call("PATCH", f"/inbox/items/{latest['id']}", {"read": next(flags)}), 60)

        times = alternate(full=partial(mark, ITEMS), small=partial(mark, 20))
        work = f"marking one item, with {ITEMS:,} in its thread"
        yield Row(work, "ms", times["full"], "with 20", times["small"], at_most=2)


def fanouts() -> Iterator[Row]:
    with installation() as up, up.as_owner() as owner:
        publisher = set_up(up, "big")
        publisher.add_people("big", PEOPLE)
        owner.execute(JOIN_GROUP)
        subjects = (f"task/{n}" for n in itertools.count())

        def watched() -> str:
            subject = next(subjects)
            for start in range(0, PEOPLE, 10_000):
                people = [f"p{n}" for n in range(start, min(start + 10_000, PEOPLE))]
                publisher.call("POST", "/tenants/big/watchers", {"subject": subject, "add": people})
            owner.execute(MUTE_A_TENTH, [subject])
            return subject

        def rate(made: dict) -> float:
            owner.execute("VACUUM ANALYZE")  # Or autovacuum would do it in the time of another contender.
            return PEOPLE / publisher.deliver(made)

        def to_watchers(subject: str) -> float:
            made = about(subject, event("big"))
            made["data"]["audience"] = {"watchers": True}
            return rate(made)

        discussed = watched()
        for _ in range(2):
            to_watchers(discussed)
        rates = alternate(
            watchers=lambda: to_watchers(watched()),
            reply=lambda: to_watchers(discussed),
            group=lambda: rate(about(next(subjects), event("big", groups=["team-0"]))),
            plain=lambda: rate(event("big", groups=["team-0"])),
        )
        work = f"fanout to {PEOPLE:,} watchers, a tenth of them muted", "people/s", rates["watchers"]
        yield Row(*work, "the same event to a group", rates["group"], at_least=0.8)
        yield Row(*work, "an event with no subject to a group", rates["plain"])
        work = "the same, for a reply in a thread that they all have", "people/s", rates["reply"]
        yield Row(*work, "an event with no subject to a group", rates["plain"])


def run() -> Iterator[Row]:
    yield from pages()
    yield from fanouts()
