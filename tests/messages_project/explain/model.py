"""What should become of each (event, person, channel), worked out from the manual and with none of the product's code.

Every action is followed by all the work that it makes due. To add a channel, add it to `CHANNELS`. To add a reason
for which something is not sent, add a line to `Model.ending`, in its order of precedence. Then give `History`, in
test_any_history.py, an action that brings it about.
"""

from dataclasses import dataclass, field, replace
from itertools import product


@dataclass(frozen=True)
class Channel:
    built_in_mode: str
    address: str | None = None  # The field of `Member` that it needs.
    obeys_unsubscribe: bool = False


CHANNELS = {"inbox": Channel("instant"), "email": Channel("daily", "email", obeys_unsubscribe=True)}
# Of a tenant with providers for them.
SHORT_CHANNELS = {"push": Channel("instant", "push"), "sms": Channel("off", "sms"), "chat": Channel("instant", "chat")}


@dataclass
class Member:
    id: str
    email: str = ""
    push: str = ""
    sms: str = ""
    chat: str = ""
    suppressed: set = field(default_factory=set)  # Of channels.
    active: bool = True
    guest: bool = False
    groups: list = field(default_factory=list)
    roles: list = field(default_factory=list)
    unsubscribed: bool = False
    paused: bool = False
    watching: set = field(default_factory=set)
    muted: set = field(default_factory=set)
    choices: dict = field(default_factory=dict)  # By (category, channel). Their default has the category None.


@dataclass
class Fate:
    """Of one event, for one person, on one channel."""

    cause: str
    mode: str | None = None  # Set while it waits in a digest.
    is_item: bool = False
    is_new: bool = True  # No delay that counts from it has ended.
    is_stored: bool = True  # As a row that pruning removes. A skip at fanout is not.
    newer: list = field(default_factory=list)  # The duplicates that joined its buffer after it.


@dataclass
class Event:
    id: str
    type: str
    audience: dict
    urgent: bool = False
    scheduled: bool = False
    expires: bool = False
    subject: str | None = None
    actor: str | None = None
    dedup_key: str | None = None
    withdrawn: str | None = None
    resolved: bool = False
    called_off: bool = False  # Resolved while it was scheduled.
    discovered: bool = False
    looking: bool = False  # For the names that are missing.
    missing: set = field(default_factory=set)
    pruned: bool = False
    reached: set = field(default_factory=set)
    fates: dict = field(default_factory=dict)  # By (person, channel).


class Model:
    def __init__(self):
        self.people, self.events = {}, []
        self.groups, self.approved = set(), None
        self.delays = {("invoice", channel) for channel in CHANNELS if channel != "inbox"}
        self.read = set()  # Of (event, person).
        self.choices, self.locked = {}, set()  # The tenant's, keyed as a person's are.

    def choice(self, event, person, channel):
        """The mode, and whose choice it is."""
        key = (event.type, channel)
        unsubscribed = person.unsubscribed and CHANNELS[channel].obeys_unsubscribe
        candidates = [
            (event.type in self.locked and self.choices.get(key), "locked"),
            (unsubscribed and "off", "unsubscribed"),
            (person.choices.get(key), "person_category"),
            (self.choices.get(key), "tenant_category"),
            (person.choices.get((None, channel)), "person_default"),
            (self.choices.get((None, channel)), "tenant_default"),
            (CHANNELS[channel].built_in_mode, "built_in"),
        ]
        return next(pair for pair in candidates if pair[0])

    def ending(self, event, person, channel):
        """Why it is not to be sent now, if it is not."""
        mode, whose = self.choice(event, person, channel)
        address = CHANNELS[channel].address
        reasons = [
            (event.withdrawn, event.withdrawn),
            (not person.active, "ineligible"),
            (mode == "off", whose),
            (event.resolved and not (channel == "inbox" and (event.urgent or mode == "instant")), "resolved"),
            (event.subject in person.muted and not self.is_required(event, channel), "muted"),
            (address and not getattr(person, address), "no_address"),
            (channel in person.suppressed, "suppressed"),
        ]
        return next((cause for holds, cause in reasons if holds), None)

    def routed(self, event, person, channel):
        if cause := self.ending(event, person, channel):
            return Fate(cause)
        mode = "instant" if event.urgent else self.choice(event, person, channel)[0]
        if self.is_paused(event, person, channel):
            return Fate("buffered", "paused")
        if mode == "instant" and (event.type, channel) in self.delays and self.has_new_item(event, person):
            return Fate("pending", "delayed")
        if mode != "instant":
            return Fate("buffered", mode)
        return Fate("unread", is_item=True) if channel == "inbox" else self.sent(event, person, channel)

    def is_paused(self, event, person, channel):
        is_locked = event.type in self.locked and (event.type, channel) in self.choices
        return person.paused and channel != "inbox" and not event.urgent and not is_locked

    def has_new_item(self, event, person):
        item = event.fates[person.id, "inbox"]
        return item.is_item and item.is_new and self.routed(event, person, "inbox").is_item

    def rerouted(self, event, person, channel):
        """What waits follows a change of settings. A delayed message keeps its time."""
        fate = event.fates[person.id, channel]
        if self.ending(event, person, channel) or self.is_paused(event, person, channel):
            return self.routed(event, person, channel)
        if fate.mode == "delayed":
            return fate
        if fate.mode == "paused" and not person.paused:
            return self.sent(event, person, channel)
        return replace(self.routed(event, person, channel), newer=fate.newer)

    def is_required(self, event, channel):
        return event.urgent or (event.type in self.locked and (event.type, channel) in self.choices)

    def sent(self, event, person, channel):
        is_read = channel != "inbox" and (event.id, person.id) in self.read
        fate = event.fates.get((person.id, channel))
        if is_read and fate and (fate.mode == "delayed" or self.awaits_reading(event, person, channel)):
            return Fate("already_read")
        if is_read and not self.is_required(event, channel):
            return Fate("already_read")
        return Fate("deduplicated" if fate and any(each.withdrawn != "retracted" for each in fate.newer) else "sent")

    def supersede(self, event, key):
        """It has just been routed for this (person, channel)."""
        for older in self.events[: self.events.index(event)] if event.dedup_key and event.fates[key].mode else ():
            if (older.type, older.dedup_key) == (event.type, event.dedup_key) and key in older.fates:
                older.fates[key].newer += [event] * (older.fates[key].mode == event.fates[key].mode)

    def awaits_reading(self, event, person, channel):
        is_instant = event.urgent or self.choice(event, person, channel)[0] == "instant"
        return is_instant and (event.type, channel) in self.delays and self.routed(event, person, "inbox").is_item

    def is_reached(self, person, matched):
        kinds = {kind for kind, _ in matched}
        return "people" in kinds or (person.active and (not person.guest or "watchers" in kinds))

    def is_approved(self, group):
        return self.approved is None or group in self.approved

    def names_of(self, person):
        """The names in an audience that stand for them, active or not."""
        return {
            ("people", person.id),
            ("everyone", True),
            *(("watchers", subject) for subject in person.watching),
            *(("roles", role) for role in person.roles),
            *(("groups", group) for group in person.groups),
        }

    def wanted_by(self, event):
        lists = {kind: [names] if kind == "everyone" else names for kind, names in event.audience.items()}
        lists |= {"watchers": [event.subject]} if "watchers" in lists else {}
        return {(kind, name) for kind, names in lists.items() if kind != "except" for name in names}

    def is_known(self, kind, name):
        if kind == "groups":
            return name in self.groups and self.is_approved(name)
        return kind != "people" or name in self.people

    def is_left_out_as_actor(self, event, id):
        return id == event.actor and id not in event.audience.get("people", ())

    def discover(self, event, names):
        excepted = event.audience.get("except", ())
        names = names - {("people", name) for name in excepted}
        event.missing = {name for name in names if not self.is_known(*name)}
        event.discovered, event.looking = True, bool(event.missing)
        for person in self.people.values():
            matched = self.names_of(person) & (names - event.missing)
            fits = matched and self.is_reached(person, matched)
            fits = fits and not self.is_left_out_as_actor(event, person.id)
            if fits and person.id not in excepted and person.id not in event.reached:
                event.reached.add(person.id)
                for channel in CHANNELS:
                    fate = event.fates[person.id, channel] = self.routed(event, person, channel)
                    fate.is_stored = not self.ending(event, person, channel)
                    self.supersede(event, (person.id, channel))

    def waiting(self):
        for event in self.events:
            for (person, channel), fate in event.fates.items():
                if fate.mode:
                    yield event, self.people[person], channel

    def work(self):
        for event, person, channel in list(self.waiting()):
            event.fates[person.id, channel] = self.rerouted(event, person, channel)
        for event in self.events:
            if event.withdrawn:
                event.looking = False
                for fate in event.fates.values():
                    fate.cause = event.withdrawn if fate.is_item else fate.cause
            elif event.looking:
                self.discover(event, event.missing)
            elif not (event.discovered or event.scheduled or event.called_off):
                self.discover(event, self.wanted_by(event))

    def resolve(self, events):
        for event in events:
            event.resolved, event.called_off, event.scheduled = True, event.called_off or event.scheduled, False
            event.fates |= {key: Fate("resolved") for key, fate in event.fates.items() if fate.mode}

    def send_digests(self):
        for event, person, channel in list(self.waiting()):
            if not self.is_paused(event, person, channel):
                event.fates[person.id, channel] = self.sent(event, person, channel)
        for event in self.events:
            for fate in event.fates.values():
                fate.is_new = False

    def prune(self):
        """Takes all that is finished."""
        for event in self.events:
            for key, fate in event.fates.items():
                if fate.is_stored:
                    event.fates[key] = Fate("pruned", is_stored=False)
            event.pruned = event.pruned or not event.scheduled

    def absence(self, event, person):
        """Their cause, and whether the audience speaks of them at all."""
        audience = {} if event.pruned else event.audience
        matched = set() if event.pruned else self.names_of(person) & self.wanted_by(event)
        refused = {
            (kind, name) for kind, name in matched & event.missing if kind == "groups" and not self.is_approved(name)
        }
        is_excepted = person.id in audience.get("except", ())
        is_misnamed = person.email in audience.get("people", ())
        is_actor = not event.pruned and event.actor == person.id
        causes = [
            (is_excepted, "excepted"),
            (is_actor and self.is_left_out_as_actor(event, person.id), "actor"),
            (not event.discovered, event.withdrawn or ("resolved" if event.called_off else "scheduled")),
            (event.pruned, "pruned"),
            (matched - refused and self.is_reached(person, matched), "too_late"),
            (matched - refused, "guest" if person.active else "inactive"),
            (refused, "group_not_approved"),
            (is_misnamed, "misnamed"),
            ("watchers" in audience, "not_watching"),
            (True, "not_named"),
        ]
        return next(cause for holds, cause in causes if holds), bool(matched or is_excepted or is_misnamed or is_actor)

    def trace(self, person, *, by_id):
        """By (event, channel). With no id given, the trace lists only the events that concern them."""
        causes = {}
        for event, channel in product(self.events, CHANNELS):
            if person.id in event.reached:
                causes[event.id, channel] = event.fates[person.id, channel].cause
            else:
                cause, concerns_them = self.absence(event, person)
                if by_id or concerns_them:
                    causes[event.id, channel] = cause
        return causes
