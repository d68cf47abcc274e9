import pytest

from chaos.stage import Stage
from tests.support import needs, rabbitmq
from tests.support.environment import scratch_folder


@pytest.fixture(scope="module")
def stage():
    if not rabbitmq.SERVER:
        needs.missing("rabbitmq-server")
    with Stage(scratch_folder()) as running:
        yield running
