"""A pod's start through the Docker shim, against Docker and the CNI plugins alone. Both are timed in the guest."""

import json
from pathlib import Path

from podbench.results import Recorder
from support import lab

_STARTS_A_TURN = 4


def measure(record: Recorder, pods: int, turns: int) -> None:
    lab.run("lab-shim", "start")
    program = Path(__file__).with_name("shim_starts.py")
    places = map(lab.env, ("LAB_RUNTIME_ENDPOINT", "LAB_CNI_CONF_DIR", "LAB_CNI_BIN_DIR"))
    output = lab.on_node("python3", "-B", str(program), str(turns * _STARTS_A_TURN), *places, timeout_s=turns * 600)
    for who, values in json.loads(output).items():
        for value in values:
            record.add("shim_vs_engine", who, value, new_turn=True)
