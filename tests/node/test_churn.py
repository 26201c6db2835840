"""Many short pods leave nothing behind."""

from pathlib import Path

import pytest

from support import lab, runtime
from support.cluster import FOREVER, pod_spec
from support.manifest_dir import ManifestDir, in_runtime, leases, slow_network


# The shim gives the held plugin two minutes, which the guest would need for a dozen pods.
@pytest.mark.parametrize(
    "count", [4 if lab.GUEST else 12, pytest.param(300, marks=[pytest.mark.long, pytest.mark.timeout(1800)])]
)
def test_churn_returns_to_the_baseline_and_spares_a_sandbox_in_the_making(tmp_path, count):
    def held():
        directories = [*Path("/var/lib/kubelet/pods").glob("*"), *Path("/var/log/pods").glob("*")]
        return runtime.containers(), leases(), directories

    baseline, at_once = held(), 6 if lab.GUEST else 30
    with slow_network(tmp_path) as (entered, release), ManifestDir() as pods:
        pods.put("steady", pod_spec(FOREVER))
        lab.wait_for(entered.exists)
        [address] = leases() - baseline[1]
        for first in range(0, count, at_once):
            names = [f"short{index}" for index in range(first, min(first + at_once, count))]
            with ManifestDir() as batch:
                for name in names:
                    batch.put(name, pod_spec("true", restartPolicy="Never"))
                assert {batch.finished(name)["status"]["phase"] for name in names} == {"Succeeded"}
        release.touch()
        assert pods.ready("steady")["status"]["podIP"] == address
        assert len(in_runtime("steady")) == 2
    assert held() == baseline
