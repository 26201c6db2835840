"""The recording that tests/cluster/test_like_go.py holds podwright to is what the Go kubelet does.

    lab/run --cluster --agent go --runtime containerd2 --kubernetes DIR -- pytest -m long THIS_FILE

DIR has the binaries of Kubernetes 1.36. With RECORD=1, the results replace the recording.
"""

import json
import os

import pytest

from support import cluster, lab
from support.differential import RECORDING, comparable, run_scenarios


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_the_recording():
    lab.run("lab-agent", "start", "go")
    cluster.await_schedulable()
    # The pods go with the guest: deleting them under emulation takes minutes.
    results = {name: comparable(name, result) for name, result in run_scenarios(cluster.Namespace()).items()}
    if os.environ.get("RECORD"):
        RECORDING.write_text(json.dumps(results, indent=0, sort_keys=True) + "\n")
    assert results == json.loads(RECORDING.read_text())
