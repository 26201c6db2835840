"""Other programs, run with no shell and with a deadline."""

import asyncio
import contextlib
import os
from collections.abc import Mapping

from podwright.model.errors import PodwrightError


class CommandError(PodwrightError):
    """`returncode` is None if the program could not start, or ran out of time."""

    def __init__(self, message: str, returncode: int | None = None, stdout: bytes = b"", stderr: bytes = b"") -> None:
        super().__init__(message)
        self.returncode = returncode
        self.stdout = stdout
        self.stderr = stderr


async def run_command(
    *argv: str | os.PathLike[str],
    timeout_s: float = 120,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Return the program's output. It is killed if the time runs out or the caller is cancelled."""
    name = os.fspath(argv[0])
    pipe = asyncio.subprocess.PIPE
    try:
        # Not a pipe: under uvloop, a write to the pipe of a program that has already ended raises.
        with open(os.memfd_create("stdin"), "w+b") as source:
            source.write(stdin)
            source.seek(0)
            process = await asyncio.create_subprocess_exec(*argv, stdin=source, stdout=pipe, stderr=pipe, env=env)
    except OSError as error:
        raise CommandError(f"cannot run {name}: {error.strerror}") from error
    try:
        async with asyncio.timeout(timeout_s):
            stdout, stderr = await process.communicate()
    except TimeoutError:
        raise CommandError(f"{name} did not finish within {timeout_s:g} s") from None
    finally:
        if process.returncode is None:  # Not awaited: one stuck on a dead mount would hold the caller.
            with contextlib.suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        said = stderr.decode(errors="replace").strip()[-1000:]
        message = f"{name} failed with status {process.returncode}: {said}"
        raise CommandError(message, process.returncode, stdout, stderr)
    return stdout
