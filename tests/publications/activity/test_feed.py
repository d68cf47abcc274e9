"""What is recorded, and who may follow it."""

import pytest

from audiences.models import Person as Member
from messages_project.privacy import erasure
from messages_project.setup.applying import apply_setup
from publications.activity import feed, writing
from tests.support.activity import Observer
from tests.support.amending import correction, resolution
from tests.support.clients import API, Person, Publisher, event, ok, pointers, problem
from tests.support.console import mail_at_once
from tests.support.maintenance import maintain
from tests.support.workers import in_background
from tests.support.world import configure


@pytest.fixture
def observer(world):
    return Observer()


def test_a_mail_from_its_delivery_to_its_bounce(instant, observer, billing, backend, workers, smtp, clock):
    billing.send("Secret words", id="invoice-7", type="invoice.issued")
    workers.drain()
    completed, sent = observer.follow()

    entries = [{"source": "/billing", "publication_id": "invoice-7", "type": "invoice.issued"}]
    assert sent == {
        "specversion": "1.0",
        "source": "urn:messages:activity",
        "id": sent["id"],
        "type": "messages.sent",
        "time": sent["time"],
        "data": {"tenant": "acme", "person": "ada", "channel": "email", "entries": entries},
    }
    assert completed["time"] == "2027-03-01T12:00:00Z" and sent["time"].startswith("2027-03-01T12:0")
    outcomes = {"inbox": {"unread": 1}, "email": {"pending": 1}}
    assert completed["data"] == {"tenant": "acme", "entries": entries, "state": "complete", "outcomes": outcomes}

    for kind in ("delivered", "complained", "bounced") * 2:
        ok(
            backend.post(
                "/tenants/acme/feedback",
                {"send_token": backend.digest()["send_token"], "kind": kind, "detail": "ada@example.org"},
            )
        )
    told = [each for each in observer.news() if not each.startswith("unsubscribed")]
    assert told == [f"{kind} ada email invoice-7" for kind in ("delivered", "complained", "bounced")]


@pytest.mark.parametrize(
    ("answer", "ending"), [("451 Not now", ["failed"]), ("550 5.1.1 No such user", ["bounced", "failed"])]
)
def test_a_mail_that_fails(observer, billing, workers, smtp, answer, ending):
    mail_at_once()
    smtp.answer = answer
    billing.send(id="a")
    workers.drain()
    assert observer.news() == ["completed a", *(f"{kind} ada email a" for kind in ending)]


def test_a_digest_lists_what_it_carried_and_a_failure_also_what_could_not_be_rendered(
    observer, billing, workers, smtp, clock, broken_template
):
    billing.send_all([event(id="old", dedup_key="k"), event(id="new", dedup_key="k"), event(id="other")])
    billing.send(id="bad", type="broken", people=["ada", "grace"])
    for _ in range(2):
        workers.drain()
        clock.advance(days=1)
    assert sorted(observer.news()[4:]) == ["failed grace email bad", "sent ada email new other"]


def test_only_the_first_reading_of_an_item_is_recorded(observer, billing, ada, workers):
    billing.send_all([event(id=name) for name in "abc"])
    workers.drain()
    observer.follow()
    first = ada.items()[-1]

    ada.change(first, seen=True, archived=True)
    assert observer.news() == []
    for read in (True, False, True, False):
        ada.change(first, read=read, archived=False)
    assert observer.news() == ["read ada inbox a"]
    assert ok(ada.post("/inbox/mark", {"as": "read"}))["marked"] == 3
    assert sorted(observer.news()) == ["read ada inbox b", "read ada inbox c"]


def test_reading_a_summary_is_reading_its_entries(observer, billing, ada, workers, clock):
    ada.prefer(default={"inbox": "daily", "email": "off"})
    billing.send_all([event(id="a"), event(id="b")])
    workers.drain()
    clock.advance(days=1)
    workers.drain()
    ada.change(*ada.items(), read=True)
    assert observer.news()[2:] == ["sent ada inbox a b", "read ada inbox a b"]


def test_an_incomplete_delivery_is_recorded_again_when_it_has_reached_more(observer, billing, backend, workers, clock):
    def endings():
        for _ in range(2):
            workers.drain()
            clock.advance(seconds=3)
        return [
            (each["data"]["state"], each["data"].get("reason"), each["data"]["outcomes"]) for each in observer.follow()
        ]

    billing.send(people=["ada", "late"])
    assert endings() == [("incomplete", "unknown-recipients", {"inbox": {"unread": 1}, "email": {"buffered": 1}})]
    backend.put_person("unrelated")
    assert endings() == []
    backend.put_person("late")
    assert endings() == [("complete", None, {"inbox": {"unread": 2}, "email": {"buffered": 1, "no_address": 1}})]


def test_a_large_delivery_has_one_record_with_the_outcomes_of_all_its_batches(observer, billing, backend, workers):
    backend.add_people(1500, email="")
    sent = billing.send(everyone=True)
    workers.fan_out()
    [record] = observer.follow()
    assert record["data"]["outcomes"] == billing.outcomes(sent)
    assert record["data"]["outcomes"]["inbox"] == {"unread": 1502}


def test_a_correction_completes_and_what_is_retracted_first_does_not(observer, billing, workers):
    ok(billing.publish(correction(billing.send(id="a"), id="b")), 202)
    ok(billing.retract(billing.send(id="c")))
    workers.drain()
    assert observer.news() == ["completed a", "completed b"]


def test_a_scheduled_delivery_that_a_resolution_calls_off_completes(observer, billing, workers):
    reminder = billing.send(id="a", subject="task/1", deliver_at="2027-03-02T00:00:00Z")
    for id in "bc":
        ok(billing.publish(resolution(reminder, id=id)), 202)
    workers.drain()
    assert sorted(observer.news()) == ["completed a", "completed b", "completed c"]


def test_a_follower_sees_only_the_tenants_that_it_observes(observer, billing, rival, workers):
    apply_setup({"publishers": {"status": {"broadcast": {"sources": ["/status"], "tenants": "all"}}}})
    notice = event(id="notice", tenant=None, source="/status", everyone=True, tenants="all")
    ok(Publisher("status").post("/broadcasts", notice), 202)
    workers.drain()
    rival.send(id="theirs", tenant="globex")
    workers.drain()
    both = Observer("acme", "globex", name="both")

    assert observer.news() == ["completed notice"]
    assert [record["data"]["tenant"] for record in both.follow()] == ["acme", "globex", "globex"]
    both.cursor = None
    assert both.news(tenant="globex") == ["completed notice", "completed theirs"]
    for tenant in ("globex", "nowhere"):
        problem(observer.get("/activity", tenant=tenant), 403)
    problem(billing.get("/activity"), 403)
    problem(Person("ada").get("/activity"), 401)


@pytest.mark.parametrize("bound", [{}, {"MOST_EXAMINED": 2}, {"MOST_ENTRIES": 1}])
def test_pages_and_filters_lose_nothing(observer, billing, ada, workers, monkeypatch, client, bound):
    for name, value in bound.items():
        monkeypatch.setattr(feed, name, value)
    billing.send_all([event(id=f"e{number}") for number in range(7)])
    workers.drain()
    ok(ada.post("/inbox/mark", {"as": "read"}))

    everything = observer.follow(limit=3)
    assert len({record["id"] for record in everything}) == 14
    assert len(ok(observer.get("/activity", limit=3))["items"]) == min([3, *bound.values()])
    assert observer.follow() == []
    observer.cursor = None
    assert observer.follow(type="messages.read", limit=2) == everything[7:]
    headers = {"Authorization": f"Bearer {observer.token}"}
    either = ok(client.get(f"{API}/activity?type=messages.bounced&type=messages.completed&limit=1", headers=headers))
    assert either["items"] == everything[:1]


@pytest.mark.parametrize(
    "query", [{"type": "sent"}, {"limit": 1001}, {"limit": 0}, {"cursor": "nonsense"}, {"cursor": "x.1"}, {"x": 1}]
)
def test_a_bad_query_names_its_parameter(observer, query):
    [pointer] = pointers(observer.get("/activity", **query))
    assert pointer.startswith(f"/{next(iter(query))}")


def test_after_thirty_days_only_a_cursor_that_has_missed_something_expires(observer, billing, workers, clock):
    observer.follow()
    stale = observer.cursor
    for id, days in (("old", 2), ("new", 29)):
        billing.send(id=id, people=["nobody"], deliver_at=clock.now.isoformat())
        workers.drain()
        if id == "old":
            observer.follow()
        clock.advance(days=days)

    assert maintain("prune") == "activity: removed 1 records\n"

    problem(observer.get("/activity", cursor=stale), 410, "cursor-expired")
    assert observer.news() == Observer().news() == ["completed new"]


@pytest.mark.parametrize("is_sequenced", [False, True])
def test_erasure_removes_a_persons_records_and_leaves_the_totals(
    instant, observer, billing, backend, ada, workers, smtp, is_sequenced
):
    billing.send(id="a", people=["ada", "grace"])
    workers.drain()
    ada.change(*ada.items(), read=True)
    if is_sequenced:
        exported = maintain("people", "show", "acme", "ada")
        assert "messages.sent" in exported and "messages.read" in exported
        assert len(Observer().follow()) == 4

    maintain("erase", "--tenant=acme", "--person=ada")

    workers.drain()
    assert observer.news() == ["completed a", "sent grace email a"]
    rows = ok(observer.get("/tenants/acme/statistics", by="channel"))["items"]
    assert {row["channel"]: (row["sent"], row["read"]) for row in rows} == {"email": (2, 0), "inbox": (2, 1)}


def test_a_record_that_commits_after_its_persons_erasure_is_not_listed(observer, billing, workers, clock):
    """As for another holder of a number that has replied STOP, whose lock the sender does not take."""
    pk, tenant_id = Member.objects.values_list("pk", "tenant").get(external_id="ada", tenant__key="acme")
    maintain("erase", "--tenant=acme", "--person=ada")
    writing.record("unsubscribed", tenant_id=tenant_id, person_id=pk, channel="sms", now=clock.now)
    billing.send(id="a", people=["grace"])
    workers.drain()
    assert observer.news() == ["completed a"]


def test_an_erased_tenant_has_no_records(billing, workers):
    configure(default={"email": "off"})
    for run in (workers.drain, workers.fan_out):
        billing.send()
        run()
    maintain("erase", "--tenant=acme", "--yes")
    assert Observer().follow() == []


def test_the_feed_goes_on_while_a_tenant_is_erased(billing, rival, workers, monkeypatch):
    observer, delete = Observer("acme", "globex"), erasure._delete_declared
    billing.send()
    workers.drain()
    rival.send(id="theirs", tenant="globex")
    seen = []

    def deleting(owner, ids):
        delete(owner, ids)
        if owner == "tenant":
            seen.extend(in_background(meanwhile).result(60))

    def meanwhile():
        workers.fan_out()
        return observer.news(tenant="globex")

    monkeypatch.setattr(erasure, "_delete_declared", deleting)
    maintain("erase", "--tenant=acme", "--yes")
    assert seen == ["completed theirs"]
