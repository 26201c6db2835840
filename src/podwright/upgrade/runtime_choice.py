"""Deciding which runtime the upgraded kubelet talks to. No I/O."""

import re
from dataclasses import dataclass

from podwright.upgrade.findings import Findings
from podwright.upgrade.sockets import CONTAINERD, DOCKER, DOCKER_SHIM, DOCKERSHIM, DialledSockets, Listener, canonical

LAST_WITH_DOCKERSHIM = 23
_FIRST_NEEDING_CRI_V1 = 26


@dataclass(frozen=True)
class RuntimeChoice:
    endpoint: str = ""  # Empty if the files name none and none is to be written.
    keeps_dockershim: bool = False
    needs_shim: bool = False


def choose_runtime(
    recorded: str, sockets: DialledSockets, minor: int, findings: Findings, *, chosen: bool
) -> RuntimeChoice:
    """`recorded` is the node's endpoint, if it has one; `chosen` says that the operator has just named it."""
    live = _live_runtimes(sockets)
    path = canonical(recorded)
    if path in (DOCKERSHIM, DOCKER):
        if DOCKER in live or not live or chosen:
            return _on_docker(sockets, minor)
        if len(live) > 1 or not sockets.listeners[live[0]].has_pods:
            _report_dead(recorded, live, findings)
            return RuntimeChoice(keeps_dockershim=True)
        findings.warnings.append(f"The recorded runtime, {recorded}, is dead; {_names(live)} runs the pods.")
    elif recorded:
        if path not in sockets.listeners and path not in sockets.forbidden:
            _report_dead(recorded, [] if chosen else live, findings)
        elif path in sockets.listeners:
            _check_cri(recorded, sockets.listeners[path], minor, findings)
        return RuntimeChoice(recorded)

    if len(live) > 1:
        findings.errors.append(f"Several runtimes answer: {_names(live)}. Name one with --cri-socket.")
    elif live == [DOCKER]:
        return _on_docker(sockets, minor)
    elif live:
        _check_cri(live[0], sockets.listeners[live[0]], minor, findings)
        return RuntimeChoice(f"unix://{live[0]}")
    else:
        findings.warnings.append("No runtime is recorded and none answers. Name one with --cri-socket.")
    return RuntimeChoice(keeps_dockershim=minor <= LAST_WITH_DOCKERSHIM)


def pins_pause_image(listener: Listener | None) -> bool | None:
    """Whether the runtime marks its sandbox image as not to be collected; None if unknown."""
    version = re.match(r"v?([0-9]+)\.([0-9]+)\.([0-9]+)", listener.version) if listener else None
    if listener is None or listener.runtime != "containerd" or version is None:
        return None
    number = tuple(map(int, version.groups()))
    return number >= (1, 7, 3) or (1, 6, 22) <= number < (1, 7, 0)


def _live_runtimes(sockets: DialledSockets) -> list[str]:
    """Docker counts once, with its shims and with a containerd that runs no pods of its own."""
    live = {path for path, listener in sockets.listeners.items() if not listener.lacks_cri}
    if live & {DOCKER, DOCKERSHIM, DOCKER_SHIM}:
        live = live - {DOCKERSHIM, DOCKER_SHIM} | {DOCKER}
        if CONTAINERD in live and not sockets.listeners[CONTAINERD].has_pods:
            live.remove(CONTAINERD)
    return sorted(live)


def _on_docker(sockets: DialledSockets, minor: int) -> RuntimeChoice:
    if minor <= LAST_WITH_DOCKERSHIM:
        return RuntimeChoice(keeps_dockershim=True)
    return RuntimeChoice(f"unix://{DOCKER_SHIM}", needs_shim=DOCKER_SHIM not in sockets.listeners)


def _report_dead(recorded: str, live: list[str], findings: Findings) -> None:
    # A runtime that is only stopped still holds the node's pods, so no other is taken unasked.
    if canonical(recorded) == DOCKER_SHIM:
        live = [path for path in live if path != DOCKER]
    if live:
        findings.errors.append(
            f"The recorded runtime, {recorded}, is dead. Alive: {_names(live)}. "
            "Start the recorded one, or name the right one with --cri-socket."
        )
    else:
        findings.unchecked.append(f"The runtime: nothing answers at {recorded}.")


def _check_cri(endpoint: str, listener: Listener, minor: int, findings: Findings) -> None:
    if listener.lacks_cri:
        findings.errors.append(f"{endpoint} does not serve CRI. Take cri out of containerd's disabled_plugins.")
    elif listener.lacks_cri_v1 and minor >= _FIRST_NEEDING_CRI_V1:
        findings.errors.append(f"{endpoint} lacks CRI v1, which 1.{minor} needs. Upgrade the runtime first.")


def _names(paths: list[str]) -> str:
    return " and ".join(f"unix://{path}" for path in paths)
