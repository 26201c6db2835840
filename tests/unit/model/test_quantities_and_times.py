from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from podwright.model.quantity import amount_of, format_amount, format_quantity, milli, parse_quantity, whole
from podwright.model.times import format_duration, format_time, parse_duration, parse_time

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

QUANTITIES = {"100m": Fraction(1, 10), "1.5Gi": 3 * 2**29, "2e3": 2000, "1E": 10**18, "0.1n": Fraction(1, 10**9)}


@pytest.mark.parametrize("text", QUANTITIES)
def test_a_quantity_has_its_exact_value(text):
    assert parse_quantity(text) == QUANTITIES[text]


@pytest.mark.parametrize("text", ["", "Mi", "1K", "1 Mi", "1mi", "1,5", "1e", "1e999", "٣", "1_0", "nan", "1" * 65])
def test_what_is_not_a_quantity_is_refused(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


@seeded
@given(st.integers(-(2**62), 2**62), st.sampled_from([1, 10**3, 10**9]), st.booleans())
def test_a_printed_quantity_reads_back_exactly(number, divisor, binary):
    assert parse_quantity(format_quantity(Fraction(number, divisor), binary=binary)) == Fraction(number, divisor)


@seeded
@given(st.sampled_from(["cpu", "memory", "pods", "hugepages-2Mi"]), st.integers(0, 2**20), st.integers(0, 40))
def test_a_printed_amount_reads_back_exactly(resource, number, shift):
    assert amount_of(resource, format_amount(resource, number << shift)) == number << shift


@seeded
@given(st.integers(0, 10**15))
def test_amounts_round_up_by_less_than_one_step(billionths):
    assert 0 <= whole(f"{billionths}n") * 10**9 - billionths < 10**9
    assert 0 <= milli(f"{billionths}n") * 10**6 - billionths < 10**6


@seeded
@given(
    st.text("0123456789+-.eEinumskKMGhTZ: ", max_size=12), st.sampled_from([parse_quantity, parse_duration, parse_time])
)
def test_any_text_gives_a_number_or_a_value_error(text, parse):
    try:
        number = parse(text)
    except ValueError:
        return
    assert abs(number) < float("inf")


@seeded
@given(st.integers(0, 2**32), st.integers(0, 999_999))
def test_a_printed_time_reads_back_to_its_precision(seconds, micros):
    assert parse_time(format_time(seconds + micros / 10**6)) == seconds
    assert parse_time(format_time(seconds + micros / 10**6, micro=True)) == pytest.approx(
        seconds + micros / 10**6, abs=2e-6
    )


def test_a_time_may_have_nanoseconds_and_an_offset_but_needs_a_zone():
    assert parse_time("1970-01-01T02:00:01.500000000+02:00") == 1.5
    with pytest.raises(ValueError, match="time zone"):
        parse_time("1970-01-01T00:00:00")


@seeded
@given(st.integers(-(10**10), 10**10))
def test_a_printed_duration_reads_back_to_the_millisecond(milliseconds):
    assert round(parse_duration(format_duration(milliseconds / 1000)) * 1000) == milliseconds


@pytest.mark.parametrize("seconds, text", [(0, "0s"), (0.5, "500ms"), (300, "5m0s"), (3601.5, "1h0m1.5s")])
def test_a_duration_is_printed_as_go_prints_it(seconds, text):
    assert format_duration(seconds) == text
