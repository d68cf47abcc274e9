"""Counts and the first page of a full inbox, beside a nearly empty one and beside the peers, and pages of Markdown."""

import os
import statistics
from collections.abc import Iterator
from typing import Any

import django

from benchmarks.driving import event, median_ms, post_all, set_up, signed_in
from benchmarks.harness import ROOT, Row, alternate, installation, scaled, side, wait_until
from benchmarks.pages import page_rows
from benchmarks.peers import NAMES, peer

ITEMS = scaled(1000) * 100


def _tab_rows(publisher: Any, owner: Any, full: Any, small: Any) -> Iterator[Row]:
    """It leaves all their items read, but for five of a type of their own."""

    def compare(work: str, path: str, **bound: float) -> Row:
        times = alternate(
            full=lambda: median_ms(lambda: full.call("GET", path), 20),
            small=lambda: median_ms(lambda: small.call("GET", path), 20),
        )
        return Row(work, "ms", times["full"], "with 20", times["small"], **bound)

    yield compare(f"counts by type, with {ITEMS:,} unread items", "/inbox/counts?by=type")
    for reader in (full, small):
        reader.call("POST", "/inbox/mark", {"as": "read"})
    post_all(publisher, "/publications", [[event("acme", "p0", "p1", type="rare") for _ in range(5)]], clients=1)
    wait_until(lambda: all(each.call("GET", "/inbox/counts")["unread"] == 5 for each in (full, small)))
    owner.execute("VACUUM ANALYZE")
    yield compare(f"counts by type, with {ITEMS:,} read items", "/inbox/counts?by=type", at_most=1.5)
    yield compare(f"the threads of a rare type, with {ITEMS:,} read items", "/inbox/threads?type=rare", at_most=1.5)


def run() -> Iterator[Row]:
    yield from page_rows()
    with installation() as up, up.as_owner() as owner, peer("hq", up) as hq, peer("generic", up) as generic:
        publisher = set_up(up, "acme")
        publisher.add_people("acme", 2)
        batches = [[event("acme", "p0") for _ in range(100)] for _ in range(ITEMS // 100)]
        post_all(publisher, "/publications", [*batches, [event("acme", "p1") for _ in range(20)]], clients=2)
        full, small = signed_in(publisher, "acme", "p0"), signed_in(publisher, "acme", "p1")
        wait_until(
            lambda: sum(each.call("GET", "/inbox/counts")["unread"] for each in (full, small)) == ITEMS + 20, every=0.5
        )
        owner.execute("VACUUM ANALYZE")

        def opening(reader) -> float:
            return median_ms(lambda: (reader.call("GET", "/inbox/counts"), reader.call("GET", "/inbox/items")), 60)

        times = alternate(full=lambda: opening(full), small=lambda: opening(small))
        work = f"counts and first page, with {ITEMS:,} items"
        yield Row(work, "ms", times["full"], "with 20", times["small"], at_most=1.5)

        # The query alone, as for the peers: the product's own function, called from this process.
        if side.code != ROOT:
            return  # This process can import only this checkout's.
        # At the usual level, the mail servers of later parts would log every command.
        quiet = {"MESSAGES_LOG_LEVEL": "WARNING"}
        os.environ.update(up.data.announced() | quiet, DJANGO_SETTINGS_MODULE="messages_project.settings")
        django.setup()
        from inbox.items.queries import counts_of
        from messages_project.core.web.callers import PersonCaller

        person = PersonCaller(
            *owner.execute("SELECT id, tenant_id FROM audiences_person WHERE external_id = 'p0'").fetchone()
        )
        assert counts_of(person).unread == ITEMS
        rates = alternate(
            ours=lambda: 1000 / median_ms(lambda: counts_of(person), 200),
            hq=lambda: 1 / hq("count_unread", ITEMS),
            generic=lambda: 1 / generic("count_unread", ITEMS),
        )
        faster = max(NAMES, key=lambda name: statistics.median(rates[name]))
        against = f"the faster peer, {NAMES[faster]}"
        yield Row("the count query alone", "queries/s", rates["ours"], against, rates[faster], at_least=10)
        yield from _tab_rows(publisher, owner, full, small)
