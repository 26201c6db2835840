"""Before an install: the node's pods that podwright would keep running, but could not start again as they are."""

from collections.abc import Iterator
from typing import cast

from podwright.config.settings import Settings
from podwright.manifests.problems import format_path
from podwright.manifests.support import find_unsupported
from podwright.model.api_types.pods import RawPod
from podwright.model.errors import PodwrightError
from podwright.model.pod import TERMINAL_PHASES, Pod
from podwright.policy.placement import forbidden
from podwright.upgrade.cluster import node_client
from podwright.upgrade.findings import Findings
from podwright.upgrade.root import NodeRoot

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


async def check_api_pods(root: NodeRoot, settings: Settings, findings: Findings) -> None:
    """Static pods are judged by their manifests, and not by their mirrors."""
    from podwright.kube.api import path_of, selecting

    if settings.kubeconfig is None:
        return
    if not root.is_live:
        findings.unchecked.append("The cluster's pods on this node: a copy does not contact its cluster.")
        return
    try:
        async with node_client(settings.kubeconfig) as api:
            listed = await api.request("GET", path_of("Pod"), params=selecting("spec.nodeName", settings.node_name))
    except PodwrightError as error:
        findings.unchecked.append(f"The cluster's pods on this node: {error}")
        return
    for pod in (Pod(cast(RawPod, raw)) for raw in listed.get("items") or ()):
        if pod.api_status.get("phase") not in TERMINAL_PHASES and _MIRROR_ANNOTATION not in pod.annotations:
            findings.warnings += obstacles(pod, settings)


def obstacles(pod: Pod, settings: Settings) -> Iterator[str]:
    if rejection := forbidden(pod, settings.allowed_unsafe_sysctls):
        yield f"Pod {pod} could not start again: {rejection.message}"
        return
    for path, message, remedy in find_unsupported(pod.raw):
        is_kind_of_volume = path[:2] == ("spec", "volumes") and len(path) == 4
        outcome = "could not start again" if is_kind_of_volume else "would start again without a part"
        yield f"Pod {pod} {outcome}: {format_path(path)} {message}; {remedy}."
