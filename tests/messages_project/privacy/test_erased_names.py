"""No table holds an erased person's id, address or name, except in what a publisher wrote as text."""

import pytest
from django.utils import timezone

from digests.models import Render
from inbox.items.sink import InboxSink
from messages_project.core.caching import forget_configuration
from messages_project.privacy import actors
from messages_project.setup.applying import apply_setup
from publications.delivery import discovery
from publications.models import Publication
from tests.audiences.scim.support import ENTERPRISE, Scim
from tests.messages_project.setup.test_many_tenants import notice
from tests.support.addresses import offer
from tests.support.amending import correction
from tests.support.clients import Follower, Person, Publisher, event, ok
from tests.support.maintenance import maintain
from tests.support.providers import provide
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")

HEDWIG = {
    "id": "hedwig-id",
    "name": "Hedwig O'Name",
    "avatar_url": "https://pictures.example/hedwig7.png?size=40&round",
}
BO = {"id": "bo", "name": "Bo"}


@pytest.fixture(autouse=True)
def _hedwig(backend, smtp):
    backend.put_person("hedwig-id", email="hedwig@example.org", name=HEDWIG["name"])


@pytest.fixture
def status(world):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    return Publisher("status")


def erase(person="hedwig-id"):
    maintain("erase", "--tenant=acme", f"--person={person}")


@pytest.mark.parametrize("dedup_key", [None, "folded"])
def test_a_digest_that_waits_in_quiet_hours_leaves_without_them(
    dedup_key, billing, ada, workers, clock, smtp, tables_holding
):
    ada.prefer(quiet_hours={"from": "07:00", "until": "14:00"})
    billing.send_all([event(subject="task/1", actor=actor, dedup_key=dedup_key) for actor in (HEDWIG, BO)])
    for _ in range(2):
        workers.drain()
        clock.set("2027-03-02T09:00:00Z")
    assert "digests_render" in tables_holding("hedwig")

    erase()

    assert tables_holding("hedwig") == set()
    clock.advance(hours=5)
    workers.drain()
    assert "Bo · 2 notifications" in smtp.only().text and "Hedwig" not in smtp.only().everything


def test_a_mail_that_showed_only_their_picture_is_forgotten(billing, ada, workers, settings, tmp_path, tables_holding):
    for name in ("body.html", "body.txt", "subject.txt"):
        (tmp_path / name).write_text("{{ entry.actor.avatar_url }}" if name == "body.html" else "News")
    settings.TEMPLATES_DIR = str(tmp_path)
    forget_configuration()
    ada.prefer(default={"email": "instant"})
    billing.send(actor=HEDWIG)
    workers.drain()
    assert "digests_render" in tables_holding("hedwig7")

    erase()

    assert tables_holding("hedwig7") == set()


def test_so_does_one_whose_template_gives_only_a_part_of_the_name(
    billing, ada, workers, clock, smtp, settings, tmp_path
):
    (tmp_path / "subject.txt").write_text("By {{ entry.actor.name|slice:':4'|default:'someone' }}")
    settings.TEMPLATES_DIR = str(tmp_path)
    forget_configuration()
    ada.prefer(default={"email": "instant"}, quiet_hours={"from": "07:00", "until": "14:00"})
    billing.send(actor=HEDWIG)
    workers.drain()
    assert Render.objects.get().subject == "By Hedw"

    erase()
    clock.advance(hours=2)
    workers.drain()

    assert smtp.only()["Subject"] == "By someone"


def test_of_what_others_were_sent_only_the_copies_that_name_them_go(
    billing, backend, workers, clock, tables_holding, settings, tmp_path
):
    settings.EMAIL_URL = f"filemail://{tmp_path}"
    # A mail names the actor, and a chat message does not.
    provide("rooms", kind="file", channel="chat", folder=str(tmp_path))
    ok(offer(backend, "rooms", "grace", person="grace"))
    Person("grace").prefer(default={"email": "off"})
    billing.send_all([event(subject="task/1", actor=HEDWIG, people=people) for people in (["ada", "grace"], ["ada"])])
    for _ in range(2):
        workers.drain()
        clock.advance(days=1)

    erase()

    kept = dict(Render.objects.values_list("digest__person__external_id", "subject"))
    assert (tables_holding("hedwig"), kept, len(list(tmp_path.iterdir()))) == (set(), {"ada": "", "grace": "Hello"}, 2)
    assert [digest["state"] for digest in backend.digests()] == ["sent", "sent"]


def test_a_broadcast_loses_them_in_every_tenant(status, ada, workers, tables_holding):
    sent, corrected = (notice(subject="outage/1", actor=actor) for actor in (HEDWIG, BO))
    for each in (sent, corrected, correction(corrected, actor=HEDWIG)):
        ok(status.post("/broadcasts", each), 202)
    workers.drain()
    ok(status.post("/broadcasts", notice(actor=HEDWIG, deliver_at="2030-01-01T00:00:00Z")), 202)
    followers = [Follower(ada), Follower(Person("ada", "globex"))]
    assert [[change["item"]["actor"] for change in each.catch_up()] for each in followers] == [[HEDWIG, HEDWIG]] * 2

    erase()

    assert tables_holding("hedwig") == set()
    assert [[change["item"]["actor"] for change in each.catch_up()] for each in followers] == [[None, None]] * 2
    ok(status.post("/broadcasts", sent), 200)


def test_one_that_never_went_to_their_tenant_is_about_someone_else(status, workers):
    ok(status.post("/broadcasts", notice(["globex"], actor=HEDWIG)), 202)
    workers.drain()

    erase()

    assert Person("ada", "globex").items()[0]["actor"] == HEDWIG


def test_erasing_their_tenant_takes_them_off_a_broadcast_too(status, workers, tables_holding):
    ok(status.post("/broadcasts", notice(actor=HEDWIG)), 202)
    workers.drain()

    maintain("erase", "--tenant=acme", "--yes")

    assert (tables_holding("hedwig"), Person("ada", "globex").titles()) == (set(), ["Maintenance"])


def test_a_correction_that_had_yet_to_hold_leaves_nobody_as_the_actor(billing, ada, workers):
    original = billing.send(actor=BO)
    workers.drain()
    ok(billing.publish(correction(original, actor=HEDWIG)), 202)

    erase()
    workers.drain()

    assert [(item["title"], item["actor"]) for item in ada.items()] == [("Corrected", None)]


def test_audiences_lose_their_id_and_address_and_keep_everyone_else(billing, ada, workers, clock, tables_holding):
    sent = [
        billing.send(people=["hedwig-id", "ada"], attributes={"large": 1e21, "whole": 2**53 - 1}),
        billing.send(people=["Hedwig@Example.org", "ada", "stranger"]),
        billing.send(everyone=True, without=["hedwig-id", "grace"]),
        billing.send(people=["hedwig-id", "ada"], deliver_at="2027-03-02T00:00:00Z"),
        billing.send(people=["hedwig-id"], deliver_at="2027-03-02T00:00:00Z"),
    ]
    workers.drain()

    erase()
    clock.advance(days=1)
    workers.drain()

    assert (tables_holding("hedwig"), len(ada.items()), Person("grace").items()) == (set(), 4, [])
    assert billing.delivery(sent[1])["unknown"]["people"] == ["stranger"]
    assert [billing.delivery(each)["state"] for each in sent[3:]] == ["complete", "complete"]
    assert '"large":1e+21,"whole":9007199254740991' in Publication.objects.earliest("pk").canonical
    assert {billing.publish(each).status_code for each in sent} == {200}


def test_so_do_a_former_address_a_number_and_an_id_in_capitals(
    billing, backend, ada, workers, tables_holding, tmp_path
):
    apply_setup({"providers": {"texts": {"kind": "file", "channel": "sms", "folder": str(tmp_path)}}})
    configure(providers=["texts"])
    ok(offer(backend, "texts", "+447700900777", "hedwig-id"))
    billing.send(people=["hedwig-id"], priority="urgent")
    workers.drain()
    backend.put_person("hedwig-id", email="hedwig@elsewhere.example")
    billing.send(
        people=["ada", "HEDWIG-ID", "hedwig@example.org", "+447700900777"], actor=HEDWIG | {"id": "hedwig@example.org"}
    )
    workers.drain()

    erase()

    assert (tables_holding("hedwig"), tables_holding("7700900777"), ada.items()[0]["actor"]) == (set(), set(), None)


def test_an_address_that_is_someone_elses_id_stays(billing, backend, workers, clock):
    backend.put_person("hedwig@example.org"), backend.put_person("HEDWIG-ID")
    billing.send(people=["hedwig@example.org", "HEDWIG-ID"])

    erase()
    workers.drain()

    assert Person("hedwig@example.org").titles() == Person("HEDWIG-ID").titles() == ["Hello"]


def test_those_who_report_to_them_lose_their_manager(backend, tables_holding):
    scim = Scim(backend.token)
    boss = scim.user("hedwig-boss")
    details = {"department": "Sales", "manager": {"value": boss["id"], "$ref": "https://idp.example/Users/hedwig-boss"}}
    report = scim.user("cy", **{ENTERPRISE: details})
    erase()
    assert tables_holding("/Users/hedwig-boss")

    erase("hedwig-boss")

    assert (tables_holding("hedwig"), ok(scim.on("GET", report))[ENTERPRISE]) == (set(), {"department": "Sales"})


def test_a_large_audience_is_walked_in_parts_and_an_interrupted_walk_goes_on(
    billing, backend, workers, monkeypatch, tables_holding
):
    monkeypatch.setattr(discovery, "BATCH_SIZE", 5)
    monkeypatch.setattr(actors, "PEOPLE_PER_TRANSACTION", 10)
    billing.send(subject="task/1", actor=HEDWIG, people=backend.add_people(30))
    discovery.discover(now=timezone.now())
    workers.drain()
    parts = []

    def correct(sink, holders, *arguments, original=InboxSink.correct, **options):
        parts.append(sum(len(each.people) for each in holders))
        assert len(parts) != 2
        return original(sink, holders, *arguments, **options)

    monkeypatch.setattr(InboxSink, "correct", correct)
    with pytest.raises(AssertionError):
        erase()
    assert (Person("p29").items()[0]["actor"], "inbox_item" in tables_holding("hedwig")) == (None, True)

    erase()

    assert (tables_holding("hedwig"), set(parts)) == (set(), {10})
