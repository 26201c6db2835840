"""Checking a decoded and defaulted object as the API server would."""

import base64
import json
from collections.abc import Callable
from typing import Any

from podwright.manifests import container_checks, pod_checks, rules
from podwright.manifests.problems import Site, one_of
from podwright.manifests.schema import FIELDS, walk
from podwright.model.api_types.meta import ObjectMeta
from podwright.model.api_types.referenced import DataObject
from podwright.model.objects import Obj

_MAX_DATA_BYTES = 2**20
_MAX_ANNOTATION_BYTES = 256 * 2**10

# The rule for a field's value, or for each of its items.
_RULES: dict[str, dict[str, Callable[[Any, Site], None]]] = {
    "v1.ObjectMeta": {
        "name": rules.SUBDOMAIN,
        "namespace": rules.LABEL,
        "uid": rules.UID,
        "labels": rules.labels,
    },
    "v1.LabelSelector": {"matchLabels": rules.labels},
    "v1.LabelSelectorRequirement": {"key": rules.QUALIFIED},
    "PodSpec": {
        "activeDeadlineSeconds": rules.between(1, 2**31 - 1),
        "nodeSelector": rules.labels,
        "serviceAccountName": rules.SUBDOMAIN,
        "hostname": rules.LABEL,
        "subdomain": rules.LABEL,
        "hostnameOverride": rules.SUBDOMAIN,
        "priorityClassName": rules.SUBDOMAIN,
        "runtimeClassName": rules.SUBDOMAIN,
    },
    "PodSecurityContext": dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups"), rules.ID),
    "SecurityContext": dict.fromkeys(("runAsUser", "runAsGroup"), rules.ID),
    "SeccompProfile": {"localhostProfile": rules.SUB_PATH},
    "Sysctl": {"name": rules.SYSCTL},
    "HostAlias": {"ip": rules.IP, "hostnames": rules.SUBDOMAIN},
    "PodDNSConfig": {"nameservers": rules.IP, "searches": rules.SEARCH_DOMAIN},
    "PodReadinessGate": {"conditionType": rules.QUALIFIED},
    "Toleration": {"key": rules.QUALIFIED, "value": rules.LABEL_VALUE},
    "NodeSelectorRequirement": {"key": rules.QUALIFIED},
    "PreferredSchedulingTerm": {"weight": rules.between(1, 100)},
    "WeightedPodAffinityTerm": {"weight": rules.between(1, 100)},
    "TopologySpreadConstraint": {"maxSkew": rules.at_least(1), "minDomains": rules.at_least(1)},
    "Volume": {"name": rules.LABEL},
    "HostPathVolumeSource": {"path": rules.HOST_PATH},
    "EmptyDirVolumeSource": {"mode": rules.DIRECTORY_MODE},
    "SecretVolumeSource": {"defaultMode": rules.MODE, "defaultUser": rules.ID},
    "ConfigMapVolumeSource": {"defaultMode": rules.MODE, "defaultUser": rules.ID},
    "DownwardAPIVolumeSource": {"defaultMode": rules.MODE, "defaultUser": rules.ID},
    "ProjectedVolumeSource": {"defaultMode": rules.MODE, "defaultUser": rules.ID},
    "KeyToPath": {"path": rules.FILE_PATH, "mode": rules.MODE, "user": rules.ID},
    "DownwardAPIVolumeFile": {"path": rules.FILE_PATH, "mode": rules.MODE, "user": rules.ID},
    "ClusterTrustBundleProjection": {"user": rules.ID},
    "PodCertificateProjection": {"user": rules.ID},
    "ServiceAccountTokenProjection": {
        "path": rules.FILE_PATH,
        "expirationSeconds": rules.between(600, 2**32),
        "user": rules.ID,
    },
    "Container": {"name": rules.LABEL},
    "ContainerPort": {
        "name": rules.PORT_NAME,
        "containerPort": rules.PORT_NUMBER,
        "hostPort": rules.PORT_NUMBER,
    },
    "EnvVar": {"name": rules.ENV_NAME},
    "EnvFromSource": {"prefix": rules.ENV_NAME},
    "ConfigMapEnvSource": {"name": rules.SUBDOMAIN},
    "SecretEnvSource": {"name": rules.SUBDOMAIN},
    "ConfigMapKeySelector": {"name": rules.SUBDOMAIN, "key": rules.DATA_KEY},
    "SecretKeySelector": {"name": rules.SUBDOMAIN, "key": rules.DATA_KEY},
    "FileKeySelector": {"key": rules.ENV_NAME, "path": rules.HOST_PATH},
    "VolumeMount": {
        "subPath": rules.SUB_PATH,
        "subPathExpr": rules.SUB_PATH,
        "bindMountOptions": rules.BIND_MOUNT_OPTION,
    },
    "VolumeDevice": {"devicePath": rules.HOST_PATH},
    "Probe": {
        "initialDelaySeconds": rules.NOT_NEGATIVE,
        "timeoutSeconds": rules.NOT_NEGATIVE,
        "periodSeconds": rules.NOT_NEGATIVE,
        "successThreshold": rules.NOT_NEGATIVE,
        "failureThreshold": rules.NOT_NEGATIVE,
        "terminationGracePeriodSeconds": rules.at_least(1),
    },
    "HTTPGetAction": {"port": rules.port},
    "TCPSocketAction": {"port": rules.port},
    "GRPCAction": {"port": rules.PORT_NUMBER},
    "HTTPHeader": {"name": rules.HEADER_NAME},
}

_EXACTLY_ONE = {
    "Volume": tuple(FIELDS["VolumeSource"]),
    "Probe": tuple(FIELDS["ProbeHandler"]),
    "LifecycleHandler": tuple(FIELDS["LifecycleHandler"]),
    "EnvVarSource": tuple(FIELDS["EnvVarSource"]),
    "EnvFromSource": ("configMapRef", "secretRef"),
    "DownwardAPIVolumeFile": ("fieldRef", "resourceFieldRef"),
}

# These name a ConfigMap or a Secret through an inline struct whose name is optional elsewhere.
_NEEDS_NAME = {
    *("ConfigMapVolumeSource", "ConfigMapProjection", "ConfigMapEnvSource", "ConfigMapKeySelector"),
    *("SecretProjection", "SecretEnvSource", "SecretKeySelector"),
}

# Of each group, a Secret of the type needs one.
_SECRET_KEYS: dict[str, list[tuple[str, ...]]] = {
    "kubernetes.io/dockercfg": [(".dockercfg",)],
    "kubernetes.io/dockerconfigjson": [(".dockerconfigjson",)],
    "kubernetes.io/basic-auth": [("username", "password")],
    "kubernetes.io/ssh-auth": [("ssh-privatekey",)],
    "kubernetes.io/tls": [("tls.crt",), ("tls.key",)],
}


def validate(kind: str, obj: Obj, site: Site) -> None:
    """Report every fault of one object."""
    if not obj.get("metadata", {}).get("name"):
        (site / "metadata" / "name").error("is required", f"give the {kind} a name")
    check_parts(kind, obj, site)


def check_parts(top_struct: str, obj: Obj, site: Site) -> None:
    """Report the faults of a struct, and of those within it."""
    for struct, part, at in walk(top_struct, obj, site):
        _check_fields(struct, part, at)
        if struct in _EXACTLY_ONE:
            rules.exactly_one(part, _EXACTLY_ONE[struct], at)
        if struct in _CHECKS:
            _CHECKS[struct](part, at)


def _check_fields(struct: str, obj: Obj, site: Site) -> None:
    for name, field in FIELDS[struct].items():
        value = obj.get(name)
        if value is None or (not value and field.shape != "*"):
            if field.required or (name == "name" and struct in _NEEDS_NAME):
                (site / name).error("is required", "add at least one" if field.shape == "[]" else "add it")
        elif rule := _RULES.get(struct, {}).get(name):
            for item, at in rules.items(obj, name, site) if field.shape == "[]" else [(value, site / name)]:
                rule(item, at)


def _metadata(metadata: ObjectMeta, site: Site) -> None:
    annotations = metadata.get("annotations", {})
    for key in annotations:
        rules.QUALIFIED(key.lower(), site / "annotations" / key)
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MAX_ANNOTATION_BYTES:
        (site / "annotations").error("are larger than 256 KiB in all", "move the content into a ConfigMap")


def _config_map(config_map: DataObject, site: Site) -> None:
    text, binary = config_map.get("data", {}), config_map.get("binaryData", {})
    for name, keys in (("data", text), ("binaryData", binary)):
        for key in keys:
            rules.DATA_KEY(key, site / name / key)
    for key in sorted(text.keys() & binary.keys()):
        (site / "binaryData" / key).error("is also a key of data", "keep one of them")
    _check_size([*map(str.encode, text.values()), *map(base64.b64decode, binary.values())], site)


def _secret(secret: DataObject, site: Site) -> None:
    data = {key: base64.b64decode(value) for key, value in secret["data"].items()}
    for key in data:
        # By now stringData is part of data. The one that has a line for the key is where it was written.
        plain = site / "stringData"
        rules.DATA_KEY(key, plain / key if (plain / key).line != plain.line else site / "data" / key)
    _check_size(list(data.values()), site)
    for group in _SECRET_KEYS.get(secret["type"], ()):
        if data.keys().isdisjoint(group):
            (site / "type").error(f"needs the key {one_of(group)}", "add it under data or stringData")
        elif group[0].startswith(".docker") and not _is_json_object(data[group[0]]):
            (site / "data" / group[0]).error("is not a JSON object", "use the content of Docker's config.json")


def _check_size(values: list[bytes], site: Site) -> None:
    if sum(map(len, values)) > _MAX_DATA_BYTES:
        (site / "data").error("is larger than 1 MiB in all", "split it, or use a hostPath volume")


def _is_json_object(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data), dict)
    except (ValueError, RecursionError):
        return False


_CHECKS: dict[str, Callable[[Any, Site], None]] = {
    "v1.ObjectMeta": _metadata,
    "ConfigMap": _config_map,
    "Secret": _secret,
    **pod_checks.CHECKS,
    **container_checks.CHECKS,
}
