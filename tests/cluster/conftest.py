import pytest

from support import cluster
from support.in_guest import _clients_outside_the_guest, pytest_itemcollected  # noqa: F401


@pytest.fixture
def ns():
    with cluster.Namespace() as namespace:
        yield namespace
