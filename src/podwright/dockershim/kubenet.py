"""Removing the host port rules that a kubelet from before CRI wrote itself, with no plugin to undo them."""

import re
import shutil
from collections.abc import Sequence

from podwright.dockershim.cni_types import PortMapping
from podwright.host.commands import run_command

_JUMP = re.compile(r'-A (KUBE-HOSTPORTS .*--comment "(?P<pod>\S+) hostport (?P<port>\d+)".* -j (?P<chain>KUBE-HP-\w+))')


def undo_script(rules: str, pod: str, ports: Sequence[PortMapping]) -> str:
    """Input for iptables-restore that removes one pod's rules from `rules`; `pod` is NAME_NAMESPACE."""
    numbers = {port["hostPort"] for port in ports}
    jumps = [found for found in _JUMP.finditer(rules) if found["pod"] == pod and int(found["port"]) in numbers]
    chains = dict.fromkeys(found["chain"] for found in jumps)
    lines = [f"-D {found[1]}" for found in jumps] + [f"-{verb} {chain}" for chain in chains for verb in "FX"]
    return "\n".join(["*nat", *lines, "COMMIT\n"]) if lines else ""


async def free_host_ports(pod: str, ports: Sequence[PortMapping]) -> None:
    if ports and shutil.which("iptables-save"):
        rules = await run_command("iptables-save", "-t", "nat")
        if script := undo_script(rules.decode(errors="replace"), pod, ports):
            await run_command("iptables-restore", "--noflush", "--wait", stdin=script.encode())
