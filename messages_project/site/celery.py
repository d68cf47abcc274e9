"""The Celery app. Each queue has one task, which takes no arguments, since the work is in the database."""

import atexit
import logging
import os
import warnings
from typing import Any

import kombu.pools
from celery import Celery, signals
from django.conf import settings

from messages_project.core.queue import wakeups
from messages_project.core.queue.wakeups import Queue
from messages_project.site import queues
from publications import rabbitmq

BEAT_SECONDS = 5
TASK_NAMES = {
    Queue.DELIVERY: "messages.deliver",
    Queue.DISCOVERY: "messages.discover",
    Queue.UPKEEP: "messages.upkeep",
    Queue.DIGESTS: "messages.compose_digests",
    Queue.MAIL: "messages.send",
    Queue.OUTBOX: "messages.notify_subscribers",
    Queue.DIRECTORIES: "messages.pull_directories",
}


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

os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # Django's are for `messages check`.

app = Celery(
    "messages", include=["messages_project.site.worker"], control="messages_project.site.remote_control:Control"
)
app.conf.update(
    broker_url=settings.BROKER_URL,
    broker_transport_options=_transport_options(settings.BROKER_URL),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_use_ssl=rabbitmq.tls_options(),
    # Every name that Celery declares is under `messages.`, where no publisher or subscriber has any right.
    control_exchange="messages.control",
    event_exchange="messages.events",
    event_queue_prefix="messages.events",
    task_default_queue=broker_queue(Queue.UPKEEP),
    task_create_missing_queues=False,
    task_queues=[
        kombu.Queue(name, kombu.Exchange(name), name, alias=queue.value)
        for queue, name in zip(Queue, map(broker_queue, Queue), strict=True)
    ],
    # RabbitMQ times `expiration`. With Celery's `expires`, a worker whose clock is ahead would discard every wake-up.
    task_routes={
        name: {"queue": broker_queue(queue), "expiration": BEAT_SECONDS * 2} for queue, name in TASK_NAMES.items()
    },
    task_default_delivery_mode="transient",
    # The connection may have died with a restart of the broker.
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    task_ignore_result=True,
    worker_pool="threads",
    # The embedded broker would keep a table for the mailbox of every worker that ever ran.
    worker_enable_remote_control=rabbitmq.is_configured(),
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Concerns only late acknowledgement; unset, it warns.
    # A wake-up is handled or dropped at once, so none waits behind another.
    worker_prefetch_multiplier=0,
    beat_scheduler="messages_project.site.beat:Scheduler",
    beat_schedule={name: {"task": name, "schedule": BEAT_SECONDS} for name in TASK_NAMES.values()},
    CELERY_DB_REUSE_MAX=10**9,
)


def _define_task(queue: Queue) -> Any:
    @app.task(name=TASK_NAMES[queue])
    def run() -> None:
        queues.RUNNERS[queue].run()

    return run


TASKS = {queue: _define_task(queue) for queue in Queue}


@signals.setup_logging.connect
def keep_djangos_logging(loglevel: int, **_: object) -> None:
    """With a receiver of this signal, Celery sets up no logs. `--loglevel` then governs only its own lines."""
    logging.getLogger("celery").setLevel(loglevel)


def start_waking() -> None:
    wakeups.start_sending(lambda queue: TASKS[queue].delay())
    # Python 3.13 hangs at exit while a pooled broker connection is open.
    atexit.register(kombu.pools.reset)
