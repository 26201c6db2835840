"""Image names, as registries and runtimes read them."""

import re
from dataclasses import dataclass

DEFAULT_REGISTRY = "docker.io"
_MAX_NAME = 255
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_PART = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]{32,}")


@dataclass(frozen=True)
class ImageName:
    registry: str
    path: str
    tag: str
    digest: str


def parse_image_name(text: str) -> ImageName:
    """Fill in what a short name leaves out. Raises ValueError."""
    rest, at, digest = text.partition("@")
    name, colon, tag = rest.rpartition(":")
    if not colon or "/" in tag:
        name, colon, tag = rest, "", ""
    registry, slash, path = name.partition("/")
    if not slash or not (re.search(r"[.:A-Z]", registry) or registry == "localhost"):
        registry, path = DEFAULT_REGISTRY, name
    if registry == f"index.{DEFAULT_REGISTRY}":
        registry = DEFAULT_REGISTRY
    if registry == DEFAULT_REGISTRY and "/" not in path:
        path = f"library/{path}"
    if path != path.lower():
        raise ValueError(f"invalid reference format: repository name ({path}) must be lowercase")
    if not (
        len(name) <= _MAX_NAME
        and _REGISTRY.fullmatch(registry)
        and all(_PART.fullmatch(part) for part in path.split("/"))
        and (not colon or _TAG.fullmatch(tag))
        and (not at or _DIGEST.fullmatch(digest))
    ):
        raise ValueError("invalid reference format")
    return ImageName(registry, path, tag or ("" if digest else "latest"), digest)


def same_image(one: str, other: str) -> bool:
    try:
        return parse_image_name(one) == parse_image_name(other)
    except ValueError:
        return False
