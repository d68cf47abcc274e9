"""Whatever happens to an inbox, its counts and threads equal its lists, and its feed's follower equals the server."""

import random
from datetime import timedelta
from functools import partial
from itertools import dropwhile

import pytest

from messages_project.monitoring.audit import audit
from messages_project.site.queues import STEPS
from tests.support.amending import correction, resolution
from tests.support.clients import Follower, ok
from tests.support.threads import assert_threads_equal_items, mute
from tests.support.workers import together
from tests.support.world import configure

ALL_STEPS = [step for steps in STEPS.values() for step in steps]
MODES = ["off", "instant", "instant", "batched", "daily"]
SUBJECTS = ["task/1", "task/1", "task/2", "task/3"]
ACTORS = [None, *({"id": name.lower(), "name": name} for name in ("Ann", "Ben", "Cy", "Di", "Ed"))]


class Mix:
    def __init__(self, seed, billing, people, clock):
        self.random, self.billing, self.people, self.clock = random.Random(seed), billing, people, clock
        self.sent = []

    def soon(self):
        return (self.clock.now + timedelta(minutes=self.random.randint(1, 30))).isoformat()

    def publish(self):
        people = [person.id for person in self.random.sample(self.people, self.random.randint(1, len(self.people)))]
        expiry = self.random.choice([None, None, self.soon()])
        kind, key = self.random.choice(["note", "note", "summarized"]), self.random.choice([None, "key"])
        about = {"subject": self.random.choice([None, None, *SUBJECTS]), "actor": self.random.choice(ACTORS)}
        about["priority"] = "urgent" if kind == "note" and self.random.random() < 0.4 else None
        self.sent.append(self.billing.send(people=people, type=kind, expires_at=expiry, dedup_key=key, **about))

    def mute(self):
        mute(self.random.choice(self.people), self.random.choice(SUBJECTS), self.random.random() < 0.4)

    def patch_thread(self):
        change = self.random.choice([{"read": True}, {"archived": True}, {"snoozed_until": self.soon()}])
        ok(self.random.choice(self.people).patch("/inbox/threads", change, subject=self.random.choice(SUBJECTS)))

    def amend(self):
        """Also corrects a correction or a resolution, and leaves either to be retracted."""
        if self.sent:
            earlier = self.random.choice(self.sent)
            amend = self.random.choice([correction, resolution]) if earlier.get("subject") else correction
            # Another actor is counted only when the walk arrives, so here a correction only renames theirs.
            actor = (named := earlier["data"].get("actor")) and named | {"name": f"Name {len(self.sent)}"}
            ok(self.billing.publish(made := amend(earlier, f"Text {len(self.sent)}", actor=actor)), 202)
            self.sent.append(made)

    def retract(self):
        if self.sent:
            ok(self.billing.retract(self.random.choice(self.sent)))

    def patch(self):
        person, flag = self.random.choice(self.people), self.random.random() < 0.7
        changes = [{"read": flag}, {"seen": flag}, {"archived": flag}, {"snoozed_until": self.soon() if flag else None}]
        if items := person.items(status=self.random.choice([None, None, "archived", "snoozed"])):
            answer = person.patch(f"/inbox/items/{self.random.choice(items)['id']}", self.random.choice(changes))
            assert answer.status_code in (200, 404)

    def mark(self):
        body = {"as": self.random.choice(["read", "seen", "archived"]), "type": self.random.choice([None, "note"])}
        ok(self.random.choice(self.people).post("/inbox/mark", body))

    def prefer(self):
        modes = {channel: self.random.choice(MODES) for channel in ("inbox", "email")}
        self.random.choice(self.people).prefer(categories={"summarized": modes})

    def wait(self):
        self.clock.advance(minutes=self.random.randint(1, 12))

    def work(self):
        """Only some steps, so that reads often fall between a boundary and its sweep."""
        for step in ALL_STEPS:
            if self.random.random() < 0.7:
                step(now=self.clock.now)

    def act(self):
        weights = {self.publish: 5, self.work: 5, self.patch: 4, self.retract: 2, self.wait: 2, self.mark: 1}
        weights |= {self.amend: 3, self.mute: 1, self.patch_thread: 1}
        self.random.choices([*weights, self.prefer], [*weights.values(), 1])[0]()


@pytest.fixture
def people(ada, grace):
    configure(categories={"summarized": {"inbox": "batched", "email": "batched"}})
    return [ada, grace]


def assert_counts_equal_lists(person):
    unread = person.items(status="unread")
    assert person.counts() == {"unread": len(unread), "unseen": sum(not item["seen_at"] for item in unread)}


def assert_equals_the_server(follower):
    follower.catch_up()
    lists = [follower.person.items(status=status) for status in (None, "archived", "snoozed")]
    assert follower.items == {item["id"]: item for items in lists for item in items}
    for query in ({}, {"type": "note"}, *({"status": status} for status in ("unread", "read", "archived", "snoozed"))):
        assert_threads_equal_items(follower.person, **query)


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_after_any_mix(seed, billing, people, workers, clock):
    mix, followers = Mix(seed, billing, people, clock), [Follower(person) for person in people]

    for turn in range(150):
        mix.act()
        follower = followers[turn % 2]
        assert_counts_equal_lists(follower.person)
        follower.catch_up()
        if turn % 10 == 0:
            assert_equals_the_server(Follower(follower.person))

    workers.drain()
    for follower in followers:
        assert_equals_the_server(follower)
        assert follower.items


class CheckedMix(Mix):
    """Works out from the manual, and with none of the product's code, what each event comes to say."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.retracted, self.never_held = set(), set()

    def publish(self):
        """Few kinds, so that many are duplicates and share a subject."""
        about = {"subject": self.random.choice(SUBJECTS), "actor": self.random.choice(ACTORS)}
        expiry, everyone = self.random.choice([None, None, self.soon()]), [person.id for person in self.people]
        self.sent.append(
            self.billing.send(people=everyone, type="summarized", expires_at=expiry, dedup_key="k", **about)
        )

    def amend(self):
        for _ in range(2 if self.sent else 0):
            earlier, title = self.random.choice(self.sent[-4:]), f"Text {len(self.sent)}"
            if self.random.random() < 0.3:
                made = resolution(earlier, title, resolves=["summarized"])
            else:
                made = correction(self.original(earlier), title, actor=self.random.choice([None, None, *ACTORS[:3]]))
            ok(self.billing.publish(made), 202)
            self.sent.append(made)

    def retract(self):
        if self.sent:
            original = self.original(chosen := self.random.choice(self.sent))
            if self.billing.delivery(original)["state"] == "pending":
                self.never_held.add(original["id"])
            ok(self.billing.retract(chosen))
            self.retracted.add(original["id"])

    def original(self, sent):
        return next(each for each in self.sent if each["id"] == sent["data"].get("replaces", sent["id"]))

    def revisions(self, id):
        return [each["data"] for each in self.sent if id in (each["id"], each["data"].get("replaces"))]

    def actor(self, id):
        return next((data["actor"] for data in reversed(self.revisions(id)) if data.get("actor")), None)

    def resolved(self, id):
        """The title, in a list since a retracted resolution has none."""
        original, *later = dropwhile(lambda each: each["id"] != id, self.sent)
        for each in later:
            if (
                "resolves" in each["data"]
                and each["subject"] == original["subject"]
                and each["id"] not in self.never_held
            ):
                return [None if each["id"] in self.retracted else self.revisions(each["id"])[-1]["title"]]
        return []


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_actors_resolutions_and_duplicates_follow_the_manual(seed, billing, backend, people, workers, clock):
    mix = CheckedMix(seed, billing, people, clock)
    configure(categories={"summarized": {"inbox": "instant", "email": "daily"}})
    for _ in range(120):
        mix.act()
    workers.drain()
    clock.advance(days=1)
    workers.drain()

    items = [
        item for person in people for status in (None, "archived", "snoozed") for item in person.items(status=status)
    ]
    shown = [content for item in items for content in item.get("entries", [item])]
    assert shown
    for content in shown:
        id, resolved = content["publication_id"], content["resolved"]
        assert (content["actor"], [resolved["title"]] if resolved else []) == (mix.actor(id), mix.resolved(id))
    for person in people:
        assert_equals_the_server(Follower(person))
    order = [each["id"] for each in mix.sent]
    for digest in backend.digests():
        standing = [entry for entry in digest["entries"] if entry["id"] not in mix.retracted]
        older = sorted(standing, key=lambda entry: order.index(entry["id"]))
        assert not [entry for entry in older if entry["outcome"] == "sent" and entry["id"] != older[-1]["id"]]


@pytest.mark.long
def test_the_same_mix_from_six_threads_never_deadlocks(billing, people, workers, clock, superuser, caplog):
    followers = [Follower(person) for person in people]

    def play(seed):
        mix = Mix(seed, billing, people, clock)
        for _ in range(80):
            mix.act()
            if seed < len(followers):
                followers[seed].catch_up()
        assert not any(audit().values())

    together([partial(play, seed) for seed in range(6)])
    workers.drain()

    assert "deadlock" not in caplog.text
    for follower in followers:
        assert_counts_equal_lists(follower.person)
        assert_equals_the_server(follower)
