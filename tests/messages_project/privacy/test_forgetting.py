import json
from io import StringIO

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from audiences.models import Observation
from audiences.queries import tenant_named
from digests.providers.smtp.adapter import SmtpAdapter
from inbox.models import Item
from messages_project.core.queue.wakeups import Queue
from messages_project.launcher.postgres import MAINTENANCE
from messages_project.privacy import erasure, retention
from messages_project.setup.applying import apply_setup
from publications.delivery import discovery
from tests.support.clients import Follower, Person, Publisher, event, ok, problem
from tests.support.environment import postgres
from tests.support.maintenance import maintain
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def old(billing, grace, workers, clock):
    """Sent to Ada and Grace forty days ago: an item, a summary and two mails."""
    grace.prefer(default={"inbox": "daily"})
    sent = billing.send("Ancient", body="Ancient", subject="Ancient", people=["ada", "grace"])
    for days in (0, 1, 39):
        clock.advance(days=days)
        workers.drain()
    return sent


def test_with_no_retention_only_the_activity_is_pruned(old, ada):
    assert maintain("prune") == "activity: removed 4 records\n"
    assert ada.titles() == ["Ancient"]


def test_pruning_keeps_the_identity_the_receipt_and_the_totals(old, billing, ada, workers, tables_holding, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_A_TIME", 1)
    monkeypatch.setattr(retention, "PEOPLE_AT_A_TIME", 1)
    billing.send("Recent")
    workers.drain()
    before = ok(billing.receipt(old)), billing.outcomes(old)
    configure(retention={"content": "30d"})

    assert maintain("prune") == "acme: pruned 2 items, 3 digests, 1 contents\nactivity: removed 4 records\n"

    assert tables_holding("Ancient") == set()
    assert (ada.titles(), ada.counts()) == (["Recent"], {"unread": 1, "unseen": 1})
    assert (ok(billing.publish(old)), billing.outcomes(old)) == before
    problem(billing.publish(event("Changed", id=old["id"])), 409)
    assert maintain("prune") == "Nothing to prune.\n"


def test_an_older_cursor_is_410_and_a_current_one_hears_of_the_removal(billing, ada, workers, clock):
    stale = ok(ada.get("/inbox/items"))["changes_cursor"]
    billing.send("Old")
    workers.drain()
    clock.advance(days=40)
    billing.send_all([event(str(number)) for number in range(10)])
    workers.drain()
    ada.change(ada.items()[-1], read=True)
    (current := Follower(ada)).catch_up()
    configure(retention={"items": "30d"})

    maintain("prune")

    problem(ada.get("/inbox/changes", cursor=stale), 410, "cursor-expired")
    assert [change["op"] for change in current.catch_up()] == ["remove"]
    (newcomer := Follower(ada)).catch_up()
    assert newcomer.items == current.items == {item["id"]: item for item in ada.items()}

    for _ in ("leaves tombstones", "removes them"):
        clock.advance(days=31)
        maintain("prune")
    assert not Item.objects.exists()
    problem(ada.get("/inbox/changes", cursor=current.cursor), 410)


def test_pruning_skips_what_is_unfinished_or_could_still_be_sent(billing, backend, ada, workers, clock, smtp):
    configure(retention={"content": "1s"}, digests={"all": {"max_send_attempts": 1}})
    smtp.answer = "550 No"
    billing.send_all([event("Failed", priority="urgent"), event("Buffered"), event("Snoozed")])
    billing.send("Scheduled", deliver_at="2027-03-01T13:00:00Z")
    workers.drain()
    ada.change(ada.items()[0], snoozed_until="2027-03-01T13:00:00Z")
    clock.advance(minutes=1)

    assert maintain("prune") == "acme: pruned 2 items\n"

    smtp.answer = "250 Queued"
    ok(backend.post("/tenants/acme/digests/carry-over", {"since": "2027-01-01T00:00:00Z"}))
    clock.advance(days=1)
    workers.drain()
    assert sorted(ada.titles()) == ["Scheduled", "Snoozed"]
    assert all(title in "".join(mail.text for mail in smtp.accepted) for title in ("Failed", "Buffered"))


def test_old_observations_go_but_for_the_latest_complete_one(world, clock):
    times = dict.fromkeys(["started_at", "lease_until", "ended_at"], clock.now)
    for outcome in ("complete", "complete", "failed"):
        Observation.objects.create(tenant=tenant_named("acme"), outcome=outcome, **times)
    kept = Observation.objects.filter(outcome="complete").latest("pk")
    clock.advance(days=31)

    assert maintain("prune") == "directories: pruned 2 observations\n"
    assert list(Observation.objects.all()) == [kept]


def test_pruning_never_reopens_a_period(billing, backend, ada, workers, clock):
    configure(retention={"digests": "1s"})
    billing.send()
    workers.drain()
    clock.set("2027-03-02T08:00:00Z")
    workers.drain()
    clock.advance(minutes=1)
    maintain("prune")

    ada.prefer(timezone="America/New_York")
    billing.send()
    workers.drain()

    assert backend.digest(state="buffering")["period"] == "2027-03-03"


def test_erasing_a_person_leaves_nothing_of_theirs(billing, backend, ada, workers, tables_holding, tmp_path, settings):
    backend.put_person("hedwig-id", email="hedwig@example.org", name="Hedwig Name", groups=["finance"])
    Person("hedwig-id").prefer(categories={"hedwig-choice": {"email": "off"}})
    ok(backend.post("/tenants/acme/sign-in", {"person": "hedwig-id"}))
    settings.EMAIL_URL = f"filemail://{tmp_path}"
    sent = billing.send(people=["hedwig-id", "ada"], priority="urgent")
    buffered = billing.send(groups=["finance"])
    workers.drain()
    under_way = billing.send(groups=["finance"])
    discovery.discover(now=timezone.now())
    shown = json.loads(call_command("people", "show", "acme", "hedwig-id", stdout=StringIO()))

    maintain("erase", "--tenant=acme", "--person=hedwig-id")
    workers.drain()

    assert (shown["email"], len(shown["items"]), len(shown["digests"])) == ("hedwig@example.org", 2, 2)
    assert shown["digests"][0]["mails"][0]["subject"] == "Hello"
    assert shown["named_by_publications"] == [{"source": "/billing", "id": sent["id"]}]
    assert tables_holding("hedwig") == set()
    assert [b"ada@" in file.read_bytes() for file in tmp_path.iterdir()] == [True]
    assert billing.outcomes(sent) == {"inbox": {"unread": 2}, "email": {"sent": 2}}
    assert (
        billing.outcomes(buffered)["email"] == billing.outcomes(under_way)["email"] == {"buffered": 2, "ineligible": 1}
    )
    assert len(ada.items()) == 3

    backend.put_person("hedwig-id")
    assert Person("hedwig-id").items() == []


def test_a_person_erased_during_an_attempt_stays_erased(billing, workers, monkeypatch, tables_holding):
    def send(adapter, outgoing, original=SmtpAdapter.send):
        maintain("erase", "--tenant=acme", "--person=ada")
        return original(adapter, outgoing)

    monkeypatch.setattr(SmtpAdapter, "send", send)
    billing.send(priority="urgent")
    workers.drain()

    assert tables_holding("ada@example.org") == set()


def test_erasing_a_tenant_asks_first_and_spares_the_others(old, billing, rival, workers, tables_holding, monkeypatch):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    notice = event("Notice", tenant=None, source="/status", everyone=True, tenants="all")
    ok(Publisher("status").post("/broadcasts", notice), 202)
    billing.send("Ancient", people=["ada", "ancient-unknown"])
    workers.drain(Queue.DELIVERY)
    billing.send("Ancient", deliver_at="2030-01-01T00:00:00Z")
    monkeypatch.setattr("builtins.input", lambda question: "globex")
    with pytest.raises(CommandError, match="Nothing was erased"):
        maintain("erase", "--tenant=acme")
    assert Person("ada").items()

    monkeypatch.setattr("builtins.input", lambda question: "acme")
    maintain("erase", "--tenant=acme")
    workers.drain()

    assert [tables_holding(text) for text in ("Ancient", "example.org", "Acme Ltd")] == [set()] * 3
    problem(billing.publish(event()), 403)
    problem(rival.publish(old | {"tenant": "globex"}), 409)
    assert Person("ada", "globex").titles() == ["Notice"]


def test_what_was_retracted_stays_hidden_when_a_tenants_erasure_is_interrupted(billing, ada, workers, monkeypatch):
    sent = billing.send()
    workers.drain()
    ok(billing.retract(sent))
    monkeypatch.setattr(erasure, "_deactivate", lambda *_, **__: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        maintain("erase", "--tenant=acme", "--yes")

    assert ada.items() == []


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM publications_receipt",
        "UPDATE publications_receipt SET publisher = ''",
        "DELETE FROM publications_publication",
        "UPDATE publications_publication SET content_hash = ''",
        "DELETE FROM publications_delivery",
        "CREATE TABLE mine ()",
    ],
)
def test_the_maintenance_role_cannot_touch_identities_or_receipts(db, statement):
    with psycopg.connect(postgres.url(MAINTENANCE)) as maintenance, pytest.raises(psycopg.errors.InsufficientPrivilege):
        maintenance.execute(statement)
