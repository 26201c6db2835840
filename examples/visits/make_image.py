"""Write this example's image, made from this machine's busybox and Redis, to the file named on the command line."""

import shutil
import sys
from pathlib import Path

from podwright.host.image_archive import busybox_files, with_libraries, write_image

files = busybox_files(Path(shutil.which("busybox") or sys.exit("cannot find busybox. Install busybox-static.")))
for name in ("redis-server", "redis-cli"):
    program = shutil.which(name) or sys.exit(f"cannot find {name}. Install redis-server.")
    files |= with_libraries(Path(program), f"/bin/{name}")
write_image(Path(sys.argv[1]), "podwright.local/visits:1", files, cmd=["/bin/sh"])
