"""How volume code tells a pod's owner what it waits for, and that a volume should be set up again."""

import contextlib
from collections.abc import Callable, Iterator

import msgspec

Say = Callable[[str, str], None]  # Takes what is being waited for, and what an operator can do about it.


class _SetUp(msgspec.Struct):
    say: Say
    waits: list[tuple[str, str]] = msgspec.field(default_factory=list)  # What is being done, and the remedy.

    def tell(self) -> None:
        """The oldest wait is the one that holds the pod up."""
        self.say(*self.waits[0])


class Owners:
    def __init__(self) -> None:
        self._set_ups: dict[str, _SetUp] = {}
        self._on_change: dict[str, Callable[[], None]] = {}

    @contextlib.contextmanager
    def setting_up(self, uid: str, names: list[str], say: Say, on_change: Callable[[], None]) -> Iterator[None]:
        """`say` is called only while the block runs. `on_change` is kept until `forget`."""
        self._on_change[uid] = on_change
        self._set_ups[uid] = _SetUp(say)
        try:
            with self.waiting(uid, f"setting up volumes {', '.join(names)}", "Check the volumes' drivers and servers."):
                yield
        finally:
            del self._set_ups[uid]

    @contextlib.contextmanager
    def waiting(self, uid: str, doing: str, remedy: str) -> Iterator[None]:
        """Have `explain` show this while the block runs."""
        if (set_up := self._set_ups.get(uid)) is None:
            yield
            return
        set_up.waits.insert(max(len(set_up.waits) - 1, 0), (doing, remedy))  # The general one stays last.
        set_up.tell()
        try:
            yield
        finally:
            set_up.waits.remove((doing, remedy))
            if set_up.waits and self._set_ups.get(uid) is set_up:
                set_up.tell()

    def changed(self, uid: str) -> None:
        if on_change := self._on_change.get(uid):
            on_change()

    def forget(self, uid: str) -> None:
        self._on_change.pop(uid, None)
