"""Export and erasure by API."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from audiences.models import Person as Member
from messages_project.monitoring.audit import audit
from messages_project.monitoring.metrics import collect_erasures
from messages_project.privacy import erasure_requests
from messages_project.privacy.maintenance import routines
from messages_project.setup.applying import apply_setup
from tests.support.addresses import offer
from tests.support.clients import Follower, Person, Publisher, event, ok, problem
from tests.support.maintenance import as_maintenance, maintain
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")

ERASURES = "/tenants/acme/erasures"
HEDWIG = {"id": "hedwig-id", "name": "Hedwig Name", "avatar_url": "https://pictures.example/hedwig.png"}


@pytest.fixture
def eraser(world):
    grants = [{"tenant": key, "capabilities": ["erase"]} for key in ("acme", "globex")]
    apply_setup({"publishers": {"privacy": {"grants": grants}}})
    return Publisher("privacy")


def one_pass():
    """Of `messages maintain`."""
    sweeps = [routine.sweep for routine in routines(prunes=False)]
    return as_maintenance(lambda: [line for sweep in sweeps for line in sweep(now=timezone.now())])


def ask(eraser, person, tenant="acme"):
    return ok(eraser.post(f"/tenants/{tenant}/erasures", {"person": person}), 202)


def state(eraser, erasure, tenant="acme"):
    return ok(eraser.get(f"/tenants/{tenant}/erasures/{erasure['id']}"))["state"]


@pytest.fixture
def hedwig(billing, backend, root, workers, smtp, tmp_path):
    """She has some of everything, and all that is hers alone holds her name."""
    texts = {"kind": "file", "channel": "sms", "folder": str(tmp_path)}
    apply_setup({"providers": {"texts": texts, "rooms": texts | {"channel": "chat"}}})
    configure(providers=["texts", "rooms"], default={"email": "instant", "sms": "instant"})
    backend.put_person("hedwig-id", email="hedwig@example.org", name="Hedwig Name", groups=["finance"], language="de")
    her = Person("hedwig-id")
    ok(offer(backend, "texts", "+447700900123", "hedwig-id", label="Hedwig's phone"))
    form = {"tenant": Member.objects.get(external_id="hedwig-id").tenant_id, "person_id": "hedwig-id"}
    root.save("/admin/audiences/address/add/", provider="rooms", address="hedwig-room", **form)
    ok(backend.post("/tenants/acme/watchers", {"subject": "task/1", "add": ["hedwig-id", "ada"]}))
    ok(her.put("/preferences/mutes", {"subject": "hedwig-muted", "muted": True}))
    for _ in range(2):
        billing.send(subject="task/1", watchers=True, translations={"de": {"title": "Hallo"}})
    workers.drain()
    token = backend.digests(person="hedwig-id", channel="email")[0]["send_token"]
    ok(backend.post("/tenants/acme/feedback", {"send_token": token, "kind": "bounced", "detail": "No hedwig here"}))
    ok(her.post("/inbox/mark", {"as": "read", "undoable": True}))
    her.prefer(paused_until="2027-04-01T00:00:00Z", categories={"hedwig-choice": {"email": "off"}})
    billing.send(groups=["finance"])
    billing.send(subject="task/2", people=["grace"], actor=HEDWIG, deliver_at="2027-04-01T00:00:00Z")
    workers.drain()
    return her


def test_the_export_is_what_the_command_prints_and_has_all_of_it(hedwig, eraser, backend):
    shown = ok(eraser.get("/tenants/acme/export", person="hedwig-id"))

    assert shown == json.loads(call_command("people", "show", "acme", "hedwig-id", stdout=StringIO()))
    assert [each["address"] for each in shown["addresses"]] == ["hedwig-room", "+447700900123"]
    assert [shown[name][0]["subject"] for name in ("watching", "mutes")] == ["task/1", "hedwig-muted"]
    assert [item["title"] for item in shown["items"]] == ["Hallo", "Hallo", "Hello"]
    assert (shown["language"], shown["preferences"]["paused_until"]) == ("de", "2027-04-01T00:00:00Z")
    assert (shown["suppressions"][0]["address"], shown["actor_of"][0]["name"]) == ("hedwig@example.org", "Hedwig Name")
    assert shown["actor_of"][0]["avatar_url"] == HEDWIG["avatar_url"]
    assert "No hedwig here" in str(shown["digests"]) and "paused" in [each["mode"] for each in shown["digests"]]
    problem(eraser.get("/tenants/acme/export", person="nobody"), 404)
    problem(backend.get("/tenants/acme/export", person="hedwig-id"), 403)


def test_an_erasure_leaves_nothing_of_theirs(hedwig, eraser, ada, workers, tables_holding, superuser, tmp_path):
    her_row = Member.objects.get(external_id="hedwig-id").pk
    assert len(tables_holding("hedwig")) >= 9 and len(list(tmp_path.iterdir())) == 4
    asked = ask(eraser, "hedwig-id")
    assert (asked["state"], state(eraser, asked)) == ("pending", "pending")

    assert one_pass() == ["acme: finished 1 erasures"]

    workers.drain()
    assert state(eraser, asked) == "done"
    assert tables_holding("hedwig") == tables_holding("7700900123") == set() and not list(tmp_path.iterdir())
    keyed = "SELECT table_name FROM information_schema.columns WHERE column_name = 'person_id'"
    for (table,) in superuser.execute(keyed).fetchall():
        assert not superuser.execute(f"SELECT FROM {table} WHERE person_id = %s", [her_row]).rowcount, table
    assert len(ada.items()) == 3 and one_pass() == []
    problem(eraser.post(ERASURES, {"person": "hedwig-id"}), 404)


def test_they_are_deactivated_at_once_and_nothing_brings_them_back(eraser, backend, billing, ada, workers):
    sent = billing.send()
    workers.drain()

    asked = ask(eraser, "ada")

    assert billing.outcomes(sent)["email"] == {"ineligible": 1}
    assert backend.put_person("ada", active=True)["active"] is False
    ok(backend.post("/tenants/acme/people", b"id,active\nada,true\n", content_type="text/csv"))
    problem(ada.get("/inbox/counts"), 401)
    assert ask(eraser, "ada") == asked
    assert Person("ada", "globex").counts()


def test_what_they_did_no_longer_names_them_in_other_inboxes(eraser, backend, billing, rival, ada, workers):
    backend.put_person("hedwig-id")
    hers, corrected = (billing.send(subject="task/1", actor=actor) for actor in (HEDWIG, {"id": "bo", "name": "Bo"}))
    correction = event("Mended", subject="task/1", replaces=corrected["id"], actor=HEDWIG)
    del correction["data"]["audience"]
    ok(billing.publish(correction), 202)
    rival.send(tenant="globex", actor=HEDWIG)
    workers.drain()
    (follower := Follower(ada)).catch_up()
    assert [item["actor"] for item in follower.items.values()] == [HEDWIG, HEDWIG]

    ask(eraser, "hedwig-id")
    one_pass()

    follower.catch_up()
    assert [item["actor"] for item in follower.items.values()] == [None, None]
    [thread] = ada.all("/inbox/threads")
    assert (thread["count"], thread["actors"], thread["actor_count"]) == (2, [], 0)
    assert Person("ada", "globex").items()[0]["actor"] == HEDWIG
    ok(billing.publish(hers), 200)


def test_the_metrics_show_a_late_erasure_and_the_audit_a_revived_person(eraser, clock):
    def lag():
        return [family.samples[0].value for family in collect_erasures(clock.now)]

    ask(eraser, "ada")
    clock.advance(minutes=2)
    Member.objects.update(active=True)

    assert lag() == [120] and ["erasure" in promise for promise, rows in audit().items() if rows] == [True]
    one_pass()
    assert lag() == [0]


def test_one_tenants_failure_holds_up_no_other_and_is_tried_again(eraser, monkeypatch):
    ours, theirs = ask(eraser, "ada"), ask(eraser, "ada", "globex")

    def cut_short(tenant, people, *, now, original=erasure_requests.erase_people):
        original(tenant, people, now=now)
        assert tenant.key != "acme"

    monkeypatch.setattr(erasure_requests, "erase_people", cut_short)

    assert one_pass() == ["globex: finished 1 erasures"]
    assert (state(eraser, ours), state(eraser, theirs, "globex")) == ("pending", "done")
    assert one_pass() == ["acme: finished 1 erasures"]


def test_an_erasure_is_seen_only_in_its_tenant_with_the_grant_and_goes_with_the_tenant(eraser, backend, olive):
    asked, theirs = ask(eraser, "ada"), ask(eraser, "ada", "globex")

    problem(backend.post(ERASURES, {"person": "grace"}), 403)
    problem(backend.get(f"{ERASURES}/{asked['id']}"), 403)
    for other in (theirs["id"], "1", "%00"):
        problem(eraser.get(f"{ERASURES}/{other}"), 404)
    assert [str(row.pk) for row in olive.rows("/admin/audiences/erasure/")] == [asked["id"]]

    maintain("erase", "--tenant=globex", "--yes")
    assert one_pass() == ["acme: finished 1 erasures"]
