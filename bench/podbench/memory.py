"""The agent's resident memory on a full node, against the Go kubelet."""

from podbench.contenders import fill, in_turns, settle
from podbench.results import Recorder
from podbench.traffic import scrape_round
from podbench.usage import agent_usage
from podbench.watched import watched_namespace


def measure(record: Recorder, pods: int, turns: int) -> None:
    """The pods stay, and go with the guest."""
    with watched_namespace(clean_up=False) as watched:
        fill(watched, pods)
        for who in in_turns(turns):
            with record.attempt(who):
                settle(watched)
                scrape_round()  # Every node is scraped, and podwright loads that code only then.
                with agent_usage() as usage:
                    record.add("memory_vs_go", who, usage.resident_mib())
