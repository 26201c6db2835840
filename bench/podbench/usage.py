"""What the agent and the runtime use, read on the node through one shell, since a new one takes the guest 0.3 s."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from podbench.cpu import Cpu
from support import lab

_END = "end of the answer"
_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_ESTABLISHED = "01"


class Usage:
    """It is for the agent that runs when it is made."""

    def __init__(self, shell: subprocess.Popen[str]) -> None:
        self._shell, self._agent = shell, lab.agent_pid()

    def cpu(self) -> Cpu:
        if lab.GUEST:
            files = (f"/sys/fs/cgroup/system.slice/{unit}.service/cpu.stat" for unit in ("kubelet", "containerd"))
            lines = self._ask("; ".join(f"read -r line <{file}; echo $line" for file in files))
            return Cpu(time.time(), *(int(line.removeprefix("usage_usec ")) / 1e6 for line in lines))
        # On a confined host they share a cgroup with the benchmark. This counts in hundredths of a second.
        ticks = {"agent": 0, "runtime": 0}
        for line in self._ask("cat /proc/[0-9]*/stat 2>/dev/null"):
            head, _, figures = line.rpartition(")")
            if head.startswith(f"{self._agent} ") or "(containerd" in head:
                ticks["runtime" if "(containerd" in head else "agent"] += sum(map(int, figures.split()[11:15]))
        return Cpu(time.time(), *(count / _TICKS_A_SECOND for count in ticks.values()))

    def resident_mib(self) -> float:
        return int(self._ask(f"grep VmRSS /proc/{self._agent}/status")[0].split()[1]) / 1024

    def started_at(self) -> float:
        """When the agent's process began, on our own clock."""
        stat, uptime = self._ask(f'for file in {self._agent}/stat uptime; do read -r a </proc/$file; echo "$a"; done')
        age_s = float(uptime.split()[0]) - int(stat.rpartition(")")[2].split()[19]) / _TICKS_A_SECOND
        return time.time() - age_s

    def api_connections(self) -> int:
        port = f":{urlsplit(lab.env('LAB_API_SERVER')).port:04X}"
        links = set(self._ask(f"readlink /proc/{self._agent}/fd/*"))
        sockets = (line.split() for line in self._ask(f"grep -h '{port} {_ESTABLISHED} ' /proc/net/tcp*"))
        return sum(f"socket:[{each[9]}]" in links for each in sockets)

    def _ask(self, script: str) -> list[str]:
        print(f"{script}; echo {_END}", file=self._shell.stdin, flush=True)
        lines = []
        while (line := self._shell.stdout.readline()) != f"{_END}\n":
            assert line, "the shell on the node has ended"
            lines.append(line.strip())
        return lines


@contextlib.contextmanager
def agent_usage() -> Iterator[Usage]:
    with subprocess.Popen(["lab-node", "sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        yield Usage(shell)
