"""What a change of mode, and its Undo, do to the entries that wait."""

import pytest

from tests.support.clients import event, identity, ok
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")
GRID, AT_ONCE = "/preferences/grid", {"default": {"email": "instant"}}


@pytest.fixture
def seven(billing, ada, workers):
    ada.prefer(categories={"news": {"email": "weekly"}})
    events = [event(f"Waiting {number}") for number in range(7)]
    billing.send_all([*events, event("Stays", type="news")])
    workers.drain()
    return events


@pytest.fixture
def traced(backend):
    def traced(sent):
        [item] = ok(backend.get("/tenants/acme/trace", person="ada", **identity(sent)))["items"]
        return item["channels"]["email"]["explanation"]

    return traced


@pytest.mark.parametrize("way", ["person", "publisher", "directory", "tenant"])
def test_what_waits_leaves_as_one_message_when_the_mode_becomes_instant(
    way, seven, ada, backend, billing, workers, smtp, traced
):
    {
        "person": lambda: ada.prefer(**AT_ONCE),
        "publisher": lambda: ok(backend.patch("/tenants/acme/preferences", AT_ONCE, person="ada")),
        "directory": lambda: ok(backend.post("/tenants/acme/people", [{"id": "ada", "preferences": AT_ONCE}])),
        "tenant": lambda: configure(**AT_ONCE),
    }[way]()
    billing.send("Next")
    workers.drain()

    assert sorted(mail["Subject"] for mail in smtp.accepted) == ["7 new notifications from Acme Ltd", "Next"]
    assert "It left in one mail with all that was waiting when their mode became instant" in traced(seven[0])


def test_what_had_spilled_or_been_carried_over_leaves_in_the_one_message(
    seven, ada, backend, billing, workers, clock, smtp
):
    configure(digests={"daily": {"max_buffer_events": 5, "max_send_attempts": 1}})
    smtp.answer = "451 Not now"
    clock.advance(days=1)
    workers.drain()
    smtp.answer = "250 Queued"
    ok(backend.post("/tenants/acme/digests/carry-over", {"ids": [backend.digest(state="failed")["id"]]}))
    billing.send("Fresh")
    workers.drain()

    ada.prefer(**AT_ONCE)
    workers.drain()

    assert smtp.only()["Subject"] == "8 new notifications from Acme Ltd"
    assert [billing.outcomes(sent)["email"] for sent in (seven[0], seven[-1])] == [{"sent": 1}] * 2


def test_each_person_gets_their_own_and_only_what_is_urgent_passes_quiet_hours(billing, ada, workers, smtp):
    ada.prefer(quiet_hours={"from": "11:00", "until": "14:00"})
    billing.send_all(
        [event(type=name, people=["ada", "grace"]) for name in ("note", "note", "alarm", "alarm", "alarm")]
    )
    workers.drain()

    configure(**AT_ONCE, categories={"alarm": {"priority": "urgent"}})
    workers.drain()

    sent = sorted((mail["To"].addresses[0].username, mail["Subject"][0]) for mail in smtp.accepted)
    assert sent == [("ada", "3"), ("grace", "2"), ("grace", "3")]


def test_the_one_message_keeps_a_categorys_delay(seven, ada, workers, clock, smtp):
    configure(categories={"note": {"after": {"email": "10m"}}}, digests={"all": {"skip_read": False}})
    ada.prefer(**AT_ONCE)
    workers.drain()
    assert not smtp.accepted

    ok(ada.patch(f"/inbox/items/{ada.all('/inbox/items', type='note')[0]['id']}", {"read": True}))
    clock.advance(minutes=10)
    workers.drain()
    assert smtp.only()["Subject"] == "6 new notifications from Acme Ltd"


def test_an_undo_in_the_grid_leaves_what_waits_as_it_was(seven, ada, backend, workers, clock, smtp, traced):
    before = backend.digests()
    for values in ({"email:": "instant"}, {"email:": "off"}, {"unsubscribed": "on"}, {"paused_until": "2027-04-01"}):
        undo = ok(ada.patch(GRID, {"set": values}))["undo"]
        clock.advance(seconds=29)
        workers.drain()
        assert "tomorrow" in ok(ada.patch(GRID, undo))["grid"]["next_digest"]
        clock.advance(seconds=30)
        workers.drain()
        assert (backend.digests(), smtp.accepted) == (before, [])

    ok(ada.patch(GRID, {"set": {"email:": "instant"}}))
    assert "unless they undo the change" in traced(seven[0])
    ok(ada.patch(GRID, {"set": {"email:news": ""}}))
    clock.advance(seconds=30)
    workers.drain()
    assert smtp.only()["Subject"] == "8 new notifications from Acme Ltd"


def test_an_undo_of_the_end_of_a_pause_keeps_the_catch_up(seven, ada, workers, clock, smtp):
    ada.prefer(paused_until="2027-04-01T00:00:00Z")
    undo = ok(ada.patch(GRID, {"set": {"paused_until": ""}}))["undo"]
    workers.drain()
    ok(ada.patch(GRID, undo))
    clock.advance(days=7)
    workers.drain()
    assert not smtp.accepted

    ok(ada.patch(GRID, {"set": {"paused_until": ""}}))
    clock.advance(seconds=30)
    workers.drain()
    assert "8" in smtp.only()["Subject"]
