"""A change of the directory wakes only the deliveries whose names have turned up."""

import pytest

from publications.delivery import awaiting
from publications.models import Delivery
from tests.support.clients import Person, event
from tests.support.world import configure


@pytest.fixture
def settle(workers, clock):
    """Runs until every incomplete delivery is parked."""

    def run():
        for _ in range(2):
            workers.drain(allow_errors=True)  # Its own look for errors reads every row.
            clock.advance(seconds=5)

    return run


def row_versions(superuser):
    return dict(superuser.execute("SELECT publication_id, xmin::text FROM publications_delivery"))


def test_other_deliveries_are_neither_read_nor_written(billing, backend, rival, settle, superuser, read_by):
    billing.send_all([event(people=[f"new-{number}"]) for number in range(1000)])
    rival.send(tenant="globex", people=["new-7"])
    settle()
    superuser.execute("VACUUM ANALYZE")
    before = row_versions(superuser)

    def edit():
        backend.put_person("ada", name="Ada Lovelace")
        backend.put_person("unrelated", groups=["unrelated"])
        backend.put_person("new-7")
        backend.add_people(500)
        settle()

    rows, table = read_by(edit)

    assert rows < 200, table
    assert len(row_versions(superuser).items() - before.items()) == 1
    assert Person("new-7").titles() == ["Hello"]


def test_more_news_than_one_step_takes_wakes_them_all(billing, backend, settle, monkeypatch):
    monkeypatch.setattr(awaiting, "DELIVERIES_AT_A_TIME", 3)
    monkeypatch.setattr(awaiting, "NAMES_AT_A_TIME", 4)
    billing.send_all([event(people=[f"p{number % 10}"]) for number in range(30)])
    settle()

    backend.add_people(10)
    settle()

    assert set(Delivery.objects.values_list("state", "processed")) == {("complete", 1)}


def test_a_name_that_turns_up_before_its_delivery_is_parked_is_not_missed(billing, backend, workers, settle):
    sent = billing.send(people=["hedy"])
    workers.drain()
    backend.put_person("hedy")

    settle()

    assert billing.delivery(sent)["state"] == "complete"


def test_a_group_that_is_approved_later_wakes_its_deliveries(billing, ada, settle):
    configure(directory={"approved_groups": ["eng"]})
    billing.send(groups=["Finance"])
    settle()
    assert ada.titles() == []

    configure(directory={"approved_groups": ["*"]})
    settle()

    assert ada.titles() == ["Hello"]


def test_a_name_found_in_an_incomplete_directory_is_settled_once_that_is_complete(billing, backend, settle):
    sent = billing.send(groups=["legal"])
    settle()
    configure(directory={"ready": False})
    for name in ("first", "second"):
        backend.put_person(name, groups=["legal"])
        settle()
    assert (billing.delivery(sent)["state"], billing.delivery(sent)["processed"]) == ("incomplete", 2)

    configure(directory={"ready": True})
    settle()

    assert billing.delivery(sent)["state"] == "complete"


def test_a_parked_delivery_gives_up_after_a_day_and_keeps_no_hash(billing, settle, clock):
    billing.send(people=["hedy"])
    settle()
    clock.advance(days=1)

    settle()

    assert list(Delivery.objects.values_list("step", "awaited")) == [(None, None)]
