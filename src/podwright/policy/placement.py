"""Whether a pod belongs on this node at all, whatever room there is."""

from collections.abc import Mapping, Sequence

from podwright.model.api_types.nodes import Taint
from podwright.model.api_types.scheduling import (
    LabelSelector,
    NodeSelector,
    NodeSelectorRequirement,
    NodeSelectorTerm,
    Toleration,
)
from podwright.model.node import NodeFacts
from podwright.model.objects import dig
from podwright.model.pod import Pod, Qos
from podwright.model.reasons import Reason
from podwright.model.state import Rejection
from podwright.model.sysctls import dotted

APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_SAFE_SYSCTLS = (
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.{name}" for name in ("ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start")),
    *(f"net.ipv4.tcp_{name}" for name in ("syncookies", "fin_timeout", "rmem", "wmem")),
    *(f"net.ipv4.tcp_{name}" for name in ("notsent_lowat", "slow_start_after_idle")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
    "net.ipv4.ping_group_range",
)
_MEMORY_TAINT: Taint = {"key": "node.kubernetes.io/memory-pressure", "effect": "NoSchedule"}


def fits_labels(pod: Pod, facts: NodeFacts) -> bool:
    """Whether the node meets the pod's nodeSelector and its required node affinity."""
    required = dig(pod.spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    selected = (pod.spec.get("nodeSelector") or {}).items() <= facts.labels.items()
    return selected and (not required or selects_node(required, facts))


def misplaced(pod: Pod, facts: NodeFacts) -> Rejection | None:
    """Check the operating system, selectors, affinity, taints and what the runtime can enforce."""
    if dig(pod.spec, "os", "name") not in (None, "linux"):
        return Rejection(Reason.POD_OS_NOT_SUPPORTED, "Failed to admit pod as the OS field doesn't match node OS")
    if pod.labels.get("kubernetes.io/os", "linux") != "linux":
        message = "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label"
        return Rejection(Reason.POD_OS_SELECTOR_NODE_LABEL_DOES_NOT_MATCH, message)
    if not fits_labels(pod, facts):
        message = "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
        return Rejection(Reason.NODE_AFFINITY, message)
    expelling = (taint for taint in facts.taints if taint.get("effect") == "NoExecute")
    if not pod.static and not all(_tolerates(pod, taint) for taint in expelling):
        message = "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate"
        return Rejection(Reason.TAINT_TOLERATION, message)
    strict = pod.security_context.get("supplementalGroupsPolicy") == "Strict"
    if strict and not facts.runtime_status.features.supplemental_groups_policy:  # It would add the image's groups.
        message = "SupplementalGroupsPolicy=Strict is not supported in this node"
        return Rejection(Reason.SUPPLEMENTAL_GROUPS_POLICY_NOT_SUPPORTED, message)
    mounts = (mount for each in pod.all_containers for mount in each.raw.get("volumeMounts") or ())
    if any(mount.get("bindMountOptions") for mount in mounts) and not facts.runtime_status.features.mount_options:
        return _undeclared("VolumeBindMountOptions")
    return None


def unwelcome(pod: Pod, facts: NodeFacts) -> Rejection | None:
    """Check the node's present state."""
    if facts.shutting_down:
        return Rejection(Reason.NODE_SHUTDOWN, "Pod was rejected as the node is shutting down.")
    if not facts.pressure or pod.critical:
        return None
    if facts.pressure == {"MemoryPressure"} and (pod.qos is not Qos.BEST_EFFORT or _tolerates(pod, _MEMORY_TAINT)):
        return None
    return Rejection(Reason.EVICTED, f"The node had condition: [{' '.join(sorted(facts.pressure))}]. ")


def forbidden(pod: Pod, allowed_unsafe_sysctls: Sequence[str]) -> Rejection | None:
    """Check for what the node does not allow, and for what it would be unsafe to run without."""
    if pod.static and pod.spec.get("resourceClaims"):
        message = "static pods may not use ResourceClaims. Remove resourceClaims, or create the pod in a cluster."
        return Rejection(Reason.UNSUPPORTED_POD_SPEC, message)
    if pod.host_network and pod.spec.get("hostUsers") is False:
        return _undeclared("UserNamespacesHostNetworkSupport")
    allowed = [dotted(pattern) for pattern in (*_SAFE_SYSCTLS, *allowed_unsafe_sysctls)]
    for sysctl in pod.security_context.get("sysctls") or ():
        name = dotted(sysctl["name"])
        shared = "net" if name.startswith("net.") else "ipc"
        if not any(name.startswith(each[:-1]) if each.endswith("*") else name == each for each in allowed):
            return Rejection(Reason.SYSCTL_FORBIDDEN, f'forbidden sysctl: "{name}" not allowlisted')
        if pod.spec.get("hostNetwork" if shared == "net" else "hostIPC"):
            return Rejection(
                Reason.SYSCTL_FORBIDDEN, f'forbidden sysctl: "{name}" not allowed with host {shared} enabled'
            )
    return None


def unconfinable(pod: Pod, facts: NodeFacts) -> Rejection | None:
    """A pod that asks for an AppArmor profile must not run without it."""
    contexts = (pod.security_context, *(each.raw.get("securityContext") or {} for each in pod.all_containers))
    in_fields = any(dig(each, "appArmorProfile", "type") not in (None, "Unconfined") for each in contexts)
    annotated = (value for key, value in pod.annotations.items() if key.startswith(APPARMOR_ANNOTATION))
    if facts.lacks_apparmor and (in_fields or any(value != "unconfined" for value in annotated)):
        return Rejection(Reason.APP_ARMOR, "Cannot enforce AppArmor: AppArmor is not enabled on the host")
    return None


def _undeclared(feature: str) -> Rejection:
    """The scheduler avoids a node that does not declare a feature, but a pod may name its node itself."""
    return Rejection(Reason.POD_FEATURE_UNSUPPORTED, f"Pod requires node features that are not available: {feature}")


def selects_node(selector: NodeSelector, facts: NodeFacts) -> bool:
    """Whether a NodeSelector, of a pod or of a PersistentVolume, matches this node."""
    return any(_meets(term, facts) for term in selector.get("nodeSelectorTerms") or ())


def selects_labels(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    """An empty selector matches everything."""
    has_labels = (selector.get("matchLabels") or {}).items() <= labels.items()
    return has_labels and all(_holds(each, labels) for each in selector.get("matchExpressions") or ())


def _meets(term: NodeSelectorTerm, facts: NodeFacts) -> bool:
    checks = [(each, facts.labels) for each in term.get("matchExpressions") or ()]
    checks += [(each, {"metadata.name": facts.name}) for each in term.get("matchFields") or ()]
    return bool(checks) and all(_holds(*check) for check in checks)


def _holds(requirement: NodeSelectorRequirement, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values") or []
    operator = requirement["operator"]
    if operator in ("Gt", "Lt"):
        return bool(values) and _compares(value or "", operator, values[0])
    answers = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return answers.get(operator, operator == "DoesNotExist" and value is None)


def _compares(left: str, operator: str, right: str) -> bool:
    """Gt or Lt, which hold only between whole numbers."""
    try:
        return int(left) > int(right) if operator == "Gt" else int(left) < int(right)
    except ValueError:
        return False


def _tolerates(pod: Pod, taint: Taint) -> bool:
    return any(
        each.get("effect") in (None, "", taint.get("effect"))
        and each.get("key") in (None, "", taint.get("key"))
        and _tolerates_value(each, taint.get("value", ""))
        for each in pod.spec.get("tolerations") or ()
    )


def _tolerates_value(toleration: Toleration, value: str) -> bool:
    operator, tolerated = toleration.get("operator"), toleration.get("value", "")
    if operator in ("Gt", "Lt"):
        return _compares(value, operator, tolerated)
    return operator == "Exists" or tolerated == value
