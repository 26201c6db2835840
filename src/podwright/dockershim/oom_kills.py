"""Out-of-memory kills that Docker misses.

Under cgroup v2 the notice of a kill can come after the exit, or be lost with the container's cgroup. The pod's
cgroup outlives the container and counts its kills too, so a SIGKILL that we did not send is checked against it.
"""

from podwright.dockershim.naming import Entry
from podwright.host.cgroup_names import SLICE, expand_slice
from podwright.host.cgroups import CgroupTree

_KILLED = 137


class OomKills:
    def __init__(self, tree: CgroupTree) -> None:
        self._tree = tree
        # By container: its pod's cgroup, and how many kills there are known not to be this container's.
        self._watched: dict[str, tuple[str, int]] = {}
        self._killed: set[str] = set()

    def watch(self, entry: Entry) -> None:
        """Note the pod's count of kills. Call it just before the container starts."""
        parent = entry.details["HostConfig"].get("CgroupParent")
        if parent and self._tree.version == 2:
            cgroup = expand_slice(parent) if parent.endswith(SLICE) else parent
            self._watched[entry.id] = cgroup, self._kills(cgroup)

    def forget(self, container_id: str) -> None:
        self._watched.pop(container_id, None)
        self._killed.discard(container_id)

    def was_killed(self, entry: Entry) -> bool:
        """Whether an exited container was killed for lack of memory. Later calls give the same answer."""
        state = entry.details["State"]
        if watched := self._watched.pop(entry.id, None):
            cgroup, before = watched
            if (state["OOMKilled"] or state["ExitCode"] == _KILLED) and (kills := self._kills(cgroup)) > before:
                self._killed.add(entry.id)
                # The pod's other containers must not be blamed for the same kill.
                self._watched |= {key: (cgroup, kills) for key, each in self._watched.items() if each[0] == cgroup}
        return bool(state["OOMKilled"]) or entry.id in self._killed

    def _kills(self, cgroup: str) -> int:
        lines = (self._tree.read("memory", cgroup, "memory.events") or "").splitlines()
        return int(dict(line.split() for line in lines).get("oom_kill", 0))
