"""Reading a file that holds one object, such as a KubeletConfiguration or a CredentialProviderConfig."""

from collections.abc import Callable
from pathlib import Path

from podwright.model.documents.events import UnreadableError
from podwright.model.documents.reader import Node, read_first_mapping
from podwright.model.errors import ConfigError

MAX_FILE_BYTES = 1024**2


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(
            f"{path} does not exist. 'kubeadm init' or 'kubeadm join' writes a node's files; "
            "otherwise name a file that exists."
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Name a file that this user can read.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over {MAX_FILE_BYTES // 1024} KiB. Check that it is the right file.")
    return data


def parse_document(content: str | bytes, name: str, warn: Callable[[str], None] = lambda warning: None) -> Node:
    try:
        return read_first_mapping(content, lambda line, cause, remedy: warn(f"{name}:{line}: {cause}; {remedy}."))
    except UnreadableError as error:
        raise ConfigError(f"{name}:{error.line or 1}: the file {error}; {error.remedy}.") from None
