"""A CronJob's schedule, read as Kubernetes reads it."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from podwright.model.text import quoted
from podwright.model.times import parse_duration

_HOUR_S, _DAY_S = 3600, 86400
_HORIZON_S = 5 * 366 * _DAY_S  # Long enough to hold a 29 February.
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
# Each field's name, its lowest and highest value, and the words for its values from the lowest on.
_FIELDS = (
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 6, "sun mon tue wed thu fri sat"),
)
_TERM = re.compile(r"(?:[*?]|(?P<first>\w{1,9})(?:-(?P<last>\w{1,9}))?)(?:/(?P<step>[0-9]{1,9}))?", re.ASCII)


@dataclass(frozen=True)
class Calendar:
    """Five fields. A time that a change of the clocks skips does not fire, and one that it repeats fires twice."""

    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool  # Both fields for the day are restricted, so a match of one is enough.
    zone: tzinfo | None  # None: the machine's.

    def next_after(self, after: float) -> float | None:
        moment = (int(after) // 60 + 1) * 60
        while moment < after + _HORIZON_S:
            local = datetime.fromtimestamp(moment, self.zone)
            if not self._is_on(local):
                # Up to an hour short of midnight, which a change of the clocks may bring forward.
                moment += max(23 - local.hour, 1) * _HOUR_S - local.minute * 60
            elif local.hour not in self.hours:
                moment += _HOUR_S - local.minute * 60
            elif local.minute not in self.minutes:
                moment += 60
            else:
                return moment
        return None

    def last_between(self, after: float, until: float) -> float | None:
        for window_s in (_HOUR_S, _DAY_S, 32 * _DAY_S, _HORIZON_S):  # So that a long outage is not walked through.
            last, moment = None, self.next_after(max(after, until - window_s))
            while moment is not None and moment <= until:
                last, moment = moment, self.next_after(moment)
            if last is not None or after >= until - window_s:
                return last
        return None

    def _is_on(self, local: datetime) -> bool:
        matches = (local.day in self.days, local.isoweekday() % 7 in self.weekdays)
        return local.month in self.months and (any(matches) if self.either_day else all(matches))


@dataclass(frozen=True)
class Interval:
    every_s: int

    def next_after(self, after: float) -> float | None:
        return after + self.every_s

    def last_between(self, after: float, until: float) -> float | None:
        periods = (until - after) // self.every_s
        return after + periods * self.every_s if periods > 0 else None


def time_zone(name: str | None) -> tzinfo | None:
    """Raises ValueError."""
    try:
        return ZoneInfo(name) if name else None
    except (LookupError, OSError, ValueError):
        raise ValueError(f"{quoted(name)} is not a time zone that this machine knows") from None


def parse_schedule(text: str, zone: tzinfo | None = None) -> Calendar | Interval:
    """Raises ValueError, with the cause."""
    if "TZ" in text:
        raise ValueError("names a time zone, which belongs in timeZone")
    if text.startswith("@every "):
        every_s = int(parse_duration(text.removeprefix("@every ")))
        if every_s < 60:
            raise ValueError("repeats more often than once a minute")
        return Interval(every_s)
    words = _MACROS.get(text, text).lower().split()
    if len(words) != len(_FIELDS):
        raise ValueError(f"has {len(words)} fields where five are needed")
    minutes, hours, days, months, weekdays = (_values(word, *field) for word, field in zip(words, _FIELDS, strict=True))
    either_day = not (_is_any(words[2]) or _is_any(words[4]))
    return Calendar(minutes, hours, days, months, weekdays, either_day, zone)


def _is_any(field: str) -> bool:
    return any(term.removesuffix("/1") in ("*", "?") for term in field.split(","))


def _values(field: str, name: str, low: int, high: int, words: str) -> frozenset[int]:
    numbers = {word: number for number, word in enumerate(words.split(), low)}

    def number(word: str) -> int:
        return int(word) if word.isdecimal() else numbers.get(word, -1)

    values: set[int] = set()
    for term in field.split(","):
        first, last, step = low, high, 0
        if match := _TERM.fullmatch(term):
            step = int(match["step"] or 1)
            if match["first"]:
                first = number(match["first"])
                last = number(match["last"]) if match["last"] else high if match["step"] else first
        if not (step and low <= first <= last <= high):
            raise ValueError(f"has {quoted(term)} for the {name}, which goes from {low} to {high}")
        values.update(range(first, last + 1, step))
    return frozenset(values)
