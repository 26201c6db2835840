"""One throwaway host at a time on a machine, short runs first.

Each caller holds a lock on a ticket file, named for its arrival plus its handicap, and waits for all lower tickets.
The kernel drops a dead caller's lock, so a crash never blocks the queue.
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


@contextlib.contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def turn(queue: Path = QUEUE, handicap_s: float = 0) -> Iterator[None]:
    """Callers that arrive up to `handicap_s` later, with less of one, go first."""
    with contextlib.ExitStack() as held:
        with exclusive(queue / "door"):
            mine = queue / f"{time.monotonic_ns() + int(handicap_s * 1e9):020}.ticket"
            held.enter_context(exclusive(mine))
        host = held.enter_context((queue / "host").open("w"))
        for tries in itertools.count():
            with exclusive(queue / "door"):
                ahead = [ticket for ticket in queue.glob("*.ticket") if ticket < mine and not _is_over(ticket)]
                if not ahead and _try_lock(host, fcntl.LOCK_EX):
                    break
            if tries == 0:
                say("waiting for other runs to end")
            time.sleep(0.1)
        yield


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
