"""The guest's life. It boots once for each runtime and is saved; every run resumes that state."""

import compileall
import shlex
import subprocess
import time
from pathlib import Path

from podlab import agent, guest_link, images, layout, machine, node, runtime, shim

FORWARDED_COMMANDS = ["podwright", "ctr", "docker"]
# Loaded before the guest is saved, so that no run's first pod waits for them.
POD_NETWORK_MODULES = [
    *("nf_tables", "nft_compat", "nft_chain_nat", "xt_addrtype", "xt_comment", "xt_conntrack"),
    *("xt_mark", "xt_MASQUERADE", "xt_multiport", "xt_nat", "xt_tcpudp", "nf_conntrack_netlink"),
]


def boot_and_save(image: Path, disk: Path, saved: Path) -> None:
    subprocess.run(["cp", "--sparse=always", "--reflink=auto", disk, saved], check=True)
    guest_link.configure(image)
    machine.boot(image, saved / "root.raw")
    guest_link.connect()
    if node.has_docker():
        node.run("systemctl", "enable", "--now", "docker.socket", "docker.service")
        load = ["docker", "load"]
    else:
        node.run("systemctl", "start", "containerd")
        load = ["ctr", "--namespace", "k8s.io", "images", "import", "-"]
    for archive in images.write_archives(layout.STATE):
        node.run(*load, stdin=archive.read_bytes())
    node.run("modprobe", "--all", *POD_NETWORK_MODULES)
    node.run("sh", "-c", "systemctl is-system-running --wait && sync")
    guest_link.disconnect()
    machine.save(saved)


def resume(image: Path, saved: Path, variables: dict[str, str]) -> None:
    """`variables` are what a command on the node finds in its environment."""
    guest_link.configure(image)
    machine.resume(image, saved)
    guest_link.connect()
    guest_link.mount_directories()
    set_clock()
    variables = {**variables, "TMPDIR": "/var/tmp", "LANG": "C.UTF-8"}
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    for path, lines in {"etc/lab.env": settings, "etc/lab/shares.sh": machine.mount_commands()}.items():
        layout.write(layout.GUEST_ROOT / path, "\n".join(lines) + "\n")
    unpack = "tar -x -C /opt/podwright && systemctl start lab-shares && sync"
    node.run("sh", "-c", unpack, stdin=_packed_source())
    if (programs := Path(variables["LAB_KUBERNETES_BIN"])) != layout.kubernetes_bin():
        _use_kubernetes_of(programs)
    for command in FORWARDED_COMMANDS:
        layout.write(layout.BIN / command, f'#!/bin/sh\nexec lab-node {command} "$@"\n').chmod(0o755)


def reboot(*, hard: bool) -> None:
    """Return once the guest is back, with whatever ran before: the runtime, the shim, the agent."""
    had_shim, had_agent = shim.service().pid(), agent.has_been_started() and agent.service().pid()
    if hard:
        node.run("sync")  # Or the lab's own settings might be lost.
        machine.reset()
    else:
        node.succeeds("systemctl", "reboot")  # It may take the connection before it can answer.
        guest_link.await_hang_up()
    guest_link.connect()
    set_clock()
    node.succeeds("systemctl", "is-system-running", "--wait")
    runtime.start()
    if had_shim:
        shim.start()
    if had_agent:
        agent.start()


def _use_kubernetes_of(directory: Path) -> None:
    """A program that the directory lacks is then missing, so that no other version runs in its place."""
    links = ["ln", "--symbolic", "--force", *(str(directory / name) for name in layout.NODE_PROGRAMS), "/usr/local/bin"]
    node.run(*links)
    if (directory / "kubelet").exists():  # The mount is too slow for a program that runs for long.
        node.run("install", directory / "kubelet", "/usr/local/bin/kubelet.new")
        node.run("sh", "-c", "mv /usr/local/bin/kubelet.new /usr/local/bin/kubelet && sync")


def set_clock(shell_of: str = "lab-node") -> None:
    """Over an open shell, so that the time is not stale by the start of a process."""
    script = "echo; read -r now; date -s @$now >/dev/null"
    with subprocess.Popen([shell_of, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        shell.communicate(f"{time.time()}\n".encode())


def _packed_source() -> bytes:
    """With its bytecode, which takes the guest many times longer to make."""
    source = layout.CHECKOUT / "src"
    compileall.compile_dir(source, quiet=2)
    return subprocess.run(["tar", "-c", "-C", source, "podwright"], stdout=subprocess.PIPE, check=False).stdout
