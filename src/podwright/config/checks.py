"""Refusing settings that are each well formed but cannot work together."""

import ipaddress
import re
from collections.abc import Iterator

from podwright.config.settings import Settings
from podwright.config.values import DNS_NAME, check_label
from podwright.config.version import is_on
from podwright.model.image_names import parse_image_name, repository_of

Problem = tuple[str, str]  # The label of the setting to blame; the cause and the remedy.

_OWN_LABELS = re.compile(
    r"kubernetes\.io/(hostname|arch|os)|beta\.kubernetes\.io/(arch|os|instance-type)"
    r"|(topology|failure-domain\.beta)\.kubernetes\.io/(region|zone)|(.+\.)?(kubelet|node)\.kubernetes\.io/.+"
)
_NAMESPACED_SYSCTL = r"(kernel[./](shm|msg).*|kernel[./]sem\*?|fs[./]mqueue[./].+|net[./].+)"


def find_problems(settings: Settings) -> Iterator[Problem]:
    for check in (_identity, _credentials, _images, _image_access, _cgroups, _cpus, _pods):
        yield from check(settings)


def find_futilities(settings: Settings) -> Iterator[str]:
    """Warnings for settings that do no harm, and no good either."""
    if settings.remember_pods and (settings.shutdown_grace_period_s or settings.shutdown_grace_period_by_pod_priority):
        yield (
            "--remember-pods will start no pod after an orderly reboot, since a graceful shutdown ends pods for good. "
            "Unset shutdownGracePeriod and shutdownGracePeriodByPodPriority."
        )
    if settings.exit_on_lock_contention and not settings.lock_file:
        yield "--exit-on-lock-contention has no effect without a lock. Add --lock-file."


def _identity(settings: Settings) -> Iterator[Problem]:
    if settings.kubeconfig and not re.fullmatch(DNS_NAME, settings.node_name):
        name = settings.node_name[:80]
        yield "--hostname-override", f"{name!r} cannot name a Node; use letters, digits, '-' and '.'"
    families = [ipaddress.ip_address(address).version for address in settings.node_ips]
    if len(set(families)) < len(families):
        yield "--node-ip", "two addresses are of one family; give one address, or one IPv4 and one IPv6"
    for key, value in settings.node_labels.items():
        try:
            check_label(key, value)
        except ValueError as error:
            yield "--node-labels", str(error)
        domain = "." + key.rpartition("/")[0]
        if domain.endswith((".kubernetes.io", ".k8s.io")) and not _OWN_LABELS.fullmatch(key):
            yield "--node-labels", f"a node may not give itself {key}; set it with 'kubectl label node'"


def _credentials(settings: Settings) -> Iterator[Problem]:
    if (settings.tls_cert_file is None) != (settings.tls_private_key_file is None):
        given = "tlsCertFile" if settings.tls_cert_file else "tlsPrivateKeyFile"
        yield given, "a certificate and its key go together; set both tlsCertFile and tlsPrivateKeyFile"
    if settings.bootstrap_kubeconfig and not settings.kubeconfig:
        yield "--bootstrap-kubeconfig", "the result has nowhere to go; add --kubeconfig"
    if settings.remember_pods and not settings.kubeconfig:
        yield "--remember-pods", "static pods need no API server; remove it, or add --kubeconfig"
    if settings.image_credential_provider_config and not settings.image_credential_provider_bin_dir:
        yield "--image-credential-provider-config", "add --image-credential-provider-bin-dir"


def _images(settings: Settings) -> Iterator[Problem]:
    low, high = settings.image_gc_low_threshold_percent, settings.image_gc_high_threshold_percent
    if low >= high:
        yield (
            "imageGCHighThresholdPercent",
            f"{high} is not above imageGCLowThresholdPercent; lower that from {low}",
        )
    if 0 < settings.image_maximum_gc_age_s <= settings.image_minimum_gc_age_s:
        yield "imageMaximumGCAge", "it is not longer than imageMinimumGCAge; lengthen it"
    if settings.serialize_image_pulls and (settings.max_parallel_image_pulls or 1) > 1:
        yield "maxParallelImagePulls", "pulls are serialised; set serializeImagePulls to false"


def _image_access(settings: Settings) -> Iterator[Problem]:
    policy, gate = settings.image_pull_credentials_verification_policy, "KubeletEnsureSecretPulledImages"
    if policy in ("AlwaysVerify", "NeverVerifyAllowlistedImages") and not is_on(gate, settings.feature_gates):
        yield "imagePullCredentialsVerificationPolicy", f"nothing is verified with {gate}=false; remove one of them"
    for pattern in settings.preloaded_images_verification_allowlist:
        if policy != "NeverVerifyAllowlistedImages":
            remedy = "set imagePullCredentialsVerificationPolicy to NeverVerifyAllowlistedImages"
            yield "preloadedImagesVerificationAllowlist", f"{policy} has no list; {remedy}"
        if not _is_repository_pattern(pattern):
            remedy = "write one such as example.com/team/app or example.com/team/*, with no tag or digest"
            yield "preloadedImagesVerificationAllowlist", f"{pattern[:80]!r} is not a repository; {remedy}"


def _is_repository_pattern(pattern: str) -> bool:
    if pattern.endswith("/*"):
        return re.fullmatch(r"[^*\s]+", pattern[:-2]) is not None
    try:
        parse_image_name(pattern)
    except ValueError:
        return False
    return repository_of(pattern) == pattern


def _cgroups(settings: Settings) -> Iterator[Problem]:
    if settings.memory_reservation_policy != "None" and not is_on("MemoryQoS", settings.feature_gates):
        yield "memoryReservationPolicy", "no memory is protected with MemoryQoS=false; remove one of them"
    enforced = settings.enforce_node_allocatable
    if "none" in enforced:
        yield "enforceNodeAllocatable", "none excludes every other level; give it alone"
    if enforced and not settings.cgroups_per_qos:
        yield "cgroupsPerQOS", "there is then no cgroup to enforce on; set enforceNodeAllocatable to none"
    for owner, cgroup in (
        ("kube", settings.kube_reserved_cgroup),
        ("system", settings.system_reserved_cgroup),
    ):
        levels = {level for level in enforced if level.startswith(owner)}
        if levels and not cgroup:
            yield "enforceNodeAllocatable", f"{min(levels)} has no cgroup; set {owner}ReservedCgroup"
        if len(levels) > 1:
            yield "enforceNodeAllocatable", f"{min(levels)} and {max(levels)} exclude each other; keep one"


def _cpus(settings: Settings) -> Iterator[Problem]:
    if settings.reserved_system_cpus and (settings.kube_reserved_cgroup or settings.system_reserved_cgroup):
        yield "reservedSystemCPUs", "it excludes kubeReservedCgroup and systemReservedCgroup; unset those"
    reserved = settings.reserved_system_cpus or any(
        reservation.get("cpu") for reservation in (settings.kube_reserved, settings.system_reserved)
    )
    if settings.cpu_manager_policy == "static" and not reserved:
        yield (
            "cpuManagerPolicy",
            "static must leave a CPU to share; set reservedSystemCPUs, or cpu in kubeReserved",
        )
    if settings.cpu_manager_policy == "none" and settings.cpu_manager_policy_options:
        yield "cpuManagerPolicyOptions", "the policy none has no options; set cpuManagerPolicy to static"


def _pods(settings: Settings) -> Iterator[Problem]:
    if settings.shutdown_grace_period_critical_pods_s > settings.shutdown_grace_period_s:
        yield "shutdownGracePeriodCriticalPods", "it is part of shutdownGracePeriod; lengthen that"
    if settings.shutdown_grace_period_by_pod_priority and settings.shutdown_grace_period_s:
        yield "shutdownGracePeriodByPodPriority", "it excludes shutdownGracePeriod; keep one of them"
    if settings.user_namespace_ids_per_pod % 65536:
        yield "userNamespaces.idsPerPod", "it is not a multiple of 65536; round it up"
    for pattern in settings.allowed_unsafe_sysctls:
        if not re.fullmatch(_NAMESPACED_SYSCTL, pattern):
            yield "allowedUnsafeSysctls", f"{pattern[:80]!r} would affect the whole machine; remove it"
