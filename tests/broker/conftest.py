import re
import shlex
from contextlib import contextmanager

import pytest

from messages_project.setup.applying import apply_setup
from publications.ingress.consumer import Consumer
from publications.outbox.queues import close_idle_connections
from tests.broker.helpers import BUILDS, RECEIPTS, subscribe
from tests.support import needs, rabbitmq
from tests.support.environment import ROOT, scratch_folder
from tests.support.rabbitmq import DEAD_LETTERS, INGRESS, RabbitMQ
from tests.support.webhook import WebhookServer
from tests.support.workers import eventually, in_background


def documented_permissions():
    lines = re.findall(r"^rabbitmqctl set_permissions (.*)", (ROOT / "docs/broker.md").read_text(), re.MULTILINE)
    return {user: patterns for user, *patterns in map(shlex.split, lines)}


@pytest.fixture(scope="session")
def rabbitmq_server():
    """Its users have the permissions that the manual gives, so every test here runs on those."""
    if not rabbitmq.SERVER:
        needs.missing("rabbitmq-server")
    with RabbitMQ(scratch_folder(), documented_permissions()) as server:
        yield server


@pytest.fixture
def broker(rabbitmq_server, settings):
    settings.BROKER_URL = rabbitmq_server.url("messages")
    yield rabbitmq_server
    close_idle_connections()
    rabbitmq_server.delete(INGRESS, DEAD_LETTERS, RECEIPTS)


@pytest.fixture
def builds(world, broker):
    """A publisher on RabbitMQ, whose receipts go to its queue."""
    apply_setup(BUILDS)
    broker.declare(RECEIPTS, "builds")


@pytest.fixture
def consuming(broker, builds):
    """Runs a consumer on a thread while the block lasts."""

    @contextmanager
    def run():
        consumer = Consumer()
        running = in_background(consumer.run)
        try:
            eventually(broker.is_consumed)
            yield
        finally:
            consumer.stop()
            running.result(60)

    return run


@pytest.fixture
def hook(world):
    """The subscriber of billing."""
    with WebhookServer() as server:
        subscribe("billing", "acme", server.subscriber)
        yield server
