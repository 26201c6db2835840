"""A pod in Kubernetes' protobuf encoding. Fields that wire/pod.proto does not have are left out."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec.json
from google.protobuf.message import Message

from podwright.model.times import parse_time
from podwright.wire import pod_pb2


def encode_pod(pod: Mapping[str, Any]) -> bytes:
    message = pod_pb2.Pod()
    _fill(message, pod)
    return message.SerializeToString(deterministic=True)


def _fill(message: Message, value: Any) -> None:
    message.SetInParent()  # An empty object, such as `emptyDir: {}`, differs from none.
    match message:
        case pod_pb2.Quantity():
            message.string = str(value)
        case pod_pb2.Time():
            message.seconds = math.floor(parse_time(value))
        case pod_pb2.IntOrString() if isinstance(value, str):
            message.type, message.strVal = 1, value
        case pod_pb2.IntOrString():
            message.intVal = value
        case pod_pb2.FieldsV1():
            message.Raw = msgspec.json.encode(value)
        case _:
            _fill_fields(message, value)


def _fill_fields(message: Message, members: Mapping[str, Any]) -> None:
    for field in message.DESCRIPTOR.fields:
        value = members if field.name == "inline" else members.get(field.name)
        if value is None:
            continue
        target, kind = getattr(message, field.name), field.message_type
        if kind and kind.GetOptions().map_entry:
            for key, item in value.items():
                if kind.fields_by_name["value"].message_type:
                    _fill(target[key], item)
                else:
                    target[key] = item
        elif kind and isinstance(value, list):
            for item in value:
                _fill(target.add(), item)
        elif kind:
            _fill(target, value)
        elif isinstance(value, list):
            target.extend(value)
        else:
            setattr(message, field.name, value)
