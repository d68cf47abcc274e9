import json

import httpx
import pytest

from publications.models import Publication
from tests.support.clients import API, event, ok, pointers, problem


def with_attribute(literal):
    return json.dumps(event(attributes={"a": "HERE"})).encode().replace(b'"HERE"', literal)


def nested(depth):
    """An event that is this many levels deep in all."""
    return with_attribute(b"[" * (depth - 3) + b"]" * (depth - 3))


MALFORMED = {
    "empty": b"",
    "cut short": b'{"specversion": ',
    "not UTF-8": with_attribute(b'"\xff"'),
    "UTF-16": json.dumps(event()).encode("utf-16"),
    "duplicate key": with_attribute(b'{"k": 1, "k": 1}'),
    "duplicate key that cannot be printed": with_attribute(rb'{"\ud800": 1, "\ud800": 1}'),
    "NaN": with_attribute(b"NaN"),
    "infinity": with_attribute(b"-Infinity"),
    "overflow": with_attribute(b"1e999"),
    "NUL": with_attribute(rb'"\u0000"'),
    "NUL in a key": with_attribute(rb'{"\u0000": 1}'),
    "lone surrogate": with_attribute(rb'"\ud83d"'),
    "too deep": nested(33),
    "far too deep": b"[" * 100_000,
}


@pytest.mark.parametrize("body", MALFORMED.values(), ids=MALFORMED)
def test_malformed_json_is_refused_and_nothing_is_stored(billing, body):
    problem(billing.post("/publications", body), 400, "malformed")

    assert not Publication.objects.exists()


def without(name):
    return {key: value for key, value in event().items() if key != name}


INVALID = [
    *((without(name), f"/{name}") for name in ("specversion", "source", "id", "type", "tenant", "data")),
    (event() | {"specversion": "0.3"}, "/specversion"),
    (event() | {"id": 7}, "/id"),
    (event() | {"id": None}, "/id"),
    (event(id="x" * 256), "/id"),
    (event(id="line\n"), "/id"),
    (event() | {"subject": ""}, "/subject"),
    (event() | {"time": "yesterday"}, "/time"),
    (event() | {"dataschema": "urn:messages:publication:2"}, "/dataschema"),
    (event(type="messages.receipt.accepted"), "/type"),
    (event() | {"data": "text"}, "/data"),
    (event(""), "/data/title"),
    (event("x" * 501), "/data/title"),
    (event(body="x" * 20_001), "/data/body"),
    (event(titel="x"), "/data/titel"),
    (event(url="javascript:alert(1)"), "/data/url"),
    (event(url="https://example.org/a b"), "/data/url"),
    (event(actions=[{"label": "Go", "url": "https://example.org"}] * 4), "/data/actions"),
    (event(actions=[{"label": "Go"}]), "/data/actions/0/url"),
    (event(priority="high"), "/data/priority"),
    (event(deliver_at="2027-03-01T08:00:00"), "/data/deliver_at"),
    (event(expires_at="2027-02-30T08:00:00Z"), "/data/expires_at"),
    (event(expires_at="9999-12-31T23:59:59-12:00"), "/data/expires_at"),
    (event(attributes=[]), "/data/attributes"),
    (event(attributes={"a/b": [2**53]}), "/data/attributes/a~1b/0"),
    (event(people="ada"), "/data/audience/people"),
    (event(people=["ada", 7]), "/data/audience/people/1"),
    (event(people=["ada"] * 10_001), "/data/audience/people"),
    (event(everyone="yes"), "/data/audience/everyone"),
    ("text", ""),
    (None, ""),
]


def test_an_invalid_event_names_its_field_and_nothing_is_stored(billing):
    found = [pointers(billing.post("/publications", json.dumps(sent).encode())) for sent, _ in INVALID]

    assert found == [[pointer] for _, pointer in INVALID]
    assert not Publication.objects.exists()


def test_events_at_every_limit_are_accepted_and_delivered(billing, ada, workers):
    wide = "𝕏" * 255
    ok(billing.publish(event("𝕏" * 500, id=wide, type=wide, subject=wide, body="𝕏" * 20_000)), 202)
    ok(billing.publish(event(people=["ada", *map(str, range(9999))])), 202)
    ok(billing.publish(event(deliver_at="0001-01-01T00:00:00Z", expires_at="9999-12-31t23:59:59.999999999z")), 202)
    ok(billing.post("/publications", nested(32)), 202)
    ok(billing.post("/publications", with_attribute(b"[9007199254740991, -9007199254740991, 1e308, -0.0]")), 202)
    workers.drain()

    assert len(ada.items()) == 5
    assert {"a": [2**53 - 1, -(2**53 - 1), 1e308, 0]} in [item["attributes"] for item in ada.items()]


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"\r\n ", b"\xef\xbb\xbf\n"])
def test_plain_json_is_an_event_or_a_batch_after_a_byte_order_mark_or_space(billing, start):
    def post(content):
        return billing.post("/publications", start + json.dumps(content).encode(), content_type="application/json")

    assert ok(post(event(id="alone")), 202)["id"] == "alone"
    post([event(id="first"), event(id="second")])

    assert Publication.objects.count() == 3


def test_too_much_is_refused(billing):
    problem(billing.publish(event(attributes={"a": "x" * 512 * 1024})), 413, "too-large")
    problem(billing.post("/publications", [event()] * 101), 413, "too-large")
    problem(billing.post("/publications", event(), content_type="text/xml"), 415, "unsupported-media-type")
    assert not Publication.objects.exists()


def test_a_chunked_body_is_read_up_to_the_limit(billing, live):
    def post(chunks):
        headers = {"Authorization": f"Bearer {billing.token}", "Content-Type": "application/json"}
        return httpx.post(f"{live}{API}/publications", content=iter(chunks), headers=headers, timeout=60)

    body = json.dumps(event()).encode()

    ok(post([body[:20], body[20:]]), 202)
    problem(post([b"[", *[b" " * 2**20] * 5, b"]"]), 413, "too-large")


def test_unknown_routes_methods_and_parameters_are_problem_documents(billing, ada):
    problem(billing.get("/publications/"), 404, "not-found")
    problem(billing.get("/publications"), 405, "method-not-allowed")
    assert pointers(ada.get("/inbox/items", stauts="read")) == ["/stauts"]
    assert pointers(ada.get("/inbox/items", limit=101, status="new")) == ["/limit", "/status"]
    assert pointers(ada.get("/inbox/items", cursor="é", q="\0")) == ["/q"]
    assert pointers(ada.get("/inbox/changes", cursor="é")) == ["/cursor"]
    assert pointers(billing.get("/publications/receipt", source="/billing")) == ["/id"]
    problem(ada.get(f"/inbox/items/{10**30}"), 404)
