"""The OpenAPI file, as someone who builds on it finds it."""

import json
import re

import jsonschema_rs
import pytest
from django.urls import path, resolve
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from playwright.sync_api import expect
from pydantic import create_model

from messages_project.core.web.api import API_PREFIX, PublisherView, operation
from messages_project.setup.applying import apply_setup
from messages_project.site import urls
from tests.contracts.compatibility import operations
from tests.support.clients import API, Caller, Publisher, event, identity, ok


def template(route):
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)


def closed(schema):
    """So that a member which the file does not mention is a fault."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False} | inner if "properties" in schema else inner


@pytest.fixture
def checked(generated, monkeypatch):
    """Holds every call of the test to the file, and collects the operations that succeeded."""
    described, seen, send = operations(generated), set(), Caller.request

    def request(caller, method, url, body=None, *, content_type="application/json", headers=None, **query):
        response = send(caller, method, url, body, content_type=content_type, headers=headers, **query)
        entry = described[f"{method} {template(resolve(API + url).route)}"]
        answer = entry["responses"]["default" if response.status_code >= 400 else str(response.status_code)]
        schema = answer["content"][response.headers["Content-Type"]]["schema"]
        jsonschema_rs.validate(closed(schema), response.json(), validate_formats=True)
        if response.status_code < 400:
            seen.add(entry["operationId"])
            given = {*(headers or ()), *(name for name, value in query.items() if value is not None)}
            assert given <= {parameter["name"] for parameter in entry.get("parameters", ())}
            if body is not None:
                jsonschema_rs.validate(entry["requestBody"]["content"][content_type]["schema"], body)
        return response

    monkeypatch.setattr(Caller, "request", request)
    return seen


def test_the_served_file_is_the_generated_one_and_is_openapi_3_1(generated, db):
    assert [json.loads(Caller(None).get("/openapi.json").content) for _ in range(2)] == [generated] * 2
    assert generated["openapi"] == "3.1.0"
    for schema in generated["components"]["schemas"].values():
        jsonschema_rs.meta.validate(schema)


def test_every_route_of_the_api_is_described(generated):
    patterns = [pattern for each in urls.api for pattern in getattr(each, "url_patterns", ())]

    assert {template(API_PREFIX + str(each.pattern)) for each in patterns} <= generated["paths"].keys()


def test_no_route_offers_a_body_that_it_would_refuse(generated):
    bodies = [each["requestBody"] for each in operations(generated).values() if "requestBody" in each]

    others = [name for body in bodies for name in body["content"] if not name.endswith(("json", "csv", "rfc822"))]
    assert others == ["application/x-www-form-urlencoded", "application/octet-stream"]  # Twilio's, and a file.
    assert all(body["required"] for body in bodies)


def test_two_models_of_one_name_are_a_warning_even_when_one_is_nested(capsys):
    page = create_model("Page", first=(create_model("Acceptance", other=(int, ...)), ...))

    class Clash(PublisherView):
        @operation("clash")
        def get(self, request) -> page:
            """Clash"""

    SchemaGenerator(patterns=[*urls.urlpatterns, path("clash", Clash.as_view())]).get_schema(public=True)
    GENERATOR_STATS.reset()

    assert 'identical names "Acceptance"' in capsys.readouterr().err


def test_real_publishing_matches_the_file(checked, billing, workers):
    permit = {"broadcast": {"sources": ["/status"], "tenants": "all"}}
    apply_setup({"publishers": {"status": permit}})
    status, note = Publisher("status"), event(people=["ada", "nobody"])
    notice = event(tenant=None, source="/status", everyone=True, tenants="all")
    binary = {f"ce-{name}": value for name, value in event(subject="a").items() if name != "data"}

    ok(billing.publish(note), 202)
    ok(billing.publish(note), 200)
    ok(billing.publish(event("")), 422)
    ok(billing.post("/publications", note["data"], headers=binary), 202)
    mixed = ok(billing.post("/publications", [event(), note, event("Other", id=note["id"])]))
    assert [result["status"] for result in mixed["results"]] == [202, 200, 409]
    ok(status.post("/broadcasts", notice), 202)
    workers.fan_out()
    for call in (billing.receipt, billing.retract):
        ok(call(note))
    billing.outcomes(note)
    ok(status.get("/broadcasts/receipt", **identity(notice)))
    ok(status.get("/broadcasts/outcomes", **identity(notice)))
    ok(status.post("/broadcasts/retract", **identity(notice)))
    ok(Caller(None).get("/contracts"))
    ok(Caller(None).get("/publications/receipt"), 401)

    assert len(checked) == 9


def test_a_real_inbox_matches_the_file(checked, clock, billing, ada, workers):
    ada.prefer(categories={"rollup": {"inbox": "daily"}}, quiet_hours={"from": "22:00", "until": "07:00"})
    billing.send(body="Text", actions=[{"label": "Go", "url": "https://example.org"}], attributes={"a": None})
    billing.send(type="rollup")
    withdrawn = billing.send()
    workers.drain()
    cursor = ok(ada.get("/inbox/changes"))["cursor"]
    billing.retract(withdrawn)
    clock.advance(days=1)
    workers.drain()

    summary, item = ada.items()
    assert summary["kind"] == "summary"
    ada.change(item, read=True, snoozed_until=None)
    marked = ok(ada.post("/inbox/mark", {"as": "seen", "undoable": True}))
    ok(ada.post("/inbox/undo", {"undo": marked["undo"]}))
    assert {each["op"] for each in ok(ada.get("/inbox/changes", cursor=cursor))["changes"]} == {"upsert", "remove"}
    for url in (f"/inbox/items/{item['id']}", "/inbox/counts", "/preferences", "/preferences/categories"):
        ok(ada.get(url))
    ok(ada.get("/preferences/schedule", mode="weekly"))

    assert len(checked) == 13


def test_real_threads_watchers_and_mutes_match_the_file(checked, backend, ada, comment):
    ok(backend.post("/tenants/acme/watchers", {"subject": "task/42", "add": ["ada"]}))
    comment("Ann", "Ben", watchers=True)
    ok(ada.patch("/inbox/threads", {"read": True}, subject="task/42"))
    ok(ada.put("/preferences/mutes", {"subject": "task/42", "muted": True}))
    ok(backend.put("/tenants/acme/preferences/mutes", {"subject": "task/7", "muted": True}, person="ada"))

    assert ada.all("/inbox/threads") and ada.all("/preferences/mutes")
    assert backend.all("/tenants/acme/watchers", subject="task/42")
    assert backend.all("/tenants/acme/preferences/mutes", person="ada")
    assert len(checked) == 9


def test_a_tenants_real_routes_match_the_file(checked, billing, backend, workers):
    apply_setup({"tenant_templates": {"customer": {"provisioners": ["backend"]}}})
    billing.send()
    workers.drain()

    ok(backend.put("/tenants/initech", {"template": "customer"}), 201)
    ok(backend.get("/tenants/initech"))
    backend.put_person("new", email=None, groups=["eng"])
    backend.add_people(2)
    ok(backend.patch("/tenants/acme/preferences", {"unsubscribed": True}, person="new"))
    ok(backend.get("/tenants/acme/preferences", person="new"))
    ok(backend.delete("/tenants/acme/people/new"))
    ok(backend.post("/tenants/acme/sign-in", {"person": "ada"}))
    ok(backend.post("/tenants/acme/sign-out", {"person": "ada"}))
    buffer = f"/tenants/acme/digests/{backend.digest()['id']}"
    ok(backend.post(f"{buffer}/transitions", {"to": "closed"}))
    workers.drain()
    assert ok(backend.get(buffer))["attempts"]
    assert ok(backend.post(f"{buffer}/transitions", {"to": "closed"}), 409)["allowed"] == []
    ok(backend.post("/tenants/acme/digests/carry-over", {"since": "2020-01-01T00:00:00Z"}))
    for url in ("people", "people/ada"):
        ok(backend.get(f"/tenants/acme/{url}"))
    assert backend.all("/tenants/acme/trace", person="ada")

    assert len(checked) == 17


def test_the_docs_page_shows_the_api_with_no_inline_script_and_nothing_from_another_host(live, page):
    outside, complaints = [], []
    page.route(
        lambda url: not url.startswith(f"{live}/"), lambda route: (outside.append(route.request.url), route.abort())
    )
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda entry: entry.type == "error" and complaints.append(entry.text))

    page.goto(f"{live}/docs")
    page.get_by_text("Publish one event, or a batch").click()

    expect(page.locator(".parameter__name", has_text="ce-specversion")).to_be_visible(timeout=60_000)
    assert page.locator("script:not([src])").count() == 0
    assert (outside, complaints) == ([], [])
