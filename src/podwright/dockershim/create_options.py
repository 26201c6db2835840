"""The bodies of Docker's create and update calls, made from CRI's configurations."""

import json
import os
import re
import time

import msgspec

from podwright.dockershim import naming, ports, security
from podwright.dockershim.docker_types import BindOptions, CreateBody, HostConfig, LogConfig, Mount
from podwright.dockershim.naming import Entry
from podwright.dockershim.security import invalid, unsupported
from podwright.model import labels as keys
from podwright.wire import cri_pb2 as pb

API_WITH_RECURSIVE_MOUNTS = API_WITH_CDI = (1, 44)

# Docker's own log is only a buffer for the copy in the CRI format: it must cover a restart of the shim.
_LOG_BUFFER = LogConfig(Type="json-file", Config={"max-size": "10m", "max-file": "3", "compress": "false"})
_CGROUP_FILE = re.compile(r"(cpu|cpuset|memory|io|pids|hugetlb|rdma|misc)(\.\w+)+")
_NO_HEALTHCHECK = {"Test": ["NONE"]}
_PROPAGATION = {pb.PROPAGATION_HOST_TO_CONTAINER: "rslave", pb.PROPAGATION_BIDIRECTIONAL: "rshared"}


def checked_name(name: str, pod: pb.PodSandboxMetadata, attempt: int) -> str:
    """The parts are read back from the name, so none may hold the separator."""
    parts = {"name": name, "pod name": pod.name, "namespace": pod.namespace, "pod UID": pod.uid}
    for what, part in parts.items():
        if not re.fullmatch(r"[A-Za-z0-9.-]+", part):
            raise invalid(f"the {what} {part[:64]!r} in the metadata must be letters, digits, '.' and '-'")
    if attempt >= 10**9:
        raise invalid(f"the attempt {attempt} in the metadata has more than 9 digits")
    return naming.docker_name(name, pod, attempt)


def cgroup_parent(path: str, driver: str) -> str:
    """With the systemd driver, Docker takes only the slice's own name."""
    return os.path.basename(path) if driver == "systemd" else path


def sandbox_body(request: pb.RunPodSandboxRequest, image: str, driver: str, network_mode: str) -> CreateBody:
    """Reads the seccomp profile, so it may block."""
    config, handler = request.config, request.runtime_handler
    context = config.linux.security_context
    namespaces = context.namespace_options
    on_host = namespaces.network == pb.NODE
    bindings = {} if on_host else ports.to_bindings(ports.from_cri(config.port_mappings))
    host: HostConfig = security.shared_options(context) | {
        "NetworkMode": "host" if on_host else network_mode,
        "IpcMode": "host" if namespaces.ipc == pb.NODE else "shareable",
        "PidMode": "host" if namespaces.pid == pb.NODE else "",
        "PortBindings": bindings,  # Without a network Docker opens none, but remembers them for teardown.
        "Sysctls": dict(config.linux.sysctls),
        "CgroupParent": cgroup_parent(config.linux.cgroup_parent, driver),
        "CpuShares": 2,
        "OomScoreAdj": -998,
        "Runtime": "" if handler == "docker" else handler,
        "LogConfig": {"Type": "none"},
    }
    host["SecurityOpt"] += ["no-new-privileges", *security.profiles(context)]
    return {
        "Image": image,
        "Hostname": "" if on_host else config.hostname,
        "User": security.user_of(context),
        "ExposedPorts": {port: {} for port in bindings},
        "Healthcheck": _NO_HEALTHCHECK,
        "Labels": naming.docker_labels(config.labels, config.annotations)
        | {
            naming.TYPE: naming.SANDBOX,
            keys.CONTAINER_NAME: naming.INFRA,
            naming.HANDLER: handler,
            naming.CREATED_NS: str(time.time_ns()),
        },
        "HostConfig": host,
    }


def container_body(
    request: pb.CreateContainerRequest, sandbox: Entry, api: tuple[int, ...], *, selinux: bool = True
) -> CreateBody:
    """Makes missing mount sources and reads profiles, so it may block."""
    config, directory = request.config, request.sandbox_config.log_directory
    context, joined = config.linux.security_context, f"container:{sandbox.id}"
    namespaces, inherited = context.namespace_options, sandbox.details["HostConfig"]
    if config.CDI_devices and api < API_WITH_CDI:
        raise unsupported("CDI devices before version 25")
    pid_modes = {pb.POD: joined, pb.NODE: "host", pb.TARGET: f"container:{namespaces.target_id}"}
    host: HostConfig = {
        **security.container_options(context),
        **resource_fields(config.linux.resources),
        **_mounts(config, api, selinux),
        "OomScoreAdj": config.linux.resources.oom_score_adj,
        "NetworkMode": joined,
        "IpcMode": "host" if inherited["IpcMode"] == "host" else joined,
        "PidMode": pid_modes.get(namespaces.pid, ""),
        "UTSMode": "host" if sandbox.network_mode == "host" else "",
        "CgroupParent": inherited["CgroupParent"],
        "Runtime": inherited["Runtime"],
        "RestartPolicy": {"Name": "no"},
        "LogConfig": _LOG_BUFFER,
        "Devices": [
            {
                "PathOnHost": device.host_path,
                "PathInContainer": device.container_path,
                "CgroupPermissions": device.permissions,
            }
            for device in config.devices
        ],
        "DeviceRequests": [{"Driver": "cdi", "DeviceIDs": [device.name]} for device in config.CDI_devices],
    }
    if context.privileged:
        host["CgroupnsMode"] = "host"
    return {
        "Image": config.image.image,
        "Entrypoint": list(config.command) or None,
        "Cmd": list(config.args) or None,
        "Env": [_variable(each) for each in config.envs],
        "WorkingDir": config.working_dir,
        "User": security.user_of(context),
        "OpenStdin": config.stdin,
        "StdinOnce": config.stdin_once,
        "Tty": config.tty,
        "StopSignal": _signal_name(config.stop_signal),
        "Healthcheck": _NO_HEALTHCHECK,
        "Labels": naming.docker_labels(config.labels, config.annotations)
        | {
            naming.TYPE: naming.CONTAINER,
            naming.SANDBOX_ID: sandbox.id,
            naming.LOG_PATH: os.path.join(directory, config.log_path) if directory and config.log_path else "",
            naming.CGROUP_FILES: json.dumps(cgroup_files(config.linux.resources)),
            naming.CREATED_NS: str(time.time_ns()),
        },
        "HostConfig": host,
    }


def resource_fields(resources: pb.LinuxContainerResources) -> HostConfig:
    """A zero leaves the field as it is. Docker's default would add as much swap as memory."""
    return {
        "CpuShares": resources.cpu_shares,
        "CpuPeriod": resources.cpu_period,
        "CpuQuota": resources.cpu_quota,
        "CpusetCpus": resources.cpuset_cpus,
        "CpusetMems": resources.cpuset_mems,
        "Memory": resources.memory_limit_in_bytes,
        "MemorySwap": resources.memory_swap_limit_in_bytes or resources.memory_limit_in_bytes,
    }


def cgroup_files(resources: pb.LinuxContainerResources) -> dict[str, str]:
    """The limits that Docker has no field for, by their file names under cgroup v2."""
    files = {f"hugetlb.{each.page_size}.max": str(each.limit) for each in resources.hugepage_limits}
    files.update(resources.unified)
    for name in files:
        if not _CGROUP_FILE.fullmatch(name):
            raise invalid(f"{name[:64]!r} is not a cgroup controller's file")
    return files


def recorded_cgroup_files(entry: Entry) -> dict[str, str]:
    """Checked again: on a container that another shim made, the label can only have come from its image."""
    try:
        files = msgspec.json.decode(entry.raw_labels.get(naming.CGROUP_FILES, "{}"), type=dict[str, str])
    except msgspec.DecodeError:
        return {}
    return {name: value for name, value in files.items() if _CGROUP_FILE.fullmatch(name)}


def _variable(pair: pb.KeyValue) -> str:
    try:
        return f"{pair.key}={pair.value.decode()}"
    except UnicodeDecodeError:
        raise unsupported(f"a value that is not UTF-8 in the variable {pair.key}") from None


def _signal_name(signal: pb.Signal) -> str:
    return pb.Signal.Name(signal).replace("PLUS", "+").replace("MINUS", "-") if signal else ""


def _mounts(config: pb.ContainerConfig, api: tuple[int, ...], selinux: bool) -> HostConfig:
    mounts: list[Mount] = []
    binds = []
    for mount in {each.container_path: each for each in config.mounts}.values():
        _check_mount(mount, api)
        if not os.path.lexists(mount.host_path):
            os.makedirs(mount.host_path, 0o755, exist_ok=True)
        propagation = _PROPAGATION.get(mount.propagation, "")
        if selinux and mount.selinux_relabel:  # Only the older, textual form can ask for a new label.
            if ":" in mount.host_path + mount.container_path:
                raise unsupported(f"SELinux relabelling of a path with a colon ({mount.container_path})")
            if mount.recursive_read_only:
                raise unsupported(f"SELinux relabelling of a recursive read-only mount ({mount.container_path})")
            flags = ",".join(filter(None, ("ro" if mount.readonly else "rw", "Z", propagation)))
            binds.append(f"{mount.host_path}:{mount.container_path}:{flags}")
            continue
        options: BindOptions = {"Propagation": propagation}
        if mount.readonly and api >= API_WITH_RECURSIVE_MOUNTS:
            options["ReadOnlyForceRecursive" if mount.recursive_read_only else "ReadOnlyNonRecursive"] = True
        mounts.append(
            {
                "Type": "bind",
                "Source": mount.host_path,
                "Target": mount.container_path,
                "ReadOnly": mount.readonly,
                "BindOptions": options,
            }
        )
    return {"Mounts": mounts, "Binds": binds}


def _check_mount(mount: pb.Mount, api: tuple[int, ...]) -> None:
    where = f"({mount.container_path})"
    if mount.image.image:
        raise unsupported(f"an image volume {where}")
    if mount.uidMappings or mount.gidMappings:
        raise unsupported(f"an ID-mapped mount {where}")
    if not os.path.isabs(mount.host_path):
        raise invalid(f"the source of a mount {where} is not an absolute path")
    if mount.recursive_read_only:
        if not mount.readonly or mount.propagation != pb.PROPAGATION_PRIVATE:
            raise invalid(f"a recursive read-only mount {where} must be read-only and without propagation")
        if api < API_WITH_RECURSIVE_MOUNTS:
            raise unsupported(f"a recursive read-only mount before version 25 {where}")
