"""This checkout keeps what is released. test_pinning.py shows each of these checks failing."""

import hashlib
import json

import pytest

from publications.contract import BROADCAST, NOTIFICATION, PUBLICATION, contract_named
from publications.events import read_event
from tests.contracts import corpus
from tests.contracts.pins import OPENAPI, Pins
from tests.support.clients import Caller, ok, problem
from tests.support.environment import ROOT

pins = Pins(ROOT)
SCHEMAS = [BROADCAST, NOTIFICATION, PUBLICATION, "activity-1.json", "send-1.json"]


def test_no_released_migration_was_edited_or_removed():
    assert "publications/migrations/0001_initial.py" in pins.pinned("migrations")
    assert pins.changed_migrations() == []


def test_every_schema_accepts_all_that_its_released_copy_does():
    assert pins.pinned("contracts").keys() == {OPENAPI, *SCHEMAS}
    assert pins.changed_releases() == []
    assert pins.broken_schemas() == []


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_schema_accepts_its_kept_examples(name):
    assert corpus.examples(name)
    assert corpus.refused_by(json.loads(contract_named(name)), name) == []


@pytest.mark.parametrize("name", [BROADCAST, PUBLICATION])
def test_a_kept_example_keeps_its_content_hash_so_that_a_replay_stays_a_replay(name):
    for example in corpus.examples(name):
        assert read_event(example["event"], broadcast=name == BROADCAST).content_hash == example["content_hash"]


def test_the_api_keeps_every_released_route_and_field(generated):
    assert pins.broken_api(generated) == []


def test_the_openapi_file_and_the_checksums_have_not_fallen_behind(generated):
    assert pins.behind(generated) == []


def test_anyone_can_list_the_contracts_and_fetch_the_pinned_bytes(db):
    anyone = Caller(None)

    listed = {item["name"]: item["sha256"] for item in ok(anyone.get("/contracts"))["items"]}

    assert listed == pins.pinned("contracts")
    assert listed == {name: hashlib.sha256(anyone.get(f"/contracts/{name}").content).hexdigest() for name in listed}
    assert PUBLICATION in problem(anyone.get("/contracts/publication-0.json"), 404)["detail"]
