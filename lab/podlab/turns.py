"""The queue of throwaway hosts on a machine. Confined hosts run side by side, and a guest or a benchmark runs alone.

Each caller holds a lock on a ticket file, named for its arrival plus its handicap, and waits for all lower tickets.
It then gives up the ticket for locks on seat files: one seat, or all of them to be alone.
The kernel drops a dead caller's locks, so a crash never blocks the queue.
"""

import contextlib
import fcntl
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from podlab.errors import say

QUEUE = Path("/run/podwright-lab-queue")
SEATS = 5


@contextlib.contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def turn(queue: Path = QUEUE, handicap_s: float = 0, *, alone: bool) -> Iterator[None]:
    """Callers that arrive up to `handicap_s` later, with less of one, go first."""
    with contextlib.ExitStack() as seated:
        with contextlib.ExitStack() as waiting:
            with exclusive(queue / "door"):
                mine = queue / f"{time.monotonic_ns() + int(handicap_s * 1e9):020}.ticket"
                waiting.enter_context(exclusive(mine))
            seats = [seated.enter_context((queue / f"{number}.seat").open("w")) for number in range(SEATS)]
            for tries in itertools.count():
                with exclusive(queue / "door"):
                    ahead = [ticket for ticket in queue.glob("*.ticket") if ticket < mine and not _is_over(ticket)]
                    if not ahead and _take(seats, alone):
                        mine.unlink()
                        break
                if tries == 0:
                    say("waiting for other runs to end")
                time.sleep(0.1)
        yield


def _take(seats: list[IO[str]], alone: bool) -> bool:
    if not alone:
        return any(_try_lock(seat, fcntl.LOCK_EX) for seat in seats)
    if all(_try_lock(seat, fcntl.LOCK_EX) for seat in seats):
        return True
    for seat in seats:  # A caller with a lower ticket may yet arrive, and must find the free seats free.
        fcntl.flock(seat, fcntl.LOCK_UN)
    return False


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_over(ticket: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), ticket.open() as file:
        if not _try_lock(file, fcntl.LOCK_SH):
            return False
        ticket.unlink()
    return True
