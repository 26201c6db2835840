"""Resource quantities such as 100m, 1.5Gi and 2e3."""

import functools
import math
import re
from fractions import Fraction

MAX_LENGTH = 64
_MAX_EXPONENT = 100
INT64_MAX = 2**63 - 1
_BINARY = {suffix + "i": 1024**power for power, suffix in enumerate("KMGTPE", start=1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SHAPE = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]?))")


class QuantityError(ValueError):
    remedy = "write one such as 250m, 2, 0.5 or 512Mi"

    def __init__(self, text: str, cause: str) -> None:
        super().__init__(f"{text[:MAX_LENGTH]!r} {cause}; {self.remedy}")
        self.cause = cause


@functools.lru_cache(maxsize=1024)
def parse_quantity(quantity: str | int | float) -> Fraction:
    """Return the exact amount, rounded away from zero to a billionth as Kubernetes does."""
    text = str(quantity).strip()
    if len(text) > MAX_LENGTH:
        raise QuantityError(text, f"is not a quantity: it is longer than {MAX_LENGTH} characters")
    if (match := _SHAPE.fullmatch(text)) is None:
        raise QuantityError(text, "is not a quantity")
    if abs(int(match[2] or 0)) > _MAX_EXPONENT:
        raise QuantityError(text, f"is not a quantity: its exponent is not from -{_MAX_EXPONENT} to {_MAX_EXPONENT}")
    number, exponent, suffix = match.groups()
    amount = abs(Fraction(number))
    if suffix in _BINARY:
        amount = min(amount * _BINARY[suffix], Fraction(INT64_MAX))
    else:
        amount *= Fraction(10) ** (_DECIMAL[suffix] if exponent is None else int(exponent))
    amount = Fraction(math.ceil(amount * 10**9), 10**9)
    return -amount if number.startswith("-") else amount


def saturated(quantity: str | int | float) -> str | int | float:
    """For a quantity that the API server has accepted, which may be of any size: at most 2^63-1 of its unit."""
    try:
        return quantity if parse_quantity(quantity) <= INT64_MAX else INT64_MAX
    except ValueError:
        if re.fullmatch(r"[0-9]+(e[0-9]+|[numkMGTPE]?)", str(quantity)):
            return INT64_MAX
        raise


def whole(quantity: str | int | float) -> int:
    """Bytes or pieces, rounded up."""
    return math.ceil(parse_quantity(quantity))


def milli(quantity: str | int | float) -> int:
    """Thousandths, rounded up."""
    return math.ceil(parse_quantity(quantity) * 1000)


def amount_of(resource: str, quantity: str | int | float) -> int:
    """The integer that accounting uses: millicores for CPU, whole units for all else."""
    return milli(quantity) if resource == "cpu" else whole(quantity)


def format_amount(resource: str, amount: int) -> str:
    """The reverse of `amount_of`, in the form that the API server would store."""
    if resource == "cpu":
        return format_quantity(Fraction(amount, 1000))
    in_bytes = resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")
    return format_quantity(Fraction(amount), binary=in_bytes)


def format_quantity(amount: Fraction | int, *, binary: bool = False) -> str:
    """Write an amount with the largest suffix that leaves a whole number."""
    if amount == 0:
        return "0"
    if binary and amount.denominator == 1 and abs(amount.numerator) >= 1024:
        for suffix, factor in reversed(_BINARY.items()):
            if amount % factor == 0:
                return f"{amount // factor}{suffix}"
        return str(amount)
    for suffix, exponent in reversed(_DECIMAL.items()):
        scaled = amount / Fraction(10) ** exponent
        if scaled.denominator == 1:
            return f"{scaled}{suffix}"
    return f"{math.ceil(amount * 10**9)}n"
