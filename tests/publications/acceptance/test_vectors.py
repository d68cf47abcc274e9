import json
from urllib.parse import quote

import pytest
import yaml
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from messages_project.core import strict_json
from messages_project.setup.applying import apply_setup
from publications.events import canonical_form
from tests.support.clients import event, ok
from tests.support.needs import shared

DATA = {"title": "Hello, 🌎!", "audience": {"people": ["ada"]}}


def enroll_for(envelopes):
    sources = sorted({envelope["source"] for envelope in envelopes})
    enrollments = [{"tenant": "acme", "source": source, "capabilities": ["publish"]} for source in sources]
    apply_setup({"publishers": {"billing": {"enrollments": enrollments}}})


def test_the_rfc_8785_pairs():
    inputs = sorted(shared("vectors/rfc8785/input").iterdir())

    assert len(inputs) == 6
    for path in inputs:
        expected = (path.parents[1] / "output" / path.name).read_bytes()
        assert canonical_form(strict_json.parse(path.read_bytes())) == expected


def test_real_payloads_come_back_unchanged_whatever_their_key_order(billing, ada, workers):
    paths = [*shared("vectors/events-github").glob("*.json"), *shared("vectors/events-google").glob("*/*.json")]
    payloads = {path.name: json.loads(path.read_bytes()) for path in paths}
    for name, payload in payloads.items():
        sent = billing.send(name, attributes=payload)
        ok(billing.post("/publications", json.dumps(sent, sort_keys=True, indent=1, ensure_ascii=False).encode()))
    workers.drain()

    assert len(payloads) == 18
    assert {item["title"]: item["attributes"] for item in ada.items()} == payloads


def test_outside_envelopes_are_accepted_in_both_modes_given_a_tenant_and_our_data(billing):
    envelopes = [
        {**attributes.pop("Extensions", {}), **attributes}
        for path in shared("vectors/cloudevents-conformance").glob("*.yaml")
        for attributes in (each["ContextAttributes"] for each in yaml.load_all(path.read_text(), yaml.BaseLoader))
    ]
    for path in shared("vectors/events-google/structured").iterdir():
        envelopes.append({k: v for k, v in json.loads(path.read_bytes()).items() if k not in ("data", "dataschema")})
    enroll_for(envelopes)

    assert len(envelopes) == 11
    for envelope in envelopes:
        structured = billing.publish(envelope | {"tenant": "acme", "data": DATA}).json()
        headers = {f"ce-{name}": quote(value) for name, value in envelope.items()} | {"ce-tenant": "acme"}
        assert ok(billing.post("/publications", DATA, headers=headers)) == structured
        assert (structured["source"], structured["id"]) == (envelope["source"], envelope["id"])


@pytest.mark.parametrize("encode", [to_binary_event, to_structured_event])
def test_the_cloudevents_sdk_is_a_client(billing, ada, workers, encode):
    sent = event("Grüße", id='ä/1 "100%"', subject="a b")
    message = encode(CloudEvent({k: v for k, v in sent.items() if k != "data"}, sent["data"]))
    content_type = message.headers.pop("content-type", "")

    ok(billing.post("/publications", message.body, content_type=content_type, headers=message.headers), 202)
    ok(billing.publish(sent))
    workers.drain()

    assert [(item["title"], item["publication_id"]) for item in ada.items()] == [("Grüße", sent["id"])]
