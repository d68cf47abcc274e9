import pytest
from django.contrib.auth.models import User

from audiences.models import Operator, Person, Tenant
from messages_project.core.admin.merging import merge
from publications.models import Enrollment, Publisher
from tests.support.clients import ok
from tests.support.console import Console, form_of, page_of
from tests.support.world import configure


def test_saving_an_old_page_changes_only_what_was_edited(olive, backend):
    person, tenant = Person.objects.get(tenant__key="acme", external_id="ada"), Tenant.objects.get(key="acme")
    configure(allowed_origins=["https://old.example"])
    pages = [olive.get(form_of(person)), olive.get(page_of(tenant))]
    deactivated = backend.put_person("ada", active=False, roles=[], email="new@example.org")
    configure(allowed_origins=[])

    for page in pages:
        olive.submit(page, name="Edited")

    tenant.refresh_from_db()
    assert ok(backend.get("/tenants/acme/people/ada")) == deactivated | {"name": "Edited"}
    assert (tenant.name, tenant.allowed_origins) == ("Edited", [])


def adas_page(name="edit"):
    return form_of(Person.objects.get(tenant__key="acme", external_id="ada"), name)


def test_a_new_digest_time_keeps_an_unsubscribe_and_a_new_group_keeps_another(olive, ada, backend):
    ada.prefer(digest_at="07:00", default={"email": "weekly"})
    page, preferences = olive.get(adas_page()), olive.get(adas_page("preferences"))
    ada.prefer(unsubscribed=True, default={"inbox": "daily"})
    backend.put_person("ada", groups=["eng", "legal"])

    assert olive.submit(preferences, digest_at="09:30", **{"email:": ""}).status_code == 302
    assert olive.submit(page, groups="finance\r\nsales").status_code == 302

    assert ok(ada.get("/preferences")) == {"digest_at": "09:30", "unsubscribed": True, "default": {"inbox": "daily"}}
    assert ok(backend.get("/tenants/acme/people/ada"))["groups"] == ["legal", "sales"]


def test_a_page_that_was_refused_still_knows_what_it_first_showed(olive, ada):
    page = olive.get(adas_page("preferences"))
    ada.prefer(unsubscribed=True)

    refused = olive.submit(page, digest_at="noon")
    assert "Give a time of day" in refused.text
    assert olive.submit(refused, digest_at="12:00").status_code == 302

    assert ok(ada.get("/preferences")) == {"digest_at": "12:00", "unsubscribed": True}


def test_an_edit_that_is_refused_says_that_the_record_has_changed(olive, backend):
    page = olive.get(adas_page())
    backend.put_person("ada", groups=["legal"])

    assert "Someone else has changed this" in olive.submit(page, groups="sales", email="ada").text


def test_an_old_page_brings_back_no_publisher_token_or_capability(clock, root):
    publishers, enrollments = Publisher.objects.filter(name="billing"), Enrollment.objects.filter(source="/billing")
    enrollments.update(capabilities=["publish", "retract"])
    publishers.update(broadcast={"sources": ["/a"], "tenants": "all"})
    pages = [root.get(page_of(rows.first())) for rows in (publishers, enrollments)]
    publishers.update(active=False, tokens_valid_after=clock.now, broadcast={"sources": ["/a"], "tenants": ["acme"]})
    enrollments.update(capabilities=["retract"])

    root.submit(pages[0], rate_limit="5/s", broadcast='{"sources": ["/b"], "tenants": "all"}')
    root.submit(pages[1], source="/billing", capabilities=["publish", "retract", "receipt"])

    saved = publishers.get()
    assert (saved.rate_limit, saved.active, saved.tokens_valid_after) == ("5/s", False, clock.now)
    assert saved.broadcast == {"sources": ["/b"], "tenants": ["acme"], "subscriber": None}
    assert enrollments.first().capabilities == ["receipt", "retract"]


def test_an_old_page_gives_an_operator_nothing_back(root, olive):
    reach = Operator.objects.get()
    page = root.get(page_of(reach.user))
    User.objects.filter(username="olive").update(is_active=False)
    Operator.objects.update(role="viewer")
    reach.tenants.clear()

    both = list(Tenant.objects.values_list("pk", flat=True))
    assert root.submit(page, first_name="Olive", **{"roles-0-tenants": both}).status_code == 302

    reach = Operator.objects.get()
    assert (reach.user.first_name, reach.user.is_active, reach.role) == ("Olive", False, "viewer")
    assert [tenant.key for tenant in reach.tenants.all()] == ["globex"]


@pytest.mark.parametrize(
    ("shown", "edited", "stored", "merged"),
    [
        ({"a": 1}, {"a": 2}, {"a": 3}, {"a": 2}),
        ({"a": {"b": 1}}, {}, {"a": {"b": 1}}, {}),
        ({}, {"a": {}}, {}, {"a": {}}),
        ({}, {"a": {"b": 1}}, {"a": {"c": 2}}, {"a": {"b": 1, "c": 2}}),
        ([1, 2], [2, 1], [1, 2], [2, 1]),
        ([1], [1, 2], [2], [2]),
    ],
)
def test_merging(shown, edited, stored, merged):
    assert merge(shown, edited, stored) == merged


def test_a_tenant_that_is_not_a_number_is_a_bad_request(olive):
    assert olive.get("/admin/audiences/person/add/?tenant=acme").status_code == 400


def test_a_session_stays_ended_when_its_person_is_made_active_again(backend):
    browser = Console()
    browser.post(ok(backend.post("/tenants/acme/sign-in", {"person": "ada"}))["url"])
    assert browser.get("/inbox/").status_code == 200

    backend.put_person("ada", active=False)
    backend.put_person("ada", active=True)

    assert browser.get("/inbox/").status_code == 401
