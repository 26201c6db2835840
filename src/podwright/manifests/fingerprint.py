"""The text from which a static pod's UID is made. Every byte counts, in every release.

It is the Go kubelet 1.34's debug print of its internal Pod, after defaults: `(type)value`, with a struct as
`{Name:(type)value ...}`, and the items of lists and maps without their types. The fields that 1.34 does not have
follow it, but only those that the manifest sets and podwright acts on, so that a new field restarts no other pod.
"""

import json
from collections.abc import Mapping
from typing import Any

from podwright.manifests.problems import Site
from podwright.manifests.quantities import Quantity
from podwright.manifests.schema import FIELDS, FIELDS_1_34, LAYOUTS_1_34, Field, walk, zero_of
from podwright.manifests.support import State, row_of
from podwright.model.objects import Obj
from podwright.model.times import parse_time

# The internal type keeps these at the head of the pod's security context, not in its spec.
_MOVED = ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace", "hostUsers")
_LAYOUTS = LAYOUTS_1_34 | {
    "PodSpec": tuple(field for field in LAYOUTS_1_34["PodSpec"] if field.name not in (*_MOVED, "serviceAccount")),
    "PodSecurityContext": (*(FIELDS_1_34["PodSpec"][name] for name in _MOVED), *LAYOUTS_1_34["PodSecurityContext"]),
}
_GO_TYPES = {
    "quantity": "resource.Quantity",
    "port": "intstr.IntOrString",
    "time": "v1.Time",
    "any": "v1.FieldsV1",
}
_SECONDS_BEFORE_1970 = 62_135_596_800  # Go counts from the year 1.
_EMPTY_STATUS = (
    "Status:(core.PodStatus){ObservedGeneration:(int64)0 Phase:(core.PodPhase) "
    "Conditions:([]core.PodCondition)<nil> Message:(string) Reason:(string) NominatedNodeName:(string) "
    "HostIP:(string) HostIPs:([]core.HostIP)<nil> PodIPs:([]core.PodIP)<nil> StartTime:(*v1.Time)<nil> "
    "QOSClass:(core.PodQOSClass) InitContainerStatuses:([]core.ContainerStatus)<nil> "
    "ContainerStatuses:([]core.ContainerStatus)<nil> "
    "EphemeralContainerStatuses:([]core.ContainerStatus)<nil> "
    "Resize:(core.PodResizeStatus) ResourceClaimStatuses:([]core.PodResourceClaimStatus)<nil> "
    "ExtendedResourceClaimStatus:(*core.PodExtendedResourceClaimStatus)<nil>}"
)


def go_print(pod: Mapping[str, Any]) -> str:
    """The print of a pod that has been decoded and defaulted."""
    spec = pod["spec"]
    context = spec["securityContext"] | {name: spec[name] for name in _MOVED if name in spec}
    internal = {"metadata": pod["metadata"], "spec": spec | {"securityContext": context}}
    fields = (_field(field, internal) for field in LAYOUTS_1_34["Pod"] if field.name != "status")
    return f"(*core.Pod){{{' '.join(fields)} {_EMPTY_STATUS}}}"


def print_later_fields(pod: Obj, site: Site) -> str:
    """Of a pod that has been decoded but not defaulted. Empty if it sets only fields of 1.34."""
    lines = []
    idle: set[tuple[str | int, ...]] = set()  # Paths of the fields that podwright does not act on.
    for struct, part, at in walk("Pod", pod, site):
        if any(at.path[: len(path)] == path for path in idle):
            continue
        for name, value in part.items():
            field, row = FIELDS[struct][name], row_of(struct, name)
            if row and row.state in (State.MISSING, State.ELSEWHERE):
                idle.add((*at.path, name))
            elif name not in FIELDS_1_34.get(struct, ()) and (value or field.shape == "*"):
                # The walk reaches a struct's own fields, so only its presence or a list's length is printed here.
                shown = value if field.type not in FIELDS else len(value) if field.shape == "[]" else True
                lines.append(json.dumps([*at.path[len(site.path) :], name, shown], default=str))
    return "".join(sorted(lines))


def _field(field: Field, struct: Mapping[str, Any]) -> str:
    value: Any = struct.get(field.name) if field.name else struct
    if value is None and field.shape:
        text = "<nil>"
    elif field.shape == "[]":
        text = f"[{' '.join(_value(field.type, item) for item in value)}]"
    elif field.shape == "{}":
        text = f"map[{' '.join(f'{key}:{_value(field.type, value[key])}' for key in sorted(value))}]"
    else:
        text = _value(field.type, zero_of(field.type) if value is None else value)
    return f"{field.go_name}:({_go_type(field)}){text}"


def _go_type(field: Field) -> str:
    if field.shape == "{}":
        return "core.ResourceList" if field.type == "quantity" else "map[string]string"
    if "." not in field.type and field.type[0].isupper():
        return f"{field.shape}core.{field.type}"
    return field.shape + _GO_TYPES.get(field.type, field.type)


def _value(type_name: str, value: Any) -> str:
    if type_name in LAYOUTS_1_34:
        return f"{{{' '.join(_field(field, value) for field in _LAYOUTS[type_name])}}}"
    if type_name == "quantity":
        return _quantity(value or None)
    if type_name == "port":
        kind, number, name = (1, 0, value) if isinstance(value, str) else (0, value, "")
        return f"{{Type:(intstr.Type){kind} IntVal:(int32){number} StrVal:(string){name}}}"
    if type_name == "time":
        # Exact only for an absent time: Go prints its time zone database with any other.
        seconds = int(parse_time(value)) + _SECONDS_BEFORE_1970 if value else 0
        return f"{{Time:(time.Time){{wall:(uint64)0 ext:(int64){seconds} loc:(*time.Location)<nil>}}}}"
    if type_name == "any":
        return f"{{Raw:([]uint8)[{' '.join(map(str, json.dumps(value, separators=(',', ':')).encode()))}]}}"
    return str(value).lower() if type_name == "bool" else str(value)


def _quantity(amount: Quantity | None) -> str:
    digits, exponent = (amount.digits, amount.exponent) if amount and not amount.is_big else (0, 0)
    big = _big_decimal(amount) if amount and amount.is_big else "<nil>"
    text, notation = (amount.canonical_text, amount.notation) if amount else ("", "")
    return (
        f"{{i:(resource.int64Amount){{value:(int64){digits} scale:(resource.Scale){exponent}}} "
        f"d:(resource.infDecAmount){{Dec:(*inf.Dec){big}}} "
        f"s:(string){text} Format:(resource.Format){notation}}}"
    )


def _big_decimal(amount: Quantity) -> str:
    size = abs(amount.digits)
    words = " ".join(str(size >> shift & 2**64 - 1) for shift in range(0, size.bit_length(), 64))
    number = f"neg:(bool){_value('bool', amount.digits < 0)} abs:(big.nat){f'[{words}]' if size else '<nil>'}"
    return f"{{unscaled:(big.Int){{{number}}} scale:(inf.Scale){-amount.exponent}}}"
