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
    Python 3.12 it is not safe with threads. Importers get a copy of the module's names, so this does not suit a module
    that assigns to them later, or whose body takes them from itself.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if not (spec and (loader := spec.loader)) or name in sys.modules:  # Its package may have imported it.
        return
    stand_in = sys.modules[name] = importlib.util.module_from_spec(spec)
    names, running = vars(stand_in), threading.RLock()

    def run_and_get(attribute: str) -> object:
        # The import system asks for these before it looks on the disk.
        if attribute == "__path__" or ("__path__" in names and importlib.util.find_spec(f"{name}.{attribute}")):
            raise AttributeError(attribute)
        with running:
            if names.get("__getattr__") is run_and_get:
                loader.exec_module(module := importlib.util.module_from_spec(spec))
                names.update(vars(module))  # In one step, so that no thread finds half of them.
                if names["__getattr__"] is run_and_get:
                    del names["__getattr__"]
        return getattr(stand_in, attribute)

    names["__getattr__"] = run_and_get
    if spec.parent and spec.parent != name:
        setattr(sys.modules[spec.parent], name.rpartition(".")[2], stand_in)
