"""A pod's last status and its host ports, kept in its directory for the next agent. These calls block.

The runtime does not know readiness, the start time, why a pod was ended, or containers that were removed.
Nor does it say which host ports a sandbox has.
"""

import contextlib
import logging
from pathlib import Path
from typing import Any, cast

import msgspec

from podwright.host.store import Format
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.layout import Layout
from podwright.model.objects import Obj
from podwright.model.observed import Observed
from podwright.policy.history import is_terminal, with_forgotten
from podwright.policy.ledger import HostPort
from podwright.runtime.observe import is_safe_name

log = logging.getLogger(__name__)

FILE_NAME = "podwright-status.json"
PORTS_FILE_NAME = "podwright-ports.json"


class _State(msgspec.Struct, rename="camel"):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    container_id: str = msgspec.field(default="", name="containerID")


class _Container(msgspec.Struct, rename="camel"):
    name: str
    restart_count: int = 0
    image: str = ""
    image_id: str = msgspec.field(default="", name="imageID")
    container_id: str = msgspec.field(default="", name="containerID")
    state: dict[str, _State] = {}
    last_state: dict[str, _State] = {}


class _Status(msgspec.Struct, rename="camel"):
    """The types that readers of a record rely on."""

    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: str = ""
    conditions: list[dict[str, Any]] = []
    container_statuses: list[_Container] = []
    init_container_statuses: list[_Container] = []
    ephemeral_container_statuses: list[_Container] = []


class _StoredStatus(msgspec.Struct):
    status: Obj  # Not PodStatus: msgspec would drop the fields that it does not list.


class _StoredPorts(msgspec.Struct):
    ports: list[HostPort]


def _check_status(stored: _StoredStatus) -> None:
    msgspec.convert(stored.status, _Status)
    with_forgotten(Observed(), cast(PodStatus, stored.status))  # Reads the times.


STATUS_FORMAT = Format(_StoredStatus, directory_mode=None, check=_check_status)
PORTS_FORMAT = Format(_StoredPorts)


def write_record(layout: Layout, uid: str, status: PodStatus, force: bool = False) -> None:
    """Only an outcome is forced to disk: all else can be seen again after a power cut."""
    with contextlib.suppress(FileNotFoundError):  # No directory: nothing of the pod has been set up.
        STATUS_FORMAT.write(
            layout.pod_dir(uid) / FILE_NAME, _StoredStatus(dict(status)), sync=force or is_terminal(status)
        )


def read_records(layout: Layout) -> dict[str, PodStatus]:
    """The status for each pod directory, by UID; empty where there is none to read."""
    return {each.name: _read_status(each / FILE_NAME) for each in layout.pods.glob("*") if is_safe_name(each.name)}


def _read_status(path: Path) -> PodStatus:
    consequence = "the pod's status is rebuilt from the runtime"
    try:
        stored = STATUS_FORMAT.read_or_set_aside(path, consequence)
    except OSError as error:
        log.warning("%s; %s", error, consequence)
        return {}
    return cast(PodStatus, stored.status) if stored else {}


def write_ports(layout: Layout, uid: str, ports: list[HostPort]) -> None:
    """Before the sandbox is made. It does not outlive a power cut, so the file need not."""
    if ports:
        PORTS_FORMAT.write(layout.pod_dir(uid) / PORTS_FILE_NAME, _StoredPorts(ports), sync=False)


def read_ports(layout: Layout, uid: str) -> list[HostPort]:
    """Empty if the pod has none, if another kubelet made it, or if the file is damaged."""
    stored = PORTS_FORMAT.read_or_warn(
        layout.pod_dir(uid) / PORTS_FILE_NAME, "the runtime's word on its ports stands in"
    )
    return stored.ports if stored else []
