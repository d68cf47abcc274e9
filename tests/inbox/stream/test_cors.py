from datetime import timedelta

import pytest
from django.test import Client

from audiences.identity.tokens import issue_person_token
from tests.support.clients import API, Caller, event, ok, problem
from tests.support.environment import BASE_URL
from tests.support.stream import listen, refusal
from tests.support.visiting import Visitor
from tests.support.world import configure

ALLOW = "Access-Control-Allow-Origin"
APP, GLOBEX = "https://app.example", "https://globex.example"


@pytest.fixture(autouse=True)
def origins(world):
    configure(allowed_origins=[APP, "https://*.acme.example", "https://Ported.example:443/", "http://[::1]:3000"])
    configure("globex", allowed_origins=[GLOBEX])


def preflight(path, origin):
    asked = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "authorization"}
    return Caller(None).request("OPTIONS", path, headers={"Origin": origin, **asked})


def test_listed_origins_and_those_under_a_wildcard_may_call(ada):
    for origin in (
        APP,
        "https://a.acme.example",
        "https://a.b.acme.example",
        "https://ported.example",
        "http://[::1]:3000",
    ):
        assert preflight("/inbox/items/1", origin).headers[ALLOW] == origin
        answer = ada.get("/preferences", headers={"Origin": origin})
        assert (answer.status_code, answer.headers[ALLOW]) == (200, origin)
        assert "origin" in answer.headers["Vary"]
        assert "Access-Control-Allow-Credentials" not in answer.headers


def test_the_widgets_first_request_may_carry_cookies_but_none_signs_it_in():
    assert preflight("/inbox/widget", APP).headers["Access-Control-Allow-Credentials"] == "true"
    assert "Access-Control-Allow-Credentials" not in preflight("/inbox/widget", "https://other.example").headers
    problem(Visitor().sign_in().get(f"{API}/inbox/widget", headers={"Origin": APP}), 401)


def test_origins_that_only_look_alike_may_not(ada):
    for origin in (
        "https://acme.example",
        "https://notacme.example",
        "https://a.acme.example.other.example",
        "https://a.acme.example:8443",
        "http://a.acme.example",
        "https://*.acme.example",
        "https://other.example/.acme.example",
        "https://" + "a." * 5000 + "acme.example",
        "https://[",
        "null",
    ):
        assert ALLOW not in preflight("/inbox/items", origin).headers
        answer = ada.get("/inbox/items", headers={"Origin": origin})
        assert "allowed_origins" in problem(answer, 403, "forbidden")["detail"]
        assert ALLOW not in answer.headers


def test_another_tenants_origin_passes_the_preflight_but_changes_nothing(billing, ada, workers):
    billing.send()
    workers.fan_out()
    assert preflight("/inbox/mark", GLOBEX).headers[ALLOW] == GLOBEX

    answer = ada.post("/inbox/mark", {"as": "read"}, headers={"Origin": GLOBEX})

    problem(answer, 403)
    assert ALLOW not in answer.headers
    assert ada.counts()["unread"] == 1


def test_this_site_needs_no_entry_under_any_of_its_names(ada):
    ok(ada.get("/inbox/counts", headers={"Origin": BASE_URL}))
    ok(ada.get("/inbox/counts", headers={"Origin": "http://localhost:8000", "Host": "localhost:8000"}))


def test_an_allowed_origin_can_read_that_its_token_has_expired():
    expired = Caller(issue_person_token("acme", "ada", timedelta(seconds=-5)))
    answer = expired.get("/inbox/counts", headers={"Origin": APP})
    assert (answer.status_code, answer.headers[ALLOW]) == (401, APP)


def test_publishers_routes_and_the_pages_are_not_for_other_origins(billing):
    for path in ("/publications", "/tenants/acme/sign-in", "/tenants/acme/preferences"):
        assert ALLOW not in preflight(path, APP).headers
    assert ALLOW not in billing.post("/publications", event(), headers={"Origin": APP}).headers
    assert ALLOW not in Client().get("/inbox/", headers={"Origin": APP}).headers


def test_the_same_rule_covers_the_stream(live, ada):
    assert "last-event-id" in preflight("/inbox/stream", APP).headers["Access-Control-Allow-Headers"]
    with listen(live, ada.token, headers={"Origin": APP}) as stream:
        assert stream.response.headers[ALLOW] == APP
    problem(refusal(live, ada.token, headers={"Origin": GLOBEX}), 403)
    assert refusal(live, "expired", headers={"Origin": APP}).headers[ALLOW] == APP
