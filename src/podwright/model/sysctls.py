"""The names of sysctls."""

import re

_NAMESPACES = {
    "ipc": r"kernel\.(shm.*|msg.*|sem)|fs\.mqueue\..+",
    "net": r"net\..+",
    "user": r"user\..+",
    "uts": r"kernel\.domainname",
}


def dotted(sysctl: str) -> str:
    """A name written with slashes, such as net/ipv4/conf/eth0.1/rp_filter, in the form with dots."""
    if "/" in sysctl.partition(".")[0]:
        return sysctl.translate(str.maketrans("./", "/."))
    return sysctl


def namespace_of(sysctl: str) -> str:
    """The kind of namespace that has a value of its own for this sysctl. Empty for one of the whole machine."""
    return next((kind for kind, names in _NAMESPACES.items() if re.fullmatch(names, dotted(sysctl))), "")
