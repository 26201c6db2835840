"""What `podwright explain` and `pods` say beyond a pod's own waits: its last log lines, and trouble on the node."""

from pathlib import Path

from msgspec.structs import replace

from podwright.aio.threads import in_thread
from podwright.cri.logs import LogError, read_tail
from podwright.model.observed import State
from podwright.model.state import PodState, Wait
from podwright.policy import remedies
from podwright.server.served import Served

LOG_LINES = 10
_LOG_BYTES = 4096
_MANIFEST_ERRORS_SHOWN = 5


def runtime_warnings(node: Served) -> list[str]:
    if not node.facts.runtime_error:
        return []
    return [f"{node.facts.runtime_error}. Pods are shown as they were last seen. Run `podwright doctor`."]


def manifest_warnings(node: Served) -> list[str]:
    errors = node.manifest_errors()
    shown = [f"a manifest is not in use: {each}" for each in errors[:_MANIFEST_ERRORS_SHOWN]]
    more = len(errors) - len(shown)
    return [*shown, f"the agent's log has {more} more errors of manifests"] if more else shown


async def with_last_log(state: PodState, wait: Wait) -> tuple[Wait, list[str]]:
    """For a container that has ended, the end of its log, and a better remedy if that shows one."""
    run = state.observed.latest(wait.container)
    if run is None or run.state is not State.EXITED or not run.log_path or wait.since != run.finished_at:
        return wait, []
    try:
        tail = await in_thread(read_tail, Path(run.log_path), LOG_LINES, _LOG_BYTES)
    except (LogError, OSError):  # The explanation stands without it.
        return wait, []
    lines = tail.decode(errors="replace").splitlines()[-LOG_LINES:]
    return replace(wait, remedy=(remedies.for_log(lines[-1]) if lines else "") or wait.remedy), lines
