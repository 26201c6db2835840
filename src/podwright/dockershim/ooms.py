"""Out-of-memory kills that Docker misses.

Under cgroup v2 the notice of a kill can come after the exit, or be lost with the container's cgroup. The pod's
cgroup outlives the container and counts its kills too, so a SIGKILL that we did not send is checked against it.
"""

from podwright.dockershim.naming import Entry
from podwright.host.cgroup_names import SLICE, expand_slice
from podwright.host.cgroups import CgroupTree

_KILLED = 137


class Ooms:
    def __init__(self, tree: CgroupTree) -> None:
        self._tree = tree
        self._watched: dict[str, tuple[str, int]] = {}  # The pod's cgroup, and its kills that were not of this one.
        self._killed: set[str] = set()

    def watch(self, entry: Entry) -> None:
        """Just before its start."""
        parent = entry.details["HostConfig"].get("CgroupParent")
        if parent and self._tree.version == 2:
            cgroup = expand_slice(parent) if parent.endswith(SLICE) else parent
            self._watched[entry.id] = cgroup, self._kills(cgroup)

    def forget(self, container_id: str) -> None:
        self._watched.pop(container_id, None)
        self._killed.discard(container_id)

    def ended(self, entry: Entry) -> bool:
        """Whether that is what ended an exited container. The first answer stands."""
        state = entry.details["State"]
        if watched := self._watched.pop(entry.id, None):
            cgroup, before = watched
            if (state["OOMKilled"] or state["ExitCode"] == _KILLED) and (kills := self._kills(cgroup)) > before:
                self._killed.add(entry.id)
                self._watched |= {key: (cgroup, kills) for key, each in self._watched.items() if each[0] == cgroup}
        return bool(state["OOMKilled"]) or entry.id in self._killed

    def _kills(self, cgroup: str) -> int:
        lines = (self._tree.read("memory", cgroup, "memory.events") or "").splitlines()
        return int(dict(line.split() for line in lines).get("oom_kill", 0))
