"""What Kubernetes 1.34 cannot show. `make test-newest` names a directory of later binaries."""

import pytest

from support import cluster, lab


@pytest.fixture
def ns():
    assert int(lab.env("LAB_KUBERNETES").split(".")[1]) >= 36, (
        "this test needs lab/run --kubernetes DIR, of 1.36 or later"
    )
    with cluster.Namespace() as namespace:
        yield namespace
