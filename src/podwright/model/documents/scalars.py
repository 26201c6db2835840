"""Unquoted YAML scalars as Kubernetes reads them: `no` is false, `0644` is octal, and dates are text."""

import math
import re
from decimal import Decimal
from typing import TypeAlias

import msgspec


class Real(msgspec.Struct, frozen=True):
    """A number that is not written as an integer. It stays text because quantities are exact."""

    text: str

    def as_json(self) -> float | str:
        """Infinity and NaN, which JSON does not have, stay text."""
        return float(self.text) if _FLOAT.fullmatch(self.text) and math.isfinite(float(self.text)) else self.text


Scalar: TypeAlias = str | int | bool | Real | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGERS = (
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]{1,32}"), 16),
    (re.compile(r"[-+]?0[bB][01]{1,128}"), 2),
    (re.compile(r"[-+]?0[oO]?[0-7]{1,64}"), 8),
    (re.compile(r"[-+]?[0-9]{1,32}"), 10),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def read_plain(text: str) -> Scalar:
    """The value of a scalar that has neither quotes nor a tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    if _NOT_FINITE.fullmatch(text):
        return Real(text)
    digits = text.replace("_", "")
    for shape, base in _INTEGERS:
        if shape.fullmatch(digits) and -(2**63) <= (whole := int(digits, base)) < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return _by_way_of_json(number)
    return text


def as_key(value: Scalar) -> str:
    """The string that a scalar becomes when it is a mapping's key."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.text if isinstance(value, Real) else str(value)


def _by_way_of_json(number: float) -> int | Real:
    """Kubernetes turns YAML into JSON first, which makes 1.0 an integer and 0.50 into 0.5."""
    if number and not 1e-6 <= abs(number) < 1e21:
        return Real(repr(number).replace("e-0", "e-"))
    exact = Decimal(repr(number))
    return int(exact) if number.is_integer() else Real(f"{exact:f}")
