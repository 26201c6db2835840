"""Loading a command's code quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and little garbage, and collections would add a tenth to their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the first collections would walk them all.
        gc.enable()
