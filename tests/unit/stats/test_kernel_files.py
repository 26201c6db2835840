"""The short cuts that a scrape takes through cgroup files."""

import pytest

from podwright.host.cgroup_usage import memory_stat
from podwright.host.cgroups import read_kernel_file
from podwright.stats.exposition import Page, labels
from podwright.stats.from_cgroups import read_pids
from support.stats_rig import cgroup_stats


@pytest.fixture
def tree(tmp_path):
    tree = cgroup_stats(tmp_path, 2, "cgroupfs").tree
    tree.directory("memory", "/own").mkdir()
    return tree


def test_a_long_file_is_read_to_its_end_and_a_missing_one_is_none(tmp_path):
    (tmp_path / "long").write_text(text := "1234567\n" * 20_000)
    assert read_kernel_file(tmp_path / "long") == text
    assert read_kernel_file(tmp_path / "missing") is None


def test_memory_figures_are_told_apart_by_their_whole_names(tree):
    lines = ["anon 1", "anon_thp 2", "file 3", "file_mapped 4", "inactive_anon 5", "active_file 6", "pgfault 7"]
    (tree.directory("memory", "/own") / "memory.stat").write_text("\n".join(lines))
    assert memory_stat(tree, "/own") == {"anon": 1, "file": 3, "file_mapped": 4, "pgfault": 7}


def test_processes_are_found_with_and_without_a_cgroup_below(tree):
    top = tree.directory("memory", "/own")
    (top / "cgroup.procs").write_text("1\n")
    assert read_pids(tree, "/own") == ["1"]
    (top / "below").mkdir()
    (top / "below/cgroup.procs").write_text("2\n3\n")
    assert read_pids(tree, "/own") == ["1", "2", "3"]
    assert read_pids(tree, "/gone") == []


def test_each_series_has_its_own_time_and_escaped_labels():
    page = Page()
    for name, at in (("a", 1.5), ("b", 1.5), ("c", None), ("d", 2)):
        page.add(name, "A figure.", 1, labels(x='\\"\n') if name == "a" else "", at)
    series = [line for line in page.render().decode().splitlines() if not line.startswith("#")]
    assert series == [r'a{x="\\\"\n"} 1 1500', "b 1 1500", "c 1", "d 1 2000"]
