"""A pod's last status and its host ports, kept in its directory for the next agent. These calls block.

The runtime does not know readiness, the start time, why a pod was ended, or containers that were removed.
Nor does it say which host ports a sandbox has.
"""

import contextlib
import json
import logging
from typing import Any

import msgspec

from podwright.host.files import BadStateError, read_state, set_aside, write_atomic, write_state
from podwright.model.layout import Layout
from podwright.model.objects import Obj
from podwright.model.observed import Observed
from podwright.policy.history import is_terminal, with_forgotten
from podwright.policy.ledger import HostPort
from podwright.runtime.observe import is_safe_name

log = logging.getLogger(__name__)

VERSION = 1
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


def write_record(layout: Layout, uid: str, status: Obj, force: bool = False) -> None:
    """Only an outcome is forced to disk: all else can be seen again after a power cut."""
    content = json.dumps({"version": VERSION, "status": status}).encode()
    with contextlib.suppress(FileNotFoundError):  # No directory: nothing of the pod has been set up.
        write_atomic(layout.pod_dir(uid) / FILE_NAME, content, sync=force or is_terminal(status))


def read_records(layout: Layout) -> dict[str, Obj]:
    """The status for each pod directory, by UID; empty where there is none to read."""
    records: dict[str, Obj] = {}
    for directory in layout.pods.glob("*"):
        if is_safe_name(directory.name):
            path = directory / FILE_NAME
            records[directory.name] = {}
            try:
                status = (read_state(path, VERSION) or {"status": {}})["status"]
                msgspec.convert(status, _Status)
                with_forgotten(Observed(), status)  # Reads the times.
                records[directory.name] = status
            except (BadStateError, OSError, LookupError, TypeError, AttributeError, ValueError) as error:
                log.warning("%s cannot be used, so the pod's status is rebuilt from the runtime: %r", path, error)
                with contextlib.suppress(OSError):
                    set_aside(path)
    return records


def write_ports(layout: Layout, uid: str, ports: list[HostPort]) -> None:
    """Before the sandbox is made. It does not outlive a power cut, so the file need not."""
    if ports:
        write_state(layout.pod_dir(uid) / PORTS_FILE_NAME, VERSION, {"ports": ports}, sync=False)


def read_ports(layout: Layout, uid: str) -> list[HostPort]:
    """Empty if the pod has none, if another kubelet made it, or if the file is damaged."""
    with contextlib.suppress(BadStateError, OSError, LookupError, TypeError, ValueError):
        stored = read_state(layout.pod_dir(uid) / PORTS_FILE_NAME, VERSION) or {}
        return msgspec.convert(stored["ports"], list[HostPort])
    return []
