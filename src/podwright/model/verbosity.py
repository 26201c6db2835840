"""What the kubelet's --v means for Python's logging."""

import logging

_DEBUG_FROM = 4


def log_level(verbosity: int) -> int:
    return logging.DEBUG if verbosity >= _DEBUG_FROM else logging.INFO
