"""`podwright run`: workloads on this machine, with no cluster, for as long as the command runs."""

import argparse
import asyncio
import contextlib
import logging
import os
import secrets
import signal
from collections.abc import Sequence
from pathlib import Path

from podwright.app.log_output import set_up_logging
from podwright.app.process import exit_within, run_to_the_end
from podwright.cli.local import DEFAULT_SOCKET, listens
from podwright.cli.machine_options import add_state_dir, prepare_to_run_pods
from podwright.cli.manifest_options import PATHS_HELP, add_reading_options, finder_for
from podwright.cli.run_display import Display, ShownEvents, say
from podwright.host.private_containerd import check_installed
from podwright.machine.checking import obstacles
from podwright.machine.controller import Controller
from podwright.machine.files import Found, read_paths
from podwright.machine.following import Following
from podwright.machine.node import Node, Runtime, private_runtime, running_node, shared_runtime
from podwright.machine.place import Place, claim_place
from podwright.manifests.problems import Problem
from podwright.model.errors import ConfigError
from podwright.model.state import Stage
from podwright.rpc.client import socket_path
from podwright.workloads.kinds import WORKLOADS
from podwright.workloads.state import State

_INTERRUPTED = 130
_CLEAN_UP_S = 120  # For all that is left to do after the pods, such as removing the private containerd's images.


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright run",
        description="Run the workloads in these manifests, and follow edits to them. Containers' output goes to "
        "standard output and status to standard error. Ctrl-C stops the pods; a second one kills them. Only the data "
        "of claims is left behind.",
        epilog="Exits once every Pod and Job has finished, if there is no other workload: with 0 if all succeeded, "
        "else with 1. After Ctrl-C, with 130.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE|DIR", help=PATHS_HELP)
    add_reading_options(parser)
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
    add_state_dir(parser)
    options = parser.parse_args(argv)

    found = _read(options)
    _check_before_starting(options)
    set_up_logging(level=logging.WARNING)
    with claim_place(options.state_dir) as place, contextlib.suppress(asyncio.CancelledError):
        return run_to_the_end(_Run(options, place, found).run())
    return _INTERRUPTED


def _read(options: argparse.Namespace) -> Found:
    finder = finder_for(options)
    found = read_paths(options.paths, finder.list, finder.read)
    for problem in found.problems + ([] if found.failed else obstacles(found.manifests)):
        _say_problem(problem)
    if not any(manifest.kind in WORKLOADS for manifest in found.manifests):
        raise ConfigError("there is no pod to run.")
    return found


def _check_before_starting(options: argparse.Namespace) -> None:
    for archive in options.image_archive:
        if not archive.is_file():
            raise ConfigError(f"--image-archive {archive} is not a file. Make one with `docker save`.")
    prepare_to_run_pods()
    if not options.container_runtime_endpoint:
        check_installed()
        if options.cgroup_driver != "cgroupfs":
            raise ConfigError("--cgroup-driver describes another runtime, so it needs --container-runtime-endpoint.")
    elif not listens(socket_path(options.container_runtime_endpoint)):
        raise ConfigError(f"no runtime listens on {options.container_runtime_endpoint}. Start it, or drop the flag.")


def _say_problem(problem: Problem) -> None:
    say(str(problem), "red" if problem.severity == "error" else "yellow")


def _tell(text: str, is_warning: bool) -> None:
    say(text, "yellow" if is_warning else "dim")


class _Run:
    def __init__(self, options: argparse.Namespace, place: Place, found: Found) -> None:
        self._options, self._place, self._found = options, place, found
        self._news, self._impatient = asyncio.Event(), asyncio.Event()
        self._interrupted = False
        self._starting = True

    async def run(self) -> int:
        options, task = self._options, asyncio.current_task()
        assert task is not None
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._interrupt, task)
        if endpoint := options.container_runtime_endpoint:
            return await self._run_on(shared_runtime(socket_path(endpoint), options.cgroup_driver))
        say("starting a private containerd")
        async with private_runtime(self._place, _tell) as runtime:
            return await self._run_on(runtime)

    def _interrupt(self, task: asyncio.Task[object]) -> None:
        if self._interrupted:
            self._impatient.set()
        elif self._starting:
            exit_within(_CLEAN_UP_S)
            task.cancel()
        self._interrupted = True
        self._news.set()

    async def _run_on(self, runtime: Runtime) -> int:
        for archive in self._options.image_archive:
            say(f"loading {archive}")
            await runtime.load(archive)
        async with running_node(self._place, runtime, ShownEvents(), self._local_socket()) as node:
            self._starting = False
            try:
                await node.remove_pods(self._impatient)  # Those of a run that was killed.
                async with node.controlled(State(seed=secrets.token_hex(16)), None, _tell) as controller:
                    return await self._run_workloads(node, controller)
            finally:
                if self._interrupted:
                    exit_within(_CLEAN_UP_S)
                await node.leave_if_empty()

    async def _run_workloads(self, node: Node, controller: Controller) -> int:
        options, pods = self._options, node.agent.pods
        display = Display(pods, node.group, on_closed_output=self._output_closed)
        following = Following(controller, options.paths, finder_for(options), self._found, _say_problem)
        controller.listeners.append(self._news.set)
        node.group.create_task(display.show_progress())
        tasks = node.start("the workloads", controller.run), node.start("reading the manifests", following.follower.run)

        def has_finished() -> bool:
            reports = controller.reports.values()
            ended = controller.is_current and bool(reports) and all(report.ended for report in reports)
            return ended and all(state.stage is Stage.STOPPED for state in pods.states())

        while not (self._interrupted or has_finished()):
            self._news.clear()
            await self._news.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if self._interrupted:
            say("stopping the pods; press Ctrl-C again to kill them")
            status = _INTERRUPTED
        else:
            await display.drain()
            status = int(following.has_errors or any(report.failed for report in controller.reports.values()))
        await node.remove_pods(self._impatient)
        await display.drain()
        return status

    def _output_closed(self) -> None:
        self._interrupted = True
        self._news.set()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def _local_socket(self) -> Path:
        if not listens(DEFAULT_SOCKET) and self._place.name == "podwright0":
            return Path(DEFAULT_SOCKET)
        path = self._place.run_dir / "podwright.sock"
        say(f"for `podwright get`, `logs` and `exec`, set PODWRIGHT_SOCKET={path}")
        return path
