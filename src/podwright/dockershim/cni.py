"""Running CNI plugins. Each attachment is recorded in libcni's cache format, which cri-dockerd also uses."""

import asyncio
import base64
import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from podwright.aio.threads import in_thread
from podwright.dockershim.cni_types import NetworkConfig, PluginConfig, Result
from podwright.host.commands import CommandError, run_command
from podwright.host.files import write_atomic
from podwright.model.errors import PodwrightError
from podwright.model.go_json import read_json, struct
from podwright.model.objects import Obj

INTERFACE = "eth0"
_WITHOUT_RESULT_ON_DEL = ("", "0.1.0", "0.2.0", "0.3.0", "0.3.1")
_NEWEST_VERSION = (1, 1, 0)
_FIRST_VERSION_WITH = {"CHECK": (0, 4, 0), "STATUS": (1, 1, 0), "GC": (1, 1, 0)}
_DISABLED_BY = {"CHECK": "disableCheck", "GC": "disableGC"}
_UNKNOWN_CONTAINER = 3  # The error by which a plugin says that there is nothing to clean up.
_QUERY_TIMEOUT_S = 10
_GC_TIMEOUT_S = 30  # No pod gets or loses a network meanwhile.
_MAX_CAUSE_CHARS = 2000
_PLUGIN = struct("cniVersion", "name", "type", "capabilities", "prevResult")
_NETWORK = {**_PLUGIN, **struct("cniVersions", "disableCheck", "disableGC", "loadOnlyInlinedPlugins", plugins=_PLUGIN)}
_RESULT = struct(
    "cniVersion",
    interfaces=struct("name", "mac", "sandbox"),
    ips=struct("interface", "address", "gateway"),
    ip4=struct("ip"),
    ip6=struct("ip"),
)


class CniError(PodwrightError):
    """No usable network, or a plugin that failed. `code` is the plugin's own."""

    def __init__(self, message: str, code: object = None) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Attachment:
    sandbox_id: str
    network: NetworkConfig
    args: Sequence[Sequence[str]]
    capabilities: Obj
    result: Result | None = None

    @property
    def addresses(self) -> list[str]:
        """IPv4 first. Results before version 0.3 have ip4 and ip6 in place of ips."""
        result = self.result or {}
        ips, interfaces = result.get("ips") or (), result.get("interfaces") or ()
        others = [index for index, each in enumerate(interfaces) if each.get("name") != INTERFACE]
        # A result may also have the addresses of the host's side, or of loopback.
        found = [each["address"] for each in [ip for ip in ips if ip.get("interface") not in others] or ips]
        found += [result[family]["ip"] for family in ("ip4", "ip6") if result.get(family)]
        return sorted((address.partition("/")[0] for address in found), key=lambda address: ":" in address)


@dataclass(frozen=True)
class CachedAttachment:
    """An entry of the cache, which may be another runtime's."""

    container_id: str
    interface: str
    has_namespace: bool  # The entry names a network namespace, and that exists.


def allows(network: NetworkConfig, command: str) -> bool:
    """Whether the network's version has CHECK, STATUS or GC, and its configuration does not forbid it."""
    return _numbers(network.get("cniVersion")) >= _FIRST_VERSION_WITH[command] and not is_disabled(network, command)


def is_disabled(network: NetworkConfig, command: str) -> bool:
    """libcni takes the string "true" as well as the boolean."""
    return command in _DISABLED_BY and str(network.get(_DISABLED_BY[command])).lower() == "true"


class Cni:
    def __init__(self, conf_dir: Path, bin_dirs: Sequence[Path], cache_dir: Path, timeout_s: float) -> None:
        self._conf_dir = conf_dir
        self._bin_dirs = bin_dirs
        self._results = cache_dir / "results"
        self._timeout_s = timeout_s
        # By plugin: what identified its file when it was asked, and the versions that it named.
        self._versions: dict[str, tuple[object, list[str] | None]] = {}
        self._asking_versions = asyncio.Lock()  # So that callers who come together share one answer.
        self._changes = 0  # How many ADDs and DELs are under way.
        self._no_gc = asyncio.Condition()  # Its lock is held during a GC, which may overlap with neither.

    def network(self) -> NetworkConfig:
        """The first usable configuration by file name. It is read anew each time, and blocks."""
        failures = []
        for path in sorted(self._conf_dir.glob("*")):
            if path.suffix in (".conf", ".conflist", ".json"):
                try:
                    network = _as_list(_with_plugin_files(read_json(path.read_bytes(), _NETWORK), self._conf_dir))
                    for plugin in network["plugins"]:
                        self._program(plugin["type"])
                    return network
                except (OSError, ValueError, CniError) as error:
                    failures.append(f"{path}: {error}")
                except (KeyError, TypeError, AttributeError):
                    failures.append(f"{path}: it needs a name, and a type for each plugin")
        raise CniError("; ".join(failures) or f"no network is configured in {self._conf_dir}; install a CNI add-on")

    def may_have_gc(self) -> bool:
        """Whether any of the network's versions has GC. It blocks, but runs no plugin."""
        network = self.network()
        return any(allows(network | {"cniVersion": version}, "GC") for version in _offered_versions(network))

    async def agreed_network(self) -> NetworkConfig:
        """`network`, at the newest of its versions that each of its plugins speaks."""

        def read() -> tuple[NetworkConfig, dict[str, os.stat_result]]:
            network = self.network()
            return network, {each["type"]: self._program(each["type"]).stat() for each in network["plugins"]}

        network, files = await in_thread(read)
        versions = _offered_versions(network)
        for name, file in files.items():
            async with self._asking_versions:
                spoken = await self._versions_of(name, (file.st_ino, file.st_mtime_ns, file.st_size))
            newest = max(versions, key=_numbers)
            if not (versions := [each for each in versions if spoken is None or (each or "0.1.0") in spoken]):
                raise CniError(
                    f"the CNI plugin {name!r} does not speak version {newest!r}, which the network "
                    f"{network['name']} has; lower its cniVersion, or upgrade the plugin"
                )
        return {**network, "cniVersion": max(versions, key=_numbers)}

    async def check_status(self, network: NetworkConfig) -> None:
        """Raises if a plugin says that it cannot add a pod now."""
        if allows(network, "STATUS"):
            for plugin in network["plugins"]:
                await self._execute("STATUS", plugin["type"], _request(plugin, network), {}, _QUERY_TIMEOUT_S)

    def recorded(self, sandbox_id: str) -> Attachment | None:
        """What the cache knows, if anything. It blocks."""
        for path in self._results.glob(f"*-{sandbox_id}-{INTERFACE}"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                entry = read_json(path.read_bytes(), struct(result=_RESULT))
                network = _as_list(read_json(base64.b64decode(entry["config"]), _NETWORK))
                args, capabilities = entry.get("cniArgs") or (), entry.get("capabilityArgs") or {}
                return Attachment(sandbox_id, network, args, capabilities, entry.get("result"))
        return None

    def cached(self, network: NetworkConfig) -> list[CachedAttachment]:
        """Every attachment to a network that the cache knows. It blocks."""
        found = []
        for path in self._results.glob(f"{network['name']}-*"):
            with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                entry = json.loads(path.read_bytes())
                if entry["networkName"] == network["name"]:
                    has_namespace = os.path.exists(entry.get("netns") or "")
                    found.append(CachedAttachment(str(entry["containerId"]), str(entry["ifName"]), has_namespace))
        return found

    async def add(self, attachment: Attachment, netns: str) -> Attachment:
        """Recorded first, so that even half an attachment is undone with the configuration that made it."""
        async with self._apart_from_gc():
            await in_thread(self._record, attachment)
            for plugin in attachment.network["plugins"]:
                output = await self._run("ADD", plugin, attachment, netns)
                try:
                    attachment = replace(attachment, result=cast(Result, dict(read_json(output, _RESULT))))
                except (ValueError, TypeError):
                    raise CniError(f"the CNI plugin {plugin['type']} answered {output[:200]!r}, not a result") from None
            await in_thread(self._record, attachment)
        return attachment

    async def check(self, attachment: Attachment, netns: str) -> None:
        """Raises if a plugin finds that the attachment is not as it made it."""
        for plugin in attachment.network["plugins"]:
            await self._run("CHECK", plugin, attachment, netns)

    async def delete(self, attachment: Attachment, netns: str) -> None:
        if attachment.network.get("cniVersion", "") in _WITHOUT_RESULT_ON_DEL:
            attachment = replace(attachment, result=None)
        async with self._apart_from_gc():
            for plugin in reversed(attachment.network["plugins"]):
                try:
                    await self._run("DEL", plugin, attachment, netns)
                except CniError as error:
                    if error.code != _UNKNOWN_CONTAINER:
                        raise

    async def collect_garbage(self, network: NetworkConfig, sandbox_ids: Iterable[str]) -> None:
        """Let each plugin free what it holds for anything but these sandboxes and the cache's attachments.

        The cache is read when no ADD is under way or can begin, so an attachment that is being made is never missed.
        """
        async with self._no_gc:
            await self._no_gc.wait_for(lambda: self._changes == 0)
            valid = {(sandbox_id, INTERFACE) for sandbox_id in sandbox_ids}
            valid |= {(each.container_id, each.interface) for each in await in_thread(self.cached, network)}
            listed = [{"containerID": container_id, "ifname": name} for container_id, name in sorted(valid)]
            # The first text of version 1.1 had the second name, and libcni sends both.
            keys = dict.fromkeys(("cni.dev/valid-attachments", "cni.dev/attachments"), listed)
            failures = []
            for plugin in network["plugins"]:
                try:
                    await self._execute("GC", plugin["type"], _request(plugin, network) | keys, {}, _GC_TIMEOUT_S)
                except CniError as error:
                    failures.append(str(error))
        if failures:
            raise CniError("; ".join(failures))

    @contextlib.asynccontextmanager
    async def _apart_from_gc(self) -> AsyncIterator[None]:
        async with self._no_gc:
            self._changes += 1
        try:
            yield
        finally:
            self._changes -= 1
            async with self._no_gc:
                self._no_gc.notify_all()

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

    async def _versions_of(self, name: str, stamp: object) -> list[str] | None:
        """Asked once for each file. None if the plugin does not say."""
        if self._versions.get(name, (None,))[0] != stamp:
            try:
                output = await self._execute("VERSION", name, {"cniVersion": "1.1.0"}, {}, _QUERY_TIMEOUT_S)
                spoken = list(read_json(output, struct("supportedVersions"))["supportedVersions"])
            except (CniError, ValueError, KeyError, TypeError):
                spoken = None
            self._versions[name] = stamp, spoken
        return self._versions[name][1]

    async def _run(self, command: str, plugin: PluginConfig, attachment: Attachment, netns: str) -> bytes:
        config, offered = _request(plugin, attachment.network), plugin.get("capabilities") or {}
        if granted := {name: value for name, value in attachment.capabilities.items() if offered.get(name)}:
            config["runtimeConfig"] = granted
        if attachment.result:
            config["prevResult"] = attachment.result
        env = {
            "CNI_CONTAINERID": attachment.sandbox_id,
            "CNI_NETNS": netns,
            "CNI_IFNAME": INTERFACE,
            "CNI_ARGS": ";".join(map("=".join, attachment.args)),
        }
        timeout_s = _QUERY_TIMEOUT_S if command == "CHECK" else self._timeout_s
        return await self._execute(command, plugin["type"], config, env, timeout_s)

    async def _execute(self, command: str, name: str, config: Obj, env: dict[str, str], timeout_s: float) -> bytes:
        env = os.environ | env | {"CNI_COMMAND": command, "CNI_PATH": ":".join(map(str, self._bin_dirs))}
        program = self._program(name)
        try:
            return await run_command(program, stdin=json.dumps(config).encode(), env=env, timeout_s=timeout_s)
        except CommandError as error:
            cause, code = str(error), None
            with contextlib.suppress(ValueError, KeyError, TypeError):
                said = read_json(error.stdout, struct("code", "msg", "details"))
                cause, code = f"{said['msg']} {said.get('details', '')}".strip()[:_MAX_CAUSE_CHARS], said.get("code")
            raise CniError(f'plugin type="{name}" failed ({command.lower()}): {cause}', code) from None


def _numbers(version: object) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]{1,9}", str(version))))


def _offered_versions(network: NetworkConfig) -> list[str]:
    known = [each for each in network.get("cniVersions") or () if _numbers(each) <= _NEWEST_VERSION]
    return [*known, network.get("cniVersion", "")]


def _request(plugin: PluginConfig, network: NetworkConfig) -> Obj:
    kept = {k: v for k, v in plugin.items() if k not in ("capabilities", "prevResult") and not k.startswith("cni.dev/")}
    return {**kept, "name": network["name"], "cniVersion": network.get("cniVersion", "")}


def _with_plugin_files(config: Obj, directory: Path) -> Obj:
    """A list goes on with the plugins in the directory that has the network's name."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", config["name"], re.ASCII):
        raise ValueError("its name must be letters, digits, '_', '.' and '-', and begin with a letter or a digit")
    if not isinstance(config.get("cniVersions") or [], list):
        raise ValueError("cniVersions must be a list")
    if config.get("loadOnlyInlinedPlugins") or ("type" in config and "plugins" not in config):
        return config
    more = [read_json(path.read_bytes(), _PLUGIN) for path in sorted((directory / config["name"]).glob("*.conf"))]
    return {**config, "plugins": [*config.get("plugins", ()), *more]}


def _as_list(config: Obj) -> NetworkConfig:
    if "plugins" not in config:
        of_list = {key: config[key] for key in _DISABLED_BY.values() if key in config}
        config = {"name": config["name"], "cniVersion": config.get("cniVersion", ""), **of_list, "plugins": [config]}
    if not config["plugins"] or not config["name"] or "/" in config["name"]:
        raise ValueError("it needs at least one plugin, and a name without '/'")
    return cast(NetworkConfig, config)
