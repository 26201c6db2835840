"""The values that Kubernetes fills in. Fixed ones are in the schema; these depend on other fields."""

import base64
import copy
import re
from collections.abc import Callable
from typing import Any, cast

from podwright.manifests.problems import Site
from podwright.manifests.quantities import Quantity
from podwright.manifests.schema import FIELDS, walk
from podwright.model.api_types.containers import RawContainer
from podwright.model.api_types.pods import PodSpec
from podwright.model.api_types.referenced import DataObject
from podwright.model.api_types.volumes import Volume
from podwright.model.objects import Obj

Resources = dict[str, dict[str, Quantity]]  # The amounts under "requests" and "limits".

_COMPONENT = r"[a-z0-9]++(?:(?:[._]|__|-++)[a-z0-9]++)*+"
_IMAGE = re.compile(
    rf"(?:(?:[a-zA-Z0-9.-]+|\[[a-fA-F0-9:]+\])(?::[0-9]+)?/)?{_COMPONENT}(?:/{_COMPONENT})*"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?P<digest>@sha256:[a-f0-9]{64}|@sha384:[a-f0-9]{96}|@sha512:[a-f0-9]{128})?",
    re.ASCII,
)
_FIXED = {
    struct: [field for field in fields.values() if field.default is not None] for struct, fields in FIELDS.items()
}


def apply_defaults(kind: str, obj: Obj, site: Site) -> None:
    """Complete a decoded object in place."""
    for struct, part, _ in walk(kind, obj, site):
        for field in _FIXED[struct]:
            if field.name not in part or (field.shape != "*" and not part[field.name]):
                part[field.name] = copy.copy(field.default)
        if struct in _COMPUTED:
            _COMPUTED[struct](part)
        for name, value in part.items():
            if (FIELDS[struct][name].shape, FIELDS[struct][name].type) == ("{}", "quantity"):
                value.update({resource: amount.to_thousandths() for resource, amount in value.items()})


def is_image_name(image: str) -> bool:
    return _IMAGE.fullmatch(image) is not None


def is_pod_level(resource: str) -> bool:
    """Whether `spec.resources` may name it."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def resources_of(owner: PodSpec | RawContainer) -> Resources:
    """Until a manifest is encoded, its amounts are Quantity objects and not the API's strings."""
    return cast(Resources, owner.get("resources", {}))


def container_totals(spec: PodSpec, side: str) -> dict[str, Quantity]:
    """The most that a pod's containers have at one time, of `requests` or of `limits`."""
    running: dict[str, Quantity] = {}
    sidecars: dict[str, Quantity] = {}
    starting: dict[str, Quantity] = {}
    for container in spec.get("containers", ()):
        for name, amount in resources_of(container).get(side, {}).items():
            running[name] = _plus(running.get(name), amount)
    for container in spec.get("initContainers", ()):
        for name, amount in resources_of(container).get(side, {}).items():
            starting[name] = _larger(starting.get(name), amount + sidecars[name] if name in sidecars else amount)
            if container.get("restartPolicy") == "Always":
                running[name] = _plus(running.get(name), amount)
                sidecars[name] = _plus(sidecars.get(name), amount)
    return running | {name: _larger(running.get(name), amount) for name, amount in starting.items()}


def _plus(total: Quantity | None, amount: Quantity) -> Quantity:
    return amount if total is None else total + amount


def _larger(first: Quantity | None, second: Quantity) -> Quantity:
    """The first of two equals, as their notations may differ."""
    return second if first is None or second.value > first.value else first


def _pod_spec(spec: PodSpec) -> None:
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        resources = resources_of(container)
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    if resources := resources_of(spec):
        _pod_resources(spec, resources)


def _pod_resources(spec: PodSpec, resources: Resources) -> None:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    if requests or limits:
        totals = container_totals(spec, "limits")
        limits = {n: a for n, a in totals.items() if n.startswith("hugepages-") and n not in requests} | limits
    if limits:
        needed = {n: a for n, a in container_totals(spec, "requests").items() if n in ("cpu", "memory")}
        resources["limits"] = limits
        resources["requests"] = {n: a for n, a in limits.items() if is_pod_level(n)} | needed | requests


def _container(container: RawContainer) -> None:
    if not container.get("imagePullPolicy"):
        container["imagePullPolicy"] = _pull_policy(container.get("image", ""))


def _pull_policy(image: str) -> str:
    name = _IMAGE.fullmatch(image)
    latest = name and (name["tag"] == "latest" or not (name["tag"] or name["digest"]))
    return "Always" if latest else "IfNotPresent"


def _volume(volume: Volume) -> None:
    if volume.keys() <= {"name"}:
        volume["emptyDir"] = {}
    if "image" in volume and not volume["image"].get("pullPolicy"):
        volume["image"]["pullPolicy"] = _pull_policy(volume["image"].get("reference", ""))


def _secret(secret: DataObject) -> None:
    plain = {key: base64.b64encode(text.encode()).decode() for key, text in secret.pop("stringData", {}).items()}
    secret["data"] = dict(sorted((secret.get("data", {}) | plain).items()))


_COMPUTED: dict[str, Callable[[Any], None]] = {
    "PodSpec": _pod_spec,
    "Container": _container,
    "Volume": _volume,
    "Secret": _secret,
}
