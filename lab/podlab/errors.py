"""How the lab reports its own progress and failures, apart from COMMAND's output."""

import sys
from pathlib import Path

TIMED_OUT = 124
LAB_FAILED = 125


class LabError(Exception):
    """The lab could not do its part. The message is for the person who ran it."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def tail(log: Path, lines: int = 30) -> str:
    text = log.read_text(errors="replace") if log.exists() else ""
    return "\n".join([f"--- the end of {log}", *text.splitlines()[-lines:]])
