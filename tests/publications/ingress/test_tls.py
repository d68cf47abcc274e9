import ssl

import pytest

from publications import rabbitmq
from publications.outbox import webhooks
from publications.outbox.messages import OutboxMessage
from tests.support.webhook import SECRET, WebhookServer


@pytest.fixture
def server_for(secure):
    return lambda name: secure(WebhookServer(), name)


@pytest.mark.parametrize(("name", "is_taken"), [("IP:127.0.0.1", True), ("DNS:elsewhere.test", False)])
def test_a_webhook_is_called_only_if_its_certificate_names_it(server_for, name, is_taken):
    with server_for(name) as server:
        results = webhooks.send(server.url, SECRET, [OutboxMessage(1, 1, 0, "id", b"{}")])

    assert len(server.calls) == is_taken
    assert results["id"] is None if is_taken else "mismatch" in results["id"]


def test_a_broker_with_another_hosts_certificate_is_not_used(server_for, settings):
    with server_for("DNS:elsewhere.test") as server:
        settings.BROKER_URL = f"amqps://user:password@127.0.0.1:{server.server_port}//"
        with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
            rabbitmq.connect()
