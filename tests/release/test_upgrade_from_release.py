"""Upgrading podwright from its last release restarts no container, and neither does going back.

lab/run --cluster --agent none -- pytest -m long tests/release

The release's source comes from the checkout's history.
"""

import os
import sys
from pathlib import Path

import pytest

from support import cluster, continuity, kubeadm_pods, lab

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

RELEASE = "6378bd2"
SCRIPT = """#!{python}
import sys
sys.path.insert(0, "{source}")
from podwright.app import main
assert main.__file__.startswith("{source}")
sys.exit(main.main())
"""


def install_release(directory):
    """Returns the words that put the release's `podwright` first on the PATH of a command."""
    lab.run("git", "-C", lab.env("LAB_CHECKOUT"), "archive", f"--output={directory}/release.tar", RELEASE, "src")
    lab.run("tar", "-x", "-C", directory, "-f", directory / "release.tar")
    (script := directory / "podwright").write_text(SCRIPT.format(python=sys.executable, source=directory / "src"))
    script.chmod(0o755)
    return ["env", f"PATH={directory}:{os.environ['PATH']}"]


def test_no_container_restarts(tmp_path):
    as_released = install_release(tmp_path)
    ns = cluster.Namespace()
    with kubeadm_pods.in_place(tmp_path):
        lab.run(*as_released, "lab-agent", "start")
        assert str(tmp_path) in Path(f"/proc/{lab.agent_pid()}/cmdline").read_text()
        cluster.await_schedulable()
        continuity.start_pods(ns)
        continuity.assert_nothing_restarts(ns, lambda: lab.run("lab-agent", "restart"))
        continuity.assert_nothing_restarts(ns, lambda: lab.run(*as_released, "lab-agent", "restart"))
    assert "Traceback" not in lab.agent_log()
