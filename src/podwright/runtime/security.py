"""Security contexts, from the API's form into the runtime's."""

import glob
from functools import cache
from pathlib import Path
from typing import Final, cast

from podwright.model.api_types.security import SecurityContext, SecurityProfile, SharedSecurityContext
from podwright.model.errors import BlockedError
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason
from podwright.policy.placement import APPARMOR_ANNOTATION
from podwright.wire import cri_pb2 as pb

_MASKED = (
    *("/proc/asound", "/proc/acpi", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats"),
    *("/proc/timer_list", "/proc/timer_stats", "/proc/sched_debug", "/proc/scsi"),
    *("/sys/firmware", "/sys/devices/virtual/powercap"),
)
_READ_ONLY = ("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger")
_INHERITED: Final = ("runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions", "seccompProfile")


def sandbox_security(pod: Pod) -> pb.LinuxSandboxSecurityContext:
    context = pb.LinuxSandboxSecurityContext(
        privileged=any(each.security_context.get("privileged") for each in pod.all_containers),
        seccomp=pb.SecurityProfile(profile_type=pb.SecurityProfile.RuntimeDefault),
    )
    _fill_shared(context, pod, pod.security_context)
    if not context.HasField("run_as_user"):
        context.ClearField("run_as_group")  # A runtime refuses a group with no user; the pause process needs none.
    return context


def container_security(
    pod: Pod, container: Container, image: pb.Image, *, seccomp_root: Path, seccomp_default: bool
) -> pb.LinuxContainerSecurityContext:
    of_pod = pod.security_context
    own = {key: value for key, value in container.security_context.items() if value is not None}
    asked = cast(SecurityContext, {key: of_pod[key] for key in _INHERITED if key in of_pod} | own)
    if asked.get("runAsNonRoot"):
        _check_non_root(pod, container, asked.get("runAsUser"), image)
    context = pb.LinuxContainerSecurityContext(
        privileged=asked.get("privileged", False),
        readonly_rootfs=asked.get("readOnlyRootFilesystem", False),
        no_new_privs=asked.get("allowPrivilegeEscalation") is False,
    )
    _fill_shared(context, pod, asked)
    if not context.HasField("run_as_user"):
        if image.username and not image.HasField("uid"):
            context.run_as_username = image.username
        else:
            context.run_as_user.value = image.uid.value
    if (capabilities := asked.get("capabilities")) is not None:
        context.capabilities.add_capabilities.extend(capabilities.get("add") or ())
        context.capabilities.drop_capabilities.extend(capabilities.get("drop") or ())
    if asked.get("procMount") != "Unmasked":
        context.masked_paths.extend(_masked_paths())
        context.readonly_paths.extend(_READ_ONLY)

    seccomp = asked.get("seccompProfile") or {"type": "RuntimeDefault" if seccomp_default else "Unconfined"}
    context.seccomp.profile_type = getattr(pb.SecurityProfile, seccomp["type"])
    if seccomp["type"] == "Localhost":
        context.seccomp.localhost_ref = f"{seccomp_root}/{seccomp.get('localhostProfile', '')}"
    if apparmor := asked.get("appArmorProfile") or _annotated_apparmor(pod, container) or of_pod.get("appArmorProfile"):
        profile = apparmor.get("localhostProfile", "")
        context.apparmor.profile_type = getattr(pb.SecurityProfile, apparmor["type"])
        context.apparmor.localhost_ref = profile
        older_form = {"RuntimeDefault": "runtime/default", "Unconfined": "unconfined"}
        context.apparmor_profile = older_form.get(apparmor["type"], f"localhost/{profile}")
    return context


def _fill_shared(
    context: pb.LinuxSandboxSecurityContext | pb.LinuxContainerSecurityContext, pod: Pod, asked: SharedSecurityContext
) -> None:
    spec, namespaces = pod.spec, context.namespace_options
    namespaces.network = pb.NODE if pod.host_network else pb.POD
    namespaces.ipc = pb.NODE if spec.get("hostIPC") else pb.POD
    namespaces.pid = pb.NODE if spec.get("hostPID") else pb.POD if spec.get("shareProcessNamespace") else pb.CONTAINER
    if asked.get("runAsUser") is not None:
        context.run_as_user.value = asked["runAsUser"]
    if asked.get("runAsGroup") is not None:
        context.run_as_group.value = asked["runAsGroup"]
    if (selinux := asked.get("seLinuxOptions")) is not None:
        context.selinux_options.CopyFrom(
            pb.SELinuxOption(
                user=selinux.get("user"), role=selinux.get("role"), type=selinux.get("type"), level=selinux.get("level")
            )
        )
    of_pod = pod.security_context
    if of_pod.get("fsGroup") is not None:
        context.supplemental_groups.append(of_pod["fsGroup"])
    context.supplemental_groups.extend(of_pod.get("supplementalGroups") or ())
    if of_pod.get("supplementalGroupsPolicy") == "Strict":
        context.supplemental_groups_policy = pb.Strict


def _check_non_root(pod: Pod, container: Container, user: int | None, image: pb.Image) -> None:
    if user is not None:
        problem = "" if user else "container's runAsUser breaks non-root policy"
    elif image.username and not image.HasField("uid"):
        problem = (
            f"container has runAsNonRoot and image has non-numeric user ({image.username}), "
            "cannot verify user is non-root"
        )
    elif not 0 < image.uid.value < 2**31:  # A larger ID may wrap round to 0 in the runtime.
        problem = "container has runAsNonRoot and image will run as root"
    else:
        problem = ""
    if problem:
        message = f'{problem} (pod: "{pod.long_name}", container: {container.name})'
        raise BlockedError(
            Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Set securityContext.runAsUser to a number other than 0."
        )


def _annotated_apparmor(pod: Pod, container: Container) -> SecurityProfile | None:
    value = pod.annotations.get(APPARMOR_ANNOTATION + container.name)
    if not value:
        return None
    kind = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}.get(value)
    return {"type": kind} if kind else {"type": "Localhost", "localhostProfile": value.removeprefix("localhost/")}


@cache
def _masked_paths() -> tuple[str, ...]:
    return (*_MASKED, *sorted(glob.glob("/sys/devices/system/cpu/cpu[0-9]*/thermal_throttle")))
