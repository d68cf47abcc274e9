import pytest

from messages_project.core.caching import forget_configuration
from tests.support.world import configure


@pytest.fixture
def templates(tmp_path, settings):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        forget_configuration()

    settings.TEMPLATES_DIR = str(tmp_path)
    yield write
    forget_configuration()


@pytest.fixture
def retry(billing, workers, clock, smtp):
    """A mail has been refused once. Calling this gives its next attempt."""
    configure(default={"email": "instant"})
    smtp.answer = "451 Not now"
    billing.send()
    workers.drain()

    def retry():
        smtp.answer = "250 Queued"
        clock.advance(minutes=1)
        workers.drain()
        return smtp.only()

    return retry
