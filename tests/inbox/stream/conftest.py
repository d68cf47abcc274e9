import pytest

from inbox.stream import hub


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(hub, "ROLL_CALL_SECONDS", 0.2)
    monkeypatch.setattr(hub, "RECONNECT_SECONDS", 0.1)
