"""A container's last words."""

import contextlib
import os
from pathlib import Path

from podwright.cri.logs import LogError, read_tail
from podwright.model import labels
from podwright.model.observed import Attempt

MAX_MESSAGE_BYTES = 4096
MAX_LOG_LINES, MAX_LOG_BYTES = 80, 2048


def termination_message(attempt: Attempt) -> str:
    """The end of its termination log; else, if it failed and its policy says so, the end of its output. Blocks."""
    message = b""
    if attempt.message_file:
        with contextlib.suppress(OSError):
            descriptor = os.open(attempt.message_file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                start = max(os.fstat(descriptor).st_size - MAX_MESSAGE_BYTES, 0)
                message = os.pread(descriptor, MAX_MESSAGE_BYTES, start)
            finally:
                os.close(descriptor)
    falls_back = attempt.annotations.get(labels.MESSAGE_POLICY) == "FallbackToLogsOnError"
    if not message and falls_back and attempt.exit_code != 0 and attempt.log_path:
        with contextlib.suppress(OSError, LogError):
            message = read_tail(Path(attempt.log_path), MAX_LOG_LINES, MAX_LOG_BYTES)
    return message.decode(errors="replace")
