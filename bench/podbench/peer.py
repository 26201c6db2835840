"""A pod's start, exit and deletion, against the Go kubelet."""

import itertools
import socket
import time

from podbench.contenders import in_turns
from podbench.results import Recorder
from podbench.watched import Watched, watched_namespace
from support import lab
from support.cluster import container

_LIVES_A_TURN = 4
_MORTAL = "trap 'exit 0' TERM; nc -l -p 80 </dev/null & wait"  # Exits when it is called.
_QUIET_S = 1.5  # Before each measure: the last has settled, and the process listens or has set its trap.


def measure(record: Recorder, pods: int, turns: int) -> None:
    names = (f"p{number}" for number in itertools.count())
    lab.run("lab-agent", "start", "podwright")
    with watched_namespace() as watched:
        for who in in_turns(turns):
            with record.attempt(who):
                watched.start([first := next(names)])  # A new agent's first pod warms it up.
                watched.delete([first])
                time.sleep(_QUIET_S)
                for life in range(_LIVES_A_TURN):
                    _time_a_life(record, who, watched, next(names), next(names), life / _LIVES_A_TURN)


def _time_a_life(record: Recorder, who: str, watched: Watched, lasting: str, mortal: str, phase_s: float) -> None:
    """`phase_s` spreads the samples over the second between two of the Go kubelet's relists."""
    quiet_s = _QUIET_S + phase_s
    record.add("start_vs_go", who, watched.start([lasting]))
    time.sleep(quiet_s)
    record.add("start_vs_go", who, watched.start([mortal], containers=[container(_MORTAL)], restartPolicy="Never"))
    address = watched.namespace.get("pods", mortal)["status"]["podIP"], 80
    time.sleep(quiet_s)
    with socket.create_connection(address, timeout=60) as caller:
        caller.shutdown(socket.SHUT_WR)
        caller.recv(1)
    ended = time.time()
    record.add("exit_vs_go", who, watched.when("exited", [mortal]) - ended)
    watched.delete([mortal])
    time.sleep(quiet_s)
    record.add("delete_vs_go", who, watched.delete([lasting]))
    time.sleep(quiet_s)
