"""The outside checks: scim2-tester, the habits of Entra and Okta, and the examples of the RFCs."""

import json
import re

import pytest
from django.core.wsgi import get_wsgi_application
from scim2_client.engines.wsgi import WSGISCIMClient
from scim2_tester import Status, check_server

from tests.audiences.scim.support import ENTERPRISE, members, person, refusal
from tests.support.clients import ok
from tests.support.environment import BASE_URL
from tests.support.needs import shared

pytestmark = pytest.mark.long


def test_scim2_tester_finds_no_fault(scim):
    client = WSGISCIMClient(get_wsgi_application(), base_url=BASE_URL + scim.base, headers=scim.headers)

    results = check_server(client, seed=1)

    passed = (Status.SUCCESS, Status.COMPLIANT)
    assert [(result.status, result.title, result.reason) for result in results if result.status not in passed] == []
    assert len(results) > 100


def holds(actual, expected):
    """None stands for an attribute that must be absent."""
    if isinstance(expected, dict):
        return all(holds((actual or {}).get(name), value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(actual or ()) == len(expected) and all(map(holds, actual or (), expected))
    return actual == expected and type(actual) is type(expected)


def found(*resources):
    return {"answer": {"totalResults": len(resources), "Resources": list(resources)}}


def group_of(*users, **attributes):
    return {"group1": {"members": [{"value": f"{{{user}}}"} for user in users], **attributes}}


def work(address):
    return [{"value": address, "type": "work", "primary": True}]


def manager(user):
    return {"manager": {"value": f"{{{user}}}"}}


USER1, GONE = {"id": "{user1}"}, {"status": "404"}
# Each step's `expect`, in a form that can be checked.
EXPECTED = {
    "entra": [
        found(),
        {"user1": {"active": True, "emails": work("maren.okafor@example.org")}},
        {"user2": {"active": True, "title": None, "addresses": None, ENTERPRISE: None}},
        {"user3": {"active": True, ENTERPRISE: {"department": "Finance", **manager("user2")}}},
        found(USER1),
        found(USER1),
        {
            "user1": {
                "emails": work("maren.brandt@example.org"),
                "name": {"familyName": "Brandt", "givenName": "Maren"},
                "userName": "maren.okafor@example.org",
            }
        },
        {"user1": {"userName": "maren.brandt@example.org", **USER1}},
        {"user1": {"nickName": "Mare"}},
        {
            "user1": {
                "name": {"givenName": "Marena", "familyName": "Brandt-Okafor"},
                "displayName": "Marena Brandt-Okafor",
                "emails": work("m.brandt@example.org"),
                ENTERPRISE: {"employeeNumber": "40417"},
            }
        },
        {"user1": {ENTERPRISE: manager("user2")}},
        {"user1": {ENTERPRISE: manager("user3")}},
        {"user1": {"active": False}},
        found(USER1 | {"active": False}),
        {"user1": {"active": True}},
        group_of(displayName="Finance approvers"),
        group_of("user1", "user2", "user3"),
        found({"id": "{group1}", "members": None}),
        group_of("user2", "user3"),
        group_of("user3"),
        group_of("user3", displayName="Finance reviewers"),
        {"user2": {"active": False}},
        {"user3": GONE, **group_of()},
        {"group1": GONE, "user1": USER1, "user2": {"id": "{user2}"}},
    ],
    "okta": [
        found(),
        {"user1": {"active": True, "password": None}, "answer": {"password": None}},
        {"user2": {"active": True}},
        {"answer": {"status": "409", "scimType": "uniqueness"}},
        found({"userName": "ines.halloran@example.org"}),
        {"answer": found(USER1, {"id": "{user2}"})["answer"] | {"startIndex": 1, "itemsPerPage": 2}},
        group_of(displayName="Support rota"),
        group_of(displayName="Support on call", id="{group1}"),
        group_of("user1"),
        group_of("user1", displayName="Support on call"),
        {"user1": {"displayName": "Inès Halloran-Sato", "emails": work("ines.sato@example.org")}, **group_of("user1")},
        group_of("user2"),
        group_of("user1"),
        group_of("user1", "user2", displayName="Support team"),
        group_of("user1"),
        {"user1": {"active": False, "displayName": "Inès Halloran-Sato", "locale": "en-US"}},
        {"user1": {"active": True}},
        {"user1": {"active": False}},
        {"group1": GONE, "user1": USER1, "user2": {"id": "{user2}"}},
    ],
}
MIRRORED = {
    "entra": {"id": "maren.okafor@example.org", "email": "m.brandt@example.org", "active": True},
    "okta": {"id": "ines.halloran@example.org", "email": "ines.sato@example.org", "active": False},
}


@pytest.mark.parametrize("client", EXPECTED)
def test_a_clients_habits_have_the_effect_that_it_expects(scim, backend, client):
    steps, made = json.loads(shared(f"vectors/scim-clients/{client}.json").read_text()), {}

    def with_ids(value):
        return json.loads(re.sub(r"\{((?:user|group)\d)\}", lambda name: made[name[1]]["id"], json.dumps(value)))

    for step, expected in zip(steps, EXPECTED[client], strict=True):
        response = scim.request(step["method"], with_ids(step["path"]), with_ids(step["body"]))
        assert response.status_code < 300 or "409" in step["expect"], (step["about"], response.content)
        if created := re.match(r"Create (\w+\d)", step["about"]):
            made[created[1]] = ok(response, 201)
        for name, attributes in with_ids(expected).items():
            actual = (response if name == "answer" else scim.on("GET", made[name])).json()
            assert holds(actual, attributes), (step["about"], actual)

    assert holds(person(backend, MIRRORED[client]["id"]), MIRRORED[client])


def example(name):
    [path] = shared("vectors/scim-rfc-examples").glob(f"*{name}.json")
    return json.loads(path.read_text())


def less(document, *names):
    return {name: value for name, value in document.items() if name not in ("id", "meta", *names)}


@pytest.mark.parametrize("name", ["user-minimal", "user-full", "8.3-enterprise_user", "user-known-resource"])
def test_an_rfc_user_reads_back_whole_less_what_the_server_owns(scim, name):
    sent = example(name)

    user = scim.read(ok(scim.request("POST", "/Users", sent), 201))

    sent.get(ENTERPRISE, {}).get("manager", {}).pop("displayName", None)
    assert less(user) == less(sent, "password", "groups")
    assert user["id"] != sent["id"]


def test_the_rfcs_post_put_and_partial_read_get_its_answers(scim):
    response = scim.request("POST", "/Users", example("3.3-user-post_request"))
    user = ok(response, 201)

    assert less(user) == less(example("3.3-user-post_response"))
    assert response.headers["Location"] == user["meta"]["location"] == f"{BASE_URL}{scim.base}/Users/{user['id']}"
    assert less(ok(scim.on("PUT", user, example("put_request")))) == less(example("put_response"))
    assert scim.read(user, attributes="userName") == example("user-partial_response") | {"id": user["id"]}


def test_the_rfcs_search_finds_users_and_groups(scim):
    scim.user("jsmith", displayName="Smith, James"), scim.user("bjensen"), scim.group("Smith Family")

    answer = ok(scim.request("POST", "/.search", example("search_request")))

    expected = example("list_response-post_query")["Resources"]
    assert [less(resource, "schemas") for resource in answer["Resources"]] == list(map(less, expected))


def test_the_rfcs_patches_of_a_user(scim):
    user = ok(scim.request("POST", "/Users", example("user-full") | {"emails": [], "nickName": None}), 201)

    def after(name):
        return ok(scim.on("PATCH", user, example(name)))

    home = {"value": "babs@jensen.org", "type": "home"}
    assert holds(after("add_emails"), {"emails": [home], "nickName": "Babs"})
    assert after("replace_all_email_values")["emails"] == [*work("bjensen@example.com"), home]
    assert after("remove_multi_complex_value")["emails"] == [home]
    for name, street in [("street_address", "1010 Broadway Ave"), ("work_address", "911 Universal City Plaza")]:
        assert [address["streetAddress"] for address in after(name)["addresses"]] == [street, "456 Hollywood Blvd"]


def test_the_rfcs_group_and_its_patches(scim):
    babs, james, mandy = scim.user("babs"), scim.user("james"), scim.user("mandy")
    ids = {"2819c223": babs["id"], "08e1d05d": james["id"], "902c246b": mandy["id"]}

    def with_ids(name):
        text = re.sub(rf"({'|'.join(ids)})[-.0-9a-f]+", lambda old: ids[old[1]], json.dumps(example(name)))
        return json.loads(text)

    group = ok(scim.request("POST", "/Groups", with_ids("8.4-group")), 201)
    assert holds(group["members"], members(babs, mandy))
    for name, users in [
        ("remove_one_member", [mandy]),
        ("add_members", [mandy, babs]),
        ("remove_and_add_one_member", [mandy, james]),
        ("replace_all_members", [babs, james]),
        ("remove_all_members", []),
    ]:
        assert scim.on("PATCH", group, with_ids(name)).status_code == 204
        assert scim.member_ids(group) == {user["id"] for user in users}, name


def test_discovery_and_errors_agree_with_the_rfcs(scim):
    for name in ("user", "enterprise_user", "group"):
        standard = example(f"schema-{name}")
        served = ok(scim.request("GET", f"/Schemas/{standard['id']}"))
        assert {a["name"] for a in served["attributes"]} >= {a["name"] for a in standard["attributes"]}
    for name in ("User", "Group"):
        standard = example(f"resource_type-{name.lower()}")
        served = ok(scim.request("GET", f"/ResourceTypes/{name}"))
        assert holds(served, less(standard, "description", "schemaExtensions"))
    standard = less(example("service_provider_configuration"), "documentationUri")
    assert less(ok(scim.request("GET", "/ServiceProviderConfig"))).keys() == standard.keys()

    error = example("error-bad_request")
    response = scim.patch(scim.user("babs"), {"op": "replace", "path": "id", "value": "mine"})
    assert refusal(response, int(error["status"]), error["scimType"])
