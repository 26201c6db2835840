"""Reading and writing kubeconfig files. No message here ever quotes a credential."""

import base64
import functools
import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import yaml

from podwright.host.files import write_atomic
from podwright.model.documents.events import UnreadableError
from podwright.model.documents.reader import read_first_mapping
from podwright.model.errors import ConfigError
from podwright.model.objects import Obj
from podwright.model.opaque import Opaque

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 4 * 1024**2
_REMEDY = "Correct the file, or get a new one with 'kubeadm join'."
_UNSUPPORTED = ("auth-provider", "username", "password", "as", "as-uid", "as-groups", "as-user-extra")


class DataOrFile(Opaque, msgspec.Struct, frozen=True):
    """A certificate, key or token: inline, or in a file that may change. `origin` names it in errors."""

    origin: str
    data: bytes = b""
    file: Path | None = None

    def read(self) -> bytes:
        return self.data if self.file is None else read_limited(self.file, self.origin)

    @classmethod
    def of_file(cls, file: Path) -> "DataOrFile":
        return cls(str(file), file=file)


class ExecPlugin(msgspec.Struct, frozen=True):
    """A program that prints credentials."""

    api_version: str
    command: str
    args: list[str]
    env: dict[str, str]
    provide_cluster_info: bool
    install_hint: str


class Kubeconfig(Opaque, msgspec.Struct, frozen=True):
    """The current context of one file."""

    path: Path
    server: str
    authority: DataOrFile | None = None
    insecure: bool = False
    server_name: str = ""
    proxy_url: str = ""
    certificate: DataOrFile | None = None
    key: DataOrFile | None = None
    token: DataOrFile | None = None
    exec_plugin: ExecPlugin | None = None


def read_limited(file: Path, origin: str) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"cannot read {origin}: {error.strerror}. Restore the file, or correct the path to it."
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{origin} is larger than {MAX_FILE_BYTES} bytes. Correct the path to it.")
    return data


def load_kubeconfig(path: Path) -> Kubeconfig:
    name = f"the kubeconfig {path}"
    try:
        document = read_first_mapping(read_limited(path, name), functools.partial(log.warning, "%s:%d: %s; %s", path))
        return _current_context(path, document.plain())
    except UnreadableError as error:
        where = f" at line {error.line}" if error.line else ""
        raise ConfigError(f"cannot use {name}: it {error.message}{where}; {error.remedy}. {_REMEDY}") from None
    except ValueError as error:
        raise ConfigError(f"cannot use the kubeconfig {path}: {error}. {_REMEDY}") from None


def _current_context(path: Path, document: Obj) -> Kubeconfig:
    if not _text(document, "current-context"):
        raise ValueError("it has no current-context")
    context = _named(document, "context", document["current-context"])
    cluster = _named(document, "cluster", _text(context, "cluster"))
    user = _named(document, "user", context["user"]) if _text(context, "user") else {}
    for name in _UNSUPPORTED:
        if user.get(name):
            raise ValueError(f"{name} is not supported; use a client certificate, a token or an exec plugin")
    config = Kubeconfig(
        path,
        server=_server(_text(cluster, "server")),
        authority=_data_or_file(path, cluster, "certificate-authority"),
        insecure=cluster.get("insecure-skip-tls-verify") is True,
        server_name=_text(cluster, "tls-server-name"),
        proxy_url=_text(cluster, "proxy-url"),
        certificate=_data_or_file(path, user, "client-certificate"),
        key=_data_or_file(path, user, "client-key"),
        token=_token(path, user),
        exec_plugin=_exec_plugin(user.get("exec")),
    )
    if (config.certificate is None) != (config.key is None):
        raise ValueError("a client certificate and a client key must be given together")
    if config.insecure and config.authority:
        raise ValueError("insecure-skip-tls-verify contradicts the certificate authority")
    if config.proxy_url and not config.proxy_url.startswith(("http://", "https://")):
        raise ValueError("proxy-url must begin with http:// or https://")
    return config


def _text(section: Obj, key: str) -> str:
    value = section.get(key) or ""
    if not isinstance(value, str):
        raise ValueError(f"{key} must be a string")
    if "\0" in value:
        raise ValueError(f"{key} holds a NUL character")
    return value


def _named(document: Obj, kind: str, name: str) -> Obj:
    entries = document.get(kind + "s")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and (entry.get("name") or "") == name:
            section = entry.get(kind) or {}
            if isinstance(section, dict):
                return section
    raise ValueError(f"it has no {kind} named {name!r}")


def _server(text: str) -> str:
    url = text if "://" in text else f"https://{text}"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in url or not url.isascii() or not url.isprintable() or " " in url:
        raise ValueError("server must be a URL such as https://10.0.0.1:6443")
    return url.rstrip("/")


def _data_or_file(path: Path, section: Obj, key: str) -> DataOrFile | None:
    if inline := _text(section, f"{key}-data"):
        try:
            return DataOrFile(f"{key}-data in {path}", base64.b64decode("".join(inline.split()), validate=True))
        except ValueError:
            raise ValueError(f"{key}-data is not base64") from None
    return _file(path, section, key)


def _file(path: Path, section: Obj, key: str) -> DataOrFile | None:
    if not _text(section, key):
        return None
    file = path.parent / section[key]
    return DataOrFile(f"{file} ({key} in {path})", file=file)


def _token(path: Path, user: Obj) -> DataOrFile | None:
    inline = _text(user, "token")
    return _file(path, user, "tokenFile") or (DataOrFile(f"token in {path}", inline.encode()) if inline else None)


def _exec_plugin(section: Any) -> ExecPlugin | None:
    if section is None:
        return None
    if not isinstance(section, dict) or not _text(section, "command") or not _text(section, "apiVersion"):
        raise ValueError("exec needs a command and an apiVersion")
    if section.get("interactiveMode") == "Always":
        raise ValueError("the exec plugin demands a terminal, which a node does not have")
    args, env = section.get("args") or [], section.get("env") or []
    if not isinstance(args, list) or not all(isinstance(arg, str | None) for arg in args):
        raise ValueError("exec.args must be a list of strings")
    if not isinstance(env, list) or not all(isinstance(each, dict) and _text(each, "name") for each in env):
        raise ValueError("exec.env must be a list of names and values")
    return ExecPlugin(
        api_version=section["apiVersion"],
        command=section["command"],
        args=[arg or "" for arg in args],
        env={each["name"]: _text(each, "value") for each in env},
        provide_cluster_info=bool(section.get("provideClusterInfo")),
        install_hint=str(section.get("installHint") or ""),
    )


def write_kubeconfig(path: Path, cluster_of: Kubeconfig, pair: Path) -> None:
    """Write the kubeconfig that ends a bootstrap: the same cluster, with the node's own certificate."""
    cluster: Obj = {
        "server": cluster_of.server,
        "insecure-skip-tls-verify": cluster_of.insecure,
        "tls-server-name": cluster_of.server_name,
        "proxy-url": cluster_of.proxy_url,
    }
    if (authority := cluster_of.authority) and authority.file:
        cluster["certificate-authority"] = str(authority.file.absolute())
    elif authority:
        cluster["certificate-authority-data"] = base64.b64encode(authority.data).decode()
    user = {"client-certificate": str(pair.absolute()), "client-key": str(pair.absolute())}
    context = {"cluster": "default-cluster", "user": "default-auth", "namespace": "default"}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default-cluster", "cluster": {k: v for k, v in cluster.items() if v}}],
        "users": [{"name": "default-auth", "user": user}],
        "contexts": [{"name": "default-context", "context": context}],
        "current-context": "default-context",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, yaml.safe_dump(document).encode())
