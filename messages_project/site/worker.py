"""How a Celery worker starts and stops, so that it needs no options."""

import logging
import sys
import warnings
from typing import Any

from celery import bootsteps, signals
from celery.concurrency import get_implementation
from celery.exceptions import SecurityWarning

from messages_project.core.queue.wakeups import Queue, wake
from messages_project.site import queues
from messages_project.site.celery import app, broker_queue, start_waking

logger = logging.getLogger(__name__)

# A thread that comes back from the database waits this long for a busy one, a few times in each statement.
# Python's own figure is 5 ms.
SWITCH_SECONDS = 0.0002

# Celery warns against root for the sake of pickled messages, which are not accepted here.
warnings.simplefilter("ignore", SecurityWarning)


def _served() -> list[Queue]:
    return [queue for queue in Queue if broker_queue(queue) in app.amqp.queues.consume_from]


@signals.worker_init.connect
def configure(sender: Any, **_: object) -> None:
    if get_implementation(sender.pool_cls) is not get_implementation("threads"):
        sys.exit("messages: Leave out --pool. A worker gives each of its queues a share of threads.")
    # The spare thread turns away wake-ups for queues that are fully served.
    sender.concurrency = sum(queues.THREADS[queue] for queue in _served()) + 1
    if sender.options.get("concurrency"):
        logger.warning("--concurrency has no effect: these queues take up to %s threads", sender.concurrency)
    # Workers have nothing to tell each other. Heartbeats are for whoever follows the events.
    sender.options.update(without_gossip=True, without_mingle=True)
    sender.options["without_heartbeat"] = sender.options.get("without_heartbeat") or not sender.task_events
    sys.setswitchinterval(SWITCH_SECONDS)
    start_waking()


@signals.worker_shutting_down.connect
def finish_the_step_in_hand(**_: object) -> None:
    queues.stopping.set()


class WakeOnConnecting(bootsteps.StartStopStep):
    """Wake-ups may have been lost while the worker or the broker was away."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        for queue in _served():
            wake(queue)


class StopPromptly(bootsteps.StartStopStep):
    """Two waits that a worker would otherwise add to its exit on RabbitMQ."""

    def start(self, consumer: Any) -> None:
        # The event loop sees a signal only at its next message or timer, which can be 10 s away.
        if consumer.hub:
            consumer.timer.call_repeatedly(0.25, lambda: None)

    def close(self, consumer: Any) -> None:
        # A silent broker would time out once for each queue. The acknowledgement of a wake-up is not worth it.
        if consumer.hub and consumer.connection and consumer.connection.connected:
            consumer.connection.connection.sock.settimeout(0.5)


app.steps["consumer"].update([WakeOnConnecting, StopPromptly])
