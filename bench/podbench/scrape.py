"""CPU for one round of the metrics routes and the summary, against the Go kubelet.

What the node uses anyway is taken off, and with it the sampling that cAdvisor does in the background.
"""

import json
import time

from podbench.contenders import fill, in_turns, settle
from podbench.cpu import Cpu, beyond_rest
from podbench.results import Recorder
from podbench.traffic import scraper
from podbench.usage import agent_usage
from podbench.watched import watched_namespace

_ROUNDS_A_TURN = 8
_GAP_S = 2.5  # Longer than podwright shares a reading for, so that no round gains from the one before.


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace(clean_up=False) as watched:
        fill(watched, pods)
        for who in in_turns(turns):
            with record.attempt(who):
                settle(watched)
                for used in _rounds(pods):
                    record.add("scrape_vs_go", who, used.agent_s + used.runtime_s)
                    record.add("scrape_agent_cpu_vs_go", who, used.agent_s)
                    record.add("scrape_runtime_cpu_vs_go", who, used.runtime_s)


def _rounds(pods: int) -> list[Cpu]:
    gaps, rounds = [], []
    with agent_usage() as usage, scraper() as scrape:
        scrape()  # It loads code, and begins the rates.
        for _ in range(_ROUNDS_A_TURN):
            rested = usage.cpu()
            time.sleep(_GAP_S)
            before = usage.cpu()
            pages = scrape()
            rounds.append(usage.cpu().since(before))
            gaps.append(before.since(rested))
            assert len(json.loads(pages["/stats/summary"])["pods"]) == pods, "the summary lacks pods"
    return [beyond_rest(used, gaps) for used in rounds]
