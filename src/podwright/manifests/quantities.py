"""A quantity with the notation that it was written in.

Kubernetes keeps digits and a power of ten rather than a value, and keeps the text if it looks canonical.
That decides how a quantity is printed, and all of it goes into a static pod's UID: 0.5 and 500m differ.
"""

import math
import re
from fractions import Fraction
from typing import Literal

import msgspec
from msgspec.structs import replace

from podwright.model.quantity import format_quantity, parse_quantity

_PARTS = re.compile(r"[+-]?0*([0-9]*)\.?([0-9]*)(.*)")
_NANO = -9
_MILLI = -3
_INT64_DIGITS = 18


class Quantity(msgspec.Struct, frozen=True):
    digits: int
    exponent: int
    notation: Literal["DecimalSI", "BinarySI", "DecimalExponent"]
    is_big: bool = False  # Go holds it as a big number rather than in 64 bits.
    canonical_text: str = ""  # The text as written, where Go keeps it to print again.

    @classmethod
    def parse(cls, text: str) -> "Quantity":
        """Raises ValueError for text that is not a quantity."""
        text = text.strip()
        value = parse_quantity(text)
        parts = _PARTS.fullmatch(text)
        assert parts
        whole, fraction, suffix = parts[1] or "0", parts[2], parts[3]
        unit = parse_quantity("1" + suffix)
        if suffix.endswith("i"):
            unit_digits = len(str(unit)) - 1
            if not fraction and len(whole) + unit_digits <= 14:
                return cls(int(value), 0, "BinarySI", canonical_text=text if int(whole) % 8 else "")
            return cls(int(value * 10**9), _NANO, "DecimalSI" if 0 < abs(value) < 1 else "BinarySI", True)
        scientific = len(suffix) > 1
        notation: Literal["DecimalSI", "DecimalExponent"] = "DecimalExponent" if scientific else "DecimalSI"
        exponent = (int(suffix[1:]) if scientific else round(math.log10(unit))) - len(fraction)
        written = whole + fraction
        if len(written) > _INT64_DIGITS or exponent < _NANO:
            return cls(int(value * 10**9), _NANO, notation, True)
        canonical = text == "0" or (exponent % 3 == 0 and written[0] != "0" and not written.endswith("000"))
        digits = -int(written) if value < 0 else int(written)
        return cls(digits, exponent, notation, canonical_text=text if canonical else "")

    @property
    def value(self) -> Fraction:
        return self.digits * Fraction(10) ** self.exponent

    def to_thousandths(self) -> "Quantity":
        """Rounded away from zero to the finest step that requests and limits have."""
        if not self.is_big and self.exponent >= _MILLI:
            return self
        digits = math.ceil(abs(self.value) * 1000)
        return replace(self, digits=-digits if self.digits < 0 else digits, exponent=_MILLI, canonical_text="")

    def __add__(self, other: "Quantity") -> "Quantity":
        notation = self.notation if self.digits else other.notation
        is_big = self.is_big or other.is_big
        exponents = [term.exponent for term in (self, other) if term.digits or is_big]
        exponent = min(exponents, default=self.exponent)
        digits = int((self.value + other.value) / Fraction(10) ** exponent)
        return Quantity(digits, exponent, notation, is_big or abs(digits) >= 2**63)

    def __str__(self) -> str:
        """As the API server would store it."""
        if self.canonical_text:
            return self.canonical_text
        if self.notation != "DecimalExponent" or not self.digits:
            return format_quantity(self.value, binary=self.notation == "BinarySI")
        digits, exponent = self.digits * 10 ** (self.exponent % 3), self.exponent - self.exponent % 3
        while digits % 1000 == 0:
            digits, exponent = digits // 1000, exponent + 3
        return f"{digits}e{exponent}" if exponent else str(digits)
