"""A container's environment."""

from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from podwright.model.api_types.containers import EnvReference, EnvVarSource, FileKeySelector
from podwright.model.api_types.referenced import DataKind, DataObject, Service, ServiceSpec
from podwright.model.downward import field_value, resource_value
from podwright.model.errors import BlockedError
from podwright.model.objects import dig
from podwright.model.pod import Container, Pod
from podwright.model.reasons import Reason
from podwright.model.text import quoted
from podwright.policy.expand import expand

MAX_ENV_CHARS = 6 * 1024**2  # Linux starts no program with more.


class Surroundings(msgspec.Struct, frozen=True):
    """Everything outside the pod's spec that a variable can come from."""

    objects: Mapping[tuple[DataKind, str], DataObject | None] = msgspec.field(default_factory=dict)  # By kind and name.
    services: Sequence[Service] = ()
    pod_ips: Sequence[str] = ()
    host_ips: Sequence[str] = ()
    allocatable: Mapping[str, int] = msgspec.field(default_factory=dict)
    from_files: Mapping[tuple[str, str, str], str] = msgspec.field(default_factory=dict)  # By volume, path and key.


def env_references(container: Container) -> set[tuple[DataKind, str]]:
    """The kind and name of each object that `container_env` will look for."""
    found = [
        _object_ref(source.get("configMapRef"), source.get("secretRef"))
        for source in container.raw.get("envFrom") or ()
    ]
    found += [_key_ref(variable.get("valueFrom") or {}) for variable in container.raw.get("env") or ()]
    return {(kind, ref.get("name", "")) for kind, ref in filter(None, found)}


def reads_files(container: Container) -> bool:
    return any(dig(variable, "valueFrom", "fileKeyRef") for variable in container.raw.get("env") or ())


def container_env(pod: Pod, container: Container, around: Surroundings) -> dict[str, str]:
    """Later entries win over earlier ones, and all of them over the variables of services."""
    env, total = dict(_service_variables(pod, around.services)), 0
    for name, value in _own_variables(pod, container, around, env):
        total += len(name) + len(value)
        if total > MAX_ENV_CHARS:
            message = f"the environment of container {container.name} is larger than 6 MiB"
            raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Pass large values in a volume.")
        env[name] = value
    return env


def _own_variables(
    pod: Pod, container: Container, around: Surroundings, so_far: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    for source in container.raw.get("envFrom") or ():
        if found := _object_ref(source.get("configMapRef"), source.get("secretRef")):
            prefix = source.get("prefix", "")
            yield from ((prefix + key, value) for key, value in (_data(*found, around) or {}).items())
    for variable in container.raw.get("env") or ():
        if variable.get("value") or not variable.get("valueFrom"):
            yield variable["name"], expand(variable.get("value", ""), so_far)
        elif (value := _value_from(pod, container, variable["valueFrom"], around)) is not None:
            yield variable["name"], value


def _key_ref(source: EnvVarSource) -> tuple[DataKind, EnvReference] | None:
    return _object_ref(source.get("configMapKeyRef"), source.get("secretKeyRef"))


def _object_ref(config_map: EnvReference | None, secret: EnvReference | None) -> tuple[DataKind, EnvReference] | None:
    if config_map is not None:
        return "ConfigMap", config_map
    return None if secret is None else ("Secret", secret)


def _data(kind: DataKind, ref: EnvReference, around: Surroundings) -> dict[str, str] | None:
    name = ref.get("name", "")
    found = around.objects.get((kind, name))
    if found is None:
        if ref.get("optional"):
            return None
        remedy = f"Create the {kind} in the pod's namespace, or mark the reference optional."
        raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, f'{kind.lower()} "{name}" not found', remedy)
    data = found.get("data") or {}
    if kind == "Secret":
        return {key: b64decode(value or "").decode(errors="surrogateescape") for key, value in data.items()}
    return data


def _value_from(pod: Pod, container: Container, source: EnvVarSource, around: Surroundings) -> str | None:
    if found := _key_ref(source):
        kind, keyed = found
        value = (_data(kind, keyed, around) or {}).get(keyed["key"])
        if value is None and not keyed.get("optional"):
            message = f"couldn't find key {keyed['key']} in {kind} {pod.namespace}/{keyed.get('name')}"
            raise BlockedError(
                Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Add the key, or mark the reference optional."
            )
        return value
    if file := source.get("fileKeyRef"):
        return _file_value(file, around)
    try:
        if ref := source.get("resourceFieldRef"):
            return resource_value(pod, container, ref, around.allocatable)
        if path := dig(source, "fieldRef", "fieldPath"):
            ips = {"status.podIP": around.pod_ips, "status.hostIP": around.host_ips}.get(path.removesuffix("s"))
            if ips is not None:
                return ",".join(ips if path.endswith("s") else ips[:1])
            return field_value(pod, path)
    except ValueError as error:
        raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, str(error), "Correct the env entry.") from None
    message = f"podwright cannot take a variable from {', '.join(source)}"
    raise BlockedError(Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Use a ConfigMap, a Secret or the downward API.")


def _file_value(ref: FileKeySelector, around: Surroundings) -> str | None:
    """As in Go, an empty value counts as none."""
    value = around.from_files.get((ref["volumeName"], ref["path"], ref["key"]))
    if not value and not ref.get("optional"):
        where = f"file {quoted(ref['path'])} of volume {quoted(ref['volumeName'])}"
        message = f'environment variable key "{ref["key"]}" not found in {where}'
        raise BlockedError(
            Reason.CREATE_CONTAINER_CONFIG_ERROR, message, "Give it a value, or mark the reference optional."
        )
    return value or None


def _service_variables(pod: Pod, services: Sequence[Service]) -> Iterator[tuple[str, str]]:
    chosen: dict[str, ServiceSpec] = {}
    for service in services:
        namespace, name = service["metadata"].get("namespace"), service["metadata"]["name"]
        if dig(service, "spec", "clusterIP") in (None, "", "None") or not dig(service, "spec", "ports"):
            continue
        if namespace == pod.namespace and pod.spec.get("enableServiceLinks", True):
            chosen[name] = service["spec"]
        elif (namespace, name) == ("default", "kubernetes"):
            chosen.setdefault(name, service["spec"])
    for name, spec in chosen.items():
        prefix, ip = _shouted(name), spec["clusterIP"]
        yield f"{prefix}_SERVICE_HOST", ip
        yield f"{prefix}_SERVICE_PORT", str(spec["ports"][0]["port"])
        for index, port in enumerate(spec["ports"]):
            number, protocol = str(port["port"]), port.get("protocol", "TCP")
            url = f"{protocol.lower()}://{f'[{ip}]' if ':' in ip else ip}:{number}"
            if port.get("name"):
                yield f"{prefix}_SERVICE_PORT_{_shouted(port['name'])}", number
            if index == 0:
                yield f"{prefix}_PORT", url
            link = f"{prefix}_PORT_{number}_{protocol}"
            yield from (
                (link, url),
                (f"{link}_PROTO", protocol.lower()),
                (f"{link}_PORT", number),
                (f"{link}_ADDR", ip),
            )


def _shouted(name: str) -> str:
    return name.upper().replace("-", "_")
