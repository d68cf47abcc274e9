import csv

import pytest
from django.core.management import call_command

from audiences.directory import people_file
from audiences.directory.writing import write_people
from audiences.models import Person as PersonRow
from audiences.queries import all_people, tenant_named
from messages_project.core.problems import MOST_FAULTS_SHOWN, Invalid
from tests.support.clients import Person, ok, pointers, problem

PEOPLE = "/tenants/acme/people"
CLEAN = """\
id,email,name,timezone,groups,roles,active
007,zoe@example.org,Zoë Müller,Asia/Kathmandu,eng|on call,admin,true
auth0|42,,Kenji Sato,,,,false
"""
EXPECTED = [
    {
        "id": "007",
        "email": "zoe@example.org",
        "name": "Zoë Müller",
        "timezone": "Asia/Kathmandu",
        "groups": ["eng", "on call"],
        "roles": ["admin"],
        "active": True,
        "guest": False,
        "language": "",
    },
    {
        "id": "auth0|42",
        "email": "",
        "name": "Kenji Sato",
        "timezone": "",
        "groups": [],
        "roles": [],
        "active": False,
        "guest": False,
        "language": "",
    },
]


def each_line(change):
    return "\n".join(change(line.split(",")) for line in CLEAN.splitlines())


AS_SAVED = {
    "clean": CLEAN,
    "a byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "columns in another order": each_line(lambda cells: ",".join(reversed(cells))),
    "headers as typed": CLEAN.replace("id,email,name,timezone", "ID,E-Mail,Name,Time zone"),
    "spaces around cells": each_line(lambda cells: " " + " , ".join(cells) + "\u00a0"),
    "every cell quoted": each_line(lambda cells: ", ".join(f'"{cell}"' for cell in cells)),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "a title": "Staff; as of March, 2027\n,,\n" + CLEAN,
    "TRUE": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "yes": CLEAN.replace("true", "Yes").replace("false", "no"),
    "1": CLEAN.replace("true", "1").replace("false", "0"),
    "extra columns": each_line(lambda cells: ",".join(["x", *cells, "y", ""])),
    "a zone in lower case": CLEAN.replace("Asia/Kathmandu", "asia/kathmandu"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert [person.model_dump(exclude={"preferences"}) for person in people_file.read(text.encode()).people] == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: The file is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: The file is not UTF-8"),
        (b"", "line 1: No header row has an `id` column"),
        (b"id,email,Email\nada,,", "line 1: The column email is given twice"),
        (b"id,timezone\n\nada,Mars/Olympus", "line 3: timezone: 'Mars/Olympus' is not a time zone"),
        (b"id,email\nada,ada at example", "line 2: email: 'ada at example' is not a mail address"),
        (b"id\nada\ngrace\nada", "line 4: id: ada is also on line 2"),
        (b"id,name\n,Ada", "line 2: id:"),
        (b"id,active\nada,maybe", "line 2: active: 'maybe' is neither true nor false"),
        (b"id,name\nada,Quill, Ada", "line 2: This row has 3 cells and the header has 2"),
        (b"id,name,email\nada,Ada", "line 2: This row has 2 cells"),
        (b'id,name\nada,"Ada\ngrace,Grace', "line 2: A quotation mark is never closed"),
        (b'id,notes\nada,"big\ngrace,small', "line 2: A quotation mark is never closed"),
        (b'id,name\nada,"Ada\nQuill"', "line 2: name: Remove the line break"),
        (b"id\n1.23457E+11", "line 2: id: A spreadsheet has rounded this id"),
    ],
)
def test_a_bad_file_is_refused_with_the_line_and_the_cause(content, message):
    with pytest.raises(Invalid) as refusal:
        people_file.read(content)

    assert refusal.value.faults[0].detail.startswith(message)


def test_one_bad_row_imports_nothing(backend):
    refusal = backend.post(PEOPLE, (CLEAN + "x,bad,,,,,true").encode(), content_type="text/csv")

    assert "line 4" in problem(refusal, 422)["detail"]
    assert PersonRow.objects.count() == 3


def test_an_absent_column_or_member_keeps_its_field(backend):
    before = ok(backend.get(f"{PEOPLE}/ada"))

    ok(backend.post(PEOPLE, b"id,name\nada,Ada Quill", content_type="text/csv"))
    after = backend.put_person("ada", roles=[], email=None)

    assert after == before | {"name": "Ada Quill", "roles": [], "email": None}


def test_an_export_runs_no_formula_and_imports_back_the_same(backend, rival):
    awkward = ["=1+1", "+44", "-x", "@x", "'=x", "'x'", " padded ", "' x '", "1E+5", 'a,"b";c', "007", "id"]
    ok(backend.post(PEOPLE, [{"id": text, "name": text, "groups": [f"=a|{len(text)}", '"b"']} for text in awkward]))
    ok(backend.post(PEOPLE, [{"id": "x", "email": "+tag@example.org"}]))
    exported = "".join(people_file.write(all_people(tenant_named("acme"))))

    write_people(tenant_named("globex"), people_file.read(exported.encode()).people)

    assert list(all_people(tenant_named("globex"))) == list(all_people(tenant_named("acme")))
    cells = [cell for row in csv.reader(exported.splitlines()) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_replace_deactivates_those_left_out(backend, grace):
    found = people_file.read(b"id\nada\nhedy").people

    counts = write_people(tenant_named("acme"), found, replace=True)

    assert counts.model_dump() == {"created": 1, "updated": 0, "unchanged": 1, "deactivated": 1}
    problem(grace.get("/inbox/counts"), 401)
    ok(Person("ada", "globex").get("/inbox/counts"))


@pytest.mark.parametrize("id", ["auth0|42", "a/b", "007", "a b?c#d%2F", "Zoë", "ADA"])
def test_an_id_is_any_exact_string(backend, billing, workers, id):
    assert backend.put_person(id, name="Someone")["id"] == id
    billing.send(people=[id])
    workers.drain()

    assert Person(id).titles() == ["Hello"]
    assert Person("ada").titles() == []


def test_people_are_made_found_listed_and_deactivated(backend):
    ok(backend.put(f"{PEOPLE}/hedy", {"email": "Hedy@Example.org", "groups": ["FINANCE", "finance"]}), 201)
    backend.add_people(150)

    assert [(p["id"], p["groups"]) for p in backend.all(PEOPLE, email="hedy@example.ORG")] == [("hedy", ["finance"])]
    assert len({person["id"] for person in backend.all(PEOPLE)}) == 153
    assert ok(backend.delete(f"{PEOPLE}/hedy"))["active"] is False
    problem(backend.delete(f"{PEOPLE}/nobody"), 404)


def test_group_names_that_look_alike_are_one_group(backend):
    spellings = ["Café crew", "CAFE\u0301 CREW", "café\u00a0crew", " café  crew "]

    assert backend.put_person("ada", groups=spellings)["groups"] == ["Café crew"]


def test_bad_people_are_refused_by_field(backend):
    bad = {"email": "x", "name": "a\nb", "timezone": "../etc", "groups": [""], "active": "yes", "role": []}

    assert sorted(pointers(backend.put(f"{PEOPLE}/x", bad))) == sorted(
        ["/email", "/name", "/timezone", "/groups/0", "/active", "/role"]
    )
    assert pointers(backend.post(PEOPLE, [{"id": "a"}, {"id": 7}])) == ["/1/id"]
    assert pointers(backend.post(PEOPLE, [{"id": "a"}, {"id": "a"}])) == ["/1/id"]
    assert pointers(backend.put(f"{PEOPLE}/x", {"roles": [" "]})) == ["/roles/0"]
    assert pointers(backend.get(PEOPLE, email="", emial="")) == ["/email", "/emial"]
    assert pointers(backend.get(f"{PEOPLE}/%00")) == ["/id"]
    problem(backend.post(PEOPLE, [{"id": str(number)} for number in range(10_001)]), 413)
    assert PersonRow.objects.count() == 3


def test_a_directorys_own_headings_are_read_and_the_rest_are_listed(backend):
    content = b"id,mail,displayName,accountEnabled,jobTitle\nlin,lin@example.org,Lin,True,x\nkim,,Kim,False,y\n"

    answer = ok(backend.post(PEOPLE, content, content_type="text/csv"))

    assert (answer["created"], answer["ignored_columns"]) == (2, ["jobTitle"])
    people = [ok(backend.get(f"{PEOPLE}/{id}")) for id in ("lin", "kim")]
    assert [(each["email"], each["name"], each["active"]) for each in people] == [
        ("lin@example.org", "Lin", True),
        (None, "Kim", False),
    ]


def test_a_columns_own_name_wins_and_two_other_spellings_are_ambiguous():
    found = people_file.read(b"User ID,mail,E-Mail,Work Email\nlin,a@example.org,b@example.org,c@example.org")

    assert [(each.id, each.email) for each in found.people] == [("lin", "b@example.org")]
    assert found.ignored_columns == ["mail", "Work Email"]
    with pytest.raises(Invalid, match="email is given twice, as mail and Work Email"):
        people_file.read(b"id,mail,Work Email\nlin,a@example.org,c@example.org")


def test_a_list_with_the_wrong_separator_gets_a_note(backend, tmp_path, capsys):
    text = 'id,groups,roles,language\nada,"sales, support",a|b,\ngrace,eng|sales;support,admin;billing,French\n'
    (tmp_path / "people.csv").write_text(text)

    notes = ok(backend.request("POST", PEOPLE, body=text.encode(), content_type="text/csv"))["notes"]
    call_command("people", "import", "acme", tmp_path / "people.csv")

    assert notes[0] == "line 2: groups: 'sales, support' was read as one name. Put | between several names."
    assert [note.split(": ")[:2] for note in notes[1:]] == [
        ["line 3", name] for name in ("language", "groups", "roles")
    ]
    assert capsys.readouterr().err.splitlines() == notes
    assert ok(backend.get(f"{PEOPLE}/ada"))["groups"] == ["sales, support"]


def test_many_notes_on_one_column_hide_none_on_another():
    rows = "".join(f"p{number},a;b,\n" for number in range(500))

    notes = people_file.read(f"id,groups,roles\n{rows}last,,a;b".encode()).notes

    assert len(notes) == MOST_FAULTS_SHOWN + 2 and notes[-2].startswith("line 502: roles:")
    assert notes[-1] == f"groups: {500 - MOST_FAULTS_SHOWN} more lines have such a note."
