"""Checks that look across a pod's containers and volumes."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from podwright.manifests import rules
from podwright.manifests.defaults import container_totals, is_pod_level, resources_of
from podwright.manifests.problems import MAX_PROBLEMS, Site
from podwright.manifests.quantities import Quantity
from podwright.model.api_types.containers import RawContainer
from podwright.model.api_types.pods import PodDNSConfig, PodSpec
from podwright.model.api_types.scheduling import NodeSelectorRequirement, Toleration
from podwright.model.api_types.volumes import ContentSource, EmptyDirVolumeSource, Volume
from podwright.model.objects import dig
from podwright.model.text import quoted

_MAX_NAMESERVERS = 3
_MAX_SEARCHES = 32
_MAX_SEARCH_CHARACTERS = 2048
_MAX_HOSTNAME = 64
_CLAIMS = ("persistentVolumeClaim", "ephemeral")
_FROM_THE_API_SERVER = {"serviceAccountToken": "token", "podCertificate": "certificate", "clusterTrustBundle": "bundle"}
_ONLY_FOR_LASTING = ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe")


def _pod_spec(spec: PodSpec, site: Site) -> None:
    inits, apps = list(rules.items(spec, "initContainers", site)), list(rules.items(spec, "containers", site))
    rules.unique(((c.get("name"), at / "name") for c, at in inits + apps), "give each container its own name")
    rules.unique_field(spec, "volumes", "name", site)
    volumes = {volume.get("name", ""): volume for volume in spec.get("volumes", ())}
    for container, at in inits + apps:
        _volume_references(container, volumes, at)
        _in_this_pod(container, spec, at)
    for container, at in inits:
        _host_ports([(container, at)])  # They run one at a time, so they cannot clash with others.
        for name in _ONLY_FOR_LASTING:
            if name in container and container.get("restartPolicy") != "Always":
                remedy = "remove it, or make the container a sidecar with restartPolicy: Always"
                (at / name).error("is not allowed in an init container", remedy)
    _host_ports(apps)
    _namespaces(spec, site)
    if "resources" in spec:
        _pod_resources(spec, site)
    for name in ("ephemeralContainers", "schedulingGates"):
        if spec.get(name):
            (site / name).error("cannot be part of a pod from a file", "remove it")


def _volume_references(container: RawContainer, volumes: dict[str, Volume], site: Site) -> None:
    for field in ("volumeMounts", "volumeDevices"):
        for use, at in rules.items(container, field, site):
            name = use.get("name")
            if name and name not in volumes:
                known = volumes if site.findings.counts["error"] < MAX_PROBLEMS else ()
                remedy = rules.suggest(name, known, "add it under spec.volumes")
                (at / "name").error(f"the pod has no volume named {quoted(name)}", remedy)
            elif name and field == "volumeDevices" and volumes[name].keys().isdisjoint(_CLAIMS):
                (at / "name").error("only a volume claim can be a block device", "use volumeMounts")
            elif name and use.get("bindMountOptions") and "image" in volumes[name]:
                (at / "bindMountOptions").error("cannot be used with an image volume", "remove it")
    for variable, at in rules.items(container, "env", site):
        name = dig(variable, "valueFrom", "fileKeyRef", "volumeName")
        if name and "emptyDir" not in volumes.get(name, ()):
            at = at / "valueFrom" / "fileKeyRef" / "volumeName"
            at.error(f"the pod has no emptyDir named {quoted(name)}", "add one under spec.volumes")


def _in_this_pod(container: RawContainer, spec: PodSpec, site: Site) -> None:
    for port, at in rules.items(container, "ports", site):
        if spec.get("hostNetwork") and port["hostPort"] != port.get("containerPort", 0):
            (at / "hostPort").error("must equal containerPort with hostNetwork", "remove it")
    grace_s = spec["terminationGracePeriodSeconds"]
    for hook in ("postStart", "preStop"):
        sleep = dig(container, "lifecycle", hook, "sleep")
        if sleep and not 0 <= sleep["seconds"] <= grace_s:
            at = site / "lifecycle" / hook / "sleep" / "seconds"
            at.error(f"must be from 0 to the grace period of {grace_s}", "raise terminationGracePeriodSeconds")
    for policy, at in rules.items(container, "resizePolicy", site):
        if spec["restartPolicy"] == "Never" and policy.get("restartPolicy") == "RestartContainer":
            (at / "restartPolicy").error("cannot restart a container of a Never pod", "use NotRequired")


def _host_ports(containers: Iterable[tuple[RawContainer, Site]]) -> None:
    taken = (
        (f"{port.get('hostIP', '')}:{port['hostPort']}/{port['protocol']}".lstrip(":"), at / "hostPort")
        for container, site in containers
        for port, at in rules.items(container, "ports", site)
        if port.get("hostPort")
    )
    rules.unique(taken, "use another host port")


def _namespaces(spec: PodSpec, site: Site) -> None:
    if spec.get("shareProcessNamespace") and spec.get("hostPID"):
        (site / "shareProcessNamespace").error("cannot be used together with hostPID", "keep one of them")
    for shared in ("hostNetwork", "hostPID", "hostIPC"):
        if spec.get("hostUsers") is False and spec.get(shared):
            (site / shared).error("cannot be used together with hostUsers: false", "keep one of them")
    if spec["dnsPolicy"] == "None" and not spec.get("dnsConfig", {}).get("nameservers"):
        (site / "dnsPolicy").error("None needs a name server", "add dnsConfig.nameservers")
    if "hostnameOverride" in spec:
        if len(spec["hostnameOverride"]) > _MAX_HOSTNAME:
            (site / "hostnameOverride").error(f"is longer than {_MAX_HOSTNAME} characters", "shorten it")
        for other in ("hostNetwork", "setHostnameAsFQDN"):
            if spec.get(other):
                (site / "hostnameOverride").error(f"cannot be used together with {other}", "keep one of them")
    rules.unique_field(spec["securityContext"], "sysctls", "name", site / "securityContext")


def _pod_resources(spec: PodSpec, site: Site) -> None:
    limits, requests = (resources_of(spec).get(side, {}) for side in ("limits", "requests"))
    for side, amounts in (("limits", limits), ("requests", requests)):
        for name in amounts:
            if not is_pod_level(name):
                (site / "resources" / side / name).error("cannot be set for a whole pod", "set it on a container")
    for name, total in container_totals(spec, "requests").items():
        if name in requests and total.value > requests[name].value:
            at = site / "resources" / "requests" / name
            at.error(f"{requests[name]} is less than the {total} that the containers request", "raise it")
    for container, at in rules.items(spec, "containers", site):
        for name, limit in resources_of(container).get("limits", {}).items():
            if name in limits and limit.value > limits[name].value:
                message = f"{limit} is more than the pod's limit of {limits[name]}"
                (at / "resources" / "limits" / name).error(message, "lower it or raise the pod's")


def _dns_config(config: PodDNSConfig, site: Site) -> None:
    if len(config.get("nameservers", ())) > _MAX_NAMESERVERS:
        (site / "nameservers").error(f"has more than {_MAX_NAMESERVERS} servers", "remove some")
    searches = config.get("searches", ())
    if len(searches) > _MAX_SEARCHES or len(" ".join(searches)) > _MAX_SEARCH_CHARACTERS:
        message = f"has more than {_MAX_SEARCHES} domains or {_MAX_SEARCH_CHARACTERS} characters"
        (site / "searches").error(message, "remove some")


def _toleration(toleration: Toleration, site: Site) -> None:
    if toleration.get("operator") != "Exists" and not toleration.get("key"):
        (site / "key").error("is required unless the operator is Exists", "add a key or operator: Exists")
    if toleration.get("operator") == "Exists" and toleration.get("value"):
        (site / "value").error("cannot be used with the operator Exists", "remove it or use Equal")
    if "tolerationSeconds" in toleration and toleration.get("effect") != "NoExecute":
        (site / "tolerationSeconds").error("needs the effect NoExecute", "add effect: NoExecute")


def _requirement(requirement: NodeSelectorRequirement, site: Site) -> None:
    operator, count = requirement.get("operator"), len(requirement.get("values", ()))
    if operator in ("In", "NotIn") and not count:
        (site / "values").error(f"is required for the operator {operator}", "add at least one")
    elif operator in ("Exists", "DoesNotExist") and count:
        (site / "values").error(f"cannot be used with the operator {operator}", "remove it")
    elif operator in ("Gt", "Lt") and count != 1:
        (site / "values").error(f"must have one value for the operator {operator}", "keep exactly one")


def _empty_dir(volume: EmptyDirVolumeSource, site: Site) -> None:
    if "sizeLimit" in volume and cast(Quantity, volume["sizeLimit"]).value < 0:
        (site / "sizeLimit").error("is negative", "use 0 or more")
    medium = volume.get("medium", "")
    if medium not in ("", "Memory", "HugePages") and not medium.startswith("HugePages-"):
        message = f"{quoted(medium)} is not a medium, so the volume cannot be set up"
        (site / "medium").warn(message, "use Memory or HugePages, or leave it out for the disk")


def _projected(volume: ContentSource, site: Site) -> None:
    paths = []
    for source, at in rules.items(volume, "sources", site):
        if source:
            rules.exactly_one(source, source, at)
        for kind, content in source.items():
            paths += [(item.get("path"), there / "path") for item, there in rules.items(content, "items", at / kind)]
        for kind in source.keys() & _FROM_THE_API_SERVER:
            remedy = "use a Secret, or create the pod through the API server"
            (at / kind).warn(f"a pod from a file gets no {_FROM_THE_API_SERVER[kind]}, so it will not start", remedy)
    rules.unique(paths, "give each file its own path")


CHECKS: dict[str, Callable[[Any, Site], None]] = {
    "PodSpec": _pod_spec,
    "PodDNSConfig": _dns_config,
    "Toleration": _toleration,
    "NodeSelectorRequirement": _requirement,
    "v1.LabelSelectorRequirement": _requirement,
    "EmptyDirVolumeSource": _empty_dir,
    "ProjectedVolumeSource": _projected,
}
