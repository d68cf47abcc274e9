import pytest
from django.contrib.auth.models import User

from audiences.models import Person, Tenant
from messages_project.core.caching import forget_configuration
from publications.events import CHILD_SOURCE
from publications.models import Enrollment, Publisher
from tests.support.clients import event, ok
from tests.support.console import PASSWORD, Console, form_of, page_of

PEOPLE, ENROLLMENTS = "/admin/audiences/person/", "/admin/publications/enrollment/"


def acme():
    return Tenant.objects.get(key="acme")


def adas_page(name="edit"):
    return form_of(Person.objects.get(tenant=acme(), external_id="ada"), name)


def test_a_tenants_new_settings_move_what_is_buffered(olive, billing, backend, workers):
    billing.send()
    workers.drain()

    olive.save(page_of(acme()), **{"default.email": "weekly", "default.inbox": "off", "digests.weekly.at": "9:30"})
    workers.drain()

    assert (acme().default, acme().digests) == ({"email": "weekly", "inbox": "off"}, {"weekly": {"at": "09:30"}})
    assert backend.digest(mode="weekly")["cutoff"].endswith("T09:30:00Z")
    before = Tenant.objects.values().get(key="acme")
    olive.save(page_of(acme()))
    assert Tenant.objects.values().get(key="acme") == before


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("timezone", "Mars/Olympus", "Mars/Olympus"),
        ("mail_from", "not an address", "is not a mail address"),
        ("default.email", "hourly", "Give 'off'"),
        ("digests.daily.at", "noon", "Give a time of day"),
        ("digests.all.max_send_attempts", "many", "Give a whole number"),
        ("brand.accent", "green", "Give a colour"),
        ("allowed_origins", "https://a.example\r\nhttps://b.example/path", "Number 2: Give an origin with no path"),
    ],
)
def test_a_bad_setting_is_refused_beside_its_field(olive, field, value, words):
    before = Tenant.objects.values().get(key="acme")
    assert words in olive.refusals(page_of(acme()), name="Renamed", **{field: value})[field][0]
    assert Tenant.objects.values().get(key="acme") == before


def test_settings_do_not_read_the_servers_environment(olive):
    olive.save(page_of(acme()), name="${MESSAGES_SECRET_KEY}")
    assert acme().name == "${MESSAGES_SECRET_KEY}"


def test_a_new_tenant_can_take_people(root):
    add = "/admin/audiences/tenant/add/"
    assert "key" in root.refusals(add, key="a b")
    assert root.refusals(add, key="acme")
    root.save(add, key="initech", name="Initech")
    root.save(f"{PEOPLE}add/", tenant=Tenant.objects.get(key="initech").pk, external_id="007")
    assert Person.objects.get(tenant__name="Initech").external_id == "007"


def test_adding_a_person_completes_a_delivery_that_waited_for_them(clock, olive, billing, backend, workers):
    sent = billing.send(people=["linus"])
    workers.drain()
    assert billing.delivery(sent)["state"] == "incomplete"

    fields = {"email": "linus@example.org", "groups": "Eng\r\nSales, EU"}
    olive.save(f"{PEOPLE}add/", tenant=acme().pk, external_id="linus", **fields)
    clock.advance(minutes=1)
    workers.drain()

    assert ok(backend.get("/tenants/acme/people/linus"))["groups"] == ["eng", "Sales, EU"]
    assert billing.outcomes(sent) == {"inbox": {"unread": 1}, "email": {"buffered": 1}}


def test_a_bad_person_is_refused_and_an_id_is_never_taken_over(olive):
    refused = olive.refusals(adas_page(), email="ada", timezone="Nowhere")
    assert refused.keys() == {"email", "timezone"}
    assert olive.refusals(f"{PEOPLE}add/", tenant=acme().pk, external_id="ada", name="Impostor")
    assert olive.refusals(f"{PEOPLE}add/").keys() == {"tenant", "external_id"}
    assert Person.objects.get(tenant=acme(), external_id="ada").name == "Ada"


def test_editing_preferences_settles_the_buffer(olive, ada, billing, workers):
    ada.prefer(digest_at="07:00", default={"inbox": "instant"})
    sent = billing.send()
    workers.drain()

    olive.save(adas_page("preferences"), digest_at="", **{"email:": "off", "inbox:": ""})

    assert ok(ada.get("/preferences")) == {"default": {"email": "off"}}
    assert billing.outcomes(sent)["email"] == {"off": 1}


def test_a_stale_page_does_not_undo_an_unsubscribe(olive, ada, backend):
    ada.prefer(digest_at="07:00")
    page = olive.get(adas_page())
    ada.prefer(unsubscribed=True)

    assert olive.submit(page, name="Ada L.").status_code == 302

    assert ok(ada.get("/preferences")) == {"digest_at": "07:00", "unsubscribed": True}
    stored = ok(backend.get("/tenants/acme/people/ada"))
    assert (stored["name"], stored["groups"], stored["roles"]) == ("Ada L.", ["eng", "finance"], ["admin"])


def test_people_are_found_by_id_address_or_name(olive):
    for term in ("grace", "GRACE@example.org", "rac"):
        assert [person.external_id for person in olive.rows(PEOPLE, q=term)] == ["grace"]


def test_enrolling_and_unenrolling_take_effect(root, backend):
    def publishing():
        forget_configuration()
        return backend.publish(event(source="/crm")).status_code

    terms = {"publisher": Publisher.objects.get(name="backend").pk, "tenant": acme().pk, "capabilities": ["publish"]}
    assert publishing() == 403
    root.save(f"{ENROLLMENTS}add/", source="/crm", **terms)
    assert publishing() == 202
    assert "already has one" in root.refusals(f"{ENROLLMENTS}add/", source="/crm", **terms)["__all__"][0]
    assert "reserved" in root.refusals(f"{ENROLLMENTS}add/", source=CHILD_SOURCE, **terms)["source"][0]

    root.post(f"{ENROLLMENTS}{Enrollment.objects.get(source='/crm').pk}/delete/", {"post": "yes"})
    assert publishing() == 403


def test_a_templates_enrollment_is_only_shown(root):
    Enrollment.objects.update(from_template=True)
    enrollment = Enrollment.objects.first()
    assert "/billing" in root.read(page_of(enrollment))
    assert root.post(page_of(enrollment)).status_code == 403
    assert root.post(f"{ENROLLMENTS}{enrollment.pk}/delete/", {"post": "yes"}).status_code == 403


def test_a_publisher_is_checked_and_can_be_switched_off(root, billing):
    page = page_of(Publisher.objects.get(name="billing"))
    assert "both an issuer and a subject" in root.refusals(page, subject="svc")["__all__"][0]
    assert "sources" in root.refusals(page, broadcast='{"tenants": "all"}')["broadcast"][0]
    assert root.refusals(page, broadcast='{"sources": ["/s"], "tenants": "all", "subscriber": "x"}')["broadcast"]
    root.save("/admin/publications/publisher/add/", name="crm", broker_user="crm")
    assert root.refusals(page, broker_user="crm")

    root.save(page, active=None)
    forget_configuration()
    assert billing.publish(event()).status_code == 401


def test_tenants_people_publishers_and_users_cannot_be_deleted(root):
    for model in (Tenant, Person, Publisher, User):
        path = page_of(model.objects.first()).replace("change", "delete")
        assert root.post(path, {"post": "yes"}).status_code == 403


def test_a_superuser_makes_an_operator_in_one_form(root):
    reach = {"roles-0-role": "viewer", "roles-0-tenants": [acme().pk]}
    root.save("/admin/auth/user/add/", username="newcomer", password1=PASSWORD, password2=PASSWORD, **reach)

    newcomer = Console()
    assert newcomer.post("/admin/login/", {"username": "newcomer", "password": PASSWORD}).status_code == 302
    assert newcomer.rows("/admin/audiences/tenant/") == [acme()]
    assert "viewer in acme" in root.read("/admin/auth/user/")
