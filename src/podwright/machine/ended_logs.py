"""The logs of pods that have been removed. These calls block.

Each is a second name for the container's last log file, so it has the lines that are written while the pod stops.
"""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from podwright.host.trees import remove_tree
from podwright.model.state import PodState
from podwright.workloads.state import uid_for

KEPT_PODS = 20


@dataclass(frozen=True)
class EndedLogs:
    root: Path

    def keep(self, state: PodState) -> None:
        pod = state.pod
        logs = {each.name: run.log_path for each in pod.all_containers if (run := state.observed.latest(each.name))}
        if not logs:
            return
        directory = self.root / f"{pod.namespace}_{uid_for(pod.name)}"
        remove_tree(directory)
        directory.mkdir(mode=0o700, parents=True)
        order = [each.name for each in (*pod.containers, *pod.init_containers)]
        for container, path in logs.items():
            with contextlib.suppress(FileNotFoundError):
                os.link(path, directory / f"{order.index(container):03}_{container}")
        for old in sorted(self.root.iterdir(), key=lambda each: each.stat().st_mtime_ns)[:-KEPT_PODS]:
            remove_tree(old)

    def find(self, namespace: str, name: str) -> dict[str, Path]:
        """By container, the pod's first one first. An empty `namespace` stands for any."""
        for directory in sorted(self.root.glob(f"*_{uid_for(name)}")):
            if namespace in ("", directory.name.partition("_")[0]):
                return {file.name.partition("_")[2]: file for file in sorted(directory.iterdir())}
        return {}
