"""A limit on a command's size, since $(VAR) references can make a small spec into a huge one."""

from collections.abc import Iterable

from podwright.model.errors import BlockedError
from podwright.model.reasons import Reason

MAX_COMMAND_CHARS = 6 * 1024**2  # Linux starts no program with more.


def bounded(words: Iterable[str]) -> list[str]:
    """Stops drawing words as soon as they are too much. Raises BlockedError."""
    kept, total = [], 0
    for word in words:
        total += len(word)
        if total > MAX_COMMAND_CHARS:
            message = "the command is longer than 6 MiB once its variables are expanded"
            raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Pass large values in a volume.")
        kept.append(word)
    return kept
