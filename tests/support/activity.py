"""A follower of the activity, which checks each record against the contract."""

import json

import jsonschema_rs

from messages_project.setup.applying import apply_setup
from publications.contract import contract_named
from tests.support.clients import Publisher, ok

contract = jsonschema_rs.Draft202012Validator(json.loads(contract_named("activity-1.json")), validate_formats=True)


class Observer(Publisher):
    def __init__(self, *tenants, name="observer"):
        grants = [{"tenant": key, "capabilities": ["observe"]} for key in tenants or ["acme"]]
        apply_setup({"publishers": {name: {"grants": grants}}})
        super().__init__(name)
        self.cursor = None

    def follow(self, **query):
        """The records since the last call."""
        records, more = [], True
        while more:
            page = ok(self.get("/activity", cursor=self.cursor, **query))
            self.cursor, more = page["cursor"], page["more"]
            records += page["items"]
        for record in records:
            contract.validate(record)
        return records

    def news(self, **query):
        return list(map(in_short, self.follow(**query)))


def in_short(record):
    """Such as `sent ada email invoice-7`."""
    data = record["data"]
    ids = [entry["publication_id"] for entry in data["entries"]]
    return " ".join(
        filter(None, [record["type"].removeprefix("messages."), data.get("person"), data.get("channel"), *ids])
    )
