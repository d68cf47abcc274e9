"""What a batch amends within itself is never seen, or sent, as it was before."""

import httpx
import pytest

from digests.tasks import STEPS
from messages_project.core.database.sql import fetch
from messages_project.core.queue.wakeups import Queue
from publications.acceptance import accepting
from publications.delivery import discovery, fanout
from publications.models import Publication
from tests.support.amending import correction, resolution
from tests.support.clients import API, event, ok
from tests.support.workers import Gate
from tests.support.world import configure

pytestmark = pytest.mark.usefixtures("clock", "smtp")


@pytest.fixture
def hurry(clock):
    """A busy worker, which delivers and sends before it looks for amendments again."""
    configure(default={"email": "instant"})

    def run():
        steps = [discovery.discover, fanout.deliver, *STEPS[Queue.DIGESTS], *STEPS[Queue.MAIL]]
        while sum(step(now=clock.now) for step in steps):
            pass

    return run


@pytest.mark.parametrize("sensitive", [False, True])
def test_a_busy_worker_mails_neither_what_is_resolved_nor_a_text_that_is_corrected(
    billing, ada, hurry, workers, smtp, sensitive
):
    configure(categories={"note": {"sensitive": sensitive, "inbox": "instant", "email": "instant"}})
    asked, wrong = event("Asked", subject="task/1"), event("Wrong")
    batch = [asked, wrong, resolution(asked), correction(wrong, "Right"), event("Asked again", subject="task/1")]

    billing.send_all(batch)
    hurry()

    shown = [(item["title"], bool(item["resolved"])) for item in ada.items()]
    assert shown == [("Asked again", False), ("Right", False), ("Asked", True)]
    assert sorted(mail["Subject"] for mail in smtp.calls) == ["Asked again", "Right"]
    workers.drain()
    assert [billing.delivery(each)["state"] for each in batch] == ["complete"] * 5
    assert billing.delivery(batch[3])["already_sent"] == {}


def test_its_receipt_says_that_it_holds_and_a_replay_changes_nothing(billing, ada, workers):
    asked = event("Asked", subject="task/1")
    batch = [asked, resolution(asked)]

    for status, state in [(202, "delivering"), (200, "complete")]:
        _, result = ok(billing.post("/publications", batch))["results"]
        assert (result["status"], result["receipt"]["delivery"]["state"]) == (status, state)
        workers.drain()

    assert [item["resolved"]["title"] for item in ada.items()] == ["Approved by Cy"]


def test_no_worker_sees_the_original_while_its_correction_is_being_judged(billing, ada, hurry, smtp, monkeypatch):
    wrong, gate = event("Wrong"), Gate(monkeypatch, accepting, "checked_amendment")

    accepted = gate.hold(lambda: billing.send_all([wrong, correction(wrong, "Right")]))
    hurry()
    gate.open()
    accepted.result()
    hurry()

    assert [mail["Subject"] for mail in smtp.calls] == ada.titles() == ["Right"]


def test_a_failure_stores_neither_and_the_batch_can_be_sent_again(billing, ada, workers, monkeypatch):
    wrong = event("Wrong")
    batch = [wrong, correction(wrong, "Right")]
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr(accepting, "checked_amendment", lambda *_: 1 / 0)
        billing.send_all(batch)
    assert not Publication.objects.exists()

    billing.send_all(batch)
    workers.drain()

    assert ada.titles() == ["Right"]


def test_what_follows_the_inserts_waits_for_a_lock_as_long_as_usual(billing, live, monkeypatch):
    timeouts, amend = [], accepting.amend_at_once

    def noting(*arguments, **options):
        timeouts.extend(fetch("SHOW lock_timeout"))
        amend(*arguments, **options)

    monkeypatch.setattr(accepting, "amend_at_once", noting)
    wrong, headers = event(), {"Authorization": f"Bearer {billing.token}"}

    ok(
        httpx.post(
            f"{live}{API}/publications", json=[wrong, correction(wrong)], headers=headers, trust_env=False, timeout=60
        )
    )

    assert timeouts == [("1min",)]
