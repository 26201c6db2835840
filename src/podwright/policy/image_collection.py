"""Which images go, and why each of the others stays."""

from collections.abc import Iterable

import msgspec

from podwright.model.times import format_duration


class Held(msgspec.Struct, frozen=True):
    """An image on the node. Ages are in seconds."""

    id: str
    names: tuple[str, ...]
    size_bytes: int
    age_s: float  # Since it was first seen.
    unused_s: float
    kept_because: str = ""


class Verdict(msgspec.Struct, frozen=True):
    image: Held
    goes: bool
    why: str
    cause: str = ""  # "age" or "space", for the metric.


def bytes_to_free(capacity_bytes: int, available_bytes: int, high_percent: int, low_percent: int) -> int:
    if not capacity_bytes or high_percent >= 100 or 100 - available_bytes * 100 // capacity_bytes < high_percent:
        return 0
    return max(capacity_bytes * (100 - low_percent) // 100 - available_bytes, 0)


def judge(images: Iterable[Held], wanted_bytes: float, min_age_s: float, max_age_s: float) -> list[Verdict]:
    """The longest unused first. A `max_age_s` of 0 means that age alone removes nothing."""
    verdicts = []
    for image in sorted(images, key=lambda image: (-image.unused_s, -image.age_s, image.id)):
        if image.kept_because:
            verdict = Verdict(image, False, image.kept_because)
        elif 0 < max_age_s < image.unused_s:
            verdict = Verdict(image, True, f"unused for more than {format_duration(max_age_s)}", "age")
        elif wanted_bytes <= 0:
            verdict = Verdict(image, False, "there is room for it")
        elif image.age_s < min_age_s:
            verdict = Verdict(image, False, f"it is newer than {format_duration(min_age_s)}")
        else:
            verdict = Verdict(image, True, "it is unused, and the image filesystem is short of space", "space")
        wanted_bytes -= image.size_bytes if verdict.goes else 0
        verdicts.append(verdict)
    return verdicts
