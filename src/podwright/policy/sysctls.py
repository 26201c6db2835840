"""The sysctls of a pod's sandbox."""

from collections.abc import Mapping

from podwright.model.pod import Pod
from podwright.model.sysctls import dotted, namespace_of


def sandbox_sysctls(pod: Pod, defaults: Mapping[str, str]) -> dict[str, str]:
    """The node's defaults for the namespaces that the pod has to itself, overridden by the pod's own."""
    spec = pod.spec
    own = {
        "net": not pod.host_network,
        "uts": not pod.host_network,
        "ipc": not spec.get("hostIPC"),
        "user": spec.get("hostUsers") is False,
    }
    applying = {dotted(name): value for name, value in defaults.items() if own.get(namespace_of(name))}
    return applying | {dotted(each["name"]): each["value"] for each in pod.security_context.get("sysctls") or ()}
