"""The shapes of CNI's objects, for the type checker. At run time each is the dict that its JSON gave.

Only the fields that the shim uses are listed. A plugin's configuration has others, which are passed on to it.
"""

from typing import TypedDict


class PortMapping(TypedDict):
    hostPort: int
    containerPort: int
    protocol: str
    hostIP: str


class PluginConfig(TypedDict, total=False):
    type: str
    capabilities: dict[str, bool]


class NetworkConfig(TypedDict, total=False):
    """A configuration list."""

    name: str
    cniVersion: str
    cniVersions: list[str]
    disableCheck: bool | str
    disableGC: bool | str
    plugins: list[PluginConfig]


class Interface(TypedDict, total=False):
    name: str


class Address(TypedDict, total=False):
    interface: int
    address: str


class Result(TypedDict, total=False):
    interfaces: list[Interface]
    ips: list[Address]
    ip4: dict[str, str]
    ip6: dict[str, str]
