"""From a static pod's file to Running, by the time that the agent's log gives."""

import re
import time

from podbench.direct import start_directly
from podbench.results import Recorder
from podwright.model.times import parse_time
from support import lab
from support.cluster import pod_spec
from support.manifest_dir import ManifestDir

_STARTS_A_TURN = 7


def measure(record: Recorder, pods: int, turns: int) -> None:
    for index in range(turns * _STARTS_A_TURN):
        record.add("manifest_vs_floor", "theirs", start_directly(1, with_token=False))
        with ManifestDir() as directory:
            began = time.time()
            directory.put(f"p{index}", pod_spec())
            running = re.compile(rf"^(\S+) .* pod default/p{index}-\S+ is Running$", re.MULTILINE)
            line = lab.wait_for(lambda running=running: running.search(lab.agent_log()))
            record.add("manifest_vs_floor", "ours", parse_time(line[1]) - began)
