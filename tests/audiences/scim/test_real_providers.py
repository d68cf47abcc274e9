"""What Okta and Entra send, where it strays from the RFCs."""

from functools import partial

import pytest

from audiences.models import ScimGroup, ScimUser
from tests.audiences.scim.support import ENTERPRISE, members, person, refusal, user_body
from tests.support.clients import ok

TWO_PRIMARIES = [
    {"value": "lin@home.example", "type": "home", "primary": True},
    {"value": "lin@work.example", "type": "work", "primary": True},
]
STRAYS = [
    ({ENTERPRISE: {"manager": {"value": None}, "department": "Sales"}}, "manager"),
    ({ENTERPRISE: {"manager": {"displayName": "Kim"}, "costCenter": 7}}, "costCenter"),
    ({"profileUrl": ""}, "profileUrl"),
    ({"photos": [{"value": "no link"}], "title": ["a", "b"]}, "photos"),
    ({"phoneNumbers": [{"value": "1", "primary": True}, {"value": "2", "primary": True}]}, "phoneNumbers"),
    ({"addresses": [{"postalCode": 1234, "locality": "Bern"}]}, "addresses.postalCode"),
    ({"x509Certificates": [{"value": 5}]}, "x509Certificates"),
    ({"name": {"givenName": "Lin", "middleName": 0}}, "name.middleName"),
    ({"emails": TWO_PRIMARIES}, "emails"),
]


@pytest.mark.parametrize(("stray", "noted"), STRAYS)
def test_a_stray_attribute_is_noted_and_keeps_no_leaver_active(scim, backend, stray, noted):
    managed = partial(scim.user, **{ENTERPRISE: {"manager": {"value": "kim"}}})
    scim.user("new", **stray)
    ok(scim.on("PUT", managed("put"), user_body("put", active=False, **stray)))
    ok(scim.patch(managed("whole"), {"op": "replace", "value": stray | {"active": False}}))
    operations = [{"op": "Add", "path": path, "value": value} for path, value in (stray | {"active": "False"}).items()]
    ok(scim.patch(managed("parts"), *operations))

    assert [person(backend, id)["active"] for id in ("new", "put", "whole", "parts")] == [True, False, False, False]
    assert [noted in user.notes for user in ScimUser.objects.all()] == [True] * 4
    assert ok(scim.request("GET", "/Users"))["totalResults"] == 4


def test_what_is_valid_beside_a_stray_value_is_kept(scim, backend):
    enterprise = {"department": "Sales", "manager": {"$ref": 7, "value": "kim"}}

    user = scim.user("lin", emails=TWO_PRIMARIES, profileUrl="", title="Chief", **{ENTERPRISE: enterprise})

    assert (user["title"], user[ENTERPRISE]) == ("Chief", {"department": "Sales", "manager": {"value": "kim"}})
    assert [each["primary"] for each in user["emails"]] == [False, True]
    assert person(backend, "lin")["email"] == "lin@work.example"
    scim.change(user, "replace", "manager", {"value": None})
    assert scim.read(user)[ENTERPRISE] == {"department": "Sales"}


def test_a_doubtful_identity_or_state_is_still_refused_whole(scim):
    user = scim.user("lin")
    stray = {"op": "replace", "path": "profileUrl", "value": ""}
    title = {"op": "replace", "path": "title", "value": "Chief"}

    assert "active" in refusal(
        scim.on("PUT", user, user_body("lin", active="maybe", profileUrl="")), 400, "invalidValue"
    )
    for bad in ({"path": "active", "value": "maybe"}, {"value": {"active": "maybe"}}, {"op": "move", "path": "title"}):
        assert refusal(scim.patch(user, title, stray, {"op": "replace"} | bad), 400, "invalidValue")
    assert "too many" in refusal(scim.on("PUT", user, user_body("lin", photos=[1] * 3000)), 400, "invalidValue")
    assert scim.read(user) == user


def test_a_group_among_new_members_is_noted_and_the_users_are_added(scim):
    lin, inner, outer = scim.user("lin"), scim.group("inner", scim.user("kim")), scim.group("outer")
    unpushed = {"value": "later", "type": "Group"}

    scim.change(outer, "Add", "members", [*members(inner, lin), unpushed])

    assert scim.member_ids(outer) == {lin["id"]}
    assert f"{inner['id']!r} is a group" in ScimGroup.objects.get(key="outer").notes
    scim.change(outer, "Remove", "members", [*members(inner), unpushed])
    assert ScimGroup.objects.get(key="outer").notes == ""


@pytest.mark.parametrize(
    "text",
    [
        'id eq "{user}" and manager eq "{manager}"',
        "id eq {user} and manager eq {manager}",
        '(ID eq "{user}") and (Manager.value eq "{manager}") and title eq "manager eq"',
        f'id eq "{{user}}" and {ENTERPRISE}:manager eq "{{manager}}"',
    ],
)
def test_entra_can_ask_whether_a_user_has_a_manager(scim, text):
    kim, lin = scim.user("kim"), scim.user("lin", title="manager eq")
    scim.change(lin, "Add", "manager", [{"value": kim["id"]}])

    def found(manager):
        query = text.format(user=lin["id"], manager=manager["id"])
        return [user["id"] for user in ok(scim.request("GET", "/Users", filter=query, attributes="id"))["Resources"]]

    assert (found(kim), found(lin)) == ([lin["id"]], [])


def test_entras_assertive_mapping_revokes_a_role(scim, backend):
    roles = [{"primary": False, "type": "WindowsAzureActiveDirectoryRole", "value": name} for name in ("a", "b")]

    scim.change(scim.user("lin", roles=roles), "replace", "roles", roles[1:])

    assert person(backend, "lin")["roles"] == ["b"]
