"""Credentials for a pull: from the pod's pull secrets, and from Docker's configuration file on the node."""

import logging
from base64 import b64decode
from collections.abc import Iterable, Sequence
from pathlib import Path

from podwright.images.reference import matches
from podwright.model.api_types.referenced import DataObject
from podwright.model.go_json import map_of, read_json, struct
from podwright.model.objects import Obj, dig
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 1024 * 1024
_SECRET_KEYS = {"kubernetes.io/dockerconfigjson": ".dockerconfigjson", "kubernetes.io/dockercfg": ".dockercfg"}
_LOGINS = map_of(struct("username", "password", "auth", "identitytoken"))


def from_secret(secret: DataObject, image: str) -> list[pb.AuthConfig]:
    """Raises ValueError, whose text holds nothing of the secret."""
    key = _SECRET_KEYS.get(secret.get("type", ""))
    if key is None:
        raise ValueError("its type is not kubernetes.io/dockerconfigjson")
    try:
        return _matching(b64decode(dig(secret, "data", key) or ""), image, nested=key == ".dockerconfigjson")
    except ValueError:
        raise ValueError(f"its {key} is not a Docker configuration") from None


def from_node(directories: Sequence[Path], image: str) -> list[pb.AuthConfig]:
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


def _matching(content: bytes, image: str, *, nested: bool) -> list[pb.AuthConfig]:
    """The most specific entry first."""
    try:
        document = read_json(content, struct(auths=_LOGINS) if nested else _LOGINS) or {}
        entries = document.get("auths", {}) if nested else document
        patterns = sorted((pattern for pattern in entries if matches(pattern, image)), key=len, reverse=True)
        return list(_logins(entries[pattern] or {} for pattern in patterns))
    except (AttributeError, TypeError):
        raise ValueError("wrong shape") from None


def _logins(entries: Iterable[Obj]) -> Iterable[pb.AuthConfig]:
    for entry in entries:
        user, password = entry.get("username", ""), entry.get("password", "")
        if entry.get("auth"):
            user, _, password = b64decode(entry["auth"] + "==").decode().partition(":")  # Padded or not.
        if user or password or entry.get("identitytoken"):
            yield pb.AuthConfig(username=user, password=password, identity_token=entry.get("identitytoken", ""))
