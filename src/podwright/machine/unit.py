"""The systemd unit of the installed service."""

import contextlib
import json
import re
from pathlib import Path

from podwright.host.commands import CommandError, run_command
from podwright.host.files import write_atomic
from podwright.machine.service import EXIT_S
from podwright.model.errors import ConfigError, PodwrightError

NAME = "podwright.service"
PATH = Path("/etc/systemd/system", NAME)
PACKAGED = Path("/usr/lib/systemd/system", NAME)  # From the Debian package, with the default paths.
_MARK = "# Written by `podwright service install`."
_START_S = 180
_TEXT = """\
{mark} Put your changes in a drop-in: systemctl edit podwright
[Unit]
Description=Pods, Services and claims on this machine
Wants=network-online.target
# After sshd, so that a Service on its port is seen to clash with it.
After=network-online.target ssh.service sshd.service
RequiresMountsFor={mounts}

[Service]
Type=notify
ExecStart={command}
Restart=always
RestartSec=2
TimeoutStartSec={start_s}
TimeoutStopSec={stop_s}
# The pods outlive a restart of the service.
KillMode=process
Delegate=yes
TasksMax=infinity
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
"""


def unit_text(program: str, state_dir: Path, socket: str) -> str:
    program, *arguments = map(_quoted, (program, "service", "run", "--state-dir", str(state_dir), "--socket", socket))
    command = " ".join((program, *(word.replace("$", "$$") for word in arguments)))
    mounts = _quoted(str(state_dir))
    return _TEXT.format(mark=_MARK, mounts=mounts, command=command, start_s=_START_S, stop_s=EXIT_S + 5)


def installed_state_dir() -> Path | None:
    """None if there is no unit. Raises ConfigError for one that someone else wrote."""
    try:
        text = PATH.read_text(errors="replace")
    except FileNotFoundError:
        return None
    match = re.search(r'^RequiresMountsFor=(".*")$', text, re.MULTILINE)
    if not (text.startswith(_MARK) and match):
        raise ConfigError(f"{PATH} is not the unit that podwright wrote. Move it away first.")
    return Path(json.loads(match[1]).replace("%%", "%"))


async def install(text: str) -> None:
    """Returns once the service is ready. One that is running is restarted, which its pods outlive."""
    write_atomic(PATH, text.encode(), mode=0o644)
    await run_command("systemctl", "enable", NAME)
    await run_command("systemctl", "daemon-reload")
    try:
        await run_command("systemctl", "restart", NAME, timeout_s=_START_S + EXIT_S)
    except CommandError as error:
        said = str(error)
        with contextlib.suppress(CommandError):
            said = (await run_command("journalctl", "--unit", NAME, "--output=cat", "--lines=8")).decode(
                errors="replace"
            )
        raise PodwrightError(f"{NAME} is installed, but has not started. Its log ends:\n{said.rstrip()}") from None


async def stop() -> None:
    await run_command("systemctl", "disable", "--now", NAME, timeout_s=2 * EXIT_S)


async def remove() -> None:
    PATH.unlink()
    await run_command("systemctl", "daemon-reload")


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise ConfigError(f"{word!r} cannot be part of a systemd unit. Choose a path without control characters.")
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")
