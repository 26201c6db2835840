"""Running CNI plugins. Each attachment is recorded in libcni's cache format, which cri-dockerd also uses."""

import base64
import contextlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from podwright.aio.threads import in_thread
from podwright.host.commands import CommandError, run_command
from podwright.host.files import write_atomic
from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj

INTERFACE = "eth0"
_WITHOUT_RESULT_ON_DEL = ("", "0.1.0", "0.2.0", "0.3.0", "0.3.1")


class CniError(PodwrightError):
    """No usable network, or a plugin that failed."""


@dataclass(frozen=True)
class Attachment:
    sandbox_id: str
    network: Obj  # A configuration list.
    args: Sequence[Sequence[str]]
    capabilities: Obj
    result: Obj | None = None

    @property
    def addresses(self) -> list[str]:
        """IPv4 first. Results before version 0.3 have ip4 and ip6 in place of ips."""
        result = self.result or {}
        found = [each["address"] for each in result.get("ips") or ()]
        found += [result[family]["ip"] for family in ("ip4", "ip6") if result.get(family)]
        return sorted((address.partition("/")[0] for address in found), key=lambda address: ":" in address)


class Cni:
    def __init__(self, conf_dir: Path, bin_dirs: Sequence[Path], cache_dir: Path, timeout_s: float) -> None:
        self._conf_dir = conf_dir
        self._bin_dirs = bin_dirs
        self._results = cache_dir / "results"
        self._timeout_s = timeout_s

    def network(self) -> Obj:
        """The first usable configuration by file name. It is read anew each time, and blocks."""
        faults = []
        for path in sorted(self._conf_dir.glob("*")):
            if path.suffix in (".conf", ".conflist", ".json"):
                try:
                    network = _as_list(json.loads(path.read_bytes()))
                    for plugin in network["plugins"]:
                        self._program(plugin["type"])
                        if ipam := (plugin.get("ipam") or {}).get("type"):
                            self._program(ipam)
                    return network
                except (OSError, ValueError, CniError) as error:
                    faults.append(f"{path}: {error}")
                except (KeyError, TypeError, AttributeError):
                    faults.append(f"{path}: it needs a name, and a type for each plugin")
        raise CniError("; ".join(faults) or f"no network is configured in {self._conf_dir}; install a CNI add-on")

    def recorded(self, sandbox_id: str) -> Attachment | None:
        """What the cache knows, if anything. It blocks."""
        for path in self._results.glob(f"*-{sandbox_id}-{INTERFACE}"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                entry = json.loads(path.read_bytes())
                network = _as_list(json.loads(base64.b64decode(entry["config"])))
                args, capabilities = entry.get("cniArgs") or (), entry.get("capabilityArgs") or {}
                return Attachment(sandbox_id, network, args, capabilities, entry.get("result"))
        return None

    async def add(self, attachment: Attachment, netns: str) -> Attachment:
        """Recorded first, so that even half an attachment is undone with the configuration that made it."""
        await in_thread(self._record, attachment)
        for plugin in attachment.network["plugins"]:
            output = await self._run("ADD", plugin, attachment, netns)
            try:
                attachment = replace(attachment, result=dict(json.loads(output)))
            except (ValueError, TypeError):
                raise CniError(f"the CNI plugin {plugin['type']} answered {output[:200]!r}, not a result") from None
        await in_thread(self._record, attachment)
        return attachment

    async def delete(self, attachment: Attachment, netns: str) -> None:
        if attachment.network.get("cniVersion", "") in _WITHOUT_RESULT_ON_DEL:
            attachment = replace(attachment, result=None)
        for plugin in reversed(attachment.network["plugins"]):
            await self._run("DEL", plugin, attachment, netns)

    def forget(self, sandbox_id: str) -> None:
        """Also the loopback attachment that cri-dockerd records. It blocks."""
        for path in self._results.glob(f"*-{sandbox_id}-*"):
            path.unlink(missing_ok=True)

    def _record(self, attachment: Attachment) -> None:
        name = attachment.network["name"]
        entry = {
            "kind": "cniCacheV1",
            "containerId": attachment.sandbox_id,
            "config": base64.b64encode(json.dumps(attachment.network).encode()).decode(),
            "ifName": INTERFACE,
            "networkName": name,
            "cniArgs": attachment.args,
            "capabilityArgs": attachment.capabilities,
            "result": attachment.result,
        }
        self._results.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomic(self._results / f"{name}-{attachment.sandbox_id}-{INTERFACE}", json.dumps(entry).encode())

    def _program(self, name: str) -> Path:
        for path in (directory / name for directory in self._bin_dirs):
            if "/" not in name and path.is_file() and os.access(path, os.X_OK):
                return path
        raise CniError(f"the CNI plugin {name!r} is not in {', '.join(map(str, self._bin_dirs))}; install it")

    async def _run(self, command: str, plugin: Obj, attachment: Attachment, netns: str) -> bytes:
        network, offered = attachment.network, plugin.get("capabilities") or {}
        config = {**plugin, "name": network["name"], "cniVersion": network.get("cniVersion", "")}
        if granted := {name: value for name, value in attachment.capabilities.items() if offered.get(name)}:
            config["runtimeConfig"] = granted
        if attachment.result:
            config["prevResult"] = attachment.result
        env = os.environ | {
            "CNI_COMMAND": command,
            "CNI_CONTAINERID": attachment.sandbox_id,
            "CNI_NETNS": netns,
            "CNI_IFNAME": INTERFACE,
            "CNI_ARGS": ";".join(map("=".join, attachment.args)),
            "CNI_PATH": ":".join(map(str, self._bin_dirs)),
        }
        program = self._program(plugin["type"])
        try:
            return await run_command(program, stdin=json.dumps(config).encode(), env=env, timeout_s=self._timeout_s)
        except CommandError as error:
            cause = str(error)
            with contextlib.suppress(ValueError, KeyError, TypeError):
                said = json.loads(error.stdout)
                cause = f"{said['msg']} {said.get('details', '')}".strip()
            raise CniError(f'plugin type="{plugin["type"]}" failed ({command.lower()}): {cause}') from None


def _as_list(config: Obj) -> Obj:
    if "plugins" not in config:
        config = {"name": config["name"], "cniVersion": config.get("cniVersion", ""), "plugins": [config]}
    if not config["plugins"] or not config["name"] or "/" in config["name"]:
        raise ValueError("it needs at least one plugin, and a name without '/'")
    return config
