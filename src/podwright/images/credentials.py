"""Credentials for a pull: from the pod's pull secrets, and from Docker's configuration file on the node."""

import json
import logging
from base64 import b64decode
from collections.abc import Iterable, Sequence
from pathlib import Path

from podwright.images.reference import matches
from podwright.model.objects import Obj, dig
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 10 * 1024 * 1024
_SECRET_KEYS = {"kubernetes.io/dockerconfigjson": ".dockerconfigjson", "kubernetes.io/dockercfg": ".dockercfg"}


def from_secret(secret: Obj, image: str) -> list[pb.AuthConfig]:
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
                return _matching(file.read(MAX_FILE_BYTES), image, nested=path.name == "config.json")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError):
            log.warning("%s is not a readable Docker configuration; make it again with `docker login`", path)
    return []


def _matching(content: bytes, image: str, *, nested: bool) -> list[pb.AuthConfig]:
    """The most specific entry first."""
    try:
        document = json.loads(content)
        entries = (document.get("auths") or {}) if nested else document
        patterns = sorted((pattern for pattern in entries if matches(pattern, image)), key=len, reverse=True)
        return list(_logins(entries[pattern] for pattern in patterns))
    except (AttributeError, TypeError, RecursionError):
        raise ValueError("wrong shape") from None


def _logins(entries: Iterable[Obj]) -> Iterable[pb.AuthConfig]:
    for entry in entries:
        user, password = entry.get("username", ""), entry.get("password", "")
        if entry.get("auth"):
            user, _, password = b64decode(entry["auth"] + "==").decode().partition(":")
        if user or password or entry.get("identitytoken"):
            yield pb.AuthConfig(username=user, password=password, identity_token=entry.get("identitytoken", ""))
