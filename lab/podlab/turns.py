"""One throwaway host at a time on a machine, first come first served.

Each caller holds a lock on a ticket file and waits for the locks of all earlier tickets.
The kernel drops a dead caller's lock, so a crash never blocks the queue.
"""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

from podlab.errors import say

QUEUE = Path("/run/podwright-lab-queue")


@contextlib.contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def turn(queue: Path = QUEUE) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with exclusive(queue / "door"):
            ahead = [ticket for ticket in sorted(queue.glob("*.ticket")) if not _is_over(ticket, wait=False)]
            mine = queue / f"{time.monotonic_ns():020}.ticket"
            held.enter_context(exclusive(mine))
        if ahead:
            say(f"waiting for {len(ahead)} earlier run(s) to end")
        for ticket in ahead:
            _is_over(ticket, wait=True)
        yield


def _is_over(ticket: Path, *, wait: bool) -> bool:
    try:
        with ticket.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | (0 if wait else fcntl.LOCK_NB))
            ticket.unlink()
    except BlockingIOError:
        return False
    except FileNotFoundError:
        pass
    return True
