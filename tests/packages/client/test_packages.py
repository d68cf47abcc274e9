"""Each package stands on its own, and on the pinned contracts."""

import importlib.metadata
import json
import subprocess
import sys
import typing
from datetime import UTC, datetime
from importlib.resources import files

import jsonschema_rs
import pytest
from packaging.requirements import Requirement

import messages_client
from audiences.routing.channels import CHANNELS
from messages_client import Action, Actor, Attachment, Audience, activity, answers, batches, contract, errors, reports
from messages_project.site.asgi import body_limit
from publications.acceptance.http_binding import MAX_BATCH
from publications.contract import PUBLICATION, contract_named
from publications.events import MAX_EVENT_BYTES
from tests.contracts.compatibility import operations
from tests.packages.client.samples import publication
from tests.support.environment import ROOT


@pytest.fixture(scope="module")
def openapi():
    return json.loads(contract_named(contract.OPENAPI))


def test_every_route_is_in_the_pinned_openapi_file(openapi):
    pinned = operations(openapi)

    assert {f"{route.method} {contract.API_PREFIX}{route.path}" for route in contract.Route} <= pinned.keys()
    bodies = pinned[f"POST {contract.API_PREFIX}/publications"]["requestBody"]["content"]
    assert {contract.STRUCTURED, contract.BATCH} <= bodies.keys()
    assert contract.MOST_BYTES_IN_AN_EVENT == MAX_EVENT_BYTES
    assert body_limit(f"{contract.API_PREFIX}/tenants/a/files/b") == contract.MOST_BYTES_IN_FILES
    assert contract.MOST_EVENTS_IN_A_BATCH == MAX_BATCH
    assert body_limit(f"{contract.API_PREFIX}/publications") == contract.MOST_BYTES_IN_A_BATCH


def test_every_pinned_problem_type_has_an_exception_of_its_own(openapi):
    pinned = openapi["components"]["schemas"]["ProblemDocument"]["properties"]["type"]["x-extensible-enum"]

    assert "urn:messages:problem:invalid" in pinned
    assert set(pinned) <= errors.PROBLEM_TYPES.keys()
    assert {each.__name__ for each in errors.PROBLEM_TYPES.values()} <= set(messages_client.__all__)


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        (answers.Receipt, "ReceiptView"),
        (answers.Delivery, "Progress"),
        (answers.Person, "PersonView"),
        (answers.Erasure, "ErasureView"),
        (reports.Preview, "PreviewView"),
        (reports.ChannelPreview, "ChannelPreview"),
        (answers.Page, "PeoplePage"),
        (answers.BroadcastProgress, "ReceiptView"),
        (answers.ImportCounts, "WriteCounts"),
        *((each, f"{each.__name__}View") for each in (answers.Address, answers.Mute, answers.Tenant, answers.Watcher)),
        *((each, f"{each.__name__}View") for each in (reports.Attempt, reports.Entry, reports.Feedback, reports.Spill)),
        *((each, f"{each.__name__}View") for each in (reports.Digest, reports.Suppression, reports.Transition)),
        *((each, each.__name__) for each in (reports.DigestDetail, reports.TraceItem, reports.ChannelTrace)),
        (activity.StatisticsRow, "StatisticsRow"),
        (answers.StoredFile, "FileView"),
        (answers.SignIn, "SignInGrant"),
        (messages_client.PersonRecord, "PersonRecord"),
        *((each, each.__name__) for each in (answers.Acceptance, answers.UnknownNames, answers.Child)),
        *((each, each.__name__) for each in (reports.Searched, answers.WriteCounts, batches.BatchResult)),
        (answers.WatcherCounts, "WatcherCounts"),
        *((each, each.__name__) for each in (errors.ProblemDocument, errors.FieldFault)),
    ],
)
def test_every_field_that_the_client_uses_is_pinned(openapi, shape, name):
    used = {field.removesuffix("_") for field in typing.get_type_hints(shape)}

    assert used <= openapi["components"]["schemas"][name]["properties"].keys()


def test_a_record_and_a_notification_have_every_member_of_their_contracts():
    record, notification = (json.loads(contract_named(f"{name}-1.json")) for name in ("activity", "notification"))

    for shape, schema in [
        (activity.RecordData, record["properties"]["data"]),
        (activity.RecordEntry, record["$defs"]["entry"]),
        (activity.NotificationData, notification["properties"]["data"]),
    ]:
        assert typing.get_type_hints(shape).keys() == schema["properties"].keys()
    assert list(contract.RECORD_TYPES) == record["properties"]["type"]["x-extensible-enum"]


def test_outcomes_has_every_channel():
    assert typing.get_type_hints(answers.Outcomes).keys() == set(CHANNELS)


@pytest.mark.parametrize("name", [contract.PUBLICATION, contract.BROADCAST])
def test_its_schemas_are_the_pinned_ones(name):
    assert (files("messages_client") / "schemas" / name).read_bytes() == contract_named(name), "Run `make contracts`."


def test_a_full_publication_has_every_member_of_the_pinned_schema():
    schema, now, link = json.loads(contract_named(PUBLICATION)), datetime.now(UTC), "https://example.org"
    audience = Audience(people=["a"], groups=["b"], roles=["c"], everyone=False, watchers=True, except_=["d"])
    texts = {"subject": "s", "body": "b", "url": link, "priority": "normal", "dedup_key": "k"}
    texts |= {"actor": Actor("a", "A", link), "replaces": "r", "resolves": ["t"], "language": "en", "translations": {}}
    texts |= {"format": "markdown", "reply_to": "a@example.org", "attachments": [Attachment(content=b"", name="a")]}
    full = publication(
        audience=audience, actions=[Action("Go", link)], deliver_at=now, expires_at=now, attributes={}, **texts
    )

    event = full.to_event()

    jsonschema_rs.validate(schema, event, validate_formats=True)
    data = schema["properties"]["data"]["properties"]
    assert event["data"].keys() == data.keys()
    assert event["data"]["audience"].keys() == data["audience"]["properties"].keys()
    assert event["data"]["actor"].keys() == data["actor"]["properties"].keys()
    assert event["dataschema"] == schema["$id"]


def link_dependencies(distribution, into):
    """What it declares, and what that declares, from this environment. Nothing else is importable."""
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.name.startswith("messages-") or (requirement.marker and not requirement.marker.evaluate()):
            continue
        needed = importlib.metadata.distribution(requirement.name)
        assert needed.version in requirement.specifier
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (into / top).exists():
                (into / top).symlink_to(needed.locate_file(top))
        link_dependencies(needed, into)


_CHECK = """
import importlib.resources, importlib.util, sys
assert (importlib.resources.files(sys.argv[1]) / "py.typed").is_file()
print([name for name in ("django", "publications", "temporalio") if importlib.util.find_spec(name)])
"""


@pytest.mark.long
def test_each_package_installs_from_its_folder_and_imports_without_the_server(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]

    for name, importable in [("client", []), ("activity", ["temporalio"])]:
        subprocess.run([*pip, "--target", tmp_path, ROOT / "packages" / name], check=True)
        [installed] = importlib.metadata.distributions(name=f"messages-{name}", path=[str(tmp_path)])
        link_dependencies(installed, tmp_path)
        alone = [sys.executable, "-S", "-E", "-c", _CHECK, f"messages_{name}"]
        assert subprocess.check_output(alone, cwd=tmp_path, text=True).strip() == str(importable)
