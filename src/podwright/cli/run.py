"""`podwright run`: pods on this machine, with no cluster, for as long as the command runs."""

import argparse
import asyncio
import contextlib
import logging
import os
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

from podwright.aio.loops import supervise
from podwright.app.agent import Agent, Outside, channels
from podwright.app.log_output import set_up_logging
from podwright.app.process import exit_within, run_to_the_end
from podwright.cli.check import check
from podwright.cli.local import DEFAULT_SOCKET
from podwright.cli.run_display import Display, ShownEvents, say
from podwright.cli.run_place import Place, claim_place
from podwright.config.settings import Settings
from podwright.host.private_containerd import PrivateContainerd, check_installed, import_image
from podwright.host.private_network import forwards_packets
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.pod import FILE
from podwright.model.reasons import Reason
from podwright.model.state import Stage, Stop
from podwright.node.description import describe_node
from podwright.rpc.client import socket_path
from podwright.server.serve import Served, serving
from podwright.sources.files import FileSource
from podwright.sources.local_objects import LocalObjects
from podwright.status.local import NoReporter

_INTERRUPTED = 130
_RUNTIME_WAIT_S = 20
_AFTER_GRACE_S = 60  # How long pods may take to go once their grace period is over.
_LAST_CHANCE_S = 15  # After that, or after the second Ctrl-C, for a runtime that does not answer.
_CLEAN_UP_S = 120  # For all that is left to do then, such as removing the private containerd's images.
_KILLED = Stop(Reason.INTERRUPTED, "podwright run was interrupted twice", grace_s=0)
_RESOLV_CONFS = (Path("/run/systemd/resolve/resolv.conf"), Path("/etc/resolv.conf"))  # Pods cannot reach the stub.


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright run",
        description="Run the pods in these manifests, and follow edits to them. Containers' output goes to standard "
        "output and status to standard error. Ctrl-C stops the pods; a second one kills them. Nothing is left behind.",
        epilog="Exits once every pod has finished: with 0 if all succeeded, else with 1. After Ctrl-C, with 130.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE|DIR", help="Pods, ConfigMaps and Secrets")
    parser.add_argument(
        "--image-archive",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="load a `docker save` archive; may be repeated",
    )
    parser.add_argument(
        "--container-runtime-endpoint", metavar="SOCKET", help="use this runtime, and start no private containerd"
    )
    parser.add_argument(
        "--cgroup-driver", choices=["cgroupfs", "systemd"], default="cgroupfs", help="that runtime's, if it cannot say"
    )
    parser.add_argument(
        "--state-dir",
        type=Path,
        default=Path("/var/lib/podwright"),
        metavar="DIR",
        help="where images and volumes live during the run (default: %(default)s)",
    )
    options = parser.parse_args(argv)

    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    _check_before_starting(options)
    set_up_logging(level=logging.WARNING)
    with claim_place(options.state_dir) as place, contextlib.suppress(asyncio.CancelledError):
        return run_to_the_end(_Run(options, place).run())
    return _INTERRUPTED


def _check_before_starting(options: argparse.Namespace) -> None:
    if Path("-") in options.paths:
        raise ConfigError("podwright run follows files, so it cannot read standard input. Save the manifest first.")
    manifests, problems = check(options.paths)
    if not any(manifest.kind == "Pod" for manifest in manifests):
        for problem in problems:
            say(str(problem), "red")
        raise ConfigError("there is no pod to run.")
    for archive in options.image_archive:
        if not archive.is_file():
            raise ConfigError(f"--image-archive {archive} is not a file. Make one with `docker save`.")
    if os.geteuid() != 0:
        raise ConfigError("running pods needs root. Run this with sudo; `podwright check` needs none.")
    if not options.container_runtime_endpoint:
        check_installed()
        if options.cgroup_driver != "cgroupfs":
            raise ConfigError("--cgroup-driver describes another runtime, so it needs --container-runtime-endpoint.")
    elif not _listens(socket_path(options.container_runtime_endpoint)):
        raise ConfigError(f"no runtime listens on {options.container_runtime_endpoint}. Start it, or drop the flag.")


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as caller:
        return caller.connect_ex(path) == 0


class _Run:
    def __init__(self, options: argparse.Namespace, place: Place) -> None:
        self._options, self._place = options, place
        self._news = asyncio.Event()
        self._interruptions = 0
        self._starting = True

    async def run(self) -> int:
        options, place, task = self._options, self._place, asyncio.current_task()
        assert task is not None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._interrupt, task)
        place.in_use = any(place.state_dir.glob("kubelet/pods/*"))
        if endpoint := options.container_runtime_endpoint:
            for archive in options.image_archive:
                say(f"loading {archive}")
                await import_image(socket_path(endpoint), archive)
            return await self._run_agent(socket_path(endpoint))
        say("starting a private containerd")
        containerd = PrivateContainerd(place.name, place.state_dir, place.run_dir)
        async with containerd.running():
            if not forwards_packets():
                say("net.ipv4.ip_forward is 0, so pods reach only each other and this machine", "yellow")
            for archive in options.image_archive:
                say(f"loading {archive}")
                await containerd.load(archive)
            return await self._run_agent(containerd.socket)

    def _interrupt(self, task: asyncio.Task[object]) -> None:
        self._interruptions += 1
        self._news.set()
        if self._starting and self._interruptions == 1:
            exit_within(_CLEAN_UP_S)
            task.cancel()

    async def _run_agent(self, runtime_socket: str) -> int:
        place, settings = self._place, self._settings(runtime_socket)
        layout = Layout(settings.root_dir, settings.pod_logs_dir, place.state_dir / "log/containers")
        facts, objects = NodeFacts(settings.node_name), LocalObjects()
        await describe_node(settings, facts)
        outside = Outside(objects, ShownEvents(), NoReporter())
        alone = not self._options.container_runtime_endpoint
        agent = Agent(settings, layout, facts, channels(settings), outside, [FILE], sole_agent=alone)
        agent.pods.subscribe(lambda _: self._news.set())
        status = _INTERRUPTED
        with contextlib.suppress(asyncio.CancelledError):
            async with asyncio.TaskGroup() as group:
                try:
                    async with asyncio.timeout(_RUNTIME_WAIT_S):
                        stats = await agent.start(group)
                except TimeoutError:
                    raise PodwrightError(f"the runtime does not serve CRI v1: {facts.runtime_error}") from None
                self._starting, place.in_use = False, True
                served = Served(
                    settings=settings, facts=facts, pods=agent.pods, runtime=agent.runtime, stats=stats, local_only=True
                )
                try:
                    await self._remove_pods(agent)  # Those of a run that was killed.
                    async with serving(served):
                        status = await self._run_pods(agent, objects, group)
                finally:
                    if not agent.pods.states():
                        await agent.resources.remove_tree()
                        place.in_use = False
                raise asyncio.CancelledError  # Ends the agent's tasks.
        return status

    async def _run_pods(self, agent: Agent, objects: LocalObjects, group: asyncio.TaskGroup) -> int:
        pods, paths = agent.pods, self._options.paths
        display = Display(pods, group, on_closed_output=self._output_closed)
        group.create_task(display.show_progress())
        source = FileSource(
            paths,
            agent.facts.name,
            pods,
            objects,
            name_suffix=False,
            on_problem=lambda problem: say(str(problem), "red" if problem.severity == "error" else "yellow"),
        )
        following = group.create_task(supervise("reading the manifests", source.run))
        await self._until(lambda: self._interruptions > 0 or pods.all_finished())
        following.cancel()
        if self._interruptions:
            say("stopping the pods; press Ctrl-C again to kill them")
            status = _INTERRUPTED
        else:
            await display.drain()
            succeeded = all(state.status.get("phase") == "Succeeded" for state in pods.states())
            status = 0 if succeeded and not any(each.severity == "error" for each in check(paths)[1]) else 1
        await self._remove_pods(agent)
        await display.drain()
        return status

    async def _remove_pods(self, agent: Agent) -> None:
        pods = agent.pods
        pods.publish(FILE, [])
        longest_grace_s = max((state.pod.grace_s for state in pods.states()), default=0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(longest_grace_s + _AFTER_GRACE_S):
                await self._until(lambda: not pods.states() or self._interruptions > 1)
        if self._interruptions:
            exit_within(_CLEAN_UP_S)
        try:
            async with asyncio.timeout(_LAST_CHANCE_S):
                left = [state.pod.uid for state in pods.states() if state.stage < Stage.STOPPED]
                await asyncio.gather(*(pods.stop(uid, _KILLED) for uid in left))
                await self._until(lambda: not pods.states())
        except TimeoutError:
            causes = (
                f"{state.pod.name}: {wait.message}" for state in pods.states() for wait in pods.waits(state.pod.uid)
            )
            raise PodwrightError(f"cannot remove every pod ({'; '.join(causes)}). The next run tries again.") from None

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._news.clear()
            await self._news.wait()

    def _output_closed(self) -> None:
        self._interruptions = max(self._interruptions, 1)
        self._news.set()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def _settings(self, runtime_socket: str) -> Settings:
        place, local_socket = self._place, Path(DEFAULT_SOCKET)
        if _listens(DEFAULT_SOCKET) or place.name != "podwright0":
            local_socket = place.run_dir / "podwright.sock"
            say(f"for `podwright pods`, `logs` and `exec`, set PODWRIGHT_SOCKET={local_socket}")
        return Settings(
            root_dir=place.state_dir / "kubelet",
            pod_logs_dir=place.state_dir / "log/pods",
            container_runtime_endpoint=f"unix://{runtime_socket}",
            cgroup_driver=self._options.cgroup_driver,
            cgroup_root=f"/{place.name}",
            local_socket=local_socket,
            resolv_conf=next((path for path in _RESOLV_CONFS if path.exists()), None),
            serialize_image_pulls=False,
            max_parallel_image_pulls=None,
            eviction_hard=(),
            fail_swap_on=False,
            oom_score_adj=int(Path("/proc/self/oom_score_adj").read_text()),
        )
