from io import StringIO

import pytest
from django.core.management import call_command

from audiences.directory import people_file
from audiences.models import Person, Tenant
from audiences.queries import all_people
from tests.support.clients import ok
from tests.support.console import form_of


def test_a_guest_is_reached_only_by_name_or_as_a_watcher(backend, billing, workers, grace):
    backend.put_person("grace", guest=True, groups=["Payers"], roles=["payer"])
    backend.put_person("grace", name="Still a guest")
    billing.send("Wide", everyone=True, groups=["Payers"], roles=["payer"])
    billing.send("Named", people=["grace"])
    ok(backend.post("/tenants/acme/watchers", {"subject": "invoice/1", "add": ["grace"]}))
    billing.send("Watched", subject="invoice/1", audience={"watchers": True})
    workers.drain()

    assert grace.titles() == ["Watched", "Named"]
    traced = {item["title"]: item["channels"]["email"] for item in backend.all("/tenants/acme/trace", person="grace")}
    assert (traced["Wide"]["cause"], traced["Watched"]["outcome"]) == ("guest", "buffered")


def test_guests_survive_an_export_and_an_empty_cell_changes_nothing(backend):
    backend.put_person("grace", guest=True)
    exported = "".join(people_file.write(all_people(Tenant.objects.get(key="acme")), has_guests=True))

    assert [person.id for person in people_file.read(exported.encode()).people if person.guest] == ["grace"]
    assert people_file.read(b"id,guest\ngrace,\n").people[0].model_fields_set == {"id"}


def test_the_console_sets_it_and_lists_guests(root, backend):
    grace = Person.objects.get(external_id="grace")
    root.save(form_of(grace), guest="on")

    assert ok(backend.get("/tenants/acme/people/grace"))["guest"] is True
    assert root.rows("/admin/audiences/person/", guest__exact=1) == [grace]


@pytest.mark.parametrize(("file", "stays"), [("id\nada\n", True), ("id,guest\nada,no\n", False)])
def test_a_replacing_file_deactivates_guests_only_if_it_speaks_of_them(backend, tmp_path, file, stays):
    backend.put_person("grace", guest=True)
    (path := tmp_path / "people.csv").write_text(file)

    call_command("people", "import", "acme", str(path), "--replace", stdout=StringIO())

    assert Person.objects.get(external_id="grace").active is stays
