"""What reading a file gives. A node that has no manifest needs these types, and none of the code that reads one."""

import msgspec

from podwright.manifests.problems import Problem
from podwright.model.objects import Obj
from podwright.model.opaque import Opaque


class Manifest(Opaque, msgspec.Struct, frozen=True):
    """One valid object, with its defaults, as the API server would serve it. Nothing may change `obj`."""

    kind: str
    namespace: str
    name: str  # As written, so without the node's name.
    obj: Obj
    source: str
    line: int
    identity: str = ""  # The text of which a static pod's UID is a hash, if it is one.

    @property
    def key(self) -> tuple[str, str, str]:
        """What no two objects may share."""
        return self.kind, self.namespace, self.name


class Reading(msgspec.Struct, frozen=True):
    """What one file gave. It is all or nothing: a file with an error has no manifests."""

    manifests: tuple[Manifest, ...]
    problems: tuple[Problem, ...]
    skipped: tuple[str, ...] = ()  # What it holds that is of no use here, and that no problem names.

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)
