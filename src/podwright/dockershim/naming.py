"""Which Docker containers are Kubernetes', and what their names and labels say. These are cri-dockerd's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from podwright.dockershim.docker_types import ContainerDetails, ContainerRow
from podwright.model import labels as keys
from podwright.model.times import parse_time
from podwright.wire import cri_pb2 as pb

TYPE = "io.kubernetes.docker.type"
SANDBOX, CONTAINER = "podsandbox", "container"
LOG_PATH = "io.kubernetes.container.logpath"
SANDBOX_ID = "io.kubernetes.sandbox.id"
INFRA = "POD"

# Our own additions.
CREATED_NS = "io.podwright.created"  # Docker's lists give whole seconds, too coarse to order attempts.
HANDLER = "io.podwright.runtime-handler"
CGROUP_FILES = "io.podwright.cgroup-files"  # Limits that Docker has no field for.

_INTERNAL = {TYPE, LOG_PATH, SANDBOX_ID, CREATED_NS, HANDLER, CGROUP_FILES}
_ANNOTATION = "annotation."
_ESCAPE = "io.podwright.label."
_LEGACY_ANNOTATIONS = {
    keys.HASH,
    keys.RESTART_COUNT,
    keys.MESSAGE_PATH,
    keys.MESSAGE_POLICY,
    keys.PRE_STOP,
    keys.PORTS,
    keys.TERMINATION_GRACE,
    keys.DELETION_GRACE,
}
_NAME = re.compile(r"/k8s_([^_]+)_([^_]*)_([^_]*)_([^_]*)_(\d{1,9})(?:_[^_]+)?")
_LEGACY_NAME = re.compile(r"/k8s_([^_.]+)(?:\.[0-9a-f]+)?_([^_]+)_([^_]+)_([^_]+)_[0-9a-f]+")


def docker_name(name: str, pod: pb.PodSandboxMetadata, attempt: int) -> str:
    return f"k8s_{name}_{pod.name}_{pod.namespace}_{pod.uid}_{attempt}"


def docker_labels(labels: Mapping[str, str], annotations: Mapping[str, str]) -> dict[str, str]:
    """A pod's own labels cannot stand in for ours, or for annotations."""
    found = {_ANNOTATION + key: value for key, value in annotations.items()}
    for key, value in labels.items():
        is_reserved = key in _INTERNAL or key.startswith((_ANNOTATION, _ESCAPE))
        found[_ESCAPE + key if is_reserved else key] = value
    return found


def to_ns(text: str) -> int:
    """Unix nanoseconds of one of Docker's timestamps; 0 for its "never", which is the year 1."""
    fraction = re.search(r"\.(\d+)", text)
    seconds = int(parse_time(text.replace(fraction[0], "") if fraction else text))
    nanoseconds = int(fraction[1][:9].ljust(9, "0")) if fraction else 0
    return seconds * 10**9 + nanoseconds if seconds > 0 else 0


@dataclass(kw_only=True)
class Entry:
    """One sandbox or container. `details` is Docker's inspection, and empty if the entry came from a list."""

    id: str
    name: str
    pod: pb.PodSandboxMetadata  # For a container, `attempt` is the container's and not the sandbox's.
    raw_labels: Mapping[str, str]
    created_ns: int = 0
    state: str = "exited"  # In Docker's terms, such as "created" or "paused".
    is_sandbox: bool = True
    legacy: bool = False  # Made by a kubelet from before CRI.
    gone: bool = False  # Docker no longer has it; only our record does.
    sandbox_id: str = ""
    network_mode: str = ""
    image: str = ""
    image_id: str = ""
    details: ContainerDetails = field(default_factory=ContainerDetails)

    @property
    def running(self) -> bool:
        return self.state in ("running", "paused", "restarting")

    @property
    def pid(self) -> int:
        return self.details["State"]["Pid"] if self.running else 0

    @property
    def labels(self) -> dict[str, str]:
        hidden = _INTERNAL | _LEGACY_ANNOTATIONS if self.legacy else _INTERNAL
        found = {
            key.removeprefix(_ESCAPE): value
            for key, value in self.raw_labels.items()
            if key not in hidden and not key.startswith(_ANNOTATION)
        }
        if self.is_sandbox and found.get(keys.CONTAINER_NAME) == INFRA:
            del found[keys.CONTAINER_NAME]
        return found

    @property
    def annotations(self) -> dict[str, str]:
        if self.legacy:
            return {key: value for key, value in self.raw_labels.items() if key in _LEGACY_ANNOTATIONS}
        return {k.removeprefix(_ANNOTATION): v for k, v in self.raw_labels.items() if k.startswith(_ANNOTATION)}

    def matches(self, id_prefix: str, labels: Mapping[str, str]) -> bool:
        return self.id.startswith(id_prefix) and (not labels or dict(labels).items() <= self.labels.items())


def recognise(docker_id: str, name: str, labels: Mapping[str, str], network_mode: str = "") -> Entry | None:
    """None unless both the name and the labels are what a kubelet gives."""
    legacy = TYPE not in labels
    found = (_LEGACY_NAME if legacy else _NAME).fullmatch(name)
    if not found or (legacy and labels.get(keys.POD_UID) != found[4]):
        return None
    attempt = labels.get(keys.RESTART_COUNT, "") if legacy else found[5]
    is_sandbox = found[1] == INFRA if legacy else labels[TYPE] == SANDBOX
    joined = network_mode.partition("container:")[2]
    return Entry(
        id=docker_id,
        name=found[1],
        pod=pb.PodSandboxMetadata(name=found[2], namespace=found[3], uid=found[4], attempt=_number(attempt, 9)),
        raw_labels=labels,
        created_ns=_number(labels.get(CREATED_NS, ""), 19),
        is_sandbox=is_sandbox,
        legacy=legacy,
        sandbox_id=docker_id if is_sandbox else labels.get(SANDBOX_ID, joined),
        network_mode=network_mode,
    )


def _number(text: str, max_digits: int) -> int:
    return int(text) if text.isdecimal() and len(text) <= max_digits else 0


def from_row(row: ContainerRow) -> Entry | None:
    name = next((name for name in row["Names"] or () if name.count("/") == 1), "")
    if entry := recognise(row["Id"], name, row["Labels"] or {}, row["HostConfig"].get("NetworkMode", "")):
        entry.created_ns = entry.created_ns or row["Created"] * 10**9
        entry.state, entry.image, entry.image_id = row["State"], row["Image"], row["ImageID"]
    return entry


def from_details(details: ContainerDetails) -> Entry | None:
    config, state = details["Config"], details["State"]
    mode = details["HostConfig"]["NetworkMode"]
    if entry := recognise(details["Id"], details["Name"], config["Labels"] or {}, mode):
        entry.created_ns = entry.created_ns or to_ns(details["Created"])
        # Docker leaves a container that could not start as "created", ready for another try.
        entry.state = "exited" if state["Status"] == "created" and state["ExitCode"] else state["Status"]
        entry.image, entry.image_id, entry.details = config["Image"], details["Image"], details
    return entry
