"""Deciding which runtime the upgraded kubelet talks to. No I/O."""

import re
from dataclasses import dataclass

from podwright.upgrade.findings import Findings
from podwright.upgrade.sockets import CONTAINERD, DOCKER, DOCKER_SHIM, DOCKERSHIM, Listener, Survey, canonical

LAST_WITH_DOCKERSHIM = 23
_FIRST_NEEDING_CRI_V1 = 26


@dataclass(frozen=True)
class Choice:
    endpoint: str = ""  # Empty: the files' silence is left as it is.
    keeps_dockershim: bool = False
    needs_shim: bool = False


def choose_runtime(recorded: str, survey: Survey, minor: int, findings: Findings, *, chosen: bool) -> Choice:
    """`recorded` is the node's endpoint, if it has one; `chosen` says that the operator has just named it."""
    live = _live_runtimes(survey)
    path = canonical(recorded)
    if path in (DOCKERSHIM, DOCKER):
        if DOCKER in live or not live or chosen:
            return _on_docker(survey, minor)
        if len(live) > 1 or not survey.listeners[live[0]].has_pods:
            _report_dead(recorded, live, findings)
            return Choice(keeps_dockershim=True)
        findings.warnings.append(f"The recorded runtime, {recorded}, is dead; {_names(live)} runs the pods.")
    elif recorded:
        if path not in survey.listeners and path not in survey.forbidden:
            _report_dead(recorded, [] if chosen else live, findings)
        elif path in survey.listeners:
            _check_cri(recorded, survey.listeners[path], minor, findings)
        return Choice(recorded)

    if len(live) > 1:
        findings.errors.append(f"Several runtimes answer: {_names(live)}. Name one with --cri-socket.")
    elif live == [DOCKER]:
        return _on_docker(survey, minor)
    elif live:
        _check_cri(live[0], survey.listeners[live[0]], minor, findings)
        return Choice(f"unix://{live[0]}")
    else:
        findings.warnings.append("No runtime is recorded and none answers. Name one with --cri-socket.")
    return Choice(keeps_dockershim=minor <= LAST_WITH_DOCKERSHIM)


def pins_pause_image(listener: Listener | None) -> bool | None:
    """Whether the runtime marks its sandbox image as not to be collected; None if unknown."""
    version = re.match(r"v?([0-9]+)\.([0-9]+)\.([0-9]+)", listener.version) if listener else None
    if listener is None or listener.runtime != "containerd" or version is None:
        return None
    number = tuple(map(int, version.groups()))
    return number >= (1, 7, 3) or (1, 6, 22) <= number < (1, 7, 0)


def _live_runtimes(survey: Survey) -> list[str]:
    """Docker counts once, with its shims and with a containerd that runs no pods of its own."""
    live = {path for path, listener in survey.listeners.items() if not listener.lacks_cri}
    if live & {DOCKER, DOCKERSHIM, DOCKER_SHIM}:
        live = live - {DOCKERSHIM, DOCKER_SHIM} | {DOCKER}
        if CONTAINERD in live and not survey.listeners[CONTAINERD].has_pods:
            live.remove(CONTAINERD)
    return sorted(live)


def _on_docker(survey: Survey, minor: int) -> Choice:
    if minor <= LAST_WITH_DOCKERSHIM:
        return Choice(keeps_dockershim=True)
    return Choice(f"unix://{DOCKER_SHIM}", needs_shim=DOCKER_SHIM not in survey.listeners)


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
