"""Sends messages to a subscriber's queue. One counts as taken when RabbitMQ has routed and confirmed it."""

import atexit
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import amqp

from messages_project.core.queue.work import describe
from publications import rabbitmq
from publications.outbox.messages import Message, Results

CONFIRM_SECONDS = 10

NO_BROKER = "A queue needs RabbitMQ. Set CELERY_BROKER_URL to an amqp:// URL, or give this subscriber a `url`."
UNROUTABLE = "RabbitMQ has no such queue. The subscriber must declare it, in the virtual host of Messages."
REFUSED = "RabbitMQ refused it. The queue may be full."

_idle: deque[amqp.Connection] = deque()


def send(queue: str, messages: Sequence[Message]) -> Results:
    if not rabbitmq.is_configured():
        return {message.id: NO_BROKER for message in messages[:1]}
    results: Results = {}
    connection = None
    try:
        connection, channel = _open_channel()
        _publish(connection, channel, queue, messages, results)
        channel.close()
        _idle.append(connection)
    except rabbitmq.BROKER_ERRORS as error:
        if connection:
            connection.collect()
        unconfirmed = [message for message in messages if message.id not in results]
        results |= {message.id: f"RabbitMQ did not confirm it. {describe(error)}" for message in unconfirmed[:1]}
    return results


def _open_channel() -> tuple[amqp.Connection, amqp.Channel]:
    """A kept connection may have died since its last use, which is no failure of the subscriber's."""
    try:
        connection, is_kept = _idle.pop(), True
    except IndexError:
        connection, is_kept = rabbitmq.connect(), False
    try:
        return connection, connection.channel()
    except rabbitmq.BROKER_ERRORS as error:
        connection.collect()
        if is_kept and not isinstance(error, TimeoutError):
            return _open_channel()
        raise


def _publish(
    connection: amqp.Connection, channel: Any, queue: str, messages: Sequence[Message], results: Results
) -> None:
    """Publishes them all before it waits, so that they share the broker's writes to disk."""
    unconfirmed: dict[int, Message] = {}

    def answered(tag: int, multiple: bool, error: str | None) -> None:
        for number in [number for number in unconfirmed if number <= tag] if multiple else [tag]:
            # An unroutable message is returned first, and then confirmed.
            results.setdefault(unconfirmed.pop(number).id, error)

    channel.events["basic_ack"].add(lambda tag, multiple: answered(tag, multiple, None))
    channel.events["basic_nack"].add(lambda tag, multiple: answered(tag, multiple, REFUSED))
    channel.events["basic_return"].add(lambda *returned: results.update({returned[-1].message_id: UNROUTABLE}))
    channel.confirm_select()
    deadline = time.monotonic() + CONFIRM_SECONDS
    for tag, message in enumerate(messages, start=1):
        unconfirmed[tag] = message
        published = amqp.Message(
            message.body, content_type=message.content_type, message_id=message.id, delivery_mode=2
        )
        channel.basic_publish(published, routing_key=queue, mandatory=True)
    while unconfirmed:
        connection.drain_events(timeout=max(deadline - time.monotonic(), 0))


@atexit.register
def close_idle_connections() -> None:
    while _idle:
        rabbitmq.close(_idle.pop())
