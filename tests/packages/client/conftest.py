import time
from types import SimpleNamespace

import pytest

from messages_client import Client, Retry, transport
from tests.packages.client.proxy import Proxy


@pytest.fixture
def proxy(live, world):
    with Proxy(live) as proxy:
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts are recorded instead of slept."""
    asked = []
    monkeypatch.setattr(
        transport, "time", SimpleNamespace(sleep=asked.append, monotonic=time.monotonic, time=time.time)
    )
    return asked


@pytest.fixture
def client(proxy, billing, pauses):
    with Client(proxy.url, billing.token) as client:
        yield client


@pytest.fixture
def directory(live, backend):
    with Client(live, backend.token, retry=Retry(attempts=1)) as client:
        yield client
