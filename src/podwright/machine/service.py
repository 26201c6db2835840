"""The installed service: one machine that keeps its objects, images and pods across restarts and reboots."""

import asyncio
import contextlib
import gc
import logging
import secrets
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.app.process import on_termination
from podwright.host.commands import CommandError, run_command
from podwright.host.files import BadStateError
from podwright.host.service_manager import notify
from podwright.machine.controller import FORMAT
from podwright.machine.node import Node, private_runtime, running_node
from podwright.machine.place import STATE_FILE, Place
from podwright.model.errors import ConfigError
from podwright.model.reasons import Reason
from podwright.model.state import Stop
from podwright.status.local import LoggedEvents
from podwright.workloads.state import State

log = logging.getLogger(__name__)

LONGEST_STOP_S = 90  # For a pod, when the machine shuts down.
EXIT_S = LONGEST_STOP_S + 25


async def serve(place: Place, local_socket: Path) -> None:
    """Until a signal comes. The pods then go on running, unless the machine is shutting down."""
    state_file = place.state_dir / STATE_FILE
    state = await in_thread(_stored_state, state_file)
    stop, task = asyncio.Event(), asyncio.current_task()
    assert task is not None
    on_termination(task.cancel)
    async with (
        private_runtime(place, _log, lasting=True) as runtime,
        running_node(place, runtime, LoggedEvents(), local_socket) as node,
        node.controlled(state, state_file, _log) as controller,
    ):
        assert runtime.private is not None
        node.group.create_task(runtime.private.fail_when_it_ends())
        controlling = node.start("the workloads", controller.run)
        await controller.current_reports()
        gc.collect()
        gc.freeze()
        notify("READY=1")
        on_termination(stop.set, EXIT_S)
        await stop.wait()
        notify("STOPPING=1")
        controlling.cancel()
        if await _machine_is_shutting_down():
            await _stop_pods(node)


async def dismantle(place: Place) -> None:
    """Remove the pods and the network of a service that has stopped."""
    async with (
        private_runtime(place, lambda text, is_warning: None) as runtime,
        running_node(place, runtime, LoggedEvents(), place.run_dir / "podwright.sock") as node,
    ):
        await node.remove_pods(impatient=asyncio.Event())
        await node.leave_if_empty()


def _stored_state(path: Path) -> State:
    """To start empty would remove every pod, so a file that cannot be read stops the service."""
    try:
        return FORMAT.read(path) or State(seed=secrets.token_hex(16))
    except (BadStateError, OSError) as error:
        raise ConfigError(
            f"{error}. Restore the file or use the podwright that wrote it. Or move it away and apply the manifests "
            "again, which replaces the pods and keeps the claims."
        ) from None


def _log(text: str, is_warning: bool) -> None:
    log.log(logging.WARNING if is_warning else logging.INFO, "%s", text)


async def _machine_is_shutting_down() -> bool:
    try:
        await run_command("systemctl", "is-system-running", timeout_s=5)
    except CommandError as error:
        return error.stdout.strip() == b"stopping"
    return False


async def _stop_pods(node: Node) -> None:
    """With their hooks and grace periods, while the disks are still mounted. They run again after the reboot."""
    log.info("stopping the pods, as the machine is shutting down")
    pods, message = node.agent.pods, "Pod was terminated in response to imminent node shutdown."
    stops = {
        each.pod.uid: Stop(Reason.TERMINATED, message, min(max(each.pod.grace_s, 1), LONGEST_STOP_S))
        for each in pods.states()
    }
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LONGEST_STOP_S + 5):
            await asyncio.gather(*(pods.stop(uid, stop) for uid, stop in stops.items()))
