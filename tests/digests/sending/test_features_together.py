"""Watchers, mutes, delays, amendments and sensitive categories, used at once through a webhook."""

import pytest

from tests.support.addresses import kinds, outcome, register
from tests.support.amending import correction, resolution
from tests.support.clients import Person
from tests.support.providers import run_for
from tests.support.sensitive import CONTENT, SECRET, mark, remove
from tests.support.services import document
from tests.support.threads import assert_threads_equal_items, mute, watch
from tests.support.world import configure


def test_each_watcher_of_an_approval_gets_their_own_outcome(service, comment, billing, backend, workers, clock, smtp):
    configure(categories={"note": {"email": "instant", "after": {"chat": "10m", "email": "1h"}}})
    names = ["author", "idle", "reader", "muter", "away"]
    for number, name in enumerate(names, 1):
        backend.put_person(name, email=f"{name}@example.org")
        register(backend, service, number, name)
    watch(backend, add=names)
    [asked] = comment("Author", watchers=True)
    Person("reader").change(Person("reader").items()[0], read=True)
    mute(Person("muter"))
    Person("away").prefer(paused_until="2027-03-02T12:00:00Z")
    billing.send_all([correction(asked, "Corrected")])
    run_for(1200, workers, clock, step=600)

    billing.send_all([resolution(asked)])
    run_for(2 * 86400, workers, clock, step=43200)

    def causes(name):
        [traced] = backend.all(f"{backend.tenant}/trace", person=name, id=asked["id"])
        return traced["channels"]["chat"]["cause"], traced["channels"]["email"]["cause"]

    assert {name: causes(name)[0] for name in names} == {
        "author": "actor",
        "idle": "sent",
        "reader": "already_read",
        "muter": "muted",
        "away": "resolved",
    }
    assert causes("idle")[1] == causes("away")[1] == "resolved"
    assert (service.reached, smtp.calls) == (["room-2"], [])
    assert service.texts[0].startswith("Corrected")
    for person in map(Person, names[1:]):
        assert [(item["title"], item["resolved"]["title"]) for item in person.items()] == [
            ("Corrected", "Approved by Cy")
        ]
        assert_threads_equal_items(person)


@kinds("webhook sms")
@pytest.mark.parametrize(("locked", "expected"), [(True, "sent"), (False, "muted")])
def test_a_code_for_watchers_passes_a_pause_and_a_delay_and_only_if_locked_a_mute(
    service, billing, backend, ada, workers, locked, expected
):
    mark(email="off", sms="instant", locked=locked, after={"sms": "10m"})
    watch(backend, add=["ada"])
    ada.prefer(paused_until="2027-03-02T12:00:00Z")
    first = billing.send(**CONTENT | {"subject": "task/42"}, watchers=True)
    workers.drain()
    mute(ada)
    second = billing.send(**CONTENT | {"subject": "task/42"}, watchers=True)
    workers.drain()

    assert [outcome(billing, each, "sms") for each in (first, second)] == ["sent", expected]
    assert CONTENT["url"] in service.texts[0]
    assert ada.items() == []


@kinds("webhook sms")
def test_a_code_that_is_used_is_not_retried_and_leaves_no_copy(
    service,
    billing,
    workers,
    clock,
    tables_holding,
):
    mark(email="off", sms="instant")
    configure(digests={"all": {"max_send_attempts": 3, "backoff": ["1m"]}})
    service.answer = lambda call: document(400, call.event)
    code = billing.send(**CONTENT)
    workers.drain()
    assert not [table for table in tables_holding(SECRET) if "attempt" in table or "provider" in table]

    billing.send_all([resolution(code)])
    run_for(2 * 86400, workers, clock, step=43200)
    remove()

    assert (outcome(billing, code, "sms"), len(service.calls)) == ("resolved", 1)
    assert not tables_holding(f"code is {SECRET}")
