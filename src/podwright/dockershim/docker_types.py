"""The shapes of Docker Engine's objects, for the type checker. At run time each is the dict that its JSON gave.

Only the fields that the shim uses are listed. Docker sends null for an empty list or map.
"""

from typing import TypedDict


class BindOptions(TypedDict, total=False):
    Propagation: str
    ReadOnlyForceRecursive: bool
    ReadOnlyNonRecursive: bool


class Mount(TypedDict, total=False):
    """A mount as it is asked for."""

    Type: str
    Source: str
    Target: str
    ReadOnly: bool
    BindOptions: BindOptions | None


class MountPoint(TypedDict, total=False):
    """A mount as Docker made it."""

    Source: str
    Destination: str
    Mode: str
    RW: bool
    Propagation: str


class PortBinding(TypedDict, total=False):
    HostIp: str
    HostPort: str


class LogConfig(TypedDict, total=False):
    Type: str
    Config: dict[str, str]


class DeviceRequest(TypedDict):
    Driver: str
    DeviceIDs: list[str]


class HostConfig(TypedDict, total=False):
    NetworkMode: str
    IpcMode: str
    PidMode: str
    UTSMode: str
    CgroupnsMode: str
    CgroupParent: str
    Runtime: str
    RestartPolicy: dict[str, str]
    LogConfig: LogConfig
    PortBindings: dict[str, list[PortBinding]] | None
    Sysctls: dict[str, str]
    Mounts: list[Mount] | None
    Binds: list[str]
    Devices: list[dict[str, str]]
    DeviceRequests: list[DeviceRequest]
    CpuShares: int
    CpuPeriod: int
    CpuQuota: int
    CpusetCpus: str
    CpusetMems: str
    Memory: int
    MemorySwap: int
    OomScoreAdj: int
    Privileged: bool
    ReadonlyRootfs: bool
    GroupAdd: list[str]
    CapAdd: list[str]
    CapDrop: list[str]
    SecurityOpt: list[str]
    MaskedPaths: list[str]
    ReadonlyPaths: list[str]


class Config(TypedDict, total=False):
    """The part of a container's or an image's configuration that is read back."""

    Image: str
    Labels: dict[str, str] | None
    User: str
    Tty: bool
    StopSignal: str


class CreateBody(TypedDict, total=False):
    Image: str
    Hostname: str
    Entrypoint: list[str] | None
    Cmd: list[str] | None
    Env: list[str]
    WorkingDir: str
    User: str
    OpenStdin: bool
    StdinOnce: bool
    Tty: bool
    StopSignal: str
    ExposedPorts: dict[str, dict[str, str]]
    Healthcheck: dict[str, list[str]]
    Labels: dict[str, str]
    HostConfig: HostConfig


class ContainerState(TypedDict):
    Status: str
    Pid: int
    ExitCode: int
    Error: str
    OOMKilled: bool
    StartedAt: str
    FinishedAt: str


class Endpoint(TypedDict, total=False):
    IPAddress: str
    GlobalIPv6Address: str


class NetworkSettings(TypedDict, total=False):
    Networks: dict[str, Endpoint] | None


class GraphDriver(TypedDict, total=False):
    Data: dict[str, str] | None


class ContainerDetails(TypedDict, total=False):
    """The answer to an inspection."""

    Id: str
    Name: str
    Created: str
    Image: str
    State: ContainerState
    Config: Config
    HostConfig: HostConfig
    Mounts: list[MountPoint] | None
    NetworkSettings: NetworkSettings
    GraphDriver: GraphDriver | None
    LogPath: str
    ResolvConfPath: str


class ContainerRow(TypedDict):
    """An item of a list of containers."""

    Id: str
    Names: list[str] | None
    Created: int
    Image: str
    ImageID: str
    State: str
    Labels: dict[str, str] | None
    HostConfig: HostConfig


class ExecState(TypedDict):
    Running: bool
    Pid: int
    ExitCode: int | None


class Image(TypedDict, total=False):
    Id: str
    Size: int
    RepoTags: list[str] | None
    RepoDigests: list[str] | None
    Config: Config | None


class PullMessage(TypedDict, total=False):
    id: str
    status: str
    progress: str
    error: str
    errorDetail: dict[str, str] | None


class Runtime(TypedDict, total=False):
    status: dict[str, str] | None


class Containerd(TypedDict, total=False):
    Address: str


class SystemFacts(TypedDict, total=False):
    """The answer to /info, or for `Version` to /version."""

    Version: str
    CgroupDriver: str
    DockerRootDir: str
    Driver: str
    DriverStatus: list[list[str]] | None
    Containerd: Containerd | None
    KernelVersion: str
    SecurityOptions: list[str] | None
    DefaultRuntime: str
    Runtimes: dict[str, Runtime] | None
