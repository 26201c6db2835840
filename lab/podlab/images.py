"""The two images that every lab node holds."""

import shutil
from pathlib import Path

from podlab import layout
from podwright.host.image_archive import busybox_files, with_libraries, write_image


def write_archives(directory: Path) -> list[Path]:
    busybox, pause = directory / "busybox.tar", directory / "pause.tar"
    write_image(busybox, layout.BUSYBOX_IMAGE, busybox_files(_find("busybox")), cmd=["/bin/sh"])
    write_image(pause, layout.PAUSE_IMAGE, with_libraries(_find("catatonit"), "/pause"), ["/pause", "-P"], "65535")
    return [busybox, pause]


def _find(command: str) -> Path:
    return Path(shutil.which(command) or command)
