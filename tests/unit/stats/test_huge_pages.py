"""Huge pages are not available memory."""

import pytest

from podwright.config.settings import Settings
from podwright.host.cgroups import CgroupTree
from podwright.host.machine import Cpu, Machine
from podwright.node.signals import memory_usages
from podwright.stats.collector import Stats
from support.directory import FakeDirectory
from support.stats_rig import write_cgroup


@pytest.mark.parametrize(
    "pages, gates, available",
    [({1000: 6, 5000: 2}, {}, 30_000), ({1000: 48}, {}, 0), ({1000: 6}, {"HugepageAwareEviction": False}, 46_000)],
)
def test_they_are_taken_off_the_signal(tmp_path, pages, gates, available):
    tree = CgroupTree(2, frozenset(["memory"]), tmp_path)
    write_cgroup(tree, "/")  # With a working set of 4,000 bytes.
    machine = Machine((Cpu(0, 0),), memory_bytes=50_000, huge_pages=pages)
    stats = Stats(Settings(feature_gates=gates), FakeDirectory(), None, None, machine=machine, tree=tree, names=None)
    assert memory_usages(stats)["memory.available"].available_bytes == available
