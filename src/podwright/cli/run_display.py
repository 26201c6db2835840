"""What `podwright run` shows: containers' output on standard output, and all else on standard error."""

import asyncio
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.cli.local import paint, span
from podwright.cri.log_format import LogOptions
from podwright.cri.logs import LogError, follow_log, when_ended
from podwright.model.api_types.pod_status import ContainerStatus
from podwright.model.objects import dig
from podwright.model.observed import Attempt, State
from podwright.model.pod import Container, Pod
from podwright.model.protocols import EventType, PodDirectory
from podwright.model.reasons import OutOfResource, Reason
from podwright.model.state import PodState, Stage
from podwright.model.text import printable
from podwright.policy.history import container_statuses

PROGRESS_S = 3
_MAX_LINE_BYTES = 64 * 1024
# The Normal Events that are shown. Status and progress lines tell the rest.
_SHOWN = (Reason.PULLING, Reason.KILLING, Reason.SANDBOX_CHANGED)


def say(text: str, color: str = "dim") -> None:
    with contextlib.suppress(OSError):  # A closed terminal must not keep us from cleaning up.
        line = printable(text)
        print(paint(line, color) if sys.stderr.isatty() else line, file=sys.stderr, flush=True)


class ShownEvents:
    def __init__(self) -> None:
        self._last: dict[tuple[str, str], str] = {}

    def pod(
        self,
        pod: Pod,
        type: EventType,
        reason: Reason | OutOfResource,
        message: str,
        container: Container | None = None,
    ) -> None:
        repeated = self._last.get((pod.name, reason)) == message and type == "Warning"
        self._last[pod.name, reason] = message
        if not repeated and (type == "Warning" or reason in _SHOWN):
            say(f"{pod.name}: {message.strip()}", "yellow" if type == "Warning" else "dim")

    def node(self, type: EventType, reason: Reason, message: str) -> None:
        if type == "Warning":
            say(message, "yellow")


class Display:
    def __init__(self, pods: PodDirectory, group: asyncio.TaskGroup, on_closed_output: Callable[[], None]) -> None:
        self._pods, self._group, self._on_closed_output = pods, group, on_closed_output
        self._told: dict[str, dict[str, str]] = {}  # By UID: the last line about the pod and each container.
        self._followed: dict[str, set[str]] = {}
        self._readers: set[asyncio.Task[None]] = set()
        self._writing = asyncio.Lock()
        pods.subscribe(self._changed)

    async def show_progress(self) -> None:
        """Say what a long step waits for, at ever longer intervals."""
        due: dict[tuple[str, str, float], float] = {}
        while True:
            await asyncio.sleep(1)
            before, due = due, {}
            for state in self._pods.states():
                for wait in self._pods.waits(state.pod.uid):
                    key, waited_s = (state.pod.uid, wait.step, wait.since), clock.now() - wait.since
                    due[key] = before.get(key, PROGRESS_S)
                    if wait.reason == Reason.IN_PROGRESS and waited_s >= due[key]:
                        due[key] = min(waited_s * 2, waited_s + 30)
                        say(f"{state.pod.name}: {wait.message} ({span(waited_s)})")

    async def drain(self) -> None:
        """Wait for the last output of containers that have ended."""
        if self._readers:
            await asyncio.wait(self._readers)

    def _changed(self, state: PodState) -> None:
        pod, status = state.pod, state.status
        told = self._told.setdefault(pod.uid, {})
        lines = {entry["name"]: _exit_line(pod, entry) for entry in container_statuses(status)}
        cut_short = _stopped_while_pending(state)
        lines[""] = f"{pod.name}: stopped before it had started" if cut_short else _pod_line(state)
        for key, line in lines.items():
            if line and told.get(key) != line:
                told[key] = line
                say(line, "red" if status.get("phase") == "Failed" and not (key or cut_short) else "dim")
        followed = self._followed.get(pod.uid, set())
        begun = [each for each in state.observed.attempts if each.log_path and each.state is not State.CREATED]
        self._followed[pod.uid] = {attempt.id for attempt in begun}
        for attempt in reversed(begun):
            if attempt.id not in followed:
                reader = self._group.create_task(self._follow(pod, attempt))
                self._readers.add(reader)
                reader.add_done_callback(self._readers.discard)
        if state.stage is Stage.RELEASED:
            del self._told[pod.uid], self._followed[pod.uid]

    async def _follow(self, pod: Pod, attempt: Attempt) -> None:
        prefix, rest = paint(printable(f"{pod.name}/{attempt.name} | "), "bold").encode(), b""
        with contextlib.suppress(LogError), when_ended(self._pods, pod.uid, attempt.id) as ended:
            async for data in follow_log(Path(attempt.log_path), LogOptions(), ended):
                *lines, rest = (rest + data).split(b"\n")
                if len(rest) > _MAX_LINE_BYTES:
                    lines, rest = [*lines, rest], b""
                await self._write(prefix, lines)
        await self._write(prefix, [rest] if rest else [])

    async def _write(self, prefix: bytes, lines: list[bytes]) -> None:
        if sys.stdout.isatty():  # A container's output does not get to steer the terminal.
            lines = [printable(line.decode(errors="replace").rstrip("\r").expandtabs()).encode() for line in lines]

        def write() -> None:
            sys.stdout.buffer.write(b"".join(prefix + line + b"\n" for line in lines))
            sys.stdout.buffer.flush()

        try:
            async with self._writing:
                await in_thread(write)
        except OSError:
            self._on_closed_output()


def _stopped_while_pending(state: PodState) -> bool:
    """Kubernetes gives a pod that is removed while Pending the phase Failed, though nothing in it has failed."""
    status = state.status
    if state.stage is not Stage.STOPPED or status.get("phase") != "Failed" or status.get("reason"):
        return False
    inits = status.get("initContainerStatuses") or ()
    return not any(entry.get("containerID") for entry in status.get("containerStatuses") or ()) and not any(
        entry.get("containerID") and dig(entry, "state", "terminated", "exitCode") for entry in inits
    )


def _pod_line(state: PodState) -> str:
    status, name = state.status, state.pod.name
    if state.stage is Stage.RELEASED:
        return f"{name}: removed" if status.get("phase") else ""
    if state.stage is Stage.STOPPING or not status:
        return ""
    words = [status["phase"]]
    if status["phase"] == "Running":
        ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status["conditions"])
        words += ["ready" if ready else "not ready", status.get("podIP", "")]
    return f"{name}: " + ", ".join(filter(None, (*words, status.get("reason"), status.get("message"))))


def _exit_line(pod: Pod, entry: ContainerStatus) -> str:
    ended = dig(entry, "state", "terminated")
    if not ended and dig(entry, "state", "waiting"):
        ended = dig(entry, "lastState", "terminated")
    if not ended or not ended.get("containerID"):
        return ""
    count = f", after {entry['restartCount']} restart(s)" if entry["restartCount"] else ""
    return f"{pod.name}/{entry['name']}: exited with code {ended['exitCode']} ({ended['reason']}){count}"
