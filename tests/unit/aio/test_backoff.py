import pytest

from podwright.aio.backoff import Backoff


def test_pauses_double_up_to_the_limit_and_start_over_after_a_reset():
    backoff = Backoff(0.5, 3)
    assert [backoff.next_s() for _ in range(5)] == [0.5, 1, 2, 3, 3]
    backoff.reset()
    assert backoff.next_s() == 0.5


@pytest.mark.parametrize("failures, pause_s", [(1, 10), (3, 40), (6, 300), (10**6, 300)])
def test_the_pause_for_any_count_of_failures(failures, pause_s):
    assert Backoff(10, 300).after(failures) == pause_s


def test_jitter_spreads_pauses_and_never_passes_the_limit():
    backoff = Backoff(10, 10, jitter=0.3)
    pauses_s = {backoff.next_s() for _ in range(100)}
    assert len(pauses_s) > 1
    assert 7 <= min(pauses_s) <= max(pauses_s) <= 10
