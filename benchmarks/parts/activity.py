"""What writes the activity, to be run beside the last release; and following it."""

import itertools
from collections.abc import Iterator

from benchmarks.driving import Client, event, median_ms, post_all, set_up, signed_in, workers_paused
from benchmarks.harness import ROOT, Row, alternate, bytes_stored, installation, scaled, seconds, side, wait_until
from benchmarks.parts.acceptance import backlog

ROUNDS, MARKING_ROUNDS = 6, 4
ITEMS, SINGLES = scaled(1000) * 100, scaled(200)
BURST = ITEMS // 20
_FIRST_INBOX = "SELECT id FROM inbox_item WHERE person_id = (SELECT id FROM audiences_person WHERE external_id = 'p0')"
_PENDING = "SELECT FROM publications_pendingrecord UNION ALL SELECT FROM publications_pendingcount LIMIT 1"


def run() -> Iterator[Row]:
    with installation() as up, up.as_owner() as owner:
        publisher, has_activity = set_up(up, "acme"), side.code == ROOT
        publisher.add_people("acme", 1000)
        # Each round of marking has a full inbox of its own, since only the first reading of an item is recorded.
        readers = [f"p{number}" for number in range(MARKING_ROUNDS + 1)]

        def settle() -> None:
            """So that nothing is left to run in the other side's time."""
            wait_until(
                lambda: not backlog(owner) and not (has_activity and owner.execute(_PENDING).rowcount), every=0.2
            )
            owner.execute("VACUUM ANALYZE")

        def publish(audiences: Iterator[list[str]], count: int) -> None:
            batches = [[event("acme", *next(audiences)) for _ in range(100)] for _ in range(max(count // 100, 1))]
            post_all(publisher, "/publications", batches, clients=2)

        strangers = itertools.cycle([f"p{number}"] for number in range(len(readers), 1000))

        def fanning_out() -> float:
            with workers_paused(up):
                publish(strangers, BURST)
            taken = seconds(lambda: wait_until(lambda: not backlog(owner), every=0.05))
            settle()
            return BURST / taken

        fanning_out()
        rates = alternate(ROUNDS, ours=fanning_out)["ours"]
        yield Row(f"fanout of {BURST:,} events to one person each", "events/s", rates, at_least_beside=0.95)

        publish(itertools.repeat(readers), ITEMS)
        settle()
        one_by_one, *whole = (signed_in(publisher, "acme", reader) for reader in readers)
        unread = itertools.cycle([id for (id,) in owner.execute(_FIRST_INBOX)])

        def marking_one() -> float:
            taken = median_ms(lambda: one_by_one.call("PATCH", f"/inbox/items/{next(unread)}", {"read": True}), SINGLES)
            settle()
            return 1000 / taken

        def marking_all() -> float:
            taken = seconds(lambda: whole.pop().call("POST", "/inbox/mark", {"as": "read"}))
            settle()
            return ITEMS / taken

        rates = alternate(ROUNDS, ours=marking_one)["ours"]
        yield Row("marking one item as read", "items/s", rates, at_least_beside=0.95)
        rates = alternate(MARKING_ROUNDS, ours=marking_all)["ours"]
        yield Row(f"marking all as read, over {ITEMS:,} items", "items/s", rates, at_least_beside=1 / 1.5)
        if not has_activity:
            return

        up.apply({"publishers": {"follower": {"grants": [{"tenant": "acme", "capabilities": ["observe"]}]}}})
        follower = Client(up.port, up.run("token", "--publisher", "follower").stdout.strip())
        [(records,)] = owner.execute("SELECT count(*) FROM publications_record")

        def follow() -> None:
            page, followed = {"cursor": "", "more": True}, 0
            while page["more"]:
                page = follower.call("GET", f"/activity?cursor={page['cursor']}")
                followed += len(page["items"])
            assert followed == records

        rates = alternate(ours=lambda: records / seconds(follow))["ours"]
        yield Row("following the feed, with its JSON parsed", "records/s", rates, at_least=20_000)
        yield Row("stored for each record, with its indexes", "bytes", [bytes_stored(owner, "_record$") / records])
