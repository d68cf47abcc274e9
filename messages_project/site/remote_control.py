"""Celery's remote control, with every name under `messages.`. Kombu puts the namespace last, and has no option."""

from typing import Any
from uuid import uuid4

from celery.app import control
from celery.exceptions import ImproperlyConfigured
from kombu import pidbox

from publications import rabbitmq


class Mailbox(pidbox.Mailbox):
    exchange_fmt = "%s"
    reply_exchange_fmt = "%s.replies"

    def get_queue(self, hostname: str) -> Any:
        queue = super().get_queue(hostname)
        # The queue is exclusive. A worker of the same name, or a connection that was cut, may still hold the last one.
        queue.name = f"{self.namespace}.{hostname}.{uuid4()}"
        return queue

    def get_reply_queue(self) -> Any:
        queue = super().get_reply_queue()
        queue.name = f"{self.namespace}.replies.{self.oid}"
        return queue


class Control(control.Control):
    Mailbox = Mailbox

    def broadcast(self, *args: Any, **options: Any) -> Any:
        if not rabbitmq.is_configured():
            raise ImproperlyConfigured("Remote control needs RabbitMQ. Set CELERY_BROKER_URL to an amqp:// URL.")
        return super().broadcast(*args, **options)
