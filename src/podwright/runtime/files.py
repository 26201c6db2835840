"""The files that go with a container: its log and link, its termination log, the pod's hosts file.

These calls block.
"""

import contextlib
import os
import secrets
from pathlib import Path

from podwright.cri.log_files import rotated_files
from podwright.model.errors import naming
from podwright.model.layout import Layout
from podwright.model.observed import Attempt
from podwright.model.pod import Container, Pod


def make_log_dir(path: Path) -> None:
    path.mkdir(mode=0o755, parents=True, exist_ok=True)


def write_hosts(path: Path, text: str) -> None:
    """In place, since the pod's other containers have this very file mounted."""
    content = text.encode()
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    try:
        if os.pread(descriptor, len(content) + 1, 0) != content:
            os.fchmod(descriptor, 0o644)
            with naming(path), open(descriptor, "wb", closefd=False) as file:
                file.write(content)
            os.ftruncate(descriptor, len(content))
    finally:
        os.close(descriptor)


def make_message_file(layout: Layout, pod: Pod, container: Container) -> Path:
    """An empty termination log that any user of the container may write."""
    directory = layout.container_dir(pod.uid, container.name)
    directory.mkdir(mode=0o750, parents=True, exist_ok=True)
    path = directory / secrets.token_hex(4)
    path.touch()
    path.chmod(0o666)
    return path


def link_log(layout: Layout, pod: Pod, name: str, container_id: str, log: Path) -> None:
    """Log shippers find a container's log by this link's name."""
    make_log_dir(layout.container_logs)
    with contextlib.suppress(FileExistsError):
        layout.log_link(pod, name, container_id).symlink_to(log)


def remove_container_logs(layout: Layout, pod: Pod, attempt: Attempt, *, keep_log: bool = False) -> None:
    """With `keep_log`, the logs of the container's earlier runs go in place of this one's."""
    log = Path(attempt.log_path)
    paths = [layout.log_link(pod, attempt.name, attempt.id)]
    if log.is_relative_to(layout.pod_logs) and keep_log:
        paths += [each for each in log.parent.glob("*.log*") if not each.name.startswith(log.name)]
    elif log.is_relative_to(layout.pod_logs):
        paths += [log, *rotated_files(log)]
    for path in paths:
        path.unlink(missing_ok=True)


def remove_message_file(attempt: Attempt) -> None:
    if attempt.message_file:
        Path(attempt.message_file).unlink(missing_ok=True)


def remove_dead_links(layout: Layout) -> None:
    """Remove the links whose container's log directory is gone. A log alone may be in mid-rotation."""
    for link in layout.container_logs.glob("*.log"):
        with contextlib.suppress(OSError):
            log = link.readlink()
            if log.is_relative_to(layout.pod_logs) and not log.parent.exists():
                link.unlink()
