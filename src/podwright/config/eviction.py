"""Joining the four eviction mappings into thresholds."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

from podwright.config.knowledge import did_you_mean
from podwright.config.layers import Layers
from podwright.config.settings import Level, Threshold
from podwright.model.quantity import whole
from podwright.model.times import parse_duration

SIGNALS = (
    "memory.available",
    "allocatableMemory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
)
_T = TypeVar("_T")


def eviction_thresholds(layers: Layers) -> tuple[tuple[Threshold, ...], tuple[Threshold, ...]]:
    """The hard thresholds and the soft ones, each in the order of their signals' names."""
    hard = _by_signal(layers, "evictionHard", _threshold_level)
    soft = _by_signal(layers, "evictionSoft", _threshold_level)
    grace_s = _by_signal(layers, "evictionSoftGracePeriod", _grace_period_s)
    reclaim = _by_signal(layers, "evictionMinimumReclaim", _level)
    for signal in soft.keys() - grace_s.keys():
        raise layers.refuse("evictionSoft", f"{signal} has no grace period; add one to evictionSoftGracePeriod")
    return (
        tuple(Threshold(name, level, 0.0, reclaim.get(name, Level())) for name, level in hard.items()),
        tuple(Threshold(name, level, grace_s[name], reclaim.get(name, Level())) for name, level in soft.items()),
    )


def _by_signal(layers: Layers, field: str, parse: Callable[[str], _T | None]) -> dict[str, _T]:
    parsed = {}
    for signal, text in sorted((layers.value(field) or {}).items()):
        if signal not in SIGNALS:
            hint = did_you_mean(signal, SIGNALS) or f" Use one of {', '.join(SIGNALS)}"
            raise layers.refuse(field, f"{signal[:80]!r} is not an eviction signal.{hint}")
        try:
            value = parse(text)
        except ValueError as error:
            raise layers.refuse(field, f"{signal}: {error}") from None
        if value is not None:
            parsed[signal] = value
    return parsed


def _level(text: str) -> Level:
    if not text.endswith("%"):
        if (quantity := whole(text)) < 0:
            raise ValueError(f"{text} is negative; write an amount such as 100Mi or 10%")
        return Level(quantity=quantity)
    try:
        percent = float(text.rstrip("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise ValueError(f"{text[:40]!r} is not a percentage; write one from 0% to 100%")
    return Level(share=Fraction(repr(percent)) / 100)


def _threshold_level(text: str) -> Level | None:
    """None for 0% and 100%, the kubelet's two ways to switch a signal off."""
    level = _level(text)
    if level.share > 1:
        raise ValueError(f"{text[:40]!r} is more than all there is; write a percentage from 0% to 100%")
    if level == Level() and not text.endswith("%"):
        raise ValueError("a level of zero can never be crossed; write 0% to switch the signal off")
    return None if level in (Level(), Level(share=Fraction(1))) else level


def _grace_period_s(text: str) -> float:
    if (seconds := parse_duration(text)) < 0:
        raise ValueError(f"{text} is negative; write a duration such as 1m30s")
    return seconds
