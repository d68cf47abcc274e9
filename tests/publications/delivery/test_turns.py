"""The order in which deliveries are discovered, delivered, expired and swept."""

from contextlib import contextmanager

import pytest

from audiences.preferences import follow_tenant_settings
from messages_project.core.queue import wakeups
from messages_project.core.queue.wakeups import Queue
from publications.delivery import discovery
from publications.delivery.discovery import discover, discover_large
from publications.delivery.fanout import deliver
from publications.delivery.retraction import expire_due, sweep
from publications.models import Delivery
from tests.support.clients import Person, event, ok
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("crowd")
SOON, LATER = "2027-03-01T12:30:00Z", "2027-03-01T12:45:00Z"


@pytest.fixture
def other_ada(world):
    return Person("ada", "globex")


@pytest.fixture
def one_round(clock):
    return lambda: (discover(now=clock.now), deliver(now=clock.now))


@pytest.fixture
def importing(superuser):
    """Holds the locks that an import of p0, p1, … into acme holds."""

    @contextmanager
    def hold():
        with superuser.transaction():
            acme = "tenant_id = (SELECT id FROM audiences_tenant WHERE key = 'acme')"
            superuser.execute(f"SELECT FROM audiences_directory WHERE {acme} FOR NO KEY UPDATE")
            superuser.execute(f"SELECT FROM audiences_person WHERE {acme} AND external_id ~ '^p' FOR NO KEY UPDATE")
            yield

    return hold


def test_a_note_passes_a_burst_of_another_tenant_and_an_urgent_one_that_of_its_own(
    billing, rival, ada, other_ada, clock, one_round
):
    billing.send_all([event(people=["grace"], deliver_at=SOON) for _ in range(400)])
    clock.set(LATER)
    one_round()
    rival.send("Note", tenant="globex")
    billing.send("By priority", priority="urgent")
    billing.send("By category", type="reset")
    billing.send("Ordinary")

    one_round()

    assert other_ada.titles() == ["Note"]
    assert ada.titles() == ["By category", "By priority"]


def test_small_publications_of_any_size_keep_their_order(billing, backend, rival, ada, workers, clock):
    people = backend.add_people(999)
    sizes = [0, 999, 0, 30, 999, 999, 0, 200] + [0, 26] * 60
    for number, size in enumerate(sizes):
        billing.send(str(number), people=["ada", *people[:size]])
        clock.advance(seconds=7 * (number % 2))
    rival.send_all([event(tenant="globex") for _ in range(150)])

    workers.fan_out()

    assert ada.titles()[::-1] == [str(number) for number in range(len(sizes))]


def test_large_deliveries_take_turns_by_tenant_and_a_note_waits_for_one_batch(
    billing, backend, rival, crowd, clock, one_round
):
    backend.add_people(1100), rival.add_people(1100)
    billing.send_all([event(everyone=True) for _ in range(5)])
    clock.advance(seconds=1)
    large = rival.send(everyone=True, tenant="globex")
    discover(now=clock.now)
    for _ in range(2):
        discover_large(now=clock.now)
    assert rival.delivery(large)["state"] == "delivering"
    while discover_large(now=clock.now):
        pass
    notes = [billing.send(people=crowd[:26]), rival.send(people=crowd[:26], tenant="globex")]

    one_round()
    assert [billing.delivery(notes[0])["state"], rival.delivery(notes[1])["state"]] == ["complete"] * 2

    for _ in range(3):
        one_round()
    assert rival.delivery(large)["state"] == "complete"


def test_a_transaction_takes_a_bounded_number_of_people(billing, backend, clock):
    people = backend.add_people(900)
    billing.send_all([event(people=people) for _ in range(6)])
    discover(now=clock.now)

    assert deliver(now=clock.now) == 3


def test_long_lists_of_names_are_handed_over_unread(billing, rival, other_ada, one_round, monkeypatch):
    names = [f"someone-{number}" for number in range(10_000)]
    for _ in range(3):
        billing.send(people=names, without=names)
    rival.send("Note", tenant="globex")
    read, original = [], discovery._wanted
    monkeypatch.setattr(discovery, "_wanted", lambda *given: read.append(given[1]) or original(*given))

    one_round(), one_round()

    assert other_ada.titles() == ["Note"]
    assert read == [{"people": ["ada"]}]


def test_an_import_holds_up_only_the_people_whom_it_holds(billing, rival, ada, other_ada, workers, importing):
    retracted = billing.send("Retracted", people=["p1"])
    rival.send("Expires", tenant="globex", expires_at=SOON)
    workers.drain()

    with importing():
        billing.send_all([event(people=["p2"], priority=priority) for priority in ["normal", "urgent"] * 120])
        ok(billing.retract(retracted))
        billing.send("Urgent", priority="urgent")
        ok(rival.retract(rival.send("Gone", tenant="globex")))
        rival.send("Note", tenant="globex")
        workers.drain()

        assert ada.titles() == ["Urgent"]
        assert other_ada.titles() == ["Note", "Expires"]
        assert not Delivery.objects.filter(failures__gt=0).exists()
    workers.drain()

    assert Person("p2").counts()["unread"] == 240
    assert not Delivery.objects.filter(step__isnull=False).exists()


def test_upkeep_goes_on_for_others_during_an_import(billing, rival, other_ada, workers, clock, importing):
    billing.send(people=["p1"], expires_at=SOON), billing.send(people=["p2"])
    rival.send("Snoozed", tenant="globex")
    expiring = rival.send(tenant="globex", expires_at=LATER)
    workers.drain()
    for reader in (Person("p2"), other_ada):
        reader.change(reader.items()[-1], snoozed_until=SOON)
    for tenant in ("acme", "globex"):
        configure(tenant, default={"email": "weekly"})
    clock.set(LATER)

    with importing():
        workers.drain(Queue.UPKEEP)

        assert rival.delivery(expiring)["state"] == "expired"
        assert list(Delivery.objects.filter(step="sweep").values_list("tenant__key", flat=True)) == ["acme"]
        assert other_ada.titles() == ["Snoozed"]
        assert [digest["mode"] for digest in rival.digests()] == ["daily", "weekly"]
    assert follow_tenant_settings(now=clock.now) == 1


def test_nothing_overtakes_a_publication_that_is_set_aside(billing, ada, grace, workers, importing):
    with importing():
        billing.send("First", people=["p1", "ada"])
        billing.send_all([event("Filler", people=["p1"]) for _ in range(120)])
        billing.send("Second", people=["ada"])
        billing.send("Unrelated", people=["grace"])
        workers.drain()

        assert (ada.titles(), grace.titles()) == ([], ["Unrelated"])
    workers.drain()

    assert ada.titles() == ["Second", "First"]


def test_what_was_set_aside_is_tried_again_before_the_next_beat(billing, one_round, importing, monkeypatch):
    billing.send(people=["p1"])
    monkeypatch.setattr(wakeups, "_wanted_later", {})
    with importing():
        one_round()
    wakeups._wanted.clear()

    assert list(wakeups._wanted_later) == [Queue.DELIVERY]
    assert wakeups._next_wanted() == [Queue.DELIVERY]


def test_expiry_and_sweeps_take_tenants_in_turn(billing, rival, workers, clock):
    billing.send_all([event(expires_at=SOON) for _ in range(300)])
    note = rival.send(tenant="globex", expires_at=LATER)
    workers.drain()
    clock.set(LATER)

    expire_due(now=clock.now, limit=2)
    assert rival.delivery(note)["state"] == "expired"

    expire_due(now=clock.now)
    sweep(now=clock.now)
    assert set(Delivery.objects.filter(step="sweep").values_list("tenant__key", flat=True)) == {"acme"}
