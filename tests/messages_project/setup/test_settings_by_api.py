"""What a backend sets for its customers by API."""

import pytest

from audiences.queries import tenant_named
from messages_project.core.problems import Invalid
from messages_project.setup.applying import apply_setup
from tests.support.clients import Person, Publisher, event, ok, pointers, problem
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")

OFF, DAILY = {"email": "off"}, {"email": "daily"}
PEOPLE = "/tenants/acme/people"


def set_template(name="plan", **more):
    settings = {"language": "fr", "reply_to": "help@example.org", "categories": {"a": DAILY, "b": DAILY}}
    return apply_setup({"tenant_templates": {name: {"provisioners": ["backend"], "settings": settings} | more}})


def put(backend, key="hooli", **more):
    return backend.put(f"/tenants/{key}", {"template": "plan", **more})


def in_force():
    tenant = tenant_named("hooli")
    return tenant.language, tenant.reply_to, tenant.categories


def test_settings_lie_over_the_templates_and_are_kept_until_others_are_given(backend):
    set_template()
    own = {"language": "pt-BR", "categories": {"a": OFF}, "digests": {"batched": {"window": "5m"}}}

    assert ok(put(backend, name="Hooli", settings=own | {"language": "pt_br"}), 201)["settings"] == own
    assert ok(put(backend))["settings"] == ok(backend.get("/tenants/hooli"))["settings"] == own
    assert in_force() == ("pt-BR", "help@example.org", {"a": OFF, "b": DAILY})

    set_template(settings={"language": "es", "categories": {"c": DAILY}})
    assert in_force() == ("pt-BR", "", {"a": OFF, "c": DAILY})

    answer = ok(put(backend, settings={"reply_to": "own@example.org"}))
    assert (answer["name"], answer["settings"]) == ("Hooli", {"reply_to": "own@example.org"})
    assert in_force() == ("es", "own@example.org", {"c": DAILY})
    assert tenant_named("hooli").digests == {}


def test_a_categorys_sender_needs_the_same_leave_as_the_tenants(backend):
    fixed, own = {"mail_from": "billing@example.org"}, {"mail_from": "own@example.org", "reply_to": "own@example.org"}
    set_template(settings={"categories": {"a": fixed}})

    assert pointers(put(backend, settings={"categories": {"a": own, "b": fixed}})) == [
        "/settings/categories/a/mail_from",
        "/settings/categories/b/mail_from",
    ]
    ok(put(backend, settings={"categories": {"a": own | fixed}}), 201)
    configure("hooli", categories={"b": own})
    ok(put(backend, settings=ok(backend.get("/tenants/hooli"))["settings"]))

    set_template(overridable=["categories", "mail_from"])
    assert pointers(put(backend, settings={"categories": {"c": own}})) == ["/settings/categories/c/reply_to"]


def test_only_what_the_template_lists_can_be_given_or_is_shown(backend):
    set_template()
    assert pointers(put(backend, settings={"mail_from": "a@example.org", "providers": []})) == [
        "/settings/mail_from",
        "/settings/providers",
    ]
    assert pointers(put(backend, settings={"default": {"email": "hourly"}})) == ["/settings/default/email"]
    problem(backend.get("/tenants/hooli"), 404)

    assert set_template(overridable=["mail_from"])[0] == "changed tenant template plan: overridable"
    assert pointers(put(backend, settings={"language": "de"})) == ["/settings/language"]
    ok(put(backend, settings={"mail_from": "a@example.org"}), 201)
    configure("hooli", retention={"items": "30d"})

    assert ok(put(backend, settings={}))["settings"] == {}
    assert (tenant_named("hooli").mail_from, tenant_named("hooli").retention) == ("", {"items": "30d"})


@pytest.mark.parametrize("key", ["providers", "directory", "retention", "colour"])
def test_no_template_can_hand_over_these(world, key):
    with pytest.raises(Invalid, match="/tenant_templates/plan/overridable/0"):
        set_template(overridable=[key])


def test_what_waits_follows_new_settings(backend, billing, workers):
    enrollment = {"publisher": "billing", "source": "/billing", "capabilities": ["publish", "receipt"]}
    set_template(enrollments=[enrollment], grants=[{"publisher": "backend", "capabilities": ["directory"]}])
    ok(put(backend), 201)
    Publisher("backend", "hooli").put_person("ada", email="ada@hooli.example")
    sent = billing.send(tenant="hooli")
    workers.drain()

    ok(put(backend, settings={"default": OFF}))
    workers.drain()

    assert billing.outcomes(sent)["email"] == {"off": 1}


def test_a_provisioner_lists_the_tenants_of_their_templates_alone(backend, rival, billing):
    set_template()
    set_template("theirs", provisioners=["rival"])
    ok(rival.put("/tenants/other", {"template": "theirs"}), 201)
    made = [ok(put(backend, key, settings={"language": "de"}), 201) for key in ("one", "two", "three")]

    first = ok(backend.get("/tenants", limit=2))

    assert first["items"] == made[:2]
    assert ok(backend.get("/tenants", cursor=first["next"])) == {"items": made[2:], "next": None}
    problem(billing.get("/tenants"), 403)


def test_a_tenant_can_refuse_unknown_categories_but_never_a_replay_or_an_amendment(billing, backend):
    earlier = billing.send(type="old", subject="task/1")
    configure(unknown_categories="refuse", categories={"invoice.paid": {}})
    resolution = event(type="done", subject="task/1", resolves=["old"])
    del resolution["data"]["audience"]

    billing.send(type="invoice.paid")
    [fault] = problem(billing.publish(event(type="invoice.payed")), 422)["errors"]
    assert fault["pointer"] == "/type" and "Give invoice.paid" in fault["detail"]
    assert pointers(backend.post("/tenants/acme/preview", event(type="other"))) == ["/type"]
    ok(billing.publish(earlier), 200)
    ok(billing.publish(resolution), 202)


def test_a_category_that_was_just_added_is_known_at_once(billing, backend):
    enrollment = {"publisher": "billing", "source": "/billing", "capabilities": ["publish"]}
    set_template(settings={"unknown_categories": "refuse"}, enrollments=[enrollment])
    ok(put(backend), 201)
    assert pointers(billing.publish(event(tenant="hooli", type="1"))) == ["/type"]

    ok(put(backend, settings={"categories": {"1": {}}}))

    billing.send(tenant="hooli", type="1")


def test_a_broadcast_names_the_tenant_that_refuses_its_category(world):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    configure("globex", unknown_categories="refuse")

    def broadcast(tenants):
        return Publisher("status").post(
            "/broadcasts", event(tenant=None, source="/status", everyone=True, tenants=tenants)
        )

    assert "globex" in problem(broadcast("all"), 422)["detail"]
    ok(broadcast(["acme"]), 202)


def test_preferences_in_bulk_are_merged_and_move_what_waits(backend, billing, ada, grace, workers):
    ada.prefer(digest_at="07:00", categories={"a": OFF, "b": OFF})
    grace.prefer(unsubscribed=True)
    sent = billing.send()
    workers.drain()
    people = [
        {"id": "ada", "preferences": {"default": OFF, "categories": {"a": None}}},
        {"id": "grace", "preferences": None},
        {"id": "new", "preferences": {"language": "pt_br", "quiet_hours": {"from": "22:00", "until": "7:00"}}},
    ]

    assert ok(backend.post(PEOPLE, people)) == {"created": 1, "updated": 1, "unchanged": 1, "deactivated": 0}

    assert [ok(Person(each["id"]).get("/preferences")) for each in people] == [
        {"digest_at": "07:00", "default": OFF, "categories": {"b": OFF}},
        {"unsubscribed": True},
        {"language": "pt-BR", "quiet_hours": {"from": "22:00", "until": "07:00"}},
    ]
    assert billing.outcomes(sent)["email"] == {"off": 1}
    assert ok(backend.post(PEOPLE, people))["unchanged"] == 3


@pytest.mark.parametrize(
    ("patch", "at"),
    [({"default": {"email": "hourly"}}, "default/email"), ({"categories": {"more": OFF}}, "categories")],
)
def test_one_bad_preference_stores_nobody(backend, ada, patch, at):
    ada.prefer(categories=dict.fromkeys(map(str, range(1000)), OFF))

    assert pointers(backend.post(PEOPLE, [{"id": "new"}, {"id": "ada", "preferences": patch}])) == [
        f"/1/preferences/{at}"
    ]
    problem(backend.get(f"{PEOPLE}/new"), 404)
