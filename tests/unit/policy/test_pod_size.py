"""The resources that a pod's own status reports."""

import pytest

from podwright.policy.pod_size import pod_sizes
from podwright.status.patch import status_patch
from support.fakes import make_pod

REQUESTS = {
    "less than a byte": ({"cpu": "4m", "memory": "10m"}, {}, {"cpu": "4m", "memory": "10m"}),
    "whole amounts": ({"cpu": "1", "memory": "64Mi"}, {}, {"cpu": "1", "memory": "64Mi"}),
    "with overhead": ({"cpu": "4m"}, {"cpu": "6m"}, {"cpu": "10m"}),
}


@pytest.mark.parametrize("asked, overhead, expected", REQUESTS.values(), ids=list(REQUESTS))
def test_the_status_has_the_pods_own_requests(asked, overhead, expected):
    status = pod_sizes(make_pod("web", resources={"requests": asked}, overhead=overhead), None)
    assert status["allocatedResources"] == status["resources"]["requests"] == expected


def test_a_pod_that_asks_for_nothing_reports_empty_resources():
    status = pod_sizes(make_pod("web"), None)
    assert status_patch(status, {})["resources"] == {}
