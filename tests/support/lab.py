"""The node that lab/run started, as a test sees it. Everything here works on both kinds of host."""

import asyncio
import contextlib
import glob
import inspect
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from podwright.cri import methods
from podwright.host.image_archive import busybox_files, write_image
from podwright.rpc.client import SocketChannel
from podwright.wire import cri_pb2 as pb

BUSYBOX = "lab.local/busybox:1"
PAUSE = "lab.local/pause:1"
GUEST = bool(os.environ.get("LAB_GUEST"))
DOCKER = os.environ.get("LAB_RUNTIME") == "docker"
PYTHON = "python3" if GUEST else sys.executable  # The node's, which can import podwright.
PATIENCE_S = int(os.environ.get("PATIENCE_S", 240 if GUEST else 60))
# An exec costs the guest most of a second of CPU, so a few probes each second would leave it none.
PROBE_TIMES = {"periodSeconds": 4, "timeoutSeconds": 60} if GUEST else {"periodSeconds": 1, "timeoutSeconds": 10}


def env(name):
    """One of the lab's variables. Outside the lab the test fails, before it can touch the machine."""
    assert "LAB_NODE" in os.environ, "this test needs a lab host: run it with lab/run (see docs/lab.md)"
    return os.environ[name]


def wait_for(condition, what="", timeout_s=PATIENCE_S):
    """Return the first true result of `condition()`. An AssertionError in it means "not yet"."""
    patience = _Patience(condition, what, timeout_s)
    while True:
        try:
            last = condition()
        except AssertionError as error:
            last = error
        else:
            if last:
                return last
        time.sleep(patience.pause_s(last))


async def eventually(condition, what="", timeout_s=PATIENCE_S):
    """`wait_for` without blocking the loop. `condition` may be a coroutine function."""
    patience = _Patience(condition, what, timeout_s)
    while True:
        try:
            last = condition()
            if inspect.isawaitable(last):
                last = await last
        except AssertionError as error:
            last = error
        else:
            if last:
                return last
        await asyncio.sleep(patience.pause_s(last))


class _Patience:
    def __init__(self, condition, what, timeout_s):
        self._what = what or getattr(condition, "__qualname__", repr(condition))
        self._timeout_s = timeout_s
        self._started = time.monotonic()

    def pause_s(self, last):
        waited_s = time.monotonic() - self._started
        assert waited_s < self._timeout_s, f"waited {self._timeout_s} s for {self._what}; last saw {last!r}"
        return min(1, 0.2 + waited_s / 10) if GUEST else min(0.5, 0.02 + waited_s / 10)


def run(*argv, stdin="", check=True, timeout_s=PATIENCE_S * 2):
    """Run a command beside the test and return its output. A failure shows what it printed."""
    env("LAB_NODE")
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout_s, check=False)
    failure = f"`{shlex.join(words)}` exited with {done.returncode}: {done.stdout}{done.stderr}"
    assert done.returncode == 0 or not check, failure
    return done.stdout


def on_node(*argv, **options):
    """Like `run`, but on the node: use it for /proc, /sys, mounts and signals."""
    return run("lab-node", *argv, **options)


def find(root, pattern):
    """The paths that match, in a tree that the node may be changing. `Path.glob` fails if a directory goes."""
    names = glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)
    return set(filter(os.path.lexists, (Path(root, name) for name in names)))  # `a/**` gives `a` even if it is absent.


def forward_socket(direction, listening, target):
    """Join Unix sockets across the guest's link: with -L the tests reach the guest's, and with -R the reverse."""
    run("ssh", "-F", "/run/lab/ssh_config", "-O", "forward", f"{direction}{listening}:{target}", "guest")


def agent_pid():
    return int(run("lab-agent", "pid"))


def agent_log():
    return Path(env("LAB_AGENT_LOG")).read_text(errors="replace")


@contextlib.contextmanager
def agent_configured(settings=None, flags=()):
    """Restart the agent with more KubeletConfiguration fields and flags, and again without them."""
    drop_in = Path(env("LAB_CONFIG_DIR"), "90-test.conf")
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    drop_in.write_text(yaml.safe_dump({**header, **(settings or {})}))
    before = os.environ.get("LAB_AGENT_FLAGS", "")
    os.environ["LAB_AGENT_FLAGS"] = f"{before} {shlex.join(map(str, flags))}"
    try:
        run("lab-agent", "restart")
        yield
    finally:
        drop_in.unlink()
        os.environ["LAB_AGENT_FLAGS"] = before
        run("lab-agent", "restart")


def busybox_archive(path, name, files=None, **settings):
    """Write an archive of busybox plus `files`; `settings` are write_image's. Returns the image's ID."""
    applets = busybox_files(Path(run("which", "busybox").strip()))
    return write_image(path, name, {**applets, **(files or {})}, **{"cmd": ["/bin/sh"], **settings})


def load_archive(archive):
    """Put an archive from under /tmp or the checkout into the node's runtime."""
    if DOCKER:
        on_node("docker", "load", "--input", archive)
        return
    on_node("ctr", "images", "import", archive)
    with tarfile.open(archive) as members:
        [image] = json.load(members.extractfile("manifest.json"))
    with ThreadPoolExecutor() as pool:  # The caller's thread may have an event loop already.
        pool.submit(asyncio.run, _await_in_cri(image["RepoTags"][0], Path(image["Config"]).stem)).result()


async def _await_in_cri(name, digest):
    """containerd's CRI side learns of an import by an event, which may come after `ctr` has ended."""
    with contextlib.closing(SocketChannel(env("LAB_RUNTIME_ENDPOINT"))) as channel:

        async def is_known():
            reply = await channel.call(methods.IMAGE_STATUS, pb.ImageStatusRequest(image=pb.ImageSpec(image=name)))
            return reply.image.id == f"sha256:{digest}"

        await eventually(is_known, f"CRI to know {name}")


def load_image(name, files=None, **settings):
    """Put busybox plus `files` into the node's runtime as `name`. Returns the image's ID."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        archive = Path(directory, "image.tar")
        image_id = busybox_archive(archive, name, files, **settings)
        load_archive(archive)
    return image_id


def reboot(while_down=lambda: None):
    """What a reboot does to pods: stop the agent, kill every sandbox, unmount pod volumes, start the agent.

    `while_down` runs just before the agent starts. For a real reboot of the guest, run `lab-reboot`.
    """
    run("lab-agent", "stop")
    on_node("bash", "-c", _KILL_DOCKER if DOCKER else _KILL_CONTAINERD)
    mounted = [line.split()[4] for line in on_node("cat", "/proc/self/mountinfo").splitlines()]
    volumes = [path for path in reversed(mounted) if path.startswith("/var/lib/kubelet/")]
    if volumes:
        on_node("umount", "--lazy", *volumes, check=False)  # One unmount may take propagated twins with it.
    assert " /var/lib/kubelet/" not in on_node("cut", "-d", " ", "-f", "4,5", "/proc/self/mountinfo")
    while_down()
    run("lab-agent", "start")


_KILL_DOCKER = "docker ps --quiet | xargs -r docker kill"
_KILL_CONTAINERD = """
for task in $(ctr tasks ls --quiet); do ctr tasks kill --all --signal KILL "$task"; done
while ctr tasks ls | grep -q RUNNING; do sleep 0.1; done
"""
