from functools import partial
from itertools import product

import pytest
from django.utils import timezone

from digests.models import Digest
from digests.states import State
from publications.delivery import discovery
from tests.support.clients import event, identity, ok, pointers, problem
from tests.support.mail import HANG_UP
from tests.support.workers import together
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")

DIGESTS, CARRY_OVER, TRACE = (f"/tenants/acme/{route}" for route in ("digests", "digests/carry-over", "trace"))


@pytest.fixture
def failed(billing, backend, workers, clock, smtp):
    """Ada's daily digest, whose one attempt had an unknown outcome."""
    configure(digests={"all": {"max_send_attempts": 1}})
    billing.send("Lost")
    workers.drain()
    smtp.answer = HANG_UP
    clock.advance(days=1)
    workers.drain()
    smtp.answer = "250 Queued"
    return backend.digest(state="failed")


def test_closing_a_buffer_sends_it_now_and_leaves_the_days_period_free(billing, backend, workers, clock, smtp):
    billing.send("Early")
    workers.drain()

    closed = ok(backend.post(f"{DIGESTS}/{backend.digest()['id']}/transitions", {"to": "closed"}))
    billing.send("On time")
    workers.drain()
    clock.set("2027-03-02T08:00:00Z")
    workers.drain()

    assert [(move["from"], move["to"], move["actor"]) for move in closed["transitions"]] == [
        ("buffering", "closed", "publisher backend")
    ]
    assert [mail["Subject"] for mail in smtp.accepted] == ["Early", "On time"]
    assert len({mail["Message-ID"] for mail in smtp.accepted}) == 2


def test_over_http_every_other_move_is_a_409_problem(billing, backend, workers):
    billing.send()
    workers.drain()
    path = f"{DIGESTS}/{backend.digest()['id']}/transitions"

    for origin, target in set(product(State, State)) - {(State.BUFFERING, State.CLOSED)}:
        Digest.objects.update(state=origin)
        refusal = problem(backend.post(path, {"to": target}), 409, "illegal-transition")
        assert (refusal["from"], refusal["to"]) == (origin, target)
        assert refusal["allowed"] == (["closed"] if origin == State.BUFFERING else [])
        assert Digest.objects.get().state == origin
    Digest.objects.update(state=State.BUFFERING)
    assert pointers(backend.post(path, {"to": "gone"})) == ["/to"]


def test_carried_over_entries_join_the_next_period_once(failed, billing, backend, ada, workers, clock, smtp):
    answers = together([partial(backend.post, CARRY_OVER, {"ids": [failed["id"]]})] * 3)
    ada.prefer(categories={"note": {"email": "weekly"}})
    billing.send("Fresh", type="other")
    workers.drain()
    assert smtp.accepted == []
    clock.advance(days=1)
    workers.drain()

    assert sorted(tuple(ok(answer).values()) for answer in answers) == [(0, 0, 0), (0, 0, 0), (1, 1, 1)]
    assert smtp.only().text.count("Lost") == smtp.only().text.count("Fresh") == 1
    assert smtp.only()["Message-ID"] != smtp.calls[0]["Message-ID"]
    after = backend.digest(state="failed")
    assert (after["entries"][0]["outcome"], after["carried_over_by"]) == ("carried_over", "publisher backend")


def test_carrying_over_since_an_instant_can_send_at_once(failed, billing, backend, workers, smtp):
    smtp.answer = "550 No"
    billing.send("Instant", priority="urgent")
    workers.drain()
    smtp.answer = "250 Queued"

    assert ok(backend.post(CARRY_OVER, {"since": "2027-03-03T00:00:00Z"}))["digests"] == 0
    assert ok(backend.post(CARRY_OVER, {"since": "2027-03-02T00:00:00Z", "close": True}))["digests"] == 2
    workers.drain()

    assert sorted(mail["Subject"] for mail in smtp.accepted) == ["Instant", "Lost"]


def test_only_a_tenants_own_failed_digests_are_carried_over(failed, billing, backend, rival, workers):
    billing.send()
    workers.drain()

    problem(backend.post(CARRY_OVER, {"ids": [failed["id"], backend.digest(state="buffering")["id"]]}), 409)
    problem(rival.post("/tenants/globex/digests/carry-over", {"ids": [failed["id"]]}), 404)
    problem(rival.get(f"/tenants/globex/digests/{failed['id']}"), 404)
    assert ok(rival.post("/tenants/globex/digests/carry-over", {"since": "2020-01-01T00:00:00Z"}))["digests"] == 0
    assert pointers(backend.post(CARRY_OVER, {})) == [""]
    assert backend.digest(state="failed") == failed


def test_digests_are_listed_newest_first_and_filtered(billing, backend, grace, workers):
    grace.prefer(default={"inbox": "weekly", "email": "instant"})
    for person in ("ada", "grace"):
        billing.send(people=[person])
        workers.drain()

    def listed(**query):
        return [(digest["person"], digest["mode"]) for digest in backend.all(DIGESTS, **query)]

    assert listed() == [("grace", "instant"), ("grace", "weekly"), ("ada", "daily")]
    assert listed(state="sent") == listed(mode="instant") == listed(person="grace", channel="email") == listed()[:1]
    assert listed(since="2027-03-03T00:00:00Z") == [("grace", "weekly")]


def test_a_trace_explains_what_became_of_everything_meant_for_an_address(failed, billing, backend, ada, workers):
    ada.prefer(categories={"muted": {"inbox": "off", "email": "off"}, "summarized": {"inbox": "daily"}})
    billing.send_all([event("Muted", type="muted"), event("Summarized", type="summarized"), event(people=["grace"])])
    workers.drain()
    billing.send("Under way")
    discovery.discover(now=timezone.now())

    items = backend.all(TRACE, person="ADA@example.org")

    assert [(item["title"], *(c["outcome"] for c in item["channels"].values())) for item in items] == [
        ("Under way", "pending", "pending"),
        ("Summarized", "buffered", "buffered"),
        ("Muted", "off", "off"),
        ("Lost", "unread", "failed"),
    ]
    assert "2027-03-03 08:00" in items[1]["channels"]["email"]["explanation"]
    assert "did not answer" in items[3]["channels"]["email"]["explanation"]
    assert backend.all(TRACE, person="ada", type="muted") == items[2:3]
    assert backend.all(TRACE, person="ada", since="2027-03-02T00:00:00Z") == items[:3]
    problem(backend.get(TRACE, person="ada@globex.example"), 404)


def test_a_publication_named_outright_is_traced_even_outside_its_audience(billing, backend, rival, workers):
    excepted, foreign = billing.send(everyone=True, without=["ada"]), rival.send(tenant="globex")
    workers.drain()

    [item] = backend.all(TRACE, person="ada", **identity(excepted))

    assert item["in_audience"] is False
    assert "except" in item["channels"]["email"]["explanation"]
    assert backend.all(TRACE, person="ada", **identity(foreign)) == []
