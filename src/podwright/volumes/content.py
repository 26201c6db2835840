"""The files that a configMap, secret, downwardAPI or projected volume should hold."""

import base64
from collections.abc import Awaitable, Callable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar, cast

import msgspec

from podwright.model import downward
from podwright.model.api_types.referenced import DataKind, DataObject
from podwright.model.api_types.volumes import ContentItem, ContentSource
from podwright.model.objects import dig
from podwright.model.opaque import Opaque
from podwright.model.pod import Pod
from podwright.model.protocols import Objects
from podwright.volumes.atomic_writer import File, clean_path
from podwright.volumes.base import VolumeError, fs_group, quoted
from podwright.volumes.plugin import VolumeSpec

T = TypeVar("T")

MOST_BYTES = 64 * 1024**2  # Without a limit, a pod could list one large key any number of times.
_DEFAULT_MODE = 0o644

# Takes the kind of a projected source, its place in the volume and the source. Gives its files by path.
CertificateFiles = Callable[[str, int, ContentSource], Awaitable[dict[str, bytes]]]


class _Defaults(NamedTuple):
    """A volume's mode and owner, for the files that do not name their own."""

    mode: int
    user: int | None

    def file(self, data: bytes, item: ContentItem) -> File:
        return File(data, _given(item.get("mode"), self.mode), _given(item.get("user"), self.user))


class Content(Opaque, msgspec.Struct):
    files: dict[str, File] = msgspec.field(default_factory=dict)
    renew_at: float | None = None


async def gather_content(
    pod: Pod,
    kind: str,
    source: ContentSource,
    objects: Objects,
    allocatable: Mapping[str, int],
    certificates: CertificateFiles | None = None,
) -> Content:
    """Where two sources name one path, the later wins."""
    content, size_bytes = Content(), 0
    defaults = _Defaults(_given(source.get("defaultMode"), _DEFAULT_MODE), source.get("defaultUser"))
    for index, projection in enumerate((source.get("sources") or ()) if kind == "projected" else ({kind: source},)):
        for part_kind, part in cast(dict[str, ContentSource | None], projection).items():
            if part is None:
                continue
            if part_kind in ("configMap", "secret"):
                files = await _object_files(pod, part_kind, part, defaults, objects)
            elif part_kind == "downwardAPI":
                files = _downward_files(pod, part, defaults, allocatable)
            elif part_kind == "serviceAccountToken":
                token = await objects.token(pod, part.get("audience") or None, part.get("expirationSeconds"))
                files = _credential_files(pod, part, {part.get("path", ""): token.text.encode()}, defaults)
                content.renew_at = min(token.refresh_at, content.renew_at or token.refresh_at)
            elif part_kind not in ("clusterTrustBundle", "podCertificate"):
                raise VolumeError(f"podwright does not know the projected source {part_kind}", "Upgrade podwright.")
            elif certificates is None:
                raise VolumeError(
                    f"the projected source {part_kind} needs an API server",
                    "Use a ConfigMap or a Secret, or create the pod through the API server.",
                )
            else:
                files = _credential_files(pod, part, await certificates(part_kind, index, part), defaults)
            size_bytes += sum(len(file.data) for file in files.values())
            _refuse_too_much(size_bytes)
            content.files.update((clean_path(path), file) for path, file in files.items())
    _refuse_clashes(content.files)
    return content


async def _object_files(
    pod: Pod, kind: str, source: ContentSource, defaults: _Defaults, objects: Objects
) -> dict[str, File]:
    api_kind: DataKind = "ConfigMap" if kind == "configMap" else "Secret"
    name = source.get("secretName") or source.get("name") or ""
    found = await objects.get(api_kind, pod.namespace, name) if name else None
    if found is None and not source.get("optional"):
        raise VolumeError(
            f"{api_kind.lower()} {quoted(name)} not found",
            f"Create the {api_kind} in namespace {pod.namespace}, or mark it optional.",
        )
    values = object_values(api_kind, found or {})
    if not source.get("items"):
        return {key: defaults.file(value, {}) for key, value in values.items()}
    files = {}
    for item in source["items"]:
        if (key := item.get("key", "")) in values:
            files[item.get("path", "")] = defaults.file(values[key], item)
        elif not source.get("optional"):
            missing = "configmap references non-existent config key"
            raise VolumeError(
                f"{missing if kind == 'configMap' else 'references non-existent secret key'}: {key}",
                f"Add the key to {api_kind} {name}, or mark it optional.",
            )
    return files


def object_values(kind: str, found: DataObject) -> dict[str, bytes]:
    """The keys of a ConfigMap or Secret, decoded."""
    texts, encoded = (found.get("data"), found.get("binaryData")) if kind == "ConfigMap" else ({}, found.get("data"))
    values = {key: (text or "").encode() for key, text in (texts or {}).items()}
    for key, text in (encoded or {}).items():
        try:
            values[key] = base64.b64decode(text or "")
        except ValueError:
            name = dig(found, "metadata", "name")
            raise VolumeError(f"key {quoted(key)} of {kind} {name} is not base64") from None
    return values


async def referenced_secret(spec: VolumeSpec, objects: Objects, of_type: str | None = None) -> dict[str, bytes]:
    """The keys of the Secret that the volume's secretRef names. Only a PersistentVolume may name its namespace."""
    if not (reference := spec.source.get("secretRef")):
        return {}
    name, namespace = reference.get("name", ""), (spec.claim and reference.get("namespace")) or spec.pod.namespace
    secret = await objects.get("Secret", namespace, name)
    if secret is None:
        raise VolumeError(f"secret {quoted(name)} of secretRef not found", f"Create it in namespace {namespace}.")
    if of_type is not None and secret.get("type") != of_type:
        raise VolumeError(f"secret {quoted(name)} is not of type {of_type}", "Create it again with that type.")
    return object_values("Secret", secret)


def _credential_files(
    pod: Pod, source: ContentSource, files: Mapping[str, bytes], defaults: _Defaults
) -> dict[str, File]:
    """Such files are private to their owner or the pod's fsGroup, if there is either."""
    user = _given(source.get("user"), _given(defaults.user, _common_user(pod)))
    private = user is not None or fs_group(pod) is not None
    return {path: File(data, 0o600 if private else defaults.mode, user) for path, data in files.items()}


def _downward_files(
    pod: Pod, source: ContentSource, defaults: _Defaults, allocatable: Mapping[str, int]
) -> dict[str, File]:
    files, size_bytes = {}, 0
    for item in source.get("items") or ():
        if item.get("fieldRef"):
            text = downward.field_value(pod, item["fieldRef"].get("fieldPath", ""))
        else:
            text = downward.resource_value(pod, None, item.get("resourceFieldRef") or {}, allocatable)
        size_bytes += len(text)
        _refuse_too_much(size_bytes)  # Here too, since each item is a copy.
        files[item.get("path", "")] = defaults.file(text.encode(), item)
    return files


def _refuse_too_much(size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise VolumeError(f"its files exceed {MOST_BYTES >> 20} MiB", "Name fewer items or sources.")


def _given(asked: int | None, otherwise: T) -> int | T:
    return otherwise if asked is None else int(asked)


def _common_user(pod: Pod) -> int | None:
    """The user that every container runs as, if there is one."""
    users = set()
    for container in pod.init_containers + pod.containers:
        own = container.security_context.get("runAsUser")
        users.add(pod.security_context.get("runAsUser") if own is None else own)
    return users.pop() if len(users) == 1 else None


def _refuse_clashes(files: Mapping[str, File]) -> None:
    for path in files:
        if "/" in path and (file := next((p for p in PurePosixPath(path).parents if str(p) in files), None)):
            raise VolumeError(
                f"{quoted(file)} cannot be both a file and the directory of {quoted(path)}",
                "Change one of the two paths.",
            )
