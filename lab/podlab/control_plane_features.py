"""The feature gates and APIs that the lab's control plane runs with."""

import argparse

from podlab import layout

# What later versions turn on and the tests need. Only the lab's default version gets these.
GATES = [
    "ClusterTrustBundle",
    "ClusterTrustBundleProjection",
    "ContainerRestartRules",
    "DRAExtendedResource",
    "EnvFiles",
    "HostnameOverride",
    "ImageVolume",
    "MutableCSINodeAllocatableCount",
    "PodCertificateRequest",
    "ResourceHealthStatus",
    "SELinuxMount",
]
APIS = ["certificates.k8s.io/v1alpha1", "certificates.k8s.io/v1beta1"]


def chosen(options: argparse.Namespace) -> tuple[str, str]:
    """The values of --feature-gates and --runtime-config. The caller's come last, and so prevail."""
    is_default = options.kubernetes == layout.KUBERNETES and not options.own_binaries
    gates, apis = (GATES, APIS) if is_default else ([], [])
    return _joined(gates, options.feature_gates), _joined(apis, options.runtime_config)


def _joined(turned_on: list[str], callers: str) -> str:
    return ",".join([f"{name}=true" for name in turned_on] + ([callers] if callers else []))
