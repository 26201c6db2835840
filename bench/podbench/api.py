"""What the node asks of the API server, at rest and in a rollout, against the Go kubelet. The audit log counts."""

import contextlib
import json
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from podbench.contenders import fill, in_turns, settle
from podbench.results import Recorder
from podbench.usage import Usage, agent_usage
from podbench.watched import Watched, watched_namespace
from podwright.model.objects import Obj, dig
from podwright.model.times import parse_time
from support import lab
from support.cluster import container

_RENEWALS = 3  # The time at rest runs from one renewal of the Lease to a later one, so that its phase cannot matter.
_REPLICAS, _SURGE = 4, 2
_AFTERMATH_S = 3  # For the Events and status that follow a change.


def measure(record: Recorder, pods: int, turns: int) -> None:
    with _audit_log() as log, watched_namespace(clean_up=False) as watched:
        fill(watched, pods)
        _roll(watched, 0)
        for revision, who in enumerate(in_turns(turns), 1):
            with agent_usage() as usage:
                with record.attempt(f"at rest, {who}"):
                    settle(watched)
                    with _most_connections(usage) as connections:
                        record.add("api_rest_requests_vs_go", who, _requests_a_minute(log))
                    record.add("api_rest_connections_vs_go", who, max(connections))
                with record.attempt(f"rollout, {who}"):
                    with _most_connections(usage) as connections:
                        began = time.time()
                        _roll(watched, revision)
                        time.sleep(_AFTERMATH_S)
                    # Renewals would only count the time that it took.
                    _show(requests := [each for each in _requests(log, began) if not _is_renewal(each)])
                    record.add("api_rollout_requests_vs_go", who, len(requests))
                    record.add("api_rollout_connections_vs_go", who, max(connections))


@contextlib.contextmanager
def _audit_log() -> Iterator[Path]:
    rule = {"level": "Metadata", "userGroups": ["system:nodes"], "omitStages": ["ResponseStarted", "ResponseComplete"]}
    with tempfile.TemporaryDirectory() as directory:
        policy, log = Path(directory, "policy.json"), Path(directory, "audit.log")
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}))
        os.environ["LAB_APISERVER_FLAGS"] = f"--audit-policy-file={policy} --audit-log-path={log}"
        lab.run("lab-apiserver", "restart")
        yield log


def _requests(log: Path, since: float) -> list[Obj]:
    return [each for each in map(json.loads, log.read_text().split("\n")[:-1]) if _time(each) >= since]


def _time(request: Obj) -> float:
    return parse_time(request["requestReceivedTimestamp"])


def _is_renewal(request: Obj) -> bool:
    return dig(request, "objectRef", "resource") == "leases" and request["verb"] != "get"


def _show(requests: list[Obj]) -> None:
    kinds = Counter(f"{each['verb']} {dig(each, 'objectRef', 'resource') or each['requestURI']}" for each in requests)
    print(dict(kinds), file=sys.stderr)


def _requests_a_minute(log: Path) -> float:
    began = time.time()

    def renewals() -> list[float]:
        times = [_time(each) for each in _requests(log, began) if _is_renewal(each)]
        return times if len(times) > _RENEWALS else []

    first, *_, last = lab.wait_for(renewals, "renewals of the Lease", timeout_s=_RENEWALS * 60)
    requests = [each for each in _requests(log, first) if _time(each) < last]
    _show(requests)
    return len(requests) * 60 / (last - first)


def _roll(watched: Watched, revision: int) -> None:
    """Replace the replicas a few at a time, as a Deployment does. Each revision has its own ConfigMap and Secret."""
    name = f"r{revision}"
    old = [each for pod in watched.namespace.list("pods") if (each := pod["metadata"]["name"]).startswith("r")]
    watched.namespace.create("configmaps", name, data={"key": "value"})
    watched.namespace.create("secrets", name, stringData={"key": "value"})
    app = container(volumeMounts=[{"name": "config", "mountPath": "/config"}], envFrom=[{"secretRef": {"name": name}}])
    new = [f"{name}-{number}" for number in range(_REPLICAS)]
    for first in range(0, _REPLICAS, _SURGE):
        batch = slice(first, first + _SURGE)
        watched.start(new[batch], containers=[app], volumes=[{"name": "config", "configMap": {"name": name}}])
        if old[batch]:
            watched.delete(old[batch])


@contextlib.contextmanager
def _most_connections(usage: Usage) -> Iterator[list[int]]:
    """The agent's open connections to the API server, each second while the block runs."""
    counts, over = [usage.api_connections()], threading.Event()
    assert counts[0], "no connection of the agent's to the API server was found"

    def count() -> None:
        while not over.wait(1):
            counts.append(usage.api_connections())

    (thread := threading.Thread(target=count)).start()
    try:
        yield counts
    finally:
        over.set()
        thread.join()
