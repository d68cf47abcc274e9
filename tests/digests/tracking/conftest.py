import pytest

from publications.activity.feed import read_records
from tests.digests.composing.conftest import templates  # noqa: F401


@pytest.fixture
def recorded(workers):
    """The `data` of each record of a type, with each entry as its event's id."""

    def recorded(type):
        workers.drain()
        records = [each["data"] for each in read_records(0, tenants=None, types=[f"messages.{type}"], limit=100).items]
        return [data | {"entries": [entry["publication_id"] for entry in data["entries"]]} for data in records]

    return recorded


def by_ada(*entries, channel="email", **more):
    return {"tenant": "acme", "person": "ada", "channel": channel, "entries": list(entries), **more}
