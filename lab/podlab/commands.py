"""The lab-* commands that COMMAND finds on its PATH. Imports are late, since tests time some of them."""

import argparse
import os
from collections.abc import Callable

from podlab import agent, node, shim
from podlab.errors import LabError
from podlab.services import Service

_RESTARTS = ["start", "stop", "restart"]


def main(name: str, arguments: list[str]) -> int:
    command = {
        "lab-agent": _agent,
        "lab-apiserver": _apiserver,
        "lab-reboot": _reboot,
        "lab-runtime": _runtime,
        "lab-shim": _shim,
    }[name]
    return command(argparse.ArgumentParser(prog=name), arguments)


def _agent(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("action", choices=[*_RESTARTS, "kill", "pid"])
    parser.add_argument("kind", nargs="?", choices=["podwright", "go"])
    chosen = parser.parse_args(arguments)
    return _control(chosen.action, agent.service(), lambda: agent.start(chosen.kind))


def _shim(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("action", choices=[*_RESTARTS, "kill", "pid"])
    action = parser.parse_args(arguments).action
    _require(node.has_docker(), "--runtime docker")
    return _control(action, shim.service(), shim.start)


def _runtime(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    from podlab import runtime

    parser.add_argument("action", choices=[*_RESTARTS, "kill", "pid"])
    return _control(parser.parse_args(arguments).action, runtime.service(), runtime.start)


def _apiserver(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    from podlab import cluster

    parser.add_argument("action", choices=_RESTARTS)
    action = parser.parse_args(arguments).action
    _require(os.environ["LAB_CLUSTER"], "--cluster")
    if action != "start":
        cluster.stop_apiserver()
    if action != "stop":
        cluster.start_apiserver()
    return 0


def _reboot(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    from podlab import guest, second_guest

    which = parser.add_mutually_exclusive_group()
    which.add_argument("--hard", action="store_true", help="reset the machine, with no shutdown")
    which.add_argument("--second", action="store_true", help="reboot the second guest")
    chosen = parser.parse_args(arguments)
    if chosen.second:
        _require(os.environ["LAB_SECOND_IP"], "--second-guest")
        second_guest.reboot()
    else:
        _require(node.is_guest(), "--guest")
        guest.reboot(hard=chosen.hard)
    return 0


def _control(action: str, service: Service, start: Callable[[], None]) -> int:
    if action == "pid":
        if (pid := service.pid()) is None:
            return 1
        print(pid)
    if action == "kill":
        service.kill()
    if action in ("stop", "restart"):
        service.stop()
    if action in ("start", "restart"):
        start()
    return 0


def _require(given: object, option: str) -> None:
    if not given:
        raise LabError(f"this command needs lab/run {option}")
