"""Registry credentials from exec plugins, as a CredentialProviderConfig names them."""

import asyncio
import json
import logging
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from podwright.config.documents import parse_document, read_bytes
from podwright.host.commands import CommandError, run_command
from podwright.images.credentials import Login
from podwright.images.provider_tokens import Identity, NotEntitledError, TokenAttributes, read_token_attributes
from podwright.images.reference import matches
from podwright.model.documents.reader import read_first_mapping
from podwright.model.errors import ConfigError, UnavailableError
from podwright.model.go_json import map_of, respelled, struct
from podwright.model.image_names import parse_image_name
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Objects
from podwright.model.times import parse_duration

log = logging.getLogger(__name__)

PLUGIN_TIMEOUT_S = 60
_ENDINGS = (".json", ".yaml", ".yml")
_VERSIONS = ("v1", "v1beta1", "v1alpha1")
_CONFIG_VERSIONS = [f"kubelet.config.k8s.io/{each}" for each in _VERSIONS]
_PLUGIN_VERSIONS = [f"credentialprovider.kubelet.k8s.io/{each}" for each in _VERSIONS]
_FIELDS = {"name", "matchImages", "defaultCacheDuration", "apiVersion", "args", "env", "tokenAttributes"}
_REPLY = struct("cacheKeyType", "cacheDuration", auth=map_of(struct("username", "password")))

Logins = dict[str, Login]  # By image pattern.


@dataclass
class _Plugin:
    program: Path
    patterns: list[str]
    api_version: str
    cache_s: float
    args: list[str]
    env: dict[str, str] = field(repr=False)
    tokens: TokenAttributes | None
    cache: dict[tuple[Hashable, str, str], tuple[float, Logins]] = field(default_factory=dict, repr=False)
    # Pods that start together, and that may share an answer, share one run.
    running: WeakValueDictionary[Hashable, asyncio.Lock] = field(default_factory=WeakValueDictionary, repr=False)

    async def logins(self, registry: str, repository: str, identity: Identity | None) -> Logins:
        whose, holder = (identity.cache_key, identity.account) if identity else (None, None)
        keys = {"Image": repository, "Registry": registry, "Global": ""}
        loop = asyncio.get_running_loop()
        lock = self.running.setdefault(whose, asyncio.Lock())
        async with lock:
            self.cache = {key: entry for key, entry in self.cache.items() if entry[0] > loop.time()}
            for scope in keys.items():
                if cached := self.cache.get((whose, *scope)):
                    return cached[1]
            request: Obj = {"apiVersion": self.api_version, "kind": "CredentialProviderRequest", "image": repository}
            if identity:
                request["serviceAccountToken"] = identity.token
            if identity and identity.annotations:
                request["serviceAccountAnnotations"] = identity.annotations
            output = await self._run(request)
            try:
                reply = respelled(read_first_mapping(output).plain(), _REPLY)
                if (reply["apiVersion"], reply["kind"]) != (self.api_version, "CredentialProviderResponse"):
                    raise ValueError
                key = (whose, reply["cacheKeyType"], keys[reply["cacheKeyType"]])
                cache_s = parse_duration(reply["cacheDuration"]) if reply.get("cacheDuration") else self.cache_s
                logins = {
                    pattern: Login(login.get("username", ""), login.get("password", ""), holder=holder)
                    for pattern, login in reply.get("auth", {}).items()
                    if login is not None
                }
            except (ValueError, LookupError, TypeError, AttributeError):
                raise CommandError(  # The output holds passwords, so none of it is quoted.
                    f"{self.program} must print a CredentialProviderResponse of {self.api_version} "
                    "whose cacheKeyType is Image, Registry or Global"
                ) from None
            by_account = self.tokens is not None and not self.tokens.cached_by_token
            if identity and by_account and any(each.password == identity.token for each in logins.values()):
                # The token is bound to one pod, and other pods of the account would be given it.
                raise CommandError(f"{self.program} returns the token as the password, which needs cacheType: Token")
            if cache_s > 0:
                self.cache[key] = loop.time() + cache_s, logins
            return logins

    async def _run(self, request: Obj) -> bytes:
        stdin, env = json.dumps(request).encode() + b"\n", {**os.environ, **self.env}
        try:
            return await run_command(self.program, *self.args, stdin=stdin, env=env, timeout_s=PLUGIN_TIMEOUT_S)
        except CommandError as error:  # Its text is logged, and a plugin may quote its request.
            token = request.get("serviceAccountToken")
            raise CommandError(str(error).replace(token, "<token>") if token else str(error)) from None


class CredentialProviders:
    def __init__(self, config_path: Path, bin_dir: Path) -> None:
        """`config_path` is a file, or a directory of them. Raises ConfigError."""
        files = [config_path]
        if config_path.is_dir():
            files = sorted(each for each in config_path.iterdir() if each.suffix in _ENDINGS and not each.is_dir())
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
        if not self._plugins:
            raise ConfigError(f"cannot use {config_path}: providers must list at least one plugin.")

    async def lookup(self, image: str, pod: Pod, objects: Objects, complain: Callable[[str], None]) -> list[Login]:
        """The logins to try, the most specific pattern first. `complain` is told why a plugin gives none."""
        found: list[tuple[str, Login]] = []
        for plugin in self._plugins:
            if any(matches(pattern, image) for pattern in plugin.patterns):
                name = parse_image_name(image)
                try:
                    identity = await plugin.tokens.identity(pod, objects) if plugin.tokens else None
                    found += (await plugin.logins(name.registry, f"{name.registry}/{name.path}", identity)).items()
                except NotEntitledError as error:
                    complain(f"Credential provider {plugin.program.name} was not run: {error}.")
                except (CommandError, UnavailableError) as error:
                    log.warning("no credentials for %s from its provider: %s", image, error)
                    complain(f"Credential provider {plugin.program.name} gave no login: {error}.")
        found.sort(key=lambda each: each[0].split("://", 1)[-1], reverse=True)
        return [login for pattern, login in found if matches(pattern, image)]


def _entries(file: Path) -> list[Any]:
    config = parse_document(read_bytes(file), str(file), log.warning).plain()
    if config.get("kind") != "CredentialProviderConfig":
        raise ValueError("its kind must be CredentialProviderConfig")
    if config.get("apiVersion") not in _CONFIG_VERSIONS:
        raise ValueError(f"its apiVersion must be {_CONFIG_VERSIONS[0]}")
    if not isinstance(providers := config.get("providers") or [], list):
        raise ValueError("providers must be a list")
    return providers


def _or_empty(value: Any) -> Any:
    """Go reads null, as in `value:` with nothing after it, as empty text."""
    return "" if value is None else value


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
    need(os.path.isfile(program) and os.access(program, os.X_OK), f"{program} is not an executable file")
    need(entry.get("apiVersion") in _PLUGIN_VERSIONS, f"apiVersion must be {_PLUGIN_VERSIONS[0]}")
    need(entry.get("matchImages") and strings(entry["matchImages"]), "matchImages must list at least one pattern")
    need(isinstance(entry.get("defaultCacheDuration"), str), "defaultCacheDuration must be a duration such as 10m")
    need(isinstance(args, list) and strings(args := [_or_empty(each) for each in args]), "args must list strings")
    need(
        isinstance(env, list)
        and all(isinstance(each, dict) and strings([each.get("name"), _or_empty(each.get("value"))]) for each in env),
        "env must be a list of names and values",
    )
    cache_s = parse_duration(entry["defaultCacheDuration"])
    need(cache_s >= 0, "defaultCacheDuration must not be negative")
    variables = {each["name"]: _or_empty(each.get("value")) for each in env}
    tokens = None
    if entry.get("tokenAttributes") is not None:
        need(entry["apiVersion"] == _PLUGIN_VERSIONS[0], f"tokenAttributes needs apiVersion {_PLUGIN_VERSIONS[0]}")
        try:
            tokens = read_token_attributes(entry["tokenAttributes"])
        except ValueError as error:
            raise ValueError(f"provider {name}: tokenAttributes.{error}") from None
    return _Plugin(program, entry["matchImages"], entry["apiVersion"], cache_s, args, variables, tokens)
