"""Write the examples' image, made from this machine's busybox, to the file named on the command line."""

import shutil
import sys
from pathlib import Path

from podwright.host.image_archive import busybox_files, write_image

busybox = shutil.which("busybox") or sys.exit("cannot find busybox. Install busybox-static.")
write_image(Path(sys.argv[1]), "podwright.local/busybox:1", busybox_files(Path(busybox)), cmd=["/bin/sh"])
