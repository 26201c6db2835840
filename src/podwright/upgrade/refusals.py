"""Values that some versions of the Go kubelet take and others refuse to start with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from podwright.config.knowledge import knowledge
from podwright.config.values import convert, is_zero
from podwright.config.version import NEWEST_MINOR, OLDEST_MINOR
from podwright.upgrade.findings import Findings
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot

_CGROUP_V1_REFUSED_FROM = 35
_DROP_IN_VARIABLE = "KUBELET_CONFIG_DROPIN_DIR_ALPHA"
_NEEDS_DROP_IN_VARIABLE = (28, 29)


@dataclass(frozen=True)
class _Rule:
    field: str
    refuses: Callable[[Any, KubeletSetup], bool]  # Is given the field's converted value.
    remedy: str
    first: int = OLDEST_MINOR
    last: int = NEWEST_MINOR


def _is_within_image_age(age_s: float, setup: KubeletSetup) -> bool:
    least = knowledge().fields["imageMinimumGCAge"]
    return bool(age_s <= convert(least, setup.value(least.name) or least.default))


_RULES = (
    _Rule("runOnce", lambda on, _: on, "remove it.", first=32),
    _Rule("cpuCFSQuotaPeriod", lambda seconds, _: seconds < 0.001, "give at least 1ms.", first=26),
    _Rule("memorySwap.swapBehavior", lambda text, _: text == "NoSwap", "remove it: NoSwap came in 1.30.", last=29),
    _Rule(
        "enforceNodeAllocatable",
        lambda levels, _: len(set(levels)) < len(levels),
        "name each level once.",
        first=31,
    ),
    _Rule(
        "enforceNodeAllocatable",
        lambda levels, _: any(level.endswith("-compressible") for level in levels),
        "remove the compressible levels, which came in 1.32.",
        last=31,
    ),
    _Rule(
        "maxParallelImagePulls",
        lambda most, setup: most > 1 and setup.value("serializeImagePulls") is True,
        "set serializeImagePulls to false.",
    ),
    _Rule("imageMinimumGCAge", lambda seconds, _: seconds < 0, "give zero or more.", first=36),
    _Rule("imageMaximumGCAge", _is_within_image_age, "make it longer than imageMinimumGCAge."),
    _Rule(
        "enableSystemLogQuery",
        lambda on, setup: on and setup.value("enableSystemLogHandler") is False,
        "set enableSystemLogHandler to true.",
    ),
    _Rule(
        "preloadedImagesVerificationAllowlist",
        lambda _, setup: setup.value("imagePullCredentialsVerificationPolicy") != "NeverVerifyAllowlistedImages",
        "set imagePullCredentialsVerificationPolicy to NeverVerifyAllowlistedImages.",
    ),
    _Rule("userNamespaces.idsPerPod", lambda count, _: count % 2**16 != 0, "give a multiple of 65536."),
)


def refused_values(setup: KubeletSetup, minor: int) -> Iterator[str]:
    """What every version refuses is left out: a node with such a value did not run before the upgrade either."""
    for field in knowledge().fields.values():
        rules = [rule for rule in _RULES if rule.field == field.name and rule.first <= minor <= rule.last]
        # An older kubelet ignores a field that came after it, so the node's running says nothing about that value.
        may_be_unchecked = field.came > OLDEST_MINOR
        given = setup.given(field.name, minor) if rules or may_be_unchecked else None
        if given is None or is_zero(field, given.raw):
            continue
        try:
            # The table's limits are those of the newest versions, which the rules narrow for older fields.
            value = convert(field if may_be_unchecked else replace(field, min=None, choices=()), given.raw)
            remedies = [rule.remedy for rule in rules if rule.refuses(value, setup)]
        except ValueError as error:
            remedies = [f"{error}."]
        for remedy in remedies:
            yield f"{given.origin}: the 1.{minor} kubelet refuses this value of {field.name}: {remedy}"
    flag = setup.flag("config-dir")
    if flag and setup.config_dir and minor in _NEEDS_DROP_IN_VARIABLE and _DROP_IN_VARIABLE not in setup.variables:
        yield f"{flag.place}: in 1.{minor}, --config-dir needs a variable. Add {_DROP_IN_VARIABLE}=on to the unit."


def check_cgroup_version(root: NodeRoot, setup: KubeletSetup, minor: int, findings: Findings) -> None:
    rules = list(_rules_against_cgroup_v1(setup, minor))
    mounted = root.names_in("/sys/fs/cgroup")
    if not mounted:
        findings.unchecked += [f"The node's cgroup version. {rule}" for rule in rules]
    elif "cgroup.controllers" not in mounted:
        findings.errors += [f"This node has cgroup v1. {rule} Change that, or boot with cgroup v2." for rule in rules]


def _rules_against_cgroup_v1(setup: KubeletSetup, minor: int) -> Iterator[str]:
    def value(field: str) -> Any:
        return given.raw if (given := setup.given(field, minor)) else None

    if minor >= _CGROUP_V1_REFUSED_FROM and value("failCgroupV1") is not False:
        yield f"From 1.{_CGROUP_V1_REFUSED_FROM} the kubelet refuses cgroup v1 unless failCgroupV1 is false."
    elif value("failCgroupV1"):
        yield "The kubelet refuses cgroup v1 while failCgroupV1 is true."
    if value("singleProcessOOMKill") is False:
        yield "The kubelet refuses cgroup v1 while singleProcessOOMKill is false."
    if minor >= 30 and value("memorySwap.swapBehavior") == "LimitedSwap":
        yield "From 1.30 the kubelet refuses cgroup v1 while memorySwap.swapBehavior is LimitedSwap."
