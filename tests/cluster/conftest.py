import pytest

from support import cluster


@pytest.fixture
def ns():
    with cluster.Namespace() as namespace:
        yield namespace
