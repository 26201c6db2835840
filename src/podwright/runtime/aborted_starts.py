"""Starts that containerd gave up because their caller left, as when the agent is killed.

containerd records these like any failed start: exited with 128 and the reason StartError. Only the message tells
them apart. A start first creates the container's task, and then lets the task run the container's command.
"""

import re

from podwright.cri import methods
from podwright.cri.containerd import DELETE_TASK
from podwright.model.reasons import Reason
from podwright.rpc.calls import Channel, Code, RpcError
from podwright.wire import containerd_tasks_pb2 as tasks
from podwright.wire import cri_pb2 as pb

# The steps of a start that come before the command runs.
_EARLY_STEPS = (
    "failed to get container info",
    "failed to update container IO owner",
    "failed to create containerd task",
    "failed to wait for containerd task",
    "NRI container start failed",
)
# "signal: killed" is how a cancellation ends a helper program, such as the one that starts the task's shim. In a report
# of the OCI runtime it is the container's own failure, as under too low a memory limit, and would happen again.
_BEFORE_THE_COMMAND = re.compile(
    rf"({'|'.join(_EARLY_STEPS)}): "
    r"((.*: )?context (canceled|deadline exceeded)|(?!.*OCI runtime)(.*: )?signal: killed)(: unknown)?",
    re.DOTALL,
)


def aborted_before_running(status: pb.ContainerStatus) -> bool:
    """Whether the record proves that the command never ran, and that nothing was wrong with the container.

    After "failed to start containerd task", the command may have run, though the record has no start time.
    """
    failed_start = (
        status.state == pb.CONTAINER_EXITED and status.reason == Reason.START_ERROR and status.started_at <= 0
    )
    return failed_start and _BEFORE_THE_COMMAND.fullmatch(status.message) is not None


async def remove_with_task(runtime: Channel, container_id: str) -> None:
    """Remove a container. An aborted start may have left its task, which no CRI call deletes and which blocks this."""
    request = pb.RemoveContainerRequest(container_id=container_id)
    try:
        await runtime.call(methods.REMOVE_CONTAINER, request)
    except RpcError as error:
        if error.code is not Code.FAILED_PRECONDITION or "cannot delete running task" not in error.message:
            raise
        # containerd refuses this for a task whose command does run.
        await runtime.call(DELETE_TASK, tasks.DeleteTaskRequest(container_id=container_id))
        await runtime.call(methods.REMOVE_CONTAINER, request)
