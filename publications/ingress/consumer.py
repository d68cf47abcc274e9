"""Takes publications from RabbitMQ, and answers for each only once its outcome is committed."""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import amqp
from django import db

from messages_project.core import clock
from publications import rabbitmq
from publications.ingress import topology
from publications.ingress.frames import sender_only_frame_handler
from publications.ingress.intake import take_in

logger = logging.getLogger(__name__)

PREFETCH = 100
HEARTBEAT_SECONDS = 60
TICK_SECONDS = 0.25
RETRY_SECONDS = 1


class Consumer:
    def __init__(self) -> None:
        self._stopping = False
        self._trouble = ""

    def stop(self, *_: object) -> None:
        """Safe in a signal handler. The messages in hand are finished first."""
        self._stopping = True

    def run(self) -> None:
        while not self._stopping:
            try:
                self._consume(rabbitmq.connect(heartbeat=HEARTBEAT_SECONDS, frame_handler=sender_only_frame_handler))
            except rabbitmq.BROKER_ERRORS as error:
                self._report(f"RabbitMQ cannot be used, and is tried every second: {error}")
                time.sleep(RETRY_SECONDS)

    def _consume(self, connection: amqp.Connection) -> None:
        arrived: list[Any] = []
        try:
            channel = connection.channel()
            topology.declare(channel)
            channel.basic_qos(0, PREFETCH, False)
            channel.basic_consume(topology.QUEUE, callback=arrived.append)
            self._report("")
            while not self._stopping:
                _receive(connection, wait=0 if arrived else TICK_SECONDS)
                by_sender = defaultdict(list)
                for message in arrived:
                    by_sender[message.properties.get("user_id", "")].append(message)
                arrived.clear()
                for sender, messages in by_sender.items():
                    answers = self._take_in(connection, sender, messages)
                    arrived[:0] = messages[len(answers) :]
                    for message, accepted in zip(messages, answers, strict=False):
                        if accepted:
                            channel.basic_ack(message.delivery_tag)
                        else:
                            channel.basic_reject(message.delivery_tag, requeue=False)
        finally:
            rabbitmq.close(connection)

    def _take_in(self, connection: amqp.Connection, sender: str, messages: list[Any]) -> list[bool]:
        """Waits out a database outage with the messages in hand, since giving one back counts against its limit.

        If the broker takes them back meanwhile, the wait goes on, so that they are not fetched again in vain.
        Returns nothing if the process is stopped first.
        """
        bodies = [bytes(message.body or b"") for message in messages]
        lost: Exception | None = None
        while not self._stopping:
            try:
                db.close_old_connections()
                accepted = take_in(sender, bodies, now=clock.now())
            except db.Error as error:
                self._report(f"The database cannot be used, so publications wait in RabbitMQ: {error}")
                time.sleep(RETRY_SECONDS)
            else:
                if lost:
                    raise lost
                self._report("")
                return accepted
            try:
                if not lost:
                    _receive(connection, wait=0)
            except rabbitmq.BROKER_ERRORS as error:
                lost = error
        return []

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            logger.warning(trouble or "Publications from RabbitMQ are being accepted again")
        self._trouble = trouble


def _receive(connection: amqp.Connection, *, wait: float) -> None:
    """Reads all that the broker has sent, which the prefetch count bounds."""
    with suppress(TimeoutError):
        connection.drain_events(timeout=wait)
        while True:
            connection.drain_events(timeout=0)
    connection.heartbeat_tick()
