"""Reading a node's static pod directory with no agent, for `doctor` and `install`. It blocks."""

import os
from pathlib import Path

from podwright.machine.files import Found, read_paths
from podwright.manifests.reading import read_manifests
from podwright.sources.local_files import list_manifests


def read_static_manifests(path: Path) -> Found:
    """A path that does not exist has no pods, as for the agent."""
    if not os.path.lexists(path):
        return Found()
    return read_paths([path], list_manifests, lambda name, data: read_manifests(data, name))
