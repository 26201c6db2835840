"""The Kubernetes version that podwright reports, and whether the control plane and kubeadm accept it.

Versions are minor numbers. The reported one changes no behaviour: it only tells others what they may expect.
"""

import re

from podwright import __version__
from podwright.config.version import DEFAULT_MINOR, FOLLOWED_MINOR, SERVER_MINORS
from podwright.model.objects import Obj

MOST_SKEW = 3  # A kubelet may be this far behind the API server and kubeadm, and never ahead.
SERVER_RANGE = f"1.{SERVER_MINORS[0]} to 1.{SERVER_MINORS[-1]}"

_VERSION = re.compile(r"v?1\.([0-9]{1,3})(?:\.([0-9]+)(-[0-9A-Za-z.-]+)?)?")


def version_text(minor: int = DEFAULT_MINOR, pre_release: str = "") -> str:
    # kubeadm parses this as a semantic version, so our own name can only be build metadata.
    return f"v1.{minor}.0{pre_release}+podwright.{__version__}"


def minor_in(text: str) -> int | None:
    match = _VERSION.match(text)
    return int(match[1]) if match else None


def server_minor(server: Obj) -> int | None:
    """The version as which an API server acts, from its answer to /version."""
    own, emulated = minor_in(server.get("gitVersion", "")), server.get("emulationMinor", "")
    return min(own, int(emulated)) if own and emulated.isdecimal() else own


def node_minor(server: int | None, chosen: int | None) -> int:
    """The operator's choice or else the version that we follow, but the API server's where that is older."""
    return min(chosen or FOLLOWED_MINOR, server) if server else chosen or DEFAULT_MINOR


def node_version(server: Obj, chosen: int | None) -> str:
    """For the Node, the metrics and probes. `server` is empty while no API server has answered."""
    minor, match = node_minor(server_minor(server), chosen), _VERSION.match(server.get("gitVersion", ""))
    is_first_of_minor = match and (int(match[1]), match[2]) == (minor, "0")  # v1.34.0-rc.1 comes before v1.34.0.
    return version_text(minor, match[3] or "" if match and is_first_of_minor else "")


def minor_for_kubeadm(kubeadm: int | None, settled: int | None) -> int:
    """For `kubelet --version`. `settled` is what the operator or the API server has decided, if either has.

    Until then an old version suits most: kubeadm can set up a control plane that is older than itself, and it
    refuses cgroup v1 to a kubelet of 1.35 or later.
    """
    if kubeadm is None:
        return settled or DEFAULT_MINOR
    return min(kubeadm, settled or min(max(DEFAULT_MINOR, kubeadm - MOST_SKEW), FOLLOWED_MINOR))


def server_problem(server: int, chosen: int | None) -> str:
    """Why podwright should not be a node of this API server, with the remedy. Empty if it can."""
    if server not in SERVER_MINORS:
        remedy = "Upgrade the control plane." if server < SERVER_MINORS[0] else "Upgrade podwright."
        return f"This podwright works with API servers from {SERVER_RANGE}, and this one is 1.{server}. {remedy}"
    if chosen and chosen < server - MOST_SKEW:
        return (
            f"--reported-version=1.{chosen} is too old for the 1.{server} API server. "
            f"Remove it, or give 1.{server - MOST_SKEW} or later."
        )
    return ""
