"""The Go kubelet's files about pulls, under ROOT/image_manager. These calls block.

`pulling` has an intent for each pull whose outcome is not on disk. `pulled` has a record for each image that a
kubelet pulled. The Go kubelet refuses unknown fields in both, so nothing of ours may be added.
"""

import hashlib
import logging
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from podwright.host.files import write_atomic
from podwright.model.errors import describe

log = logging.getLogger(__name__)

T = TypeVar("T")
_Version = Literal["kubelet.config.k8s.io/v1beta1", "kubelet.config.k8s.io/v1alpha1"]
VERSION: _Version = "kubelet.config.k8s.io/v1beta1"


class Account(msgspec.Struct, frozen=True):
    uid: str
    namespace: str
    name: str


class Secret(msgspec.Struct, frozen=True, rename="camel"):
    uid: str
    namespace: str
    name: str
    credential_hash: str


class Access(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Whose credentials have pulled an image from one repository."""

    kubernetes_secrets: tuple[Secret, ...] = ()
    kubernetes_service_accounts: tuple[Account, ...] = ()
    node_pods_accessible: bool = False


class Record(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    kind: Literal["ImagePulledRecord"]
    api_version: _Version
    last_updated_time: str | None
    image_ref: str
    credential_mapping: dict[str, Access] = {}  # By repository, as the pod wrote it.


class Intent(msgspec.Struct, frozen=True, rename="camel"):
    kind: Literal["ImagePullIntent"]
    api_version: _Version
    image: str


def file_name(key: str) -> str:
    """`key` is an image's ID for a record, and its name for an intent."""
    return f"sha256-{hashlib.sha256(key.encode()).hexdigest()}"


def read_all(directory: Path, kind: type[T]) -> dict[str, T | None]:
    """By file name, with None for a file that cannot be used."""
    try:
        paths = [path for path in directory.iterdir() if path.name.startswith("sha256-") and path.suffix != ".tmp"]
    except FileNotFoundError:
        return {}
    found: dict[str, T | None] = {}
    for path in paths:
        try:
            found[path.name] = msgspec.json.decode(path.read_bytes(), type=kind)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            log.warning("%s is not a valid %s of a pull: %s", path, kind.__name__.lower(), describe(error))
            found[path.name] = None
    return found


def write(path: Path, content: Record | Intent) -> None:
    for directory in (path.parent.parent, path.parent):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomic(path, msgspec.json.encode(content) + b"\n")
