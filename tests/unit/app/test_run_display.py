import asyncio

import pytest

from podwright.cli.run_display import Display
from podwright.model.observed import Observed
from podwright.model.state import PodState, Stage
from support.directory import FakeDirectory
from support.fakes import make_pod

NEVER_RAN = {"name": "app", "state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}}


def ran(name, code):
    return {"name": name, "containerID": "containerd://1", "state": {"terminated": {"exitCode": code}}}


@pytest.mark.parametrize(
    "status, line",
    [
        ({"containerStatuses": [NEVER_RAN]}, "stopped before it had started"),
        (
            {"initContainerStatuses": [ran("init", 0)], "containerStatuses": [NEVER_RAN]},
            "stopped before it had started",
        ),
        ({"initContainerStatuses": [ran("init", 1)], "containerStatuses": [NEVER_RAN]}, "Failed"),
        ({"containerStatuses": [ran("app", 1)]}, "Failed"),
        ({"reason": "DeadlineExceeded", "containerStatuses": [NEVER_RAN]}, "Failed, DeadlineExceeded"),
    ],
)
async def test_a_pod_is_called_failed_only_if_something_failed(capsys, status, line):
    pods = FakeDirectory()
    async with asyncio.TaskGroup() as group:
        Display(pods, group, on_closed_output=lambda: None)
        pods.put(PodState(make_pod("web"), Stage.STOPPED, {"phase": "Failed", **status}, Observed()))
    assert capsys.readouterr().err == f"web: {line}\n"
