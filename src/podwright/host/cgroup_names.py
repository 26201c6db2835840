"""Upstream's cgroup names under both drivers. Runtimes and monitoring agents parse them."""

import posixpath

import msgspec

from podwright.model.pod import Pod, Qos

SLICE = ".slice"
_POD_PREFIX = "pod"


def expand_slice(name: str) -> str:
    """The path of a systemd slice: a-b.slice is at /a.slice/a-b.slice."""
    stem = posixpath.basename(name).removesuffix(SLICE)
    parts = [] if stem in ("", "-") else stem.split("-")
    return "/" + "/".join("-".join(parts[:depth]) + SLICE for depth in range(1, len(parts) + 1))


class CgroupNames(msgspec.Struct, frozen=True):
    """Each name is a path from the tree's root. `root` is the cgroupRoot setting."""

    driver: str = "cgroupfs"
    root: str = ""

    def path(self, setting: str, *below: str) -> str:
        """Where a cgroup named in a setting is, or one below it. A setting may be a path or a slice."""
        parts = [part for part in setting.split("/") if part]
        if self.driver != "systemd" or setting.endswith((".service", ".scope")):
            return "/" + "/".join((*parts, *below))
        if parts and parts[-1].endswith(SLICE):
            parts = [part for part in parts[-1].removesuffix(SLICE).split("-") if part]
        return expand_slice("-".join(part.replace("-", "_") for part in (*parts, *below)))

    @property
    def kubepods(self) -> str:
        return self.path(self.root, "kubepods")

    def qos(self, qos: Qos) -> str:
        return self.path(self.root, *_parents(qos))

    def pod(self, pod: Pod) -> str:
        return self.pod_by_uid(pod.uid, pod.qos)

    def pod_by_uid(self, uid: str, qos: Qos) -> str:
        return self.path(self.root, *_parents(qos), _POD_PREFIX + uid)

    def uid_in(self, name: str) -> str | None:
        """The pod that a directory's name stands for, if any."""
        if self.driver == "systemd":
            if not name.endswith(SLICE):
                return None
            name = name.removesuffix(SLICE).rpartition("-")[2].replace("_", "-")
        return name.removeprefix(_POD_PREFIX) or None if name.startswith(_POD_PREFIX) else None


def _parents(qos: Qos) -> tuple[str, ...]:
    return ("kubepods",) if qos is Qos.GUARANTEED else ("kubepods", qos.lower())
