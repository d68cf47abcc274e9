"""The settings of a tenant that was made from a template."""

import json

import pytest

from audiences.models import Tenant
from messages_project.setup.applying import apply_setup
from tests.deployment.databases import RELEASES, Database
from tests.support.clients import ok

OFF, DAILY, WEEKLY = ({"email": mode} for mode in ("off", "daily", "weekly"))
FIRST = {"mail_from": "first@example.org", "timezone": "Asia/Tokyo", "categories": {"a": DAILY, "b": DAILY}}
SECOND = {"mail_from": "second@example.org", "timezone": "Europe/Rome", "categories": {"a": WEEKLY, "b": WEEKLY}}


def set_template(settings, **more):
    return apply_setup({"tenant_templates": {"plan": {"provisioners": ["backend"], "settings": settings, **more}}})


def set_own(**settings):
    return apply_setup({"tenants": {"hooli": settings}})


def in_force():
    return Tenant.objects.values_list("mail_from", "timezone", "categories").get(key="hooli")


@pytest.fixture
def hooli(backend):
    set_template(FIRST)
    ok(backend.put("/tenants/hooli", {"template": "plan"}), 201)


def test_own_settings_lie_over_the_templates_and_outlive_its_changes(hooli):
    own = {"mail_from": "own@example.org", "categories": {"a": OFF}}

    assert set_own(**own) == ["changed tenant hooli: mail_from, categories"]
    assert in_force() == ("own@example.org", "Asia/Tokyo", {"a": OFF, "b": DAILY})

    set_template(SECOND)
    assert in_force() == ("own@example.org", "Europe/Rome", {"a": OFF, "b": WEEKLY})
    assert set_own(**own) == []

    set_own(categories={})
    assert in_force() == ("own@example.org", "Europe/Rome", SECOND["categories"])


def test_a_value_that_equals_the_templates_is_the_tenants_own_too(hooli):
    assert set_own(timezone="Asia/Tokyo") == ["changed tenant hooli: timezone"]

    set_template({})

    assert in_force() == ("", "Asia/Tokyo", {})


def test_apply_says_what_each_change_removes_and_no_secret(hooli):
    pull = {"url": "https://idp.example", "token": "hunter2"}
    set_own(categories={"c": OFF}, allowed_origins=["https://a.example"], directory={"pull": pull})
    set_template(FIRST, grants=[{"publisher": "backend", "capabilities": ["directory"]}])

    assert set_own(categories={"d": OFF}, allowed_origins=[], directory={})[1:] == [
        "removed from tenant hooli: allowed_origins[https://a.example], categories.c, directory.pull"
    ]
    assert set_template({"timezone": "UTC", "categories": {"a": DAILY}})[1] == (
        "removed from tenant template plan: settings.categories.b, settings.mail_from, grants.backend"
    )


@pytest.mark.long
def test_what_the_first_release_stored_for_a_tenant_becomes_its_own(superuser):
    database = Database()
    database.thaw(json.loads((RELEASES / "0.1.0.json").read_text()))
    with database.connect() as owner:
        owner.execute(
            """WITH template AS (
                INSERT INTO publications_tenanttemplate (name, provisioners, settings, enrollments, grants)
                VALUES ('plan', '{}', %s, '[]', '[]') RETURNING id
            ), tenant AS (
                INSERT INTO audiences_tenant (key, name, timezone, mail_from, allowed_origins, sign_in_url, "default",
                                              categories, digests, directory, retention)
                VALUES ('hooli', '', 'Asia/Tokyo', 'own@example.org', '[]', '', '{}', %s, '{}', '{}', '{}') RETURNING id
            )
            INSERT INTO publications_provisionedtenant (tenant_id, template_id, own_settings)
            SELECT tenant.id, template.id, '{timezone}' FROM tenant, template""",
            [json.dumps(FIRST), json.dumps({"a": OFF})],
        )

    database.migrate()

    with database.in_use():
        assert in_force() == ("own@example.org", "Asia/Tokyo", {"a": OFF, "b": DAILY})
        set_template(SECOND | {"default": OFF}, provisioners=[])
        assert in_force() == ("own@example.org", "Asia/Tokyo", {"a": OFF, "b": WEEKLY})
        assert Tenant.objects.get(key="hooli").default == OFF
