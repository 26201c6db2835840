"""Real kubeadm with podwright as the kubelet. Each file needs a confined host of its own, with `--agent none`."""

import os
import shutil
from pathlib import Path

import pytest

from support import lab


@pytest.fixture(autouse=True)
def packaged_kubelet(tmp_path, monkeypatch):
    """A node as it is once the packages are installed: the unit is enabled, and fails for want of its files."""
    assert not lab.env("LAB_GUEST"), "these tests need a confined host"
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "kubelet").symlink_to(shutil.which("podwright"))
    (programs / "systemctl").symlink_to(Path(__file__).with_name("systemctl"))
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    assert "+podwright" in lab.run("kubelet", "--version")
    lab.run("systemctl", "restart", "kubelet")
    lab.wait_for(lambda: "kubelet.service: exited with status 1" in lab.agent_log(), "the first start to fail")
    assert "/var/lib/kubelet/config.yaml" in lab.agent_log()
    yield
    lab.run("systemctl", "stop", "kubelet")
