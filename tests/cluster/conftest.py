import os

import pytest

from support import cluster
from support.in_guest import _clients_outside_the_guest, pytest_itemcollected  # noqa: F401

# The Go kubelet's scenarios were recorded on containerd 2, which reports more fields than 1.6.
collect_ignore = ["test_like_go.py"] if os.environ.get("LAB_CONTAINERD") == "1" else []


@pytest.fixture
def ns():
    with cluster.Namespace() as namespace:
        yield namespace
