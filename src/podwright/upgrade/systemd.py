"""Restarting the kubelet through systemd, and telling whether it stayed up."""

import asyncio
import contextlib
import http.client
import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from podwright.config.knowledge import knowledge
from podwright.host.commands import CommandError, run_command
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.units import KUBELET_UNIT

_STEADY_S = 5.0  # A kubelet can answer once and then exit, so one process must answer for this long.
_POLL_S = 0.5
_LOG_LINES = 5


@dataclass(frozen=True)
class SystemdKubelet:
    root: NodeRoot
    timeout_s: float
    say: Callable[[str], None]

    async def stop_units(self, paths: Sequence[str]) -> None:
        for unit in (posixpath.basename(path) for path in paths if path.endswith(".service")):
            with contextlib.suppress(CommandError):  # It may never have been loaded.
                await run_command("systemctl", "disable", "--now", unit)

    async def restart(self) -> None:
        await run_command("systemctl", "daemon-reload")
        draft = Draft(self.root)
        setup = KubeletSetup(draft)
        if setup.command is None:
            self.say(f"There is no {KUBELET_UNIT} to restart.")
            return
        if await _property("ActiveState") == "inactive":
            self.say(f"{KUBELET_UNIT} is stopped and stays so. Start it with: systemctl enable --now kubelet")
            return
        if setup.config_path and draft.read(setup.config_path) is None:
            self.say(f"The kubelet will start once {setup.config_path} exists; 'kubeadm init' or 'join' writes it.")
            return
        self.say(f"Restarting {KUBELET_UNIT}, and waiting up to {self.timeout_s:g} s for it to be healthy.")
        with contextlib.suppress(CommandError):  # After a crash loop, systemd may refuse one more start.
            await run_command("systemctl", "reset-failed", KUBELET_UNIT)
        await run_command("systemctl", "restart", KUBELET_UNIT, timeout_s=max(self.timeout_s, 120))
        await self._wait_until_healthy(_health_address(setup))

    async def _wait_until_healthy(self, address: tuple[str, int]) -> None:
        deadline = time.monotonic() + self.timeout_s
        steady_pid, steady_since = "0", 0.0
        while True:
            pid = await _property("MainPID")
            if address[1] and not await asyncio.to_thread(_answers_ok, *address):
                pid = "0"
            now = time.monotonic()
            if pid != steady_pid:
                steady_pid, steady_since = pid, now
            if pid != "0" and now - steady_since >= _STEADY_S:
                return
            if now > deadline + (0 if pid == "0" else _STEADY_S):
                raise UpgradeError(f"The kubelet was not healthy in {self.timeout_s:g} s.{await _end_of_log()}")
            await asyncio.sleep(_POLL_S)


def runs_systemd(root: NodeRoot) -> bool:
    return root.is_live and root.locate("/run/systemd/system").is_dir()


def _health_address(setup: KubeletSetup) -> tuple[str, int]:
    fields = knowledge().fields
    host = str(setup.value("healthzBindAddress") or fields["healthzBindAddress"].default)
    port = str(setup.value("healthzPort"))
    loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    return loopback.get(host, host), int(port if port.isdecimal() else fields["healthzPort"].default)


def _answers_ok(host: str, port: int) -> bool:
    try:
        with contextlib.closing(http.client.HTTPConnection(host, port, timeout=5)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False


async def _property(name: str) -> str:
    shown = await run_command("systemctl", "show", f"--property={name}", KUBELET_UNIT)
    return shown.decode().strip().partition("=")[2]


async def _end_of_log() -> str:
    try:
        log = await run_command("journalctl", f"_SYSTEMD_UNIT={KUBELET_UNIT}", "--output=cat", "--lines=400")
    except CommandError:
        return ""
    lines = log.decode(errors="replace").splitlines()
    # An old kubelet prints its whole usage text after the line that matters.
    errors = [line for line in lines if line.startswith(("E", "F", "podwright:"))] or lines
    return " Its log ends:" + "".join(f"\n  {line[:400]}" for line in errors[-_LOG_LINES:])
