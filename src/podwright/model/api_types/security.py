"""The security contexts of pods and containers."""

from typing import TypedDict


class Capabilities(TypedDict, total=False):
    add: list[str]
    drop: list[str]


class SELinuxOptions(TypedDict, total=False):
    user: str
    role: str
    type: str
    level: str


class SecurityProfile(TypedDict, total=False):
    """For seccomp or AppArmor."""

    type: str
    localhostProfile: str


class Sysctl(TypedDict, total=False):
    name: str
    value: str


class SharedSecurityContext(TypedDict, total=False):
    """What both a pod and a container can set."""

    runAsUser: int
    runAsGroup: int
    runAsNonRoot: bool
    seLinuxOptions: SELinuxOptions
    seccompProfile: SecurityProfile
    appArmorProfile: SecurityProfile


class SecurityContext(SharedSecurityContext, total=False):
    capabilities: Capabilities
    privileged: bool
    readOnlyRootFilesystem: bool
    allowPrivilegeEscalation: bool
    procMount: str


class PodSecurityContext(SharedSecurityContext, total=False):
    supplementalGroups: list[int]
    supplementalGroupsPolicy: str
    fsGroup: int
    fsGroupChangePolicy: str
    sysctls: list[Sysctl]
    seLinuxChangePolicy: str
