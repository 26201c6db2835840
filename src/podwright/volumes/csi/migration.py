"""Volumes of the cloud kinds that Kubernetes once had built in, and now hands to those clouds' CSI drivers. No I/O.

The controller manager derives the same driver and handle when it attaches the volume, so these must match exactly.
"""

import copy
import re
from collections.abc import Callable
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from podwright.model.objects import Obj, dig
from podwright.volumes.base import Claim, VolumeError, file_name, quoted

_ZONE_LABELS = ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone")
_OLD_REGION_LABEL, _REGION_LABEL = "failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"


class _Old(msgspec.Struct, frozen=True):
    """A volume as a pod or a PersistentVolume gives it."""

    source: Obj
    name: str
    namespace: str  # Of the pod.
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


def _ebs(old: _Old) -> Obj:
    volume_id = old.source.get("volumeID", "")
    handle = urlsplit(volume_id).path.strip("/") if volume_id.startswith("aws://") else volume_id
    if handle != volume_id and not re.fullmatch(r"vol-[^/]*", handle):
        raise VolumeError(f"{quoted(volume_id)} is not the ID of an EBS volume", "Write it as aws://ZONE/vol-ID.")
    return {"volumeHandle": handle, "volumeAttributes": {"partition": str(old.source.get("partition", 0))}}


def _gce(old: _Old) -> Obj:
    zones = (old.labels.get(_ZONE_LABELS[0]) or old.labels.get(_ZONE_LABELS[1]) or "UNSPECIFIED").split("__")
    regions = {zone.rpartition("-")[0] for zone in zones}
    if len(regions) > 1:
        raise VolumeError(f"the disk's zones {', '.join(zones)} are not in one region", "Correct the volume's label.")
    place = f"regions/{regions.pop()}" if len(zones) > 1 else f"zones/{zones[0]}"
    handle = f"projects/UNSPECIFIED/{place}/disks/{old.source.get('pdName', '')}"
    return {"volumeHandle": handle, "volumeAttributes": {"partition": str(old.source.get("partition") or "")}}


def _azure_disk(old: _Old) -> Obj:
    if (kind := old.source.get("kind", "Managed")).lower() != "managed":
        raise VolumeError(f"kind({kind}) is not supported in csi migration", "Use a managed disk, with kind: Managed.")
    named = {"cachingmode": "cachingMode", "fstype": "fsType"}
    attributes = {key: old.source[name] for key, name in named.items() if name in old.source}
    return {"volumeHandle": old.source.get("diskURI", ""), "volumeAttributes": attributes | {"kind": "Managed"}}


def _azure_file(old: _Old) -> Obj:
    secret, share = old.source.get("secretName", ""), old.source.get("shareName", "")
    account = found[1] if (found := re.search(r"azure-storage-account-(.+)-secret", secret)) else secret
    namespace = old.source.get("secretNamespace", old.namespace)
    group = old.annotations.get("kubernetes.io/azure-file-resource-group", "")
    return {
        "volumeHandle": "#".join((group, account, share, old.name, namespace)),
        "volumeAttributes": {"sharename": share},
        "nodeStageSecretRef": {"name": secret, "namespace": namespace},
    }


def _cinder(old: _Old) -> Obj:
    return {"volumeHandle": old.source.get("volumeID", "")}


def _portworx(old: _Old) -> Obj:
    secret = {part: old.annotations.get(f"openstorage.io/auth-secret-{part}") for part in ("name", "namespace")}
    uses = ("nodeStageSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef") if all(secret.values()) else ()
    return {"volumeHandle": old.source.get("volumeID", ""), **dict.fromkeys(uses, secret)}


def _vsphere(old: _Old) -> Obj:
    attributes = {"storagepolicyname": policy} if (policy := old.source.get("storagePolicyName")) else {}
    return {"volumeHandle": old.source.get("volumePath", ""), "volumeAttributes": attributes}


class _Migration(msgspec.Struct, frozen=True):
    plugin: str  # The old plugin's name, after "kubernetes.io/".
    driver: str
    source: Callable[[_Old], Obj]
    zone_label: str = ""  # The driver's own, which takes the place of Kubernetes' in the volume's node affinity.
    region_label: str = _REGION_LABEL


MIGRATIONS = {
    "awsElasticBlockStore": _Migration("aws-ebs", "ebs.csi.aws.com", _ebs, "topology.ebs.csi.aws.com/zone"),
    "azureDisk": _Migration("azure-disk", "disk.csi.azure.com", _azure_disk),
    "azureFile": _Migration("azure-file", "file.csi.azure.com", _azure_file),
    "cinder": _Migration("cinder", "cinder.csi.openstack.org", _cinder, "topology.cinder.csi.openstack.org/zone"),
    "gcePersistentDisk": _Migration("gce-pd", "pd.csi.storage.gke.io", _gce, "topology.gke.io/zone"),
    "portworxVolume": _Migration("portworx-volume", "pxd.portworx.com", _portworx),
    "vsphereVolume": _Migration(
        "vsphere-volume",
        "csi.vsphere.vmware.com",
        _vsphere,
        "topology.csi.vmware.com/zone",
        "topology.csi.vmware.com/region",
    ),
}
# An annotation of the CSINode. The scheduler then counts such volumes against their drivers' limits.
MIGRATED = {
    "storage.alpha.kubernetes.io/migrated-plugins": ",".join(
        sorted(f"kubernetes.io/{each.plugin}" for each in MIGRATIONS.values())
    )
}


def migrated_spec(volume: Obj, namespace: str) -> Obj:
    """The spec of a PersistentVolume, with a `csi` source in place of one of these kinds."""
    spec, metadata = dict(volume["spec"]), volume["metadata"]
    for kind in MIGRATIONS.keys() & spec.keys():
        labels, annotations = (metadata.get(part) or {} for part in ("labels", "annotations"))
        spec["csi"] = _csi_source(kind, _Old(spec.pop(kind), metadata["name"], namespace, labels, annotations))
        if MIGRATIONS[kind].zone_label and "nodeAffinity" in spec:
            spec["nodeAffinity"] = _with_own_labels(spec["nodeAffinity"], MIGRATIONS[kind])
        if kind == "gcePersistentDisk":  # Such a disk never had several writers, whatever its volume said.
            only_read = set(spec.get("accessModes") or ()) == {"ReadOnlyMany"}
            spec["accessModes"] = ["ReadOnlyMany" if only_read else "ReadWriteOnce"]
    return spec


def claim_for_inline(kind: str, source: Obj, name: str, namespace: str) -> Claim:
    """A volume of these kinds in a pod's spec is attached and staged like a PersistentVolume, but has no claim."""
    csi, read_only = _csi_source(kind, _Old(source, name, namespace)), bool(source.get("readOnly"))
    volume, mode = f"{csi['driver']}-{source.get('pdName') or csi['volumeHandle']}", "ReadWriteOnce"
    if kind in ("azureDisk", "azureFile"):
        volume = csi["volumeHandle"]
    if kind == "azureFile":
        mode = "ReadWriteMany"
    elif read_only and kind in ("gcePersistentDisk", "portworxVolume"):
        mode = "ReadOnlyMany"
    return Claim("", file_name(volume.replace("/", "~")), {"csi": csi, "accessModes": [mode]}, read_only)


def _csi_source(kind: str, old: _Old) -> Obj:
    migration = MIGRATIONS[kind]
    old = replace(old, source={key: value for key, value in old.source.items() if value is not None})
    return {"driver": migration.driver, "fsType": old.source.get("fsType", ""), **migration.source(old)}


def _with_own_labels(affinity: Obj, migration: _Migration) -> Obj:
    affinity = copy.deepcopy(affinity)
    renamed = dict.fromkeys(_ZONE_LABELS, migration.zone_label)
    renamed |= dict.fromkeys((_OLD_REGION_LABEL, _REGION_LABEL), migration.region_label)
    for term in dig(affinity, "required", "nodeSelectorTerms") or ():
        for requirement in term.get("matchExpressions") or ():
            requirement["key"] = renamed.get(requirement["key"], requirement["key"])
    return affinity
