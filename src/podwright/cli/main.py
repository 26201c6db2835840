"""The `podwright` command. Each subcommand is a module of this package, imported only when it is asked for."""

import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from podwright.cli.importing import importing
from podwright.model.errors import PodwrightError
from podwright.model.text import printable

COMMANDS = {
    "run": "run manifests on this machine, with no cluster, until Ctrl-C",
    "check": "validate manifests, with no root and no runtime",
    "service": "install or remove the systemd service that runs manifests for good",
    "apply": "give manifests to that service",
    "get": "list workloads, Services and claims",
    "delete": "delete objects, or a claim with its data",
    "restart": "replace a workload's pods by its update strategy",
    "rollback": "go back to a workload's earlier template",
    "load": "load an image archive",
    "pods": "list the pods of this node",
    "logs": "print a container's log",
    "exec": "run a command in a container",
    "cp": "copy files into or out of a container",
    "port-forward": "forward local ports to a pod",
    "explain": "say why a pod is not running, not ready or not gone",
    "resources": "show who holds which CPUs, memory and devices",
    "retry": "skip a pod's current back-off",
    "gc": "remove unused images, or show which would go and why",
    "doctor": "check that this machine is fit to be a node",
    "docker-shim": "serve CRI on Docker Engine",
    "upgrade": "rewrite this node's files for another kubelet version",
    "install": "make podwright this node's kubelet",
    "uninstall": "hand this node back to the Go kubelet",
    "completion": "print a completion script for a shell",
}

_USAGE = """\
usage: podwright COMMAND [ARGUMENT...]
       podwright --FLAG...              be the kubelet (also through a link named kubelet)

commands:
{commands}

`podwright COMMAND --help` tells more, and `podwright kubelet --help` lists the kubelet's flags."""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    as_kubelet = argv is None and os.path.basename(sys.argv[0]) == "kubelet"
    if not as_kubelet and arguments in ([], ["-h"], ["--help"], ["help"]):
        listing = "\n".join(f"  {name:<12} {summary}" for name, summary in COMMANDS.items())
        print(_USAGE.format(commands=listing), file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    command = "kubelet" if as_kubelet or arguments[0].startswith("-") else arguments.pop(0)
    if command not in (*COMMANDS, "kubelet"):
        from difflib import get_close_matches

        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(command, COMMANDS, n=1))
        print(f"podwright: there is no command {command!r}.{guess} See podwright --help.", file=sys.stderr)
        return 2
    try:
        status: int = _load(command).main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # As in `podwright check -o json | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except PodwrightError as error:
        print("podwright:", printable(str(error), keep="\n\t"), file=sys.stderr)
        return 1
    return status


def _load(command: str) -> ModuleType:
    with importing():
        return importlib.import_module(f"podwright.cli.{command.replace('-', '_')}")
