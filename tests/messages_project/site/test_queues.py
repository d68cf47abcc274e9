"""How a queue's task goes round its steps."""

import threading
from unittest.mock import Mock

import pytest
from celery import signals

from messages_project.core.logs import JsonFormatter
from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from messages_project.site import queues
from messages_project.site.celery import TASKS
from messages_project.site.queues import Runner, StepFailed
from tests.support.workers import in_background

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def woken(monkeypatch):
    """The wake-ups that were sent at once."""
    monkeypatch.setattr(queues, "wake", (sent := []).append)
    return sent


@pytest.fixture
def give(monkeypatch):
    return lambda *steps: monkeypatch.setitem(queues.STEPS, Queue.DELIVERY, list(steps))


@pytest.fixture
def seldom(give, monkeypatch):
    """A step that is seldom needed, beside one that has work for three rounds."""
    step = Mock(return_value=0)
    monkeypatch.setattr(queues, "REST_SECONDS", 3600)
    give(Step("seldom", step, rests_below=1), Step("busy", Mock(side_effect=[1, 1, 1, 0, 0])))
    return step


@pytest.mark.parametrize(("rest", "calls"), [(3600, 1), (0, 4)])
def test_a_seldom_needed_step_that_found_nothing_rests_while_the_queue_is_busy(seldom, monkeypatch, rest, calls):
    monkeypatch.setattr(queues, "REST_SECONDS", rest)

    Runner(Queue.DELIVERY).run()

    assert seldom.call_count == calls


def test_it_does_not_rest_while_it_finds_work(seldom):
    seldom.side_effect = [1, 1, 0]

    Runner(Queue.DELIVERY).run()

    assert seldom.call_count == 3


def test_a_wake_up_that_comes_while_it_rests_is_not_lost(seldom):
    runner = Runner(Queue.DELIVERY)

    def be_woken_once(*, now):
        seldom.side_effect = None
        runner.run()
        return 0

    seldom.side_effect = be_woken_once
    runner.run()

    assert seldom.call_count == 2


def test_a_task_that_finds_no_work_does_not_send_itself_again(woken):
    Runner(Queue.DELIVERY).run()

    assert woken == []


@pytest.mark.parametrize("cause", ["work", "wake-ups"])
def test_a_task_ends_in_time_and_sends_itself_again_despite_endless(give, woken, monkeypatch, cause):
    monkeypatch.setattr(queues, "TASK_SECONDS", 0.05)
    runner = Runner(Queue.DELIVERY)
    step = Mock(side_effect=lambda now: 1 if cause == "work" else runner.run() or 0)
    give(Step("endless", step))
    # The call for a further thread is not the task's own.
    monkeypatch.setattr(queues, "wake", lambda queue: woken.append((queue, step.call_count)))

    runner.run()

    assert woken[-1] == (Queue.DELIVERY, step.call_count)


def test_a_task_ends_with_the_step_in_hand_when_its_worker_stops(give, woken, monkeypatch):
    monkeypatch.setattr(queues, "stopping", threading.Event())
    give(Step("endless", step := Mock(side_effect=lambda now: queues.stopping.set() or 1)))

    Runner(Queue.DELIVERY).run()

    assert (step.call_count, woken) == (1, [])


def test_a_worker_gives_delivery_one_thread(give):
    entered, leave, threads = threading.Event(), threading.Event(), []

    def hold(*, now):
        threads.append(threading.current_thread())
        entered.set()
        return not leave.wait(60)

    give(Step("held", hold))
    first = in_background(TASKS[Queue.DELIVERY].apply)
    assert entered.wait(60)

    second = TASKS[Queue.DELIVERY].apply()
    leave.set()

    assert (first.result(60).state, second.state) == ("SUCCESS", "SUCCESS")
    assert (len(threads), len(set(threads))) == (2, 1)


def test_a_step_that_raises_fails_the_task_after_the_others_had_their_turns(give, caplog):
    broken, sound = Mock(side_effect=KeyError("Private")), Mock(side_effect=[1, 1, 0])
    give(Step("broken", broken), Step("sound", sound))
    told = []

    def listen(sender, einfo, **_):
        told.append((sender.name, einfo.traceback))

    signals.task_failure.connect(listen)
    try:
        result = TASKS[Queue.DELIVERY].apply()
    finally:
        signals.task_failure.disconnect(listen)

    assert (result.state, str(result.result)) == ("FAILURE", "broken raised KeyError")
    assert (broken.call_count, sound.call_count) == (3, 3)
    [(name, traceback)] = told
    logs = "".join(map(JsonFormatter().format, caplog.records))
    assert name == "messages.deliver"
    assert "Task messages.deliver" in logs
    assert "The step broken failed" in logs
    assert "Private" not in logs + traceback


def test_a_row_that_raises_fails_the_task_once_and_then_waits(billing, superuser, clock):
    billing.send()
    superuser.execute("ALTER TABLE inbox_item ADD CONSTRAINT broken CHECK (false) NOT VALID")
    try:
        results = [TASKS[Queue.DELIVERY].apply() for _ in range(2)]
    finally:
        superuser.execute("ALTER TABLE inbox_item DROP CONSTRAINT broken")

    assert [result.state for result in results] == ["FAILURE", "SUCCESS"]
    assert str(results[0].result) == "fan_out raised IntegrityError"


def test_a_busy_queue_does_not_hide_a_failure(give, woken, monkeypatch):
    monkeypatch.setattr(queues, "TASK_SECONDS", 0)
    give(Step("broken", Mock(side_effect=KeyError)), Step("endless", lambda now: 1))

    with pytest.raises(StepFailed, match=r"^broken raised KeyError$"):
        Runner(Queue.DELIVERY).run()

    assert Queue.DELIVERY in woken
