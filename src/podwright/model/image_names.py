"""Image names, as registries and runtimes read them."""

import re

import msgspec

DEFAULT_REGISTRY = "docker.io"
_MAX_NAME = 255
_MAX_TAG = 128
_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?")
_PART = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]{32,}")


class ImageName(msgspec.Struct, frozen=True):
    registry: str
    path: str
    tag: str
    digest: str


def repository_of(name: str) -> str:
    """The name without its tag and digest."""
    name = name.partition("@")[0]
    head, colon, tail = name.rpartition(":")
    return head if colon and "/" not in tail else name


def _split(text: str) -> ImageName:
    name = repository_of(text)
    tag, _, digest = text[len(name) :].removeprefix(":").partition("@")
    registry, slash, path = name.partition("/")
    if not slash or not (re.search(r"[.:A-Z]", registry) or registry == "localhost"):
        registry, path = DEFAULT_REGISTRY, name
    if registry in (DEFAULT_REGISTRY, f"index.{DEFAULT_REGISTRY}"):
        registry, path = DEFAULT_REGISTRY, path if "/" in path else f"library/{path}"
    return ImageName(registry, path, tag or ("" if digest else "latest"), digest)


def full_image_name(text: str) -> str:
    """The name with its registry and version, as a runtime stores it. A digest beats a tag."""
    name = _split(text)
    return f"{name.registry}/{name.path}" + (f"@{name.digest}" if name.digest else f":{name.tag}")


def parse_image_name(text: str) -> ImageName:
    """Fill in what a short name leaves out. Raises ValueError."""
    name = _split(text)
    if len(repository_of(text)) > _MAX_NAME:
        raise ValueError(f"invalid reference format: repository name must not be more than {_MAX_NAME} characters")
    if len(name.tag) > _MAX_TAG:
        raise ValueError(f"invalid reference format: the tag is longer than {_MAX_TAG} characters")
    if name.path != name.path.lower():
        raise ValueError(f"invalid reference format: repository name ({name.path}) must be lowercase")
    if not (
        _REGISTRY.fullmatch(name.registry)
        and all(_PART.fullmatch(part) for part in name.path.split("/"))
        and (not name.tag or _TAG.fullmatch(name.tag))
        and (not name.digest or _DIGEST.fullmatch(name.digest))
        and not (text.endswith((":", "@")) or ":@" in text)
    ):
        raise ValueError("invalid reference format")
    return name
