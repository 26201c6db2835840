"""Credentials for a pull: from the pod's pull secrets, and from Docker's configuration file on the node."""

import hashlib
import logging
from base64 import b64decode
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from podwright.images.record_files import Account, Secret
from podwright.images.reference import matches
from podwright.model.api_types.referenced import DataObject
from podwright.model.go_json import map_of, read_json, struct, write_json
from podwright.model.objects import Obj, dig
from podwright.model.opaque import Opaque
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 1024 * 1024
_SECRET_KEYS = {"kubernetes.io/dockerconfigjson": ".dockerconfigjson", "kubernetes.io/dockercfg": ".dockercfg"}
_LOGINS = map_of(struct("username", "password", "auth", "email", "identitytoken"))


class Login(Opaque, msgspec.Struct, frozen=True):
    username: str
    password: str
    email: str = ""
    identity_token: str = ""
    holder: Secret | Account | None = None  # None: it is the node's, and serves every pod.

    def __post_init__(self) -> None:
        if not all(isinstance(each, str) for each in (self.username, self.password, self.email, self.identity_token)):
            raise TypeError("a login is made of text")

    @property
    def auth(self) -> pb.AuthConfig:
        return pb.AuthConfig(username=self.username, password=self.password, identity_token=self.identity_token)

    @property
    def digest(self) -> str:
        """The `credentialHash` that the Go kubelet records for the same login."""
        names = ("username", "password", "email", "identitytoken")
        parts = zip(names, (self.username, self.password, self.email, self.identity_token), strict=True)
        return hashlib.sha256(write_json({name: value for name, value in parts if value}).encode()).hexdigest()


def from_secret(secret: DataObject, image: str) -> list[Login]:
    """Raises ValueError, whose text holds nothing of the secret."""
    key = _SECRET_KEYS.get(secret.get("type", ""))
    if key is None:
        raise ValueError("its type is not kubernetes.io/dockerconfigjson")
    try:
        logins = _matching(b64decode(dig(secret, "data", key) or ""), image, nested=key == ".dockerconfigjson")
    except ValueError:
        raise ValueError(f"its {key} is not a Docker configuration") from None
    metadata = secret.get("metadata") or {}
    place = metadata.get("uid", ""), metadata.get("namespace", ""), metadata.get("name", "")
    return [replace(each, holder=Secret(*place, each.digest)) for each in logins]


def from_node(directories: Sequence[Path], image: str) -> list[Login]:
    """Read the first config.json in these directories, or else the first .dockercfg beside them. Blocks."""
    candidates = [directory / "config.json" for directory in directories]
    candidates += [(each.parent if each.name == ".docker" else each) / ".dockercfg" for each in directories]
    for path in candidates:
        try:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
            if len(content) <= MAX_FILE_BYTES:
                return _matching(content, image, nested=path.name == "config.json")
            log.warning("%s is larger than %d MiB and is not read; remove unused logins", path, MAX_FILE_BYTES >> 20)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError):
            log.warning("%s is not a readable Docker configuration; make it again with `docker login`", path)
    return []


def _matching(content: bytes, image: str, *, nested: bool) -> list[Login]:
    """The most specific entry first."""
    try:
        document = read_json(content, struct(auths=_LOGINS) if nested else _LOGINS) or {}
        entries = document.get("auths", {}) if nested else document
        patterns = sorted((pattern for pattern in entries if matches(pattern, image)), key=len, reverse=True)
        return list(_logins(entries[pattern] or {} for pattern in patterns))
    except (AttributeError, TypeError):
        raise ValueError("wrong shape") from None


def _logins(entries: Iterable[Obj]) -> Iterable[Login]:
    for entry in entries:
        user, password = entry.get("username", ""), entry.get("password", "")
        if entry.get("auth"):
            user, _, password = b64decode(entry["auth"] + "==").decode().partition(":")  # Padded or not.
        if user or password or entry.get("identitytoken"):
            yield Login(user, password, entry.get("email", ""), entry.get("identitytoken", ""))
