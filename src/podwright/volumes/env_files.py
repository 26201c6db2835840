"""Variables that a container takes from a file in one of its pod's emptyDir volumes (`fileKeyRef`)."""

import os
import re
import stat
from collections.abc import Iterator

from podwright.model.errors import BlockedError
from podwright.model.layout import Layout
from podwright.model.objects import dig
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason
from podwright.model.text import quoted
from podwright.volumes.subpaths import open_beneath

MAX_FILE_BYTES = 1024**2
_SKIPPED = re.compile(r"(?:[ \t]*+(?:#[^\n]*+)?+\n)*+[ \t]*+")  # Blank lines, comments and the next line's indent.
_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\n]*)?\n")


def read_env_files(layout: Layout, pod: Pod, container: Container) -> dict[tuple[str, str, str], str]:
    """The value of each `fileKeyRef` by volume, path and key; empty if the file has none. Blocks."""
    values, texts = {}, {}
    for ref in filter(None, (dig(each, "valueFrom", "fileKeyRef") for each in container.raw.get("env") or ())):
        volume, path = place = ref["volumeName"], ref["path"]
        try:
            if not any(each["name"] == volume and each.get("emptyDir") is not None for each in pod.volumes):
                raise ValueError("the pod has no emptyDir of that name")
            if place not in texts:
                texts[place] = _read(str(layout.volume_dir(pod.uid, "kubernetes.io/empty-dir", volume)), path)
            values[volume, path, ref["key"]] = value_in(texts[place], ref["key"])
        except (OSError, ValueError) as error:  # Neither text has anything of the file's content.
            cause = error.strerror if isinstance(error, OSError) else error
            raise BlockedError(
                Reason.CREATE_CONTAINER_CONFIG_ERROR,
                f"couldn't parse env file {quoted(path)} of volume {quoted(volume)}: {cause}",
                "Have an init container write that file, with a line such as KEY='value' for each variable.",
            ) from None
    return values


def value_in(text: str, key: str) -> str:
    """The first value of the key. Raises ValueError for a fault up to there; what follows is not read."""
    return next((value for name, value in _assignments(text.replace("\r\n", "\n") + "\n") if name == key), "")


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    def fault(cause: str) -> ValueError:
        return ValueError(f"line {text.count(chr(10), 0, start) + 1} {cause}")

    end = 0
    while (skipped := _SKIPPED.match(text, end)) and (start := skipped.end()) < len(text):
        end = text.index("\n", start)
        name, equals, rest = text[start:end].partition("=")
        if not equals or not name or name[-1] in " \t":
            raise fault("does not begin with a name and, right after it, =")
        if rest.startswith((" ", "\t")):  # As in a shell, which would run the rest as a command.
            yield name, ""
            continue
        if not rest.startswith("'"):
            raise fault("has a value that is not in single quotes")
        opening = start + len(name) + 1
        if (closing := text.find("'", opening + 1)) < 0:
            raise fault("opens a quote that is never closed")
        if not (after := _REST_OF_LINE.match(text, closing + 1)):
            raise fault("has more than a comment after its closing quote")
        if "\0" in (value := text[opening + 1 : closing]):
            raise fault("has a NUL character, which no variable can hold")
        end = after.end()
        yield name, value


def _read(volume: str, path: str) -> str:
    """The pod's containers may change the volume meanwhile, so the file is reached by descriptors alone."""
    handle = open_beneath(volume, path, make=False)
    try:
        if not stat.S_ISREG(os.fstat(handle).st_mode):
            raise ValueError("it is not a regular file")
        # Without O_NONBLOCK, a lease that a container holds on the file would keep this thread waiting.
        with open(os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    finally:
        os.close(handle)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    return content.decode("utf-8-sig", errors="replace")
