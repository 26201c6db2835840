"""Timestamps and durations as Kubernetes writes them."""

import re
from datetime import UTC, datetime

# 68 years stand for any longer grace period, which would overflow a runtime's 64 bits of nanoseconds.
LONGEST_GRACE_S = 2**31 - 1
_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_MOST_S = 2**63 / 1e9
_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)"


def format_time(unix_s: float, *, micro: bool = False) -> str:
    """RFC 3339 in UTC: whole seconds, or microseconds for leases and the like."""
    text = datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="microseconds" if micro else "seconds")
    return text.replace("+00:00", "Z")


def parse_time(text: str) -> float:
    """Unix seconds of an RFC 3339 timestamp."""
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError(f"{text!r} has no time zone; write a time such as 2025-01-31T08:00:00Z")
    return moment.timestamp()


def parse_duration(text: str) -> float:
    """Seconds of a duration such as 1m30s."""
    body = text[1:] if text[:1] in ("+", "-") else text
    if body == "0":
        return 0.0
    if len(body) > 64:
        raise ValueError(f"{text[:64]!r} is not a duration: it is longer than 64 characters; write one such as 1h30m")
    if not re.fullmatch(f"(?:{_PART})+", body):
        raise ValueError(f"{text[:64]!r} is not a duration; write one such as 500ms, 30s or 1h30m")
    seconds = sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_PART, body))
    if seconds > _MOST_S:
        raise ValueError(f"{text!r} is longer than Kubernetes' longest duration; write at most 2562047h")
    return -seconds if text.startswith("-") else seconds


def format_duration(seconds: float) -> str:
    """A duration such as 5m0s, to the millisecond."""
    total_ms = round(abs(seconds) * 1000)
    sign = "-" if seconds < 0 and total_ms else ""
    if 0 < total_ms < 1000:
        return f"{sign}{total_ms}ms"
    minutes, rest_ms = divmod(total_ms, 60_000)
    hours, minutes = divmod(minutes, 60)
    return sign + (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + f"{rest_ms / 1000:g}s"
