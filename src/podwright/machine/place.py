"""The directories and the name of one `podwright run`, or of the installed service.

Runs take the lowest free number. So a run that follows a killed one finds what that left, and removes it.
"""

import contextlib
import fcntl
import itertools
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from podwright.host.mounts import unmount_below
from podwright.host.trees import remove_tree
from podwright.model.errors import ConfigError

log = logging.getLogger(__name__)

RUN_ROOT = Path("/run/podwright")
SERVICE, STATE_FILE = "service", "state.json"
_WRITTEN_FIRST = "cni"  # And removed last, so a directory without it holds nothing of ours.
# What a run writes in its state directory, beside the kubelet's root directory.
_WRITTEN = (
    *("log", "containerd", "containerd.log", "containerd.toml", "opt", "pause.tar"),
    *("addresses", "made-host-port-chains", STATE_FILE, _WRITTEN_FIRST),
)


@dataclass
class Place:
    name: str  # Also of its bridge and its cgroup.
    state_dir: Path  # On disk.
    run_dir: Path  # Under /run, which a reboot empties.
    in_use: bool = False  # Pods may exist, so the directories must stay for the next run.


@contextlib.contextmanager
def claim_place(state_dir: Path, *, for_service: bool = False) -> Iterator[Place]:
    try:
        place, lock = _claim(state_dir, for_service)
    except OSError as error:
        raise ConfigError(f"cannot use {error.filename}: {error.strerror}. Choose another --state-dir.") from None
    place.in_use = for_service or any(place.state_dir.glob("kubelet/pods/*"))
    try:
        yield place
    finally:
        if not place.in_use:
            _clean_up(place)
        os.close(lock)


def _clean_up(place: Place) -> None:
    """Delete only what a run writes. The agent has removed its pods, so what is left of them is data that it kept."""
    for directory in (place.state_dir, place.run_dir):
        unmount_below(directory)
    root = place.state_dir / "kubelet"
    for path in (*(place.state_dir / name for name in _WRITTEN), *root.glob("*"), place.run_dir):
        if path != root / "pods":
            remove_tree(path)
    for directory in (root / "pods", root, place.state_dir, place.state_dir.parent, place.run_dir.parent):
        with contextlib.suppress(OSError):
            directory.rmdir()
    if place.state_dir.exists():
        log.warning("kept %s, because it holds files that this run did not write", place.state_dir)


def _check_is_ours(directory: Path) -> None:
    """Other programs have directories named `service` too. A state file alone may come from a backup."""
    found = [name for name in _WRITTEN if name != STATE_FILE and os.path.lexists(directory / name)]
    if found and _WRITTEN_FIRST not in found:
        raise ConfigError(f"{directory / found[0]} was not written by podwright. Choose another --state-dir.")


def _claim(state_dir: Path, for_service: bool) -> tuple[Place, int]:
    for name in ["podwright"] if for_service else (f"podwright{number}" for number in itertools.count()):
        directory = SERVICE if for_service else name
        place = Place(name, state_dir.absolute() / directory, RUN_ROOT / directory)
        if for_service:
            _check_is_ours(place.state_dir)
        place.run_dir.mkdir(mode=0o711, parents=True, exist_ok=True)
        lock = os.open(place.run_dir, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            continue
        place.state_dir.mkdir(mode=0o711, parents=True, exist_ok=True)
        return place, lock
    raise ConfigError("the service is running already. To stop it, run: systemctl stop podwright")
