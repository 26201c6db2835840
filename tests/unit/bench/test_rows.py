"""How the benchmark turns samples into verdicts."""

import pytest

from podbench.cpu import Cpu, beyond_rest
from podbench.rows import ROWS, add, interval, summarize, table

VERDICTS = {  # For start_vs_go, which must be at most 0.9.
    "the whole interval is below": ([7, 8, 8.5], [10, 10, 11], "met"),
    "only the median is below": ([7, 8, 9.5], [10, 10, 11], "not shown"),
    "the whole interval is above": ([11, 12, 13], [10, 10, 11], "missed"),
    "too few turns": ([1, 1], [10, 10], "not shown"),
    "their side is too small to measure": ([0, 0, 0], [0, 0, 1], "not shown"),
}


def in_turns(row, ours, theirs, each=1):
    samples = {}
    for turn in zip(ours, theirs, strict=True):
        for who, value in zip(("ours", "theirs"), turn, strict=True):
            for _ in range(each):
                add(samples, row, who, value)
    return samples


@pytest.mark.parametrize("ours, theirs, verdict", VERDICTS.values(), ids=list(VERDICTS))
def test_only_a_whole_interval_meets_a_target(ours, theirs, verdict):
    summary = summarize(in_turns("start_vs_go", ours, theirs, each=20))
    assert summary["met"]["start_vs_go"]["must"] is (verdict == "met")
    assert f"| 0.9, {verdict} |" in table(summary)


def test_three_turns_a_side_give_the_interval_between_their_extremes():
    summary = summarize(in_turns("exit_vs_go", [1, 2, 3], [4, 5, 10]))
    assert (summary["ratios"], summary["intervals"]) == ({"exit_vs_go": 0.4}, {"exit_vs_go": (0.1, 0.75)})
    assert summary["rows"]["exit_vs_go"]["ours"] == {"median": 2, "p99": 3, "min": 1, "max": 3, "n": 3}


def test_the_load_on_the_api_server_is_the_worst_of_its_four_rows():
    samples = {name: {"ours": [[1]] * 3, "theirs": [[2]] * 3} for name in ROWS if name.startswith("api_r")}
    samples["api_rest_connections_vs_go"]["ours"] = [[3]] * 3
    assert summarize(samples)["ratios"]["api_load_vs_go"] == 1.5
    samples["api_rollout_requests_vs_go"] = {"ours": [[1]], "theirs": [[4]]}
    assert summarize(samples)["intervals"]["api_load_vs_go"] is None


def test_many_samples_in_one_turn_give_no_interval():
    assert in_turns("logs_vs_go", [1], [2], each=3) == {"logs_vs_go": {"ours": [[1, 1, 1]], "theirs": [[2, 2, 2]]}}
    assert interval([[1] * 50], [[2] * 50]) is None


def test_more_turns_narrow_the_interval():
    low, high = interval([[1], [2], [3]] * 10, [[4]] * 30)
    assert 0.25 < low <= 0.5 <= high < 0.75


def test_what_a_node_uses_at_rest_is_taken_off_for_agent_and_runtime_apart():
    used = Cpu(12, 5, 4).since(Cpu(10, 2, 3))
    assert beyond_rest(used, [Cpu(1, 1, 0), Cpu(3, 1, 1)]) == Cpu(2, 2, 0.5)
