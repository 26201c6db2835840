"""Mounting a claim with the pod's SELinux label, which spares the runtime relabelling each of its files."""

import contextlib
import re
from pathlib import Path

import msgspec

from podwright.aio.threads import in_thread
from podwright.model.pod import Pod
from podwright.volumes.base import Claim, VolumeError, quoted

_ONE_LEVEL = r"s\d+(:c\d+([.,]c\d+)*)?"
_LEVEL = re.compile(f"{_ONE_LEVEL}(-{_ONE_LEVEL})?", re.ASCII)
_MOST_CATEGORIES = 1024


class SELinux(msgspec.Struct, frozen=True):
    """SELinux on this node."""

    enabled: bool
    all_access_modes: bool = False  # The gate SELinuxMount. Otherwise only ReadWriteOncePod claims get a label.
    root: Path = Path("/")  # Of the policy's files.

    @classmethod
    def of_this_node(cls, *, all_access_modes: bool) -> "SELinux":
        return cls(Path("/sys/fs/selinux/enforce").exists(), all_access_modes)

    def applies_to(self, claim: Claim | None) -> bool:
        if not self.enabled or claim is None or claim.block:
            return False
        return self.all_access_modes or claim.settings.get("accessModes") == ["ReadWriteOncePod"]

    async def mount_label(self, pod: Pod, claim: Claim | None, volume_name: str) -> str:
        """The label to mount with, or "" if the runtime is to relabel. `volume_name` is the one in the pod."""
        if not self.applies_to(claim) or pod.security_context.get("seLinuxChangePolicy") == "Recursive":
            return ""
        asked = _users_and_levels(pod, volume_name)
        default = await in_thread(self._default_label) if asked else None
        if default is None:
            return ""
        default_user, role, file_type = default
        labels = sorted({f"{user or default_user}:{role}:{file_type}:{level}" for user, level in asked})
        if len(labels) > 1:
            raise VolumeError(
                f"multiple SELinux labels found: {','.join(labels)}",
                "Give the volume's containers the same seLinuxOptions, or set seLinuxChangePolicy: Recursive.",
            )
        return labels[0]

    def _default_label(self) -> tuple[str, str, str] | None:
        """The user, role and type that the policy gives to containers' files. Runtimes read the same two files."""
        policy = _setting(self.root / "etc/selinux/config", "SELINUXTYPE")
        for path in ("usr/share/containers/selinux/contexts", f"etc/selinux/{policy}/contexts/lxc_contexts"):
            match _setting(self.root / path, "file").split(":"):
                case [user, role, file_type, *_]:
                    return user, role, file_type
        return None


def _users_and_levels(pod: Pod, volume_name: str) -> set[tuple[str, str]]:
    """Of the containers that mount the volume. With no level, the runtime picks one that the node cannot know."""
    asked = set()
    for container in pod.all_containers:
        if all(mount["name"] != volume_name for mount in container.raw.get("volumeMounts") or ()):
            continue
        options = container.security_context.get("seLinuxOptions", pod.security_context.get("seLinuxOptions")) or {}
        user, level = options.get("user", ""), options.get("level", "")
        if level and not (_LEVEL.fullmatch(level) and re.fullmatch(r"[\w.-]*", user, re.ASCII)):
            raise VolumeError(
                f"failed to construct SELinux label from user {quoted(user)} and level {quoted(level)}",
                "Use a user such as system_u, and a level such as s0:c1,c2.",
            )
        if level:
            asked.add((user, level))
    return asked


def _setting(path: Path, key: str) -> str:
    with contextlib.suppress(FileNotFoundError):
        if found := re.search(rf'(?m)^\s*{key}\s*=\s*"?([^"\s]+)', path.read_text(errors="replace")):
            return found[1]
    return ""


def context_options(label: str) -> list[str]:
    return [f'context="{label}"'] if label else []


def label_in(mount_options: str) -> str:
    """The label in a mount table's options, or "". The kernel quotes only one that has a comma."""
    found = re.search(r'(?:^|,)context=(?:"([^"]*)"|([^,]*))', mount_options)
    return (found[1] or found[2] or "") if found else ""


def check_same_label(volume: str, mounted_with: str, wanted: str) -> None:
    """A filesystem has one label, so a pod that needs another must wait until it is unmounted."""
    if _normal(mounted_with) != _normal(wanted):
        raise VolumeError(
            f"conflicting SELinux labels of volume {volume}: {quoted(mounted_with)} and {quoted(wanted)}",
            "Give the pods the same seLinuxOptions, or set seLinuxChangePolicy: Recursive in all of them.",
        )


def _normal(label: str) -> tuple[str, set[int]]:
    """The kernel sorts categories and joins them into ranges: c3,c1,c2 comes back as c1.c3."""
    found = re.fullmatch(r"(.*):(c\d+(?:[.,]c\d+)*)", label)
    if not found:
        return label, set()
    spans = ([int(end[1:]) for end in span.split(".")] for span in found[2].split(","))
    return found[1], {number for ends in spans for number in range(ends[0], min(ends[-1], _MOST_CATEGORIES) + 1)}
