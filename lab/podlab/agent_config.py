"""The node's KubeletConfiguration: one file that suits podwright and the Go kubelet alike."""

import os
from pathlib import Path
from typing import Any

import yaml

from podlab import layout
from podlab.errors import LabError

Settings = dict[str, Any]


def read_overrides(path: Path | None) -> Settings:
    if path is None:
        return {}
    try:
        overrides = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise LabError(f"cannot read --config {path}: {error}") from error
    if not isinstance(overrides, dict):
        raise LabError(f"--config {path} must hold a mapping of KubeletConfiguration fields")
    return overrides


def write(overrides: Settings, *, cluster: bool, guest: bool) -> None:
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "staticPodPath": str(layout.MANIFESTS),
        "containerRuntimeEndpoint": os.environ["LAB_RUNTIME_ENDPOINT"],
        "cgroupDriver": "systemd" if guest else "cgroupfs",
        "failSwapOn": False,
        # Shares of a developer's large, mostly full disk would evict pods and collect the lab's images.
        "evictionHard": {
            "memory.available": "100Mi",
            "nodefs.available": "50Mi",
            "imagefs.available": "50Mi",
        },
        "imageGCHighThresholdPercent": 100,
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": cluster},
            "x509": {"clientCAFile": str(layout.AGENT_CLIENT_CA)},
        },
        "authorization": {"mode": "Webhook" if cluster else "AlwaysAllow"},
    }
    if cluster:
        settings |= {"clusterDNS": [layout.DNS_SERVICE_IP], "clusterDomain": "cluster.local"}
    layout.write(layout.AGENT_CONFIG, yaml.safe_dump(merged(settings, overrides), sort_keys=False))
    layout.write(layout.AGENT_CLIENT_CA, (layout.PKI / "ca.crt").read_text())
    for directory in (layout.MANIFESTS, layout.AGENT_CONFIG_DIR):
        directory.mkdir(exist_ok=True)


def merged(base: Settings, overrides: Settings) -> Settings:
    """Mappings merge, null removes a field, and anything else replaces it."""
    result = dict(base)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result
