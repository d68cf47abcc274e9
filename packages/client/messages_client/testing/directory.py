"""One tenant's people and watchers, in memory."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from messages_client.answers import Person
from messages_client.checking import invalid
from messages_client.errors import FieldFault, NotFound, refusal

_FIELDS = ("email", "name", "timezone", "language", "groups", "roles", "active", "guest")


def _folded(names: list[str]) -> set[str]:
    return {name.casefold() for name in names}


@dataclass
class Directory:
    people: dict[str, Person] = field(default_factory=dict)
    watchers: defaultdict[str, dict[str, datetime]] = field(default_factory=lambda: defaultdict(dict))

    def person(self, id: str) -> Person:
        if id not in self.people:
            raise refusal(NotFound, 404, "The fake has no such person. Add them with `put_person`.")
        return self.people[id]

    def with_changes(self, id: object, changes: dict[str, Any]) -> Person:
        """Stores nothing."""
        if not isinstance(id, str):
            raise invalid(FieldFault("/id", "A person's id is text."))
        if unknown := changes.keys() - {"id", "preferences", *_FIELDS}:
            raise invalid(*(FieldFault(f"/{name}", "A person has no such field.") for name in sorted(unknown)))
        before = self.people.get(id) or Person(id, email=None, name="", timezone=None, groups=[], roles=[], active=True)
        after = replace(before, **{name: changes[name] for name in _FIELDS if name in changes})
        return replace(
            after,
            email=after.email or None,
            name=after.name or "",
            groups=sorted(after.groups),
            roles=sorted(after.roles),
        )

    def reached_by(self, event: dict[str, Any]) -> frozenset[str]:
        """Someone who is named need not have been added, so that a test can leave the directory out."""
        audience = event["data"]["audience"]
        named, groups, roles = (audience.get(kind, []) for kind in ("people", "groups", "roles"))
        found = {
            person.id
            for person in self.people.values()
            if not person.guest
            and (
                audience.get("everyone")
                or _folded(person.groups) & _folded(groups)
                or _folded(person.roles) & _folded(roles)
            )
        }
        if audience.get("watchers"):
            found.update(self.watchers[event["subject"]])
        if "tenant" in event and "actor" in event["data"]:
            found.discard(event["data"]["actor"]["id"])
        inactive = (person.id for person in self.people.values() if not person.active)
        return frozenset(found.union(named).difference(audience.get("except", []), inactive))
