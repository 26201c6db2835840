"""How a container ended, before CRI shows it.

containerd's CRI side calls a container running until it has cleaned up after it. Its task service, on the same
socket, has the exit code and time from the start. This feeds only the status; every action waits for CRI.
"""

from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.aio.together import both
from podwright.cri import methods
from podwright.cri.containerd import WAIT_FOR_TASK
from podwright.model import labels
from podwright.model.observed import Attempt, State
from podwright.model.reasons import Reason
from podwright.rpc.calls import Channel, RpcError
from podwright.runtime.termination import termination_message
from podwright.wire import containerd_tasks_pb2 as tasks
from podwright.wire import cri_pb2 as pb

_TIMEOUT_S = 1
_KILLED = 137


async def read_task_exit(runtime: Channel, attempt: Attempt) -> Attempt | None:
    """The attempt as CRI will show it. None if the runtime cannot say, or if a part of that is not settled yet."""
    wait, status = tasks.WaitRequest(container_id=attempt.id), pb.ContainerStatusRequest(container_id=attempt.id)
    try:
        end, shown = await both(
            runtime.call(WAIT_FOR_TASK, wait, timeout_s=_TIMEOUT_S),
            runtime.call(methods.CONTAINER_STATUS, status, timeout_s=_TIMEOUT_S),
        )
    except RpcError:
        return None
    quotes_log = end.exit_status and attempt.annotations.get(labels.MESSAGE_POLICY) == "FallbackToLogsOnError"
    # The runtime may not yet know that a kill was for lack of memory, nor have the log's last lines.
    if end.exit_status == _KILLED or quotes_log or end.exited_at.seconds <= 0 or shown.status.message:
        return None
    ended = replace(
        attempt,
        state=State.EXITED,
        exit_code=end.exit_status,
        finished_at=(end.exited_at.seconds * 10**9 + end.exited_at.nanos) / 1e9,
        reason=shown.status.reason or (Reason.ERROR if end.exit_status else Reason.COMPLETED),
        pid=0,
    )
    return replace(ended, message=await in_thread(termination_message, ended))
