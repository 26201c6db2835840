"""podwright service: the systemd service that runs manifests on this machine for good."""

import argparse
import asyncio
import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

from podwright.app.log_output import set_up_logging
from podwright.app.process import run_to_the_end
from podwright.cli.local import DEFAULT_SOCKET, listens
from podwright.cli.machine_options import STATE_DIR, add_state_dir, prepare_to_run_pods
from podwright.host.private_containerd import check_installed
from podwright.host.private_network import forwards_packets
from podwright.machine import service, unit
from podwright.machine.claims import ClaimDirectories
from podwright.machine.narration import FORWARDING_IS_OFF
from podwright.machine.place import SERVICE, claim_place
from podwright.model.errors import ConfigError, describe
from podwright.upgrade.units import own_program

_SYSTEMD = Path("/run/systemd/system")
_STEPS = {
    "install": f"Write, enable and start {unit.NAME}, which has a containerd and a network of its own. "
    "Then give it manifests with `podwright apply`. After an upgrade of podwright, run this again; the pods go on.",
    "uninstall": "Remove the service with its pods, images, network and objects. The data of claims stays.",
    "run": "Be the service, in the foreground. Its pods go on running when it stops.",
}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="podwright service", description="Run manifests on this machine for good, with no cluster."
    )
    steps = parser.add_subparsers(dest="step", required=True)
    for name, summary in _STEPS.items():
        step = steps.add_parser(name, description=summary, help=summary.partition(". ")[0])
        add_state_dir(step)
        step.set_defaults(state_dir=None)
        if name != "uninstall":
            step.add_argument("--socket", default=DEFAULT_SOCKET, metavar="PATH", help="(default: %(default)s)")
        if name == "install":
            step.add_argument("--dry-run", action="store_true", help="print the unit, and change nothing")
    options = parser.parse_args(argv)
    try:
        {"install": _install, "uninstall": _uninstall, "run": _run}[options.step](options)
    except OSError as error:
        raise ConfigError(describe(error)) from None
    return 0


def _state_dir(options: argparse.Namespace) -> Path:
    """Once the service is installed, its own. Another would begin empty, and leave the pods behind."""
    installed, given = unit.installed_state_dir(), options.state_dir and options.state_dir.absolute()
    if installed and given and installed != given:
        raise ConfigError(f"the installed service has its state in {installed}. Leave out --state-dir.")
    return Path(installed or given or STATE_DIR)


def _install(options: argparse.Namespace) -> None:
    text = unit.unit_text(own_program(), _state_dir(options), str(Path(options.socket).absolute()))
    if options.dry_run:
        print(text, end="")
        return
    prepare_to_run_pods()
    check_installed()
    if not _SYSTEMD.is_dir():
        raise ConfigError("this machine does not run systemd. Have its init system start `podwright service run`.")
    if listens(options.socket) and not unit.PATH.exists():
        raise ConfigError(f"another podwright listens on {options.socket}. Stop it, or choose another --socket.")
    asyncio.run(unit.install(text))
    print(f"{unit.NAME} is running, and starts at boot. Next: sudo podwright apply -f FILE")
    if not forwards_packets():
        print(FORWARDING_IS_OFF)


def _uninstall(options: argparse.Namespace) -> None:
    prepare_to_run_pods()
    state_dir, installed = _state_dir(options), unit.PATH.exists()
    if not installed and not (state_dir / SERVICE).is_dir():
        raise ConfigError(f"the service is not installed, and {state_dir} holds nothing of it.")
    check_installed()
    set_up_logging(level=logging.WARNING)
    if installed or (unit.PACKAGED.exists() and state_dir == STATE_DIR and _SYSTEMD.is_dir()):
        asyncio.run(unit.stop())
    with claim_place(state_dir, for_service=True) as place:
        run_to_the_end(service.dismantle(place))
    if installed:
        asyncio.run(unit.remove())
    print("The service is removed, with its pods and images.")
    if claims := (directories := ClaimDirectories(state_dir)).existing():
        print(f"{len(claims)} claim(s) stay in {directories.root}. To delete one: podwright delete pvc NAME")


def _run(options: argparse.Namespace) -> None:
    prepare_to_run_pods()
    check_installed()
    set_up_logging()
    place = claim_place(options.state_dir or STATE_DIR, for_service=True)
    with place as claimed, contextlib.suppress(asyncio.CancelledError):
        run_to_the_end(service.serve(claimed, Path(options.socket)))
