"""What the shim does to containers' processes directly, where Docker has no call. These calls block.

A PID from Docker may be stale, so each is first checked to be in its container's cgroup.
"""

import contextlib
import os
import re
import signal
from collections.abc import Mapping
from pathlib import Path

from podwright.host.cgroups import CgroupTree, read_kernel_file
from podwright.wire import cri_pb2 as pb


class Processes:
    def __init__(self, tree: CgroupTree, proc: Path = Path("/proc")) -> None:
        self.tree = tree
        self._proc = proc

    def cgroup(self, container_id: str, pid: int) -> str | None:
        """The container's own cgroup, even if the process has moved to one below it."""
        found = re.match(f".*?{container_id}[^/]*", self.tree.of_process(pid, proc=self._proc) or "")
        return found[0] if found else None

    def kill(self, container_id: str, pid: int) -> None:
        """Kill an exec'd process, with the process group that it leads."""
        if pid > 1 and self.cgroup(container_id, pid):
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if os.getpgid(pid) == pid else os.kill)(pid, signal.SIGKILL)

    def write_limits(self, container_id: str, pid: int, files: Mapping[str, str]) -> list[str]:
        """Write cgroup files, named as under cgroup v2. Returns what failed."""
        cgroup, failures = self.cgroup(container_id, pid), []
        for name, value in files.items() if cgroup else ():
            controller = name.partition(".")[0]
            if controller == "hugetlb" and self.tree.version == 1:
                name = name.removesuffix("max") + "limit_in_bytes"
            try:
                self.tree.write(controller, str(cgroup), name, value)
            except OSError as error:
                # A kubelet sends zeros for huge pages and swap even where the kernel counts neither.
                if value != "0" and self.cgroup(container_id, pid):
                    failures.append(str(error))
        return failures

    def interfaces(self, pid: int) -> list[pb.NetworkInterfaceUsage]:
        found = []
        for line in (read_kernel_file(self._proc / str(pid) / "net/dev") or "").splitlines()[2:]:
            name, _, rest = line.strip().partition(":")
            rx_bytes, _, rx_errors, *_, tx_bytes, _, tx_errors = rest.split()[:11]
            if name != "lo":
                counts = (pb.UInt64Value(value=int(each)) for each in (rx_bytes, rx_errors, tx_bytes, tx_errors))
                fields = dict(zip(("rx_bytes", "rx_errors", "tx_bytes", "tx_errors"), counts, strict=True))
                found.append(pb.NetworkInterfaceUsage(name=name, **fields))
        return found

    def upper_directory(self, pid: int) -> str:
        """The writable layer of an overlay root. With containerd's image store, Docker does not tell."""
        mounts = read_kernel_file(self._proc / str(pid) / "mountinfo") or ""
        found = re.search(r"^(?:\S+ ){4}/ .*upperdir=([^,\s]+)", mounts, re.MULTILINE)
        return found[1] if found else ""
