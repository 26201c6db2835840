"""CRI's security settings in Docker's terms. What Docker cannot enforce is refused, never dropped."""

import contextlib
import json
from pathlib import Path

from podwright.dockershim.docker_types import HostConfig
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

Context = pb.LinuxContainerSecurityContext | pb.LinuxSandboxSecurityContext

APPARMOR_PROFILES = Path("/sys/kernel/security/apparmor/profiles")

_MAX_PROFILE_BYTES = 1 << 20
_PROFILE_WORDS = {"runtime/default": "RuntimeDefault", "docker/default": "RuntimeDefault", "unconfined": "Unconfined"}


def invalid(message: str) -> RpcError:
    return RpcError(Code.INVALID_ARGUMENT, message)


def unsupported(what: str) -> RpcError:
    return invalid(f"Docker Engine cannot provide {what}. Take it out of the pod, or use containerd.")


def user_of(context: Context) -> str:
    name = getattr(context, "run_as_username", "")
    user = name or (str(context.run_as_user.value) if context.HasField("run_as_user") else "")
    if not context.HasField("run_as_group"):
        return user
    if not user:
        raise invalid("runAsGroup is set without runAsUser; set both")
    return f"{user}:{context.run_as_group.value}"


def shared_options(context: Context) -> HostConfig:
    """The part of HostConfig that sandboxes and containers have in common."""
    namespaces = context.namespace_options
    if namespaces.HasField("userns_options") and namespaces.userns_options.mode != pb.NODE:
        raise unsupported("a user namespace for one pod (hostUsers: false)")
    if context.supplemental_groups_policy == pb.Strict:
        raise unsupported("supplementalGroupsPolicy: Strict")
    selinux = [f"label={field.name}:{value}" for field, value in context.selinux_options.ListFields()]
    return {
        "ReadonlyRootfs": context.readonly_rootfs,
        "GroupAdd": [str(group) for group in context.supplemental_groups],
        "SecurityOpt": selinux,
    }


def container_options(context: pb.LinuxContainerSecurityContext) -> HostConfig:
    """Reads the seccomp profile, so it may block."""
    if context.capabilities.add_ambient_capabilities:
        raise unsupported("ambient capabilities")
    added, dropped = (
        [name.upper().removeprefix("CAP_") for name in names]
        for names in (context.capabilities.add_capabilities, context.capabilities.drop_capabilities)
    )
    options: HostConfig = shared_options(context) | {
        "Privileged": context.privileged,
        "CapAdd": [name for name in added if name not in dropped],  # In Docker the addition would win.
        "CapDrop": dropped,
    }
    if context.no_new_privs:
        options["SecurityOpt"].append("no-new-privileges")
    if not context.privileged:
        options["SecurityOpt"] += profiles(context)
        # An empty list unmasks, as procMount: Unmasked asks.
        options |= {"MaskedPaths": list(context.masked_paths), "ReadonlyPaths": list(context.readonly_paths)}
    return options


def profiles(context: Context) -> list[str]:
    """Seccomp's and AppArmor's. It may block."""
    return _seccomp(context) + _apparmor(context)


def _profile(field: str, text: str, default: str) -> pb.SecurityProfile:
    """A profile from the older, textual field."""
    if text.startswith("localhost/"):
        return pb.SecurityProfile(profile_type="Localhost", localhost_ref=text.removeprefix("localhost/"))
    if text and text not in _PROFILE_WORDS:
        raise invalid(f"{field} {text!r} is none of runtime/default, unconfined and localhost/NAME")
    return pb.SecurityProfile(profile_type=_PROFILE_WORDS.get(text, default))


def _seccomp(context: Context) -> list[str]:
    profile = context.seccomp
    if not context.HasField("seccomp"):
        profile = _profile("the seccomp profile", context.seccomp_profile_path, "Unconfined")
    if profile.profile_type != pb.SecurityProfile.Localhost:
        return ["seccomp=unconfined"] if profile.profile_type == pb.SecurityProfile.Unconfined else []
    path = Path(profile.localhost_ref)
    if not path.is_absolute() or not path.is_file():
        raise invalid(f"the seccomp profile {path} is not a file on this node")
    try:
        with path.open("rb") as file:
            return ["seccomp=" + json.dumps(json.loads(file.read(_MAX_PROFILE_BYTES)))]
    except (OSError, ValueError, RecursionError) as error:
        raise invalid(f"the seccomp profile {path} is not JSON of at most 1 MiB: {error}") from None


def _apparmor(context: Context) -> list[str]:
    profile = context.apparmor
    if not context.HasField("apparmor"):
        profile = _profile("the AppArmor profile", getattr(context, "apparmor_profile", ""), "RuntimeDefault")
    if profile.profile_type == pb.SecurityProfile.Localhost:
        name = profile.localhost_ref.removeprefix("localhost/")
        with contextlib.suppress(OSError):  # Docker would find out only at the start, which uses up the attempt.
            if name not in (line.rpartition(" (")[0] for line in APPARMOR_PROFILES.read_text().splitlines()):
                raise invalid(f"the AppArmor profile {name[:100]!r} is not loaded; load it with apparmor_parser")
        return [f"apparmor={name}"]
    return ["apparmor=unconfined"] if profile.profile_type == pb.SecurityProfile.Unconfined else []
