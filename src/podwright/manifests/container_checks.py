"""Checks that relate the fields of one container to each other."""

import re
from collections.abc import Callable
from typing import Any, cast

from podwright.manifests import rules
from podwright.manifests.defaults import Resources, is_image_name
from podwright.manifests.problems import Site, one_of
from podwright.manifests.quantities import Quantity
from podwright.model.api_types.containers import (
    ContainerResizePolicy,
    ContainerRestartRuleOnExitCodes,
    EnvVar,
    ObjectFieldSelector,
    RawContainer,
    ResourceFieldSelector,
    VolumeMount,
)
from podwright.model.api_types.probes import HTTPGetAction, Lifecycle
from podwright.model.api_types.security import SecurityContext, SecurityProfile
from podwright.model.objects import dig
from podwright.model.quantity import parse_quantity
from podwright.model.text import quoted

_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_POD_FIELDS = ("metadata.name", "metadata.namespace", "metadata.uid")
_FILE_FIELDS = (*_POD_FIELDS, "metadata.labels", "metadata.annotations")
_ENV_FIELDS = (
    *_POD_FIELDS,
    *("spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")
_SELECTED = re.compile(r"(?:limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)")
_BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
_SIGNAL = re.compile(
    "SIG(ABRT|ALRM|BUS|CHLD|CLD|CONT|FPE|HUP|ILL|INT|IO|IOT|KILL|PIPE|POLL|PROF|PWR|QUIT|SEGV|STKFLT|STOP|SYS|TERM"
    r"|TRAP|TSTP|TTIN|TTOU|URG|USR[12]|VTALRM|WINCH|XCPU|XFSZ|RTMIN(\+([1-9]|1[0-5]))?|RTMAX(-([1-9]|1[0-4]))?)"
)
MOUNT_OPTIONS = re.compile(r":((?:(?:[zZU]|r[ow]),){0,4}(?:[zZU]|r[ow]))$")  # What podman reads after a mount path.
_MAX_RESTART_RULES = 20
_MAX_EXIT_CODES = 255


def _container(container: RawContainer, site: Site) -> None:
    image = container.get("image", "")
    if image != image.strip():
        (site / "image").error("has a space at its start or end", "remove the space")
    elif image and not is_image_name(image):
        remedy = "write one such as registry.example/team/app:1.2, in lower case, with a tag of at most 128 characters"
        (site / "image").warn(f"{quoted(image)} is not an image name, so it cannot be pulled", remedy)
    rules.unique_field(container, "ports", "name", site)
    rules.unique_field(container, "volumeMounts", "mountPath", site)
    rules.unique_field(container, "volumeDevices", "devicePath", site)
    rules.unique_field(container, "resizePolicy", "resourceName", site)
    for mount, at in rules.items(container, "volumeMounts", site):
        privileged = container.get("securityContext", {}).get("privileged")
        if mount.get("mountPropagation") == "Bidirectional" and not privileged:
            remedy = "set securityContext.privileged, or use HostToContainer"
            (at / "mountPropagation").error("Bidirectional needs a privileged container", remedy)
    for name in ("livenessProbe", "startupProbe"):
        if dig(container, name, "successThreshold") not in (None, 1):
            (site / name / "successThreshold").error(f"must be 1 in a {name}", "remove it")
    if "terminationGracePeriodSeconds" in container.get("readinessProbe", ()):
        at = site / "readinessProbe" / "terminationGracePeriodSeconds"
        at.error("has no meaning in a probe that stops nothing", "remove it")
    if restart_rules := container.get("restartPolicyRules"):
        if "restartPolicy" not in container:
            (site / "restartPolicyRules").error("needs a restartPolicy on the same container", "add one")
        if len(restart_rules) > _MAX_RESTART_RULES:
            (site / "restartPolicyRules").error(f"has more than {_MAX_RESTART_RULES} rules", "combine some")


def _exit_codes(codes: ContainerRestartRuleOnExitCodes, site: Site) -> None:
    if len(codes.get("values", ())) > _MAX_EXIT_CODES:
        (site / "values").error(f"has more than {_MAX_EXIT_CODES} codes", "list the others with NotIn")


def _resize_policy(policy: ContainerResizePolicy, site: Site) -> None:
    if policy.get("resourceName", "cpu") not in ("cpu", "memory"):
        (site / "resourceName").error("cannot be resized", "use cpu or memory")


def _lifecycle(lifecycle: Lifecycle, site: Site) -> None:
    if not _SIGNAL.fullmatch(signal := lifecycle.get("stopSignal", "SIGTERM")):
        (site / "stopSignal").error(f"{quoted(signal)} is not a signal", "write one such as SIGQUIT")


def _http_get(action: HTTPGetAction, site: Site) -> None:
    if action.get("protocol") == "HTTP2":
        if action.get("scheme") == "HTTPS":
            (site / "protocol").error(
                "HTTP2 is only for the scheme HTTP", "remove it; a probe over HTTPS offers HTTP/2"
            )
        if action.get("host"):
            (site / "host").error("cannot be used with the protocol HTTP2", "remove it to reach the pod's address")


def _mount(mount: VolumeMount, site: Site) -> None:
    if options := MOUNT_OPTIONS.search(mount.get("mountPath", "")):
        (site / "mountPath").warn(f"{options[0]} is part of the directory's name, and no option", "remove it")
    rules.unique(rules.items(mount, "bindMountOptions", site), "give each option once")
    if mount.get("subPath") and mount.get("subPathExpr"):
        (site / "subPathExpr").error("cannot be used together with subPath", "keep one of them")
    if mount.get("recursiveReadOnly", "Disabled") != "Disabled":
        if not mount.get("readOnly"):
            (site / "recursiveReadOnly").error("needs a read-only mount", "add readOnly: true")
        if mount.get("mountPropagation", "None") != "None":
            (site / "recursiveReadOnly").error("cannot be used with mountPropagation", "keep one of them")


def _env_var(variable: EnvVar, site: Site) -> None:
    if variable.get("value") and "valueFrom" in variable:
        (site / "valueFrom").error("cannot be used together with value", "keep one of them")


def _field_selector(selector: ObjectFieldSelector, site: Site) -> None:
    if selector["apiVersion"] != "v1":
        (site / "apiVersion").error("must be v1", "remove it")
    path = selector.get("fieldPath")
    allowed = _ENV_FIELDS if "valueFrom" in site.path else _FILE_FIELDS
    if path and (subscript := _SUBSCRIPT.fullmatch(path)):
        rules.QUALIFIED(subscript[2] if subscript[1] == "labels" else subscript[2].lower(), site / "fieldPath")
    elif path and path not in allowed:
        choices = one_of((*allowed, "metadata.labels['KEY']", "metadata.annotations['KEY']"))
        (site / "fieldPath").error(f"{quoted(path)} is not available here", f"use {choices}")


def _resource_selector(selector: ResourceFieldSelector, site: Site) -> None:
    if "valueFrom" not in site.path and not selector.get("containerName"):
        (site / "containerName").error("is required in a volume", "name the container whose resource it is")
    if not (resource := selector.get("resource")):
        return
    if not (match := _SELECTED.fullmatch(resource)):
        (site / "resource").error(f"{quoted(resource)} is not available", "write one such as limits.memory")
    elif (divisor := cast(Quantity | None, selector.get("divisor"))) and divisor.digits:
        allowed = ("1m", "1") if match[1] == "cpu" else _BYTE_DIVISORS
        if str(divisor) not in allowed:
            (site / "divisor").error(f"{divisor} is not a unit of {match[1]}", f"use {one_of(allowed)}")


def _resources(resources: Resources, site: Site) -> None:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    for name, amount in limits.items():
        _resource(name, amount, site / "limits" / name)
    for name, request in requests.items():
        at, limit = site / "requests" / name, limits.get(name)
        if request != limit:
            _resource(name, request, at)
        exclusive = name.startswith("hugepages-") or ("/" in name and "kubernetes.io/" not in name)
        if exclusive and (limit is None or limit.value != request.value):
            at.error("needs a limit of the same amount", "set the limit alone; the request follows it")
        elif limit is not None and request.value > limit.value:
            at.error(f"{request} is more than the limit of {limit}", "lower the request or raise the limit")
    names = limits.keys() | requests.keys()
    if any(name.startswith("hugepages-") for name in names) and names.isdisjoint(("cpu", "memory")):
        site.error("asks for huge pages without cpu or memory", "add a limit for one of them")


def _resource(name: str, amount: Quantity, site: Site) -> None:
    if amount.value < 0:
        site.error(f"{amount} is negative", "use 0 or more")
    if name.startswith("hugepages-"):
        try:
            page = parse_quantity(name.removeprefix("hugepages-"))
        except ValueError:
            page = parse_quantity(0)
        if page <= 0 or amount.value % page:
            site.error("is not a whole number of pages", "write one such as hugepages-2Mi: 64Mi")
    elif "/" in name:
        rules.QUALIFIED(name, site)
        if "kubernetes.io/" not in name and amount.value.denominator != 1:
            site.error(f"{amount} is not a whole number", "devices cannot be shared; ask for whole ones")
    elif name not in _RESOURCES:
        otherwise = f"use {', '.join(_RESOURCES)}, hugepages-SIZE or a name such as example.com/gpu"
        site.error("is not a resource", rules.suggest(name, _RESOURCES, otherwise))
    elif name != "cpu" and str(amount).endswith("m"):
        site.warn(f"{amount} is in thousandths of a byte", "use a whole number of M or Mi")


def _capabilities(capabilities: dict[str, list[str]], site: Site) -> None:
    for side in capabilities:
        for name, at in rules.items(capabilities, side, site):
            if name.upper().startswith("CAP_"):
                at.warn(f"{quoted(name)} has no effect, since the runtime adds CAP_ itself", "leave out CAP_")


def _security_context(context: SecurityContext, site: Site) -> None:
    if context.get("allowPrivilegeEscalation") is False:
        at = site / "allowPrivilegeEscalation"
        if context.get("privileged"):
            at.error("cannot be false in a privileged container", "remove one of the two")
        if "CAP_SYS_ADMIN" in context.get("capabilities", {}).get("add", ()):
            at.error("cannot be false with CAP_SYS_ADMIN", "remove one of the two")


def _profile(profile: SecurityProfile, site: Site) -> None:
    local = profile.get("type") == "Localhost"
    if local and not profile.get("localhostProfile"):
        (site / "localhostProfile").error("is required for the type Localhost", "name the profile")
    elif not local and "localhostProfile" in profile:
        (site / "localhostProfile").error("needs the type Localhost", "change the type or remove it")


CHECKS: dict[str, Callable[[Any, Site], None]] = {
    "Container": _container,
    "ContainerRestartRuleOnExitCodes": _exit_codes,
    "ContainerResizePolicy": _resize_policy,
    "Lifecycle": _lifecycle,
    "HTTPGetAction": _http_get,
    "VolumeMount": _mount,
    "EnvVar": _env_var,
    "ObjectFieldSelector": _field_selector,
    "ResourceFieldSelector": _resource_selector,
    "ResourceRequirements": _resources,
    "SecurityContext": _security_context,
    "Capabilities": _capabilities,
    "SeccompProfile": _profile,
    "AppArmorProfile": _profile,
}
