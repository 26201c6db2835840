"""kubectl's logs, exec and port-forward with much to carry, against the Go kubelet."""

import time
from collections.abc import Callable
from functools import partial

from podbench.contenders import in_turns, make_room, settle
from podbench.results import Recorder
from podbench.traffic import POD, SPDY, Bulk, download
from podbench.usage import Usage, agent_usage
from podbench.watched import watched_namespace

_COPIES_A_TURN = 2


def measure(record: Recorder, pods: int, turns: int) -> None:
    make_room()
    with watched_namespace(clean_up=False) as watched:
        bulk = Bulk(watched)

        def copy_both_ways(env: dict[str, str]) -> None:
            bulk.copy_out(env)
            bulk.copy_in(env)

        for who in in_turns(turns):
            with record.attempt(f"warming up, {who}"):  # The connection and the caller's rights are then known.
                settle(watched)
                watched.namespace.kubectl("logs", POD, "--tail=1")
                watched.namespace.kubectl("exec", POD, "--", "true")
            with agent_usage() as usage:
                timed = partial(_time, record, who, usage)
                with record.attempt(f"logs, {who}"):
                    timed("logs", bulk.read_log)
                for suffix, env in (("", {}), ("_spdy", SPDY)):
                    with record.attempt(f"exec{suffix}, {who}"):
                        for _ in range(_COPIES_A_TURN):
                            timed(f"exec{suffix}", partial(copy_both_ways, env))
                    with record.attempt(f"forward{suffix}, {who}"), bulk.forwarding(env) as port:
                        for _ in range(_COPIES_A_TURN):
                            timed(f"forward{suffix}", partial(download, port))


def _time(record: Recorder, who: str, usage: Usage, name: str, work: Callable[[], None]) -> None:
    before, began = usage.cpu(), time.time()
    work()
    took_s, used = time.time() - began, usage.cpu().since(before)
    record.add(f"{name}_vs_go", who, took_s)
    record.add(f"{name}_agent_cpu_vs_go", who, used.agent_s)
