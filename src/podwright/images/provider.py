"""Registry credentials from exec plugins, as a CredentialProviderConfig names them."""

import asyncio
import json
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podwright.config.documents import NotYamlError, decode, parse_document, read_bytes
from podwright.host.commands import CommandError, run_command
from podwright.images.reference import matches
from podwright.model.errors import ConfigError
from podwright.model.image_names import parse_image_name
from podwright.model.times import parse_duration
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

PLUGIN_TIMEOUT_S = 60
_VERSIONS = ("v1", "v1beta1", "v1alpha1")
_CONFIG_VERSIONS = [f"kubelet.config.k8s.io/{each}" for each in _VERSIONS]
_PLUGIN_VERSIONS = [f"credentialprovider.kubelet.k8s.io/{each}" for each in _VERSIONS]
_FIELDS = {"name", "matchImages", "defaultCacheDuration", "apiVersion", "args", "env", "tokenAttributes"}

Logins = dict[str, pb.AuthConfig]  # By image pattern.


@dataclass
class _Plugin:
    program: Path
    patterns: list[str]
    api_version: str
    cache_s: float
    args: list[str]
    env: dict[str, str] = field(repr=False)
    cache: dict[tuple[str, str], tuple[float, Logins]] = field(default_factory=dict, repr=False)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # Pods that start together share one run.

    async def logins(self, registry: str, repository: str) -> Logins:
        keys = {"Image": repository, "Registry": registry, "Global": ""}
        loop = asyncio.get_running_loop()
        async with self.turn:
            self.cache = {key: entry for key, entry in self.cache.items() if entry[0] > loop.time()}
            for key in keys.items():
                if key in self.cache:
                    return self.cache[key][1]
            request = {"apiVersion": self.api_version, "kind": "CredentialProviderRequest", "image": repository}
            output = await run_command(
                self.program,
                *self.args,
                stdin=json.dumps(request).encode() + b"\n",
                env={**os.environ, **self.env},
                timeout_s=PLUGIN_TIMEOUT_S,
            )
            try:
                reply = json.loads(output)
                if (reply["apiVersion"], reply["kind"]) != (self.api_version, "CredentialProviderResponse"):
                    raise ValueError
                key = (reply["cacheKeyType"], keys[reply["cacheKeyType"]])
                cache_s = parse_duration(reply["cacheDuration"]) if reply.get("cacheDuration") else self.cache_s
                logins = {
                    pattern: pb.AuthConfig(username=login.get("username"), password=login.get("password"))
                    for pattern, login in (reply.get("auth") or {}).items()
                }
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise CommandError(  # The output holds passwords, so none of it is quoted.
                    f"{self.program} must print a CredentialProviderResponse of {self.api_version} "
                    "whose cacheKeyType is Image, Registry or Global"
                ) from None
            if cache_s > 0:
                self.cache[key] = loop.time() + cache_s, logins
            return logins


class CredentialProviders:
    def __init__(self, config_path: Path, bin_dir: Path) -> None:
        """`config_path` is a file, or a directory of them. Raises ConfigError."""
        files = [config_path]
        if config_path.is_dir():
            files = sorted(each for each in config_path.iterdir() if each.suffix in (".json", ".yaml", ".yml"))
            if not files:
                raise ConfigError(f"{config_path} has no CredentialProviderConfig. Add a .yaml or .json file to it.")
        self._plugins: list[_Plugin] = []
        for file in files:
            try:
                for entry in _entries(file):
                    plugin = _plugin(entry, bin_dir)
                    if any(each.program == plugin.program for each in self._plugins):
                        raise ValueError(f"provider {plugin.program.name} is named twice")
                    self._plugins.append(plugin)
            except ValueError as error:
                raise ConfigError(
                    f"cannot use {file}: {error}. Correct it, or leave out --image-credential-provider-config."
                ) from None

    async def lookup(self, image: str) -> list[pb.AuthConfig]:
        """The logins to try, the most specific pattern first. A plugin that fails is logged and gives none."""
        found: list[tuple[str, pb.AuthConfig]] = []
        for plugin in self._plugins:
            if any(matches(pattern, image) for pattern in plugin.patterns):
                name = parse_image_name(image)
                try:
                    found += (await plugin.logins(name.registry, f"{name.registry}/{name.path}")).items()
                except CommandError as error:
                    log.warning("no credentials for %s from its provider: %s", image, error)
        found.sort(key=lambda each: each[0].split("://", 1)[-1], reverse=True)
        return [login for pattern, login in found if matches(pattern, image)]


def _entries(file: Path) -> list[Any]:
    try:
        config = parse_document(decode(read_bytes(file), str(file)).content, str(file)).plain()
    except NotYamlError as error:  # Its message may quote a plugin's secret.
        raise ValueError(f"it is not valid YAML or JSON at line {error.line}") from None
    if config.get("kind") != "CredentialProviderConfig":
        raise ValueError("its kind must be CredentialProviderConfig")
    if config.get("apiVersion") not in _CONFIG_VERSIONS:
        raise ValueError(f"its apiVersion must be {_CONFIG_VERSIONS[0]}")
    if not isinstance(config.get("providers"), list) or not config["providers"]:
        raise ValueError("providers must list at least one plugin")
    return list(config["providers"])


def _plugin(entry: Any, bin_dir: Path) -> _Plugin:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or name in ("", ".", "..") or "/" in name or " " in name:
        raise ValueError("each provider needs a name: that of its program, without a directory")

    def need(holds: object, what: str) -> None:
        if not holds:
            raise ValueError(f"provider {name}: {what}")

    def strings(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(each, str) for each in value)

    program, args, env = bin_dir.absolute() / name, entry.get("args") or [], entry.get("env") or []
    need(entry.keys() <= _FIELDS, f"unknown field {min(map(str, entry.keys() - _FIELDS), default='')}")
    need(not entry.get("tokenAttributes"), "tokenAttributes is not supported; plugins get no service account token")
    need(os.path.isfile(program) and os.access(program, os.X_OK), f"{program} is not an executable file")
    need(entry.get("apiVersion") in _PLUGIN_VERSIONS, f"apiVersion must be {_PLUGIN_VERSIONS[0]}")
    need(entry.get("matchImages") and strings(entry["matchImages"]), "matchImages must list at least one pattern")
    need(isinstance(entry.get("defaultCacheDuration"), str), "defaultCacheDuration must be a duration such as 10m")
    need(strings(args), "args must be a list of strings")
    need(
        isinstance(env, list)
        and all(isinstance(each, dict) and strings([each.get("name"), each.get("value", "")]) for each in env),
        "env must be a list of names and values",
    )
    cache_s = parse_duration(entry["defaultCacheDuration"])
    need(cache_s >= 0, "defaultCacheDuration must not be negative")
    variables = {each["name"]: each.get("value", "") for each in env}
    return _Plugin(program, entry["matchImages"], entry["apiVersion"], cache_s, args, variables)
