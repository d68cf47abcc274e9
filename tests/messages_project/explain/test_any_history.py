"""After any history, the trace gives the cause that the model does, for every (event, person, channel)."""

import random
from datetime import timedelta

import pytest

from publications.models import Publication
from tests.messages_project.explain.model import CHANNELS, Event, Member, Model
from tests.support.clients import Person, ok
from tests.support.console import operator, page_of
from tests.support.maintenance import maintain
from tests.support.outcomes import behind_the_counts
from tests.support.recounting import assert_statistics_equal_outcomes
from tests.support.threads import watch
from tests.support.world import PEOPLE, configure

IDS, GROUPS, ROLES = ["ada", "grace", "bob", "cy"], ["finance", "eng", "ops"], ["admin"]
TYPES, SUBJECTS = ["note", "invoice"], ["task/1", "task/2"]
MODES = ["off", "off", "instant", "daily", "weekly", None]


def action(weight):
    def mark(method):
        method.weight = weight
        return method

    return mark


def modes_for(choices, category):
    return {channel: mode for (name, channel), mode in choices.items() if name == category}


class History:
    """Each action does one thing to Messages, and the same to the model."""

    def __init__(self, seed, billing, backend, workers, clock):
        self.random, self.model = random.Random(seed), Model()
        self.billing, self.backend, self.workers, self.clock = billing, backend, workers, clock
        self.sent, self.log = {}, []
        for given in PEOPLE["acme"]:
            self.model.people[given["id"]] = Member(**{name: given[name] for name in given.keys() - {"name"}})
            self.model.groups.update(given["groups"])
        self.apply_settings()

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, names, most=2, least=1):
        return self.random.sample(names, self.random.randint(least, min(most, len(names))))

    def someone(self):
        return self.random.choice(list(self.model.people.values()))

    def choose(self, choices):
        key, mode = (self.random.choice([None, *TYPES]), self.random.choice(list(CHANNELS))), self.random.choice(MODES)
        choices.pop(key, None)
        choices.update({key: mode} if mode else {})
        return *key, mode

    def apply_settings(self):
        model = self.model
        model.locked = {name for name in model.locked if modes_for(model.choices, name)}
        configure(
            default=modes_for(model.choices, None),
            categories={
                name: modes_for(model.choices, name)
                | {"locked": name in model.locked, "after": modes_for(dict.fromkeys(model.delays, "3h"), name)}
                for name in TYPES
            },
            directory={"approved_groups": model.approved},
            retention={"content": "1d"},
        )

    @action(10)
    def publish(self):
        audiences = [
            {"people": self.some(IDS)},
            {"people": [f"{self.random.choice(IDS)}@example.org"]},
            {"groups": self.some(GROUPS)},
            {"groups": self.some(GROUPS, 1), "people": self.some(IDS, 1)},
            {"roles": ROLES},
            {"everyone": True},
            {"watchers": True},
        ]
        audience = self.random.choice(audiences) | ({"except": self.some(IDS, 1)} if self.chance(0.2) else {})
        event = Event(f"e{len(self.sent)}", self.random.choice(TYPES), audience, self.chance(0.1), self.chance(0.2))
        data = {("without" if name == "except" else name): names for name, names in audience.items()}
        if "watchers" in audience or self.chance(0.6):
            data["subject"] = event.subject = self.random.choice(SUBJECTS)
        if self.chance(0.3):
            event.actor = self.random.choice(IDS)
            data["actor"] = {"id": event.actor, "name": "Someone"}
        if event.scheduled:
            data["deliver_at"] = (self.clock.now + timedelta(days=9)).isoformat()
        elif self.chance(0.1):
            data["expires_at"], event.withdrawn = (self.clock.now - timedelta(hours=1)).isoformat(), "expired"
        elif self.chance(0.15):
            data["expires_at"], event.expires = (self.clock.now + timedelta(hours=1)).isoformat(), True
        priority = "urgent" if event.urgent else "normal"
        self.sent[event.id] = self.billing.send(id=event.id, type=event.type, priority=priority, **data)
        self.model.events.append(event)

    @action(2)
    def retract(self):
        if self.model.events:
            event = self.random.choice(self.model.events[-5:])
            ok(self.billing.retract(self.sent[event.id]))
            event.withdrawn = event.withdrawn or "retracted"

    @action(5)
    def write_person(self):
        id = self.random.choice(IDS)
        fields = {
            "email": f"{id}@example.org" if self.chance(0.8) else "",
            "active": self.chance(0.8),
            "guest": self.chance(0.2),
            "groups": self.some(GROUPS, least=0),
            "roles": self.some(ROLES, least=0),
        }
        self.backend.put_person(id, **fields)
        vars(self.model.people.setdefault(id, Member(id))).update(fields)
        self.model.groups.update(fields["groups"])

    @action(4)
    def prefer(self):
        person = self.someone()
        if not person.active:
            return
        if self.chance(0.25):
            person.unsubscribed = not person.unsubscribed
            Person(person.id).prefer(unsubscribed=person.unsubscribed)
        else:
            category, channel, mode = self.choose(person.choices)
            patch = {"categories": {category: {channel: mode}}} if category else {"default": {channel: mode}}
            Person(person.id).prefer(**patch)

    @action(2)
    def pause_or_resume(self):
        person = self.someone()
        person.paused = not person.paused
        patch = {"paused_until": "2040-01-01T00:00:00Z" if person.paused else None}
        ok(self.backend.patch(f"{self.backend.tenant}/preferences", patch, person=person.id))

    @action(2)
    def watch(self):
        person, subject = self.someone(), self.random.choice(SUBJECTS)
        person.watching ^= {subject}
        watch(self.backend, subject, **{"add" if subject in person.watching else "remove": [person.id]})

    @action(3)
    def mute(self):
        person, subject = self.someone(), self.random.choice(SUBJECTS)
        person.muted ^= {subject}
        choice = {"subject": subject, "muted": subject in person.muted}
        ok(self.backend.put(f"{self.backend.tenant}/preferences/mutes", choice, person=person.id))

    @action(3)
    def change_settings(self):
        self.choose(self.model.choices)
        self.model.locked = set(self.some(TYPES, 1, least=0))
        self.apply_settings()

    @action(1)
    def approve_groups(self):
        self.model.approved = self.some(GROUPS)
        self.apply_settings()

    @action(2)
    def read_items(self):
        person = self.someone()
        if not person.active:
            return
        reader = Person(person.id)
        for item in reader.items(status="unread"):
            if item["kind"] == "message":
                reader.change(item, read=True)
        for event in self.model.events:
            if (fate := event.fates.get((person.id, "inbox"))) and fate.cause == "unread":
                fate.cause = "read"
                self.model.read.add((event.id, person.id))

    def a_week_passes(self):
        """Expiry comes first, then the cutoffs; and deliveries stop waiting for the directory."""
        for event in self.model.events:
            event.withdrawn = event.withdrawn or ("expired" if event.expires else None)
        self.pass_time(hours=2)
        self.model.send_digests()
        for event in self.model.events:
            event.looking = False
        self.pass_time(days=8)

    @action(1)
    def let_time_pass(self):
        self.a_week_passes()
        for event in self.model.events:
            event.scheduled = False
        self.pass_time(days=2)

    @action(1)
    def prune(self):
        """Only when nothing is left waiting or new, so that the model needs no dates."""
        for person in self.model.people.values():
            person.paused = False
            ok(self.backend.patch(f"{self.backend.tenant}/preferences", {"paused_until": None}, person=person.id))
        self.pass_time(seconds=3)
        self.let_time_pass()
        self.a_week_passes()
        self.pass_time(days=3)
        maintain("prune")
        self.model.prune()

    def pass_time(self, **duration):
        self.clock.advance(**duration)
        self.workers.drain()
        self.model.work()

    def act(self):
        actions = [getattr(self, name) for name, member in vars(History).items() if hasattr(member, "weight")]
        [chosen] = self.random.choices(actions, [each.weight for each in actions])
        self.log.append(chosen.__name__)
        chosen()
        self.workers.drain()
        # An incomplete delivery pauses for a moment before it looks again.
        self.pass_time(seconds=3)

    def traced(self, person, **query):
        items = self.backend.all(f"{self.backend.tenant}/trace", person=person.email or person.id, **query)
        return {(item["id"], channel): said["cause"] for item in items for channel, said in item["channels"].items()}

    def check(self):
        assert_statistics_equal_outcomes()
        for person in self.model.people.values():
            listed = self.traced(person)
            assert listed == self.model.trace(person, by_id=False), (person, self.log)
            for id in self.sent.keys() - {id for id, _ in listed}:
                listed |= self.traced(person, id=id)
            assert listed == self.model.trace(person, by_id=True), (person, self.log)
        console = operator(f"on {self.clock.now}", tenants=["acme"])  # An earlier one's session may have ended.
        for event in self.model.events:
            self.check_lists(console, event)

    def check_lists(self, console, event):
        """Behind each of its counts, the console lists those whom the trace gives that outcome."""
        lists = behind_the_counts(console, page_of(Publication.objects.get(event_id=event.id)))
        counts = self.billing.outcomes(self.sent[event.id])
        assert {key: len(rows) + gone for key, (rows, gone) in lists.items()} == {
            (channel, outcome): people for channel in counts for outcome, people in counts[channel].items()
        }
        for (channel, outcome), (rows, _) in lists.items():
            for row in rows:
                [item] = self.backend.all(f"{self.backend.tenant}/trace", person=str(row["person"]), id=event.id)
                assert item["channels"][channel]["outcome"] == outcome
                assert outcome != "off" or item["channels"][channel]["cause"] == row["rule"]


# Between them, these seeds bring about every cause that the model knows.
@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 15, 21])
def test_the_trace_equals_the_model(seed, billing, backend, workers, clock, smtp):
    history = History(seed, billing, backend, workers, clock)

    for turn in range(1, 49):
        history.act()
        if turn % 12 == 0:
            history.check()

    assert history.sent
