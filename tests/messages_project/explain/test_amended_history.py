"""The trace still equals the model when corrections, resolutions and duplicates are mixed into a history."""

from datetime import timedelta

import pytest

from tests.messages_project.explain.model import Event
from tests.messages_project.explain.test_any_history import SUBJECTS, TYPES, History
from tests.support.amending import correction, resolution
from tests.support.clients import Person, ok


class AmendedHistory(History):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.resolved_by = {}

    def check(self):
        """A resolution's id stands for what was open until it came."""
        super().check()
        for id, resolved in self.resolved_by.items():
            assert {event for event, _ in self.traced(self.model.people["ada"], id=id)} == resolved

    def correct(self):
        """It changes no cause."""
        ok(self.billing.publish(correction(self.random.choice(list(self.sent.values())))), 202)

    def resolve(self):
        if not (with_subjects := [event for event in self.model.events if event.subject]):
            return
        latest, types = self.sent[self.random.choice(with_subjects[-3:]).id], self.some(TYPES)
        ok(self.billing.publish(done := resolution(latest, resolves=types)), 202)
        alike = (event for event in self.model.events if self.sent[event.id].get("subject") == latest["subject"])
        covered = [event for event in alike if event.type in types and not event.pruned and not event.resolved]
        self.resolved_by[done["id"]] = {event.id for event in covered}
        self.model.resolve(covered)

    def act(self):
        if self.sent and self.chance(0.3):
            amend = self.random.choice([self.correct, self.resolve])
            self.log.append(amend.__name__)
            amend()
            self.workers.drain()
        super().act()


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
def test_the_trace_equals_the_model(seed, billing, backend, workers, clock, smtp):
    history, causes = AmendedHistory(seed, billing, backend, workers, clock), set()

    for turn in range(1, 37):
        history.act()
        if turn % 12 == 0:
            history.check()
            causes.update(*(history.traced(person).values() for person in history.model.people.values()))

    assert "resolved" in causes


class DuplicateHistory(AmendedHistory):
    """Nobody changes a mode, so an entry stays in the buffer that it joined."""

    def publish(self):
        event = Event(f"e{len(self.sent)}", "note", {"people": self.some(["ada", "grace"])}, expires=self.chance(0.3))
        event.subject, event.dedup_key = self.random.choice(SUBJECTS), self.random.choice(["a", "b"])
        expiry = (self.clock.now + timedelta(hours=1)).isoformat() if event.expires else None
        about = {"subject": event.subject, "dedup_key": event.dedup_key}
        self.sent[event.id] = self.billing.send(id=event.id, expires_at=expiry, **about, **event.audience)
        self.model.events.append(event)

    def read_newest(self):
        reader = Person(self.someone().id)
        for item in reader.items(status="unread")[:1]:
            reader.change(item, read=True)
            self.model.events[int(item["publication_id"][1:])].fates[reader.id, "inbox"].cause = "read"
            self.model.read.add((item["publication_id"], reader.id))

    def act(self):
        weights = {self.publish: 6, self.read_newest: 2, self.retract: 1, self.resolve: 1}
        self.random.choices([*weights], [*weights.values()])[0]()
        self.pass_time(seconds=3)


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
def test_only_a_retraction_brings_a_duplicate_back(seed, billing, backend, workers, clock, smtp):
    history = DuplicateHistory(seed, billing, backend, workers, clock)

    for _ in range(3):
        for _ in range(10):
            history.act()
        history.let_time_pass()
    history.check()

    assert {"deduplicated", "sent"} <= set(history.traced(history.model.people["ada"]).values())
