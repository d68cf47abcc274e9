import pytest

from tests.audiences.scim.support import Directory, Scim
from tests.support.world import configure


@pytest.fixture
def scim(backend):
    return Scim(backend.token)


@pytest.fixture
def directory(world):
    """An outside directory that acme pulls every 15 minutes."""
    with Directory() as server:
        configure(directory={"pull": server.pull})
        yield server
