"""How a queue's thread goes round its steps."""

from unittest.mock import Mock

import pytest

import publications.tasks
from messages_project.core.queue.wakeups import Queue
from messages_project.site import queues


@pytest.fixture
def seldom(monkeypatch):
    """A step that is seldom needed, beside one that has work for three rounds."""
    step = Mock(return_value=0)
    monkeypatch.setattr(publications.tasks, "SELDOM_NEEDED", {step})
    monkeypatch.setattr(queues, "REST_SECONDS", 3600)
    monkeypatch.setitem(queues.STEPS, Queue.DELIVERY, [step, Mock(side_effect=[1, 1, 1, 0, 0])])
    return step


@pytest.mark.parametrize(("rest", "calls"), [(3600, 1), (0, 4)])
def test_a_seldom_needed_step_that_found_nothing_rests_while_the_queue_is_busy(seldom, monkeypatch, rest, calls):
    monkeypatch.setattr(queues, "REST_SECONDS", rest)

    queues.Runner(Queue.DELIVERY).run()

    assert seldom.call_count == calls


def test_it_does_not_rest_while_it_finds_work(seldom):
    seldom.side_effect = [1, 1, 0]

    queues.Runner(Queue.DELIVERY).run()

    assert seldom.call_count == 3


def test_a_wake_up_that_comes_while_it_rests_is_not_lost(seldom):
    runner = queues.Runner(Queue.DELIVERY)

    def be_woken_once(*, now):
        seldom.side_effect = None
        runner.run()
        return 0

    seldom.side_effect = be_woken_once
    runner.run()

    assert seldom.call_count == 2
