"""The objects that a pod takes its settings from."""

from typing import Literal, TypeAlias, TypedDict

from podwright.model.api_types.meta import ApiObject

DataKind: TypeAlias = Literal["ConfigMap", "Secret"]


class DataObject(ApiObject, total=False):
    """A ConfigMap or a Secret."""

    data: dict[str, str]
    binaryData: dict[str, str]
    stringData: dict[str, str]
    immutable: bool
    type: str


class ServicePort(TypedDict, total=False):
    name: str
    port: int
    protocol: str


class ServiceSpec(TypedDict, total=False):
    type: str
    clusterIP: str
    ports: list[ServicePort]


class Service(ApiObject, total=False):
    spec: ServiceSpec


class RuntimeClass(ApiObject, total=False):
    handler: str
