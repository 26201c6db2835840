"""The one entry point of lab/run and lab/suites, of the throwaway host's first process, and of the lab-* commands."""

import signal
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parent.parent)

from podlab.errors import LAB_FAILED, LabError, say  # noqa: E402 (needs the path above)


def main(role: str, arguments: list[str]) -> int:
    # Each role imports only its own part: tests call the lab-* commands often.
    if role == "run":
        from podlab import outside

        return outside.main(arguments)
    if role == "suites":
        from podlab import suites

        return suites.main(arguments)
    if role in ("inside", "save-guest"):
        from podlab import inside

        return inside.main(arguments) if role == "inside" else inside.save_guest(arguments)
    from podlab import commands

    return commands.main(role, arguments)


try:
    sys.exit(main(sys.argv[1], sys.argv[2:]))
except (LabError, subprocess.CalledProcessError) as error:
    say(str(error))
    sys.exit(LAB_FAILED)
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
