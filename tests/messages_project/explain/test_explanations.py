"""What the trace says in words, and the cases that the model leaves out."""

import pytest

from messages_project.explain.trace import search
from messages_project.setup.applying import apply_setup
from tests.support.clients import Publisher, event, ok
from tests.support.maintenance import maintain
from tests.support.world import configure

LATER = "2027-03-05T09:00:00Z"

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def page(backend, workers):
    def page(person="ada@example.org", **query):
        workers.drain()
        return ok(backend.get(f"{backend.tenant}/trace", person=person, **query))

    return page


@pytest.fixture
def why(page):
    def why(*arguments, **query):
        [item] = page(*arguments, **query)["items"]
        return item["channels"]["email"]["explanation"]

    return why


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"deliver_at": LATER}, "scheduled for 2027-03-05 09:00 UTC. As things stand, they will be in"),
        ({"expires_at": "2027-03-01T11:00:00Z"}, "expired at 2027-03-01 11:00 UTC"),
        ({"people": ["grace"], "without": ["ada"]}, "under `except`"),
        ({"people": ["Ada@example.org"]}, "`Ada@example.org`, which is not their id"),
        ({"people": ["ADA"], "deliver_at": LATER}, "will not be in its audience. It names `ADA`"),
        ({"groups": ["ENG"]}, "`ENG`, which is not approved"),
    ],
)
def test_an_address_alone_finds_what_never_reached_them(billing, why, data, words):
    configure(directory={"approved_groups": ["finance"]})
    billing.send(**data)

    assert words in why()


def test_what_was_retracted_while_scheduled_says_so(billing, why):
    ok(billing.retract(billing.send(deliver_at=LATER)))

    assert "while it was scheduled" in why()


@pytest.mark.parametrize(
    ("audience", "words"),
    [
        ({"people": ["bob"]}, "added to the directory only after"),
        ({"everyone": True}, "`everyone` before they were added"),
        ({"groups": ["finance"]}, "added to `finance`"),
        ({"groups": ["new"]}, "`new` was added or approved only after"),
    ],
)
def test_someone_who_came_too_late(billing, backend, workers, clock, why, audience, words):
    sent = billing.send(**audience)
    for _ in range(2):
        workers.drain()
        clock.advance(days=2)
    backend.put_person("bob", groups=["finance", "new"])

    assert words in why("bob", id=sent["id"])


def test_someone_who_came_in_time_is_waited_for(billing, backend, workers, why):
    billing.send(people=["bob"])
    workers.drain()
    backend.put_person("bob")

    assert "it will look again" in why("bob")


def test_an_entry_that_is_switched_off_later_keeps_whose_choice_that_was(billing, ada, workers, why):
    billing.send()
    workers.drain()
    ada.prefer(unsubscribed=True)
    ada.prefer(unsubscribed=None)

    assert why() == "The person had unsubscribed from all mail."


def test_a_scheduled_event_says_what_routing_would_do(billing, ada, why):
    ada.prefer(categories={"note": {"email": "off"}})
    billing.send(deliver_at=LATER)

    assert "Email will be skipped. The person had switched this category off" in why()


@pytest.mark.parametrize("written", ["Ada <ada@example.org>", "Lovelace, Ada <ADA@example.org>;", "<ada@example.org>"])
def test_an_address_may_come_with_a_name(billing, page, written):
    billing.send()

    assert [item["person"] for item in page(written)["items"]] == ["ada"]


def test_what_was_pruned_says_so(billing, workers, clock, page, why):
    configure(retention={"content": "1d"})
    billing.send_all([event(), event(people=["grace"])])
    for _ in range(2):
        workers.drain()
        clock.advance(days=5)
    maintain("prune")

    assert "has been pruned" in why()
    assert "Whom 1 of the events named has been pruned" in page()["searched"]["explanation"]


def test_the_search_says_how_far_back_it_looked(billing, clock, page, monkeypatch):
    monkeypatch.setattr(search, "LATEST", 2)
    excepted = {"people": ["grace"], "without": ["ada"]}
    billing.send_all([event("Reached"), event("Scheduled", deliver_at=LATER), event("Old", **excepted)])
    clock.advance(hours=1)
    billing.send_all([event("New", **excepted), event(people=["grace"])])

    usual, further = page(), page(since="2027-03-01T00:00:00Z")

    assert [item["title"] for item in usual["items"]] == ["New", "Scheduled", "Reached"]
    assert (usual["searched"]["back_to"], usual["searched"]["complete"]) == ("2027-03-01T13:00:00Z", False)
    assert "back to 2027-03-01 13:00 UTC" in usual["searched"]["explanation"]
    assert [item["title"] for item in further["items"]] == ["New", "Old", "Scheduled", "Reached"]
    assert further["searched"]["complete"]


def test_a_broadcast_is_listed_once_before_and_after_it_is_copied(clock, page, why, rival):
    permit = {"sources": ["/status"], "tenants": ["acme"]}
    apply_setup({"publishers": {"status": {"broadcast": permit}}})
    sent = event(source="/status", tenant=None, everyone=True, deliver_at=LATER, tenants=["acme"])
    ok(Publisher("status").post("/broadcasts", sent, content_type="application/cloudevents+json"), 202)

    assert "It is scheduled" in why() == why(id=sent["id"])
    assert rival.all(f"{rival.tenant}/trace", person="ada", id=sent["id"]) == []

    clock.set(LATER)
    assert "It waits in their daily digest" in why() == why(id=sent["id"])
