"""Loading a command's code quickly."""

import contextlib
import gc
import importlib.util
import sys
import threading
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


def put_off(name: str) -> None:
    """Let a module be imported, but run it only when something is first taken from it.

    A package's submodules can be imported meanwhile. `importlib.util.LazyLoader` does not allow that, and before
    Python 3.12 it is not safe with threads.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if not (spec and (loader := spec.loader)) or name in sys.modules:  # Its package may have imported it.
        return
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    lock, begun = threading.RLock(), False

    def run_and_get(attribute: str) -> object:
        nonlocal begun
        # The import system asks these of a module before it looks elsewhere.
        if attribute != "__path__" and not _has_submodule(name, attribute):
            with lock:
                if not begun:
                    begun = True
                    try:
                        loader.exec_module(module)
                    except BaseException:
                        begun = False
                        raise
                    if vars(module)["__getattr__"] is run_and_get:
                        del vars(module)["__getattr__"]
                if attribute in vars(module):
                    return vars(module)[attribute]
        raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

    vars(module)["__getattr__"] = run_and_get
    if spec.parent and spec.parent != name:
        setattr(sys.modules[spec.parent], name.rpartition(".")[2], module)


def _has_submodule(package: str, name: str) -> bool:
    return "__path__" in vars(sys.modules[package]) and importlib.util.find_spec(f"{package}.{name}") is not None
