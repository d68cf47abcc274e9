from django.db import connection

from audiences.models import ScimUser
from audiences.scim.metrics import collect
from tests.audiences.scim.support import ENTERPRISE, Scim, members, person, refusal, user_body
from tests.support.clients import Person, ok
from tests.support.workers import together
from tests.support.world import configure


def test_only_a_publisher_with_the_grant_gets_in(scim, billing, rival, ada):
    user = scim.user("lin")

    unauthenticated = Scim(ada.token).on("GET", user)
    assert refusal(unauthenticated, 401)
    assert unauthenticated.headers["WWW-Authenticate"] == "Bearer"
    assert "`directory` grant" in refusal(Scim(billing.token).on("GET", user), 403)
    assert refusal(Scim(rival.token).on("GET", user), 403)


def test_another_tenants_users_and_groups_do_not_exist(scim, rival):
    user, theirs = scim.user("lin"), Scim(rival.token, "globex")

    for resource in (user, scim.group("ops", user)):
        assert refusal(theirs.on("GET", resource), 404)
        assert refusal(theirs.on("DELETE", resource), 404)
    assert ok(theirs.request("GET", "/", filter='id pr or userName eq "lin"'))["totalResults"] == 0
    assert refusal(
        theirs.request("POST", "/Groups", {"displayName": "x", "members": members(user)}), 400, "invalidValue"
    )


def test_scim_is_not_in_the_openapi_file(backend):
    assert not [path for path in ok(backend.get("/openapi.json"))["paths"] if "scim" in path]


def test_a_pushed_user_is_a_person_with_roles_and_groups(scim, backend):
    user = scim.user(
        "lin",
        name={"givenName": "Lin", "familyName": "Wu"},
        emails=[{"value": "lin@home.example"}, {"value": "lin@corp.test", "type": "Work"}],
        timezone="asia/tokyo",
        roles=[{"value": "admin"}],
        password="hunter2",
    )
    group = scim.group("Ops", user)
    scim.change(user, "Add", "roles", [{"value": '{"id":"1","value":"Auditor","displayName":"Auditor"}'}])

    assert person(backend, "lin") == {
        "id": "lin",
        "email": "lin@corp.test",
        "name": "Lin Wu",
        "timezone": "Asia/Tokyo",
        "groups": ["Ops"],
        "roles": ["admin", "Auditor"],
        "active": True,
        "guest": False,
        "language": None,
    }
    assert [(each["value"], each["display"]) for each in scim.read(user)["groups"]] == [(group["id"], "Ops")]
    assert "hunter2" not in str(list(ScimUser.objects.values()))
    scim.change(user, "remove", "roles")
    assert person(backend, "lin")["roles"] == []


def test_a_renamed_user_keeps_their_id_and_inbox_even_across_a_deletion(scim, billing, backend, workers):
    user = scim.user("lin")
    scim.group("ops", user)
    billing.send("Before", people=["lin"])
    workers.fan_out()

    scim.change(user, "replace", "userName", "lin.wu")
    assert Person("lin").titles() == ["Before"]

    scim.delete(user)
    assert refusal(scim.on("GET", user), 404)
    assert Person("lin").get("/inbox/items").status_code == 401

    assert scim.user("Lin.Wu")["id"] != user["id"]
    assert Person("lin").titles() == ["Before"]
    assert person(backend, "lin")["groups"] == []
    assert refusal(scim.on("GET", user), 404)


def test_a_person_made_by_rest_is_taken_over_and_keeps_what_scim_does_not_give(scim, billing, backend, ada, workers):
    billing.send("Before")
    workers.fan_out()

    scim.user("ada", displayName="Ada Lovelace")

    after = person(backend, "ada")
    assert (after["name"], after["email"], after["roles"]) == ("Ada Lovelace", "ada@example.org", ["admin"])
    assert ada.titles() == ["Before"]


def test_a_name_that_passes_to_someone_else_does_not_bring_its_inbox(scim):
    first = scim.user("lin")
    scim.change(first, "replace", "userName", "lin.wu")
    assert "before a rename" in refusal(scim.request("POST", "/Users", user_body("lin")), 409, "uniqueness")

    scim.delete(first)
    assert "deleted user" in refusal(scim.request("POST", "/Users", user_body("lin")), 409, "uniqueness")

    scim.delete(scim.user("kim", externalId="1"))
    assert refusal(scim.request("POST", "/Users", user_body("kim", externalId="2")), 409, "uniqueness")
    scim.user("kim", externalId="1")


def test_a_rename_onto_another_persons_id_merges_nobody(scim, backend):
    scim.change(scim.user("lin", displayName="Lin"), "replace", "userName", "ada")

    assert [person(backend, id)["name"] for id in ("ada", "lin")] == ["Ada", "Lin"]


def test_person_id_names_the_attribute_that_is_a_persons_id(scim, backend):
    configure(directory={"person_id": "externalId"})

    scim.delete(scim.user("lin", externalId="Oid-1", displayName="First"))
    scim.user("lin", externalId="oid-1", displayName="Second")

    assert [person(backend, id)["name"] for id in ("Oid-1", "oid-1")] == ["First", "Second"]
    assert "externalId" in refusal(scim.request("POST", "/Users", user_body("kim")), 400, "invalidValue")
    assert refusal(scim.request("POST", "/Users", user_body("kim", externalId="oid-1")), 409, "uniqueness")

    configure(directory={"person_id": "employeeNumber"})
    scim.user("kim", **{ENTERPRISE: {"employeeNumber": "007"}})
    assert person(backend, "007")["active"]


def test_racing_creations_make_one_user(scim):
    responses = together([lambda: scim.request("POST", "/Users", user_body("lin"))] * 4)

    assert sorted(response.status_code for response in responses) == [201, 409, 409, 409]


def test_a_bad_zone_or_address_is_noted_and_stalls_nothing(scim, backend):
    user = scim.user("lin", timezone="Mars/Olympus", emails=[{"value": "not an address"}], displayName="Lin")

    assert scim.read(user)["timezone"] == "Mars/Olympus"
    assert [person(backend, "lin")[field] for field in ("timezone", "email", "name")] == [None, None, "Lin"]
    assert "'Mars/Olympus' is not a time zone" in ScimUser.objects.get().notes
    assert "is not a mail address" in ScimUser.objects.get().notes


def test_a_deactivated_user_gets_no_digest_that_was_waiting(scim, billing, workers, clock):
    user = scim.user("lin", emails=[{"value": "lin@example.org"}])
    note = billing.send(people=["lin"])
    workers.fan_out()

    scim.change(user, "replace", "active", "False")

    assert billing.outcomes(note)["email"] == {"ineligible": 1}


def test_a_delivery_to_an_unknown_group_finishes_once_it_is_pushed_and_approved(scim, billing, workers, clock):
    configure(directory={"approved_groups": ["eng-*"]})
    note = billing.send(groups=["eng-web", "board"])
    workers.drain()

    scim.group("ENG-Web", scim.user("lin")), scim.group("board", scim.user("kim"))
    clock.advance(seconds=5)
    workers.drain()

    assert billing.delivery(note)["unknown"] == {"people": [], "groups": ["board"]}
    assert (Person("lin").titles(), Person("kim").titles()) == (["Hello"], [])


def test_a_pushed_group_takes_over_its_namesake_and_names_stay_unique(scim, backend):
    group = scim.group("Finance", scim.user("ada"))

    assert [person(backend, id)["groups"] for id in ("ada", "grace")] == [["eng", "Finance"], []]
    assert refusal(scim.request("POST", "/Groups", {"displayName": "FINANCE"}), 409, "uniqueness")
    assert refusal(scim.patch(group, {"op": "replace", "path": "displayName", "value": "Eng"}), 409, "uniqueness")
    scim.change(group, "replace", "displayName", "Money")
    assert person(backend, "ada")["groups"] == ["eng", "Money"]


def test_a_patch_with_no_path_may_hold_paths_as_keys(scim, backend):
    value = {'emails[type eq "work"].value': "lin@example.org", "department": "Sales", "favouriteColour": "red"}

    user = ok(scim.patch(scim.user("lin"), {"op": "Replace", "value": value}))

    assert (user[ENTERPRISE], person(backend, "lin")["email"]) == ({"department": "Sales"}, "lin@example.org")


def test_a_patch_is_all_or_nothing(scim):
    lin = scim.user("lin")
    group = scim.group("ops", lin)

    response = scim.patch(
        group, {"op": "remove", "path": "members"}, {"op": "add", "path": "members", "value": [{"value": "nobody"}]}
    )

    assert "'nobody'" in refusal(response, 400, "invalidValue")
    assert scim.member_ids(group) == {lin["id"]}


def test_members_change_without_a_path_and_an_empty_removal_removes_nobody(scim):
    lin, kim = scim.user("lin"), scim.user("kim")
    group = scim.group("ops", lin)

    operation = {"op": "add", "value": {"Members": members(kim, lin), "displayName": "Ops"}}
    answer = ok(scim.patch(group, operation, attributes="members.value,displayName"))
    scim.change(group, "remove", "members", [])

    assert (answer["members"], answer["displayName"]) == (members(lin, kim), "Ops")
    assert scim.member_ids(group) == {lin["id"], kim["id"]}


def test_changing_one_member_reads_no_members(scim):
    lin = scim.user("lin")
    group = scim.group("ops", scim.user("kim"))

    statements = []

    with connection.execute_wrapper(lambda run, sql, *rest: statements.append(sql) or run(sql, *rest)):
        scim.change(group, "add", "members", members(lin))
        scim.change(group, "remove", f'members[value eq "{lin["id"]}"]')
        scim.read(group, excludedAttributes="members")

    assert [sql.split()[0] for sql in statements if "audiences_membership" in sql] == ["INSERT", "DELETE"]


def test_pages_cover_every_user_once(scim):
    names = [scim.user(f"user{number}")["userName"] for number in range(5)]

    pages = [ok(scim.request("GET", "/Users", startIndex=start, count=2)) for start in (-1, 3, 5, 10**30)]

    assert [user["userName"] for page in pages for user in page["Resources"]] == names
    assert [(page["totalResults"], page["itemsPerPage"]) for page in pages] == [(5, 2), (5, 2), (5, 1), (5, 0)]
    assert ok(scim.request("GET", "/Users", count=0))["Resources"] == []


def test_filters_mean_what_the_rfc_says(scim, clock):
    emails = [{"value": "Ö@Work.example", "type": "work"}, {"value": "o@home.example", "type": "home", "primary": True}]
    first = scim.user("Ölaf", externalId="A", emails=emails, title="100%", active=True, name={"familyName": "O'Neil"})
    clock.advance(hours=1)
    scim.user("bo", externalId="a", title="1000", active=False, **{ENTERPRISE: {"department": "Sales"}})
    group = scim.group("Ops", first)
    scim.group("Empty")

    for text, expected in {
        'USERNAME eq "öLAF"': "Ölaf",
        'userName ne "bo" and userName pr': "Ölaf",
        'externalId eq "a"': "bo",
        f'id eq "{first["id"]}"': "Ölaf",
        'title co "0%"': "Ölaf",
        'title sw "1_0"': "",
        'title gt "100%"': "bo",
        'name.familyName ew "\'neil"': "Ölaf",
        "active eq false": "bo",
        'emails co "ö@work"': "Ölaf",
        'emails[type eq "work" and primary eq true]': "",
        'emails.type eq "work" and emails.primary eq true': "Ölaf",
        "userName pr and not (emails pr)": "bo",
        "title pr and name eq null": "bo",
        f'{ENTERPRISE}:department eq "sales"': "bo",
        'meta.lastModified gt "2027-03-02T11:30:00+23:00" and meta.resourceType eq "User"': "bo",
        f'groups.value eq "{group["id"]}"': "Ölaf",
        f'members[value eq "{first["id"]}"]': "Ops",
        "members pr or active eq false": "bo Ops",
        'displayName eq "EMPTY"': "Empty",
    }.items():
        found = ok(scim.request("GET", "/", filter=text))["Resources"]
        assert " ".join(each.get("userName") or each["displayName"] for each in found) == expected, text


def test_what_cannot_be_done_is_refused_in_scims_own_words(scim):
    user = scim.user("lin")
    for text in ["userName eq", 'colour eq "red"', "active gt true", " or ".join(["id pr"] * 2000)]:
        assert refusal(scim.request("GET", "/Users", filter=text), 400, "invalidFilter")
    assert refusal(scim.request("GET", "/", filter='meta.created gt "0001-01-01T00:00:00+23:59"'), 400, "invalidFilter")
    for body in [b"{", b'{"userName": "a", "userName": "b"}', [], {"userName": "a\0"}]:
        assert refusal(scim.request("POST", "/Users", body), 400, "invalidSyntax")
    for name in [" ", "a\nb", "a" * 256, 7]:
        assert "userName" in refusal(scim.request("POST", "/Users", user_body(name)), 400, "invalidValue")
    assert "64 KiB" in refusal(scim.on("PUT", user, user_body("lin", title="x" * 70_000)), 413)
    assert refusal(scim.request("POST", "/Bulk", {}), 501)
    assert refusal(scim.request("DELETE", "/Users"), 405)
    assert refusal(scim.request("GET", "/Users/%00"), 404)
    assert scim.read(user) == user


def test_the_last_contact_is_a_metric(scim, rival, clock):
    def contacts():
        return [(sample.labels, sample.value) for sample in collect(clock.now)[0].samples]

    Scim(rival.token).request("GET", "/Users")
    assert contacts() == []

    for _ in range(2):
        clock.advance(minutes=5)
        ok(scim.request("GET", "//Users/"))
        assert contacts() == [({"tenant": "acme", "way": "push"}, clock.now.timestamp())]
