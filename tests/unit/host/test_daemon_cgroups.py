"""Which processes go into systemCgroups."""

import os

from podwright.host.cgroups import CgroupTree
from podwright.host.daemon_cgroups import _strays


def test_a_service_without_memory_accounting_is_no_stray(tmp_path):
    stray, service = os.getpid(), 2**22 + 1
    for controller, pids in (("devices", [0, 1, stray]), ("memory", [0, 1, stray, service])):
        (tmp_path / controller).mkdir()
        (tmp_path / controller / "cgroup.procs").write_text("".join(f"{pid}\n" for pid in pids))
    assert _strays(CgroupTree.find(tmp_path)) == [stray]
