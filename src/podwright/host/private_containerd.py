"""A containerd of our own, which shares no state with any other on the machine."""

import asyncio
import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host import mounts
from podwright.host.commands import CommandError, run_command
from podwright.host.image_archive import Entry, with_libraries, write_image
from podwright.host.private_network import Bridge, PrivateNetwork, plugin_dir
from podwright.model.errors import ConfigError, PodwrightError

PAUSE_IMAGE = "podwright.local/pause:1"
_PROGRAMS = {"containerd": "containerd", "ctr": "containerd", "runc": "runc", "ip": "iproute2", "iptables": "iptables"}
_CAP_SYS_RESOURCE = 24
_START_S, _STOP_S = 60, 10
# containerd and the CNI library make these whatever their configuration says.
_FIXED_DIRS = ("/run/containerd/s", "/run/containerd", "/var/lib/cni/results", "/var/lib/cni")


def check_installed() -> None:
    missing = {package: name for name, package in _PROGRAMS.items() if not shutil.which(name)}
    if plugin_dir() is None:
        missing["containernetworking-plugins"] = "the CNI plugins"
    if missing:
        raise ConfigError(
            f"cannot find {', '.join(missing.values())}. On Debian or Ubuntu run `sudo apt-get install "
            f"{' '.join(missing)}`, or name a running runtime with --container-runtime-endpoint."
        )


async def import_image(socket: str, archive: Path, snapshotter: str = "") -> None:
    choice = ["--snapshotter", snapshotter] if snapshotter else []
    try:
        command = ["ctr", "--address", socket, "--namespace", "k8s.io", "images", "import", *choice]
        await run_command(*command, archive.absolute(), timeout_s=3600)
    except CommandError as error:
        raise PodwrightError(f"cannot load {archive}: {error}. Make the archive with `docker save`.") from None


class PrivateContainerd:
    def __init__(self, name: str, state_dir: Path, run_dir: Path) -> None:
        """`state_dir` is on disk, and a reboot empties `run_dir`."""
        self.socket = str(run_dir / "containerd.sock")
        self._state_dir, self._run_dir = state_dir, run_dir
        self._network = PrivateNetwork(name, state_dir)
        self._log = state_dir / "containerd.log"
        self._process: asyncio.subprocess.Process | None = None
        above = [each for each in mounts.read_mounts() if mounts.is_within(str(state_dir.resolve()), each.point)]
        beneath = max(reversed(above), key=lambda each: len(each.point)).fs_type
        self._snapshotter = "native" if beneath in ("overlay", "zfs", "nfs", "nfs4") else "overlayfs"

    @contextlib.asynccontextmanager
    async def running(self, *, lasting: bool = False) -> AsyncIterator[Bridge]:
        """The caller removes its pods before it leaves the block, unless they and their network are `lasting`."""
        new_dirs = [path for path in map(Path, _FIXED_DIRS) if not path.exists()]
        async with contextlib.AsyncExitStack() as stack:
            if not lasting:
                stack.callback(_remove_if_empty, new_dirs)
                stack.push_async_callback(self._network.down)
            (self._state_dir / "cni").mkdir(exist_ok=True)
            async with _turn(self._run_dir.parent):  # Or two runs could choose the same addresses.
                bridge, cni = await self._network.up()
            (self._state_dir / "cni/podwright.conflist").write_text(json.dumps(cni))
            (self._state_dir / "containerd.toml").write_text(self._config())
            with self._log.open("ab") as log:
                # Its own session, so that Ctrl-C does not reach it; and it dies with us, if we are killed.
                self._process = process = await asyncio.create_subprocess_exec(
                    *("setpriv", "--pdeathsig", "TERM", "containerd", "--config", self._state_dir / "containerd.toml"),
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            stack.push_async_callback(_end, process)
            await self._await_socket(process)
            await self.load(self._write_pause_image())
            yield bridge

    async def fail_when_it_ends(self) -> None:
        assert self._process is not None
        await self._process.wait()
        raise PodwrightError(f"containerd has ended. The end of its log:\n{self.last_words()}")

    async def load(self, archive: Path) -> None:
        await import_image(self.socket, archive, self._snapshotter)

    def last_words(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])

    async def _await_socket(self, process: asyncio.subprocess.Process) -> None:
        deadline = asyncio.get_running_loop().time() + _START_S
        while process.returncode is None and asyncio.get_running_loop().time() < deadline:
            with contextlib.suppress(OSError):
                (await asyncio.open_unix_connection(self.socket))[1].close()
                return
            await asyncio.sleep(0.02)
        raise PodwrightError(f"containerd did not start. The end of its log:\n{self.last_words()}")

    def _write_pause_image(self) -> Path:
        """The pause process holds the pod's namespaces and, where they share one, reaps its orphans."""
        ways = (["catatonit", "-P"], ["env", "--ignore-signal=CHLD", "sleep", "infinity"])
        command = next(way for way in ways if shutil.which(way[0]))
        files: dict[str, Entry] = {}
        for name in {"catatonit", "env", "sleep"}.intersection(command):
            files |= with_libraries(Path(shutil.which(name) or name), f"/bin/{name}")
        archive = self._state_dir / "pause.tar"
        write_image(archive, PAUSE_IMAGE, files, command, "65535:65535")
        return archive

    def _config(self) -> str:
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        may_lower_oom_score = int(status["CapEff"], 16) >> _CAP_SYS_RESOURCE & 1
        cri = 'plugins."io.containerd.grpc.v1.cri"'
        tables: dict[str, dict[str, object]] = {
            "": {"version": 2, "root": self._state_dir / "containerd", "state": self._run_dir / "containerd"},
            "grpc": {"address": self.socket},
            'plugins."io.containerd.internal.v1.opt"': {"path": self._state_dir / "opt"},
            'plugins."io.containerd.nri.v1.nri"': {"disable": True},
            cri: {
                "sandbox_image": PAUSE_IMAGE,
                "netns_mounts_under_state_dir": True,
                "restrict_oom_score_adj": not may_lower_oom_score,
                "disable_apparmor": not shutil.which("apparmor_parser"),
                "disable_hugetlb_controller": True,
            },
            f"{cri}.cni": {"bin_dir": plugin_dir(), "conf_dir": self._state_dir / "cni"},
            f"{cri}.containerd": {"snapshotter": self._snapshotter},
            f"{cri}.containerd.runtimes.runc": {"runtime_type": "io.containerd.runc.v2"},
            f"{cri}.containerd.runtimes.runc.options": {"Root": self._run_dir / "runc"},
        }
        lines = []
        for table, entries in tables.items():
            lines += [f"[{table}]"] if table else []
            lines += [f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}" for key, value in entries.items()]
        return "\n".join(lines) + "\n"


@contextlib.asynccontextmanager
async def _turn(directory: Path) -> AsyncIterator[None]:
    lock = os.open(directory, os.O_RDONLY)
    try:
        await in_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


async def _end(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            async with asyncio.timeout(_STOP_S):
                await process.wait()
        except TimeoutError:
            process.kill()
            await process.wait()


def _remove_if_empty(directories: list[Path]) -> None:
    for directory in directories:
        with contextlib.suppress(OSError):
            directory.rmdir()
