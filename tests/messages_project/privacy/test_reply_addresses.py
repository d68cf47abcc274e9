"""An event's `reply_to` may be a person's own address."""

import pytest

from tests.publications.delivery.test_templated_broadcasts import broadcast, notice, status  # noqa: F401
from tests.support.amending import correction
from tests.support.clients import ok
from tests.support.maintenance import maintain
from tests.support.templates import save
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock")
THEIRS = "Zed <Quixley@example.org>"


@pytest.fixture(autouse=True)
def zed(backend):
    backend.put_person("zed", email="quixley@example.org")
    configure(default={"email": "instant"}, reply_to="help@acme.example")


def erase():
    maintain("erase", "--tenant=acme", "--person=zed")


def test_it_goes_from_events_and_from_mail_that_has_left_or_waits(billing, ada, workers, smtp, clock, tables_holding):
    sent = billing.send(reply_to=THEIRS)
    billing.publish(correction(sent, reply_to=THEIRS))
    workers.drain()
    ada.prefer(quiet_hours={"from": "07:00", "until": "14:00"})
    billing.send(reply_to=THEIRS)
    billing.send(reply_to="not-quixley@example.org")
    workers.drain()
    assert len(smtp.accepted) == 1

    erase()
    assert not tables_holding("<quixley")
    ok(billing.publish(sent), 200)
    clock.advance(hours=12)
    workers.drain()
    assert sorted(mail["Reply-To"] for mail in smtp.accepted) == [
        THEIRS,
        "help@acme.example",
        "not-quixley@example.org",
    ]


def test_it_goes_from_a_broadcast(status, workers, smtp, tables_holding):  # noqa: F811
    save("Down")
    broadcast(status, notice(reply_to=THEIRS))
    workers.drain()
    erase()
    assert not tables_holding("quixley")
