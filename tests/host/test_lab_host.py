"""The lab's own promises, on which the other suites rest."""

import os
import subprocess
from pathlib import Path

import pytest

from podwright.host.image_archive import with_libraries, write_image
from support import lab
from support.registry import PASSWORD, USER, running_registry

PULL = ["ctr", "images", "pull", "--plain-http"]


def test_an_image_of_a_dynamic_binary_runs_with_nothing_else_in_it(tmp_path):
    name = "lab.local/bash:1"
    entrypoint = ["/opt/shell", "-c", "echo $BASH $UID"]
    write_image(tmp_path / "bash.tar", name, with_libraries(Path("/bin/bash"), "/opt/shell"), entrypoint, "7:7")
    lab.load_archive(tmp_path / "bash.tar")
    assert lab.run("ctr", "run", "--rm", name, "dynamic") == "/opt/shell 7\n"


def test_a_user_namespace_can_mount_proc_and_the_machines_tunables_stay_read_only():
    namespaces = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    assert lab.run(*namespaces, "readlink", "/proc/self") == "1\n"
    assert not os.access("/proc/sys/vm/swappiness", os.W_OK)
    assert not Path("/run/covered/proc").exists()


def test_the_registry_serves_only_callers_with_its_password(tmp_path):
    with running_registry(tmp_path, auth=True) as registry:
        image = registry.push_busybox("private:1", {"/marker": b"pulled"})
        with pytest.raises(AssertionError, match="401"):
            lab.run(*PULL, "--user", f"{USER}:wrong", image)
        lab.run(*PULL, "--user", f"{USER}:{PASSWORD}", image)
    assert lab.run("ctr", "run", "--rm", image, "private", "cat", "/marker") == "pulled"


def test_a_stalled_layer_holds_only_its_own_pull_and_only_until_released(tmp_path):
    with running_registry(tmp_path) as registry:
        slow, quick = registry.push_busybox("slow:1"), registry.push_busybox("quick:1")
        with registry.stalled("slow"):
            pull = subprocess.Popen([*PULL, slow], stdout=subprocess.DEVNULL)
            lab.wait_for(lambda: "slow" in registry.layer_requests)
            lab.run(*PULL, quick)
            assert pull.poll() is None
        assert pull.wait(lab.PATIENCE_S) == 0


def test_a_lab_inside_the_lab_is_refused():
    with pytest.raises(AssertionError, match="cannot be used inside lab/run"):
        lab.run(Path(lab.env("LAB_CHECKOUT"), "lab/run"), "--", "true")
