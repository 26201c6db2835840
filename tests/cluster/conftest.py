import os

import pytest

from support import cluster
from support.in_guest import _clients_outside_the_guest, pytest_itemcollected  # noqa: F401

# The Go kubelet's scenarios were recorded on containerd 1.6, whose suite runs them. containerd 2 reports more fields.
collect_ignore = ["test_like_go.py"] if os.environ.get("LAB_CONTAINERD") == "2" else []


@pytest.fixture
def ns():
    with cluster.Namespace() as namespace:
        yield namespace
