import pytest


def seeds(first, *others):
    """Runs a random history once for each seed: the first in `make test`, and the others in `make test-long`."""
    return pytest.mark.parametrize("seed", [first, *(pytest.param(each, marks=pytest.mark.long) for each in others)])
