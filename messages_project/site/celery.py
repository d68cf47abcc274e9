"""The Celery app. Its one task carries no work: it wakes a queue, whose work is in the database."""

import atexit
import warnings
from typing import Any

import kombu.pools
from celery import Celery, beat, bootsteps, signals
from django.conf import settings

from messages_project.core.queue import wakeups
from messages_project.core.queue.wakeups import Queue
from messages_project.site import queues
from publications import rabbitmq

BEAT_SECONDS = 5
WAKE_TASK = "messages.wake"


def broker_queue(queue: Queue) -> str:
    return f"messages.work.{queue}"


def _transport_options(url: str) -> dict[str, Any]:
    if not url.startswith("pgmq:"):
        return {"read_timeout": rabbitmq.TIMEOUT_SECONDS, "write_timeout": rabbitmq.TIMEOUT_SECONDS}
    return {
        "conn_string": url.replace("pgmq:", "postgresql:", 1),
        "init_extension": False,
        "wait_time_seconds": 0,
        "use_notify": True,
        "notify_throttle_interval_ms": 0,
        "polling_interval": 2,
        "visibility_timeout": 60,
        "pool_size": 1,
        "pool_timeout": 5,
    }


# Addressed to kombu, which makes the call.
warnings.filterwarnings("ignore", r"list_queues\(\) now returns", UserWarning)

app = Celery("messages")
app.conf.update(
    broker_url=settings.BROKER_URL,
    broker_transport_options=_transport_options(settings.BROKER_URL),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_pool_limit=1,
    broker_use_ssl=rabbitmq.tls_options(),
    # Every name that Celery declares is under `messages.`, where no publisher or subscriber has any right.
    task_default_queue=broker_queue(Queue.UPKEEP),
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Concerns only late acknowledgement; unset, it warns.
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # A wake-up is handled or dropped at once, so none waits behind another.
    worker_prefetch_multiplier=0,
    beat_schedule={str(queue): {"task": WAKE_TASK, "schedule": BEAT_SECONDS} for queue in Queue},
    CELERY_DB_REUSE_MAX=10**9,
)


@app.task(name=WAKE_TASK)
def run_queue(queue: str) -> None:
    queues.RUNNERS[Queue(queue)].run()


@signals.worker_shutting_down.connect
def finish_the_step_in_hand(**_: object) -> None:
    queues.stopping.set()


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


app.steps["consumer"].add(StopPromptly)


class Clock(beat.Scheduler):
    """Sends as every other process does. Beat's own producer keeps its channel after the broker has gone."""

    producer: Any = None

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        wakeups.wake(Queue(entry.name))


_SENDING: dict[str, Any] = {
    # Timed by RabbitMQ. With `expires`, a worker whose clock is ahead would discard every wake-up.
    "expiration": BEAT_SECONDS * 2,
    "delivery_mode": "transient",
    # The pooled connection may have died with a restart of the broker.
    "retry_policy": {"max_retries": 1, "interval_start": 0},
}


def _send_wake_up(queue: Queue) -> None:
    run_queue.apply_async((queue,), queue=broker_queue(queue), **_SENDING)


def start_waking() -> None:
    wakeups.start_sending(_send_wake_up)
    # Python 3.13 hangs at exit while a pooled broker connection is open.
    atexit.register(kombu.pools.reset)
