"""A follower misses nothing and gets nothing twice, whatever the writers and the database do."""

import shutil
import subprocess
import threading

import pytest

from inbox.items import operations
from messages_project.core import clock
from publications.activity import sequencing
from tests.support.activity import Observer, in_short
from tests.support.clients import Person, event, ok
from tests.support.workers import Gate, in_background, together
from tests.support.world import SETUP

READERS, EVENTS = 4, 12


def test_followers_during_concurrent_writers_with_one_held_open(billing, backend, ada, workers, monkeypatch):
    monkeypatch.setattr(
        sequencing, "_SEQUENCE", sequencing._SEQUENCE.replace(f"LIMIT {sequencing.ROWS_AT_A_TIME}", "LIMIT 5")
    )
    people = backend.add_people(READERS, email="")
    billing.send_all([event(id=f"e{number}", people=["ada", *people]) for number in range(EVENTS)])
    workers.drain()
    followers, seen, writing = [Observer(), Observer()], [[], []], threading.Event()
    gate = Gate(monkeypatch, operations, "change_items")
    # Its record is the first to be written, and the last to be committed.
    held = gate.hold(lambda: ada.change(ada.items()[0], read=True))

    def read_all(person):
        for item in reversed(person.items()):
            person.change(item, read=True)

    def follow(follower, records):
        while not writing.is_set():
            records += follower.follow(limit=3)
            sequencing.sequence(now=clock.now())

    following = [in_background(lambda pair=pair: follow(*pair)) for pair in zip(followers, seen, strict=True)]
    try:
        together([lambda id=id: read_all(Person(id)) for id in people])
    finally:
        writing.set()
    for each in following:
        each.result(60)
    workers.drain()
    seen[0] += followers[0].follow()
    assert len(seen[0]) == EVENTS + READERS * EVENTS, "the open transaction held up the others"
    gate.open()
    held.result(60)

    whole = Observer().follow()
    for follower, records in zip(followers, seen, strict=True):
        assert records + follower.follow() == whole
    told = list(map(in_short, whole))
    assert told[-1] == f"read ada inbox e{EVENTS - 1}"
    for id in people:
        assert [each for each in told if f" {id} " in each] == [f"read {id} inbox e{n}" for n in range(EVENTS)]


@pytest.mark.long
def test_a_cursor_outlives_a_restart_and_gets_410_if_the_database_has_lost_what_it_saw(install):
    """As after a failover to a replica that was behind, with no `migrate --restored`."""
    up = install()
    publisher = SETUP["publishers"]["billing"] | {"grants": [{"tenant": "acme", "capabilities": ["observe"]}]}

    def publish_and_follow(cursor, *ids):
        for id in ids:
            ok(client.post("/publications", json=event(id=id, people=["nobody"])), 202)
        records = []
        while len(records) < len(ids):
            page = ok(client.get("/activity", params={"cursor": cursor}))
            cursor, records = page["cursor"], records + page["items"]
        assert list(map(in_short, records)) == [f"completed {id}" for id in ids]
        return cursor

    with up:
        up.apply({"tenants": {"acme": {}}, "publishers": {"billing": publisher}})
        client = up.publisher("billing")
        replicated = publish_and_follow("", "kept")
    subprocess.run(["cp", "-a", up.folder / "data", replica := up.folder / "replica"], check=True)  # It keeps owners.
    with up:
        lost = publish_and_follow(replicated, "lost")
    shutil.rmtree(up.folder / "data")
    replica.rename(up.folder / "data")

    with up:
        assert client.get("/activity", params={"cursor": lost}).status_code == 410
        publish_and_follow(replicated, "one", "two")
        assert client.get("/activity", params={"cursor": lost}).status_code == 410
