"""Being found as the kubelet. Node tools look for a process of that name, to read its flags or enter its namespaces."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from podwright.model.errors import describe

log = logging.getLogger(__name__)

_PROGRAM = "podwright/kubelet"  # pidof goes by the last part of this, and pgrep and `ps -C` by the process's name.
_ARGUMENTS_FIELD = 45  # arg_start of proc_pid_stat(5), counted from the field after the name. arg_end follows it.


def pose_as_kubelet(flags: Sequence[str]) -> None:
    """The new command line goes over the old one, which is longer by the interpreter's path."""
    line = b"".join(os.fsencode(word) + b"\0" for word in (_PROGRAM, *flags))
    try:
        Path("/proc/self/comm").write_text("kubelet")
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        start, end = map(int, fields[_ARGUMENTS_FIELD : _ARGUMENTS_FIELD + 2])
        if len(line) <= end - start:
            with open("/proc/self/mem", "r+b", buffering=0) as memory:
                os.pwrite(memory.fileno(), line.ljust(end - start, b"\0"), start)
    except OSError as error:
        log.info("`pidof kubelet` will not find this process: %s", describe(error))
