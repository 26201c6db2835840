"""The recording that tests/unit/probes/test_like_go.py holds podwright to is what the Go kubelet does.

    lab/run --guest --agent none -- pytest -m long tests/guest/test_go_http_exchanges.py

With RECORD=1, the results replace the recording.

A container is slow to start in the guest, so exchanges with the same `httpGet` share a probe. Its server goes on to
the next exchange when the kubelet has logged a verdict, which the kubelet does before it probes again.
"""

import collections
import contextlib
import json
import os
import threading
from pathlib import Path

import pytest

from support import lab
from support.exchange_server import HOLD, Exchange, ExchangeServer
from support.exchanges import EXCHANGES, RECORDING, outcome
from support.kubelet_api import get
from support.manifest_dir import manifest

EXCHANGES_PER_PROBE = 25
TIMES = {"periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 10_000}
VERDICTS = {
    "Probe succeeded": "success",
    "Probe succeeded with a warning": "warning",
    "Probe failed": "failure",
    "Probe errored": "unknown",
}


class KubeletLog:
    def __init__(self, file):
        self._file, self._unfinished, self._lock = file, b"", threading.Lock()
        self.probes = {}  # By container and kind of probe.

    def catch_up(self):
        with self._lock:
            *lines, self._unfinished = (self._unfinished + self._file.read()).split(b"\n")
            for entry in (json.loads(line) for line in lines if line.startswith(b"{")):
                if entry["msg"] in VERDICTS:
                    probe = self.probes[entry["containerName"], entry["probeType"]]
                    probe.conclude(VERDICTS[entry["msg"]], entry.get("output", ""))


class Series:
    """The exchanges of one probe or hook, and their server."""

    def __init__(self, names, log, results):
        self._names, self._log, self._results, self._requests = list(names), log, results, []
        spec = EXCHANGES[names[0]].spec
        by_name = spec.get("host") == "localhost"
        self.server = ExchangeServer("127.0.0.1" if by_name else lab.env("LAB_HOST_IP"), self._current)
        self.http_get = {"host": lab.env("LAB_HOST_IP"), "port": self.server.port, **spec}
        if by_name:
            lab.run("lab-forward", "to-host", self.server.port)

    def _current(self):
        self._log.catch_up()
        # A probe with nothing left to do is kept waiting, which spares the guest's CPU.
        return (EXCHANGES[self._names[0]], self._requests) if self._names else (Exchange(([HOLD],)), [])

    def conclude(self, verdict, output=""):
        if self._names:
            self._results[self._names.pop(0)] = outcome(verdict, output, self._requests)
            self._requests = []


def probes_sharing_a_spec():
    by_spec = collections.defaultdict(list)
    for name, exchange in EXCHANGES.items():
        if not exchange.hook:
            by_spec[json.dumps(exchange.spec)].append(name)
    for names in by_spec.values():
        count = -(-len(names) // EXCHANGES_PER_PROBE)
        yield from (names[start::count] for start in range(count))


def put_pod(name, containers):
    sleeping = [{"image": lab.BUSYBOX, "command": ["sleep", "3600"], **each} for each in containers]
    spec = {"containers": sleeping, "restartPolicy": "Never", "hostNetwork": True, "terminationGracePeriodSeconds": 1}
    Path(lab.env("LAB_MANIFESTS"), f"{name}.json").write_text(json.dumps(manifest(name, spec)))


def states_after_hooks():
    """By container. The kubelet reports none until it has run every hook of the pod."""
    pods = [pod for pod in json.loads(get("/pods"))["items"] or () if pod["metadata"]["name"].startswith("hooks")]
    states = {each["name"]: each["state"] for pod in pods for each in pod["status"].get("containerStatuses", ())}
    return not any("waiting" in state for state in states.values()) and states


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_recording(monkeypatch):
    monkeypatch.setenv("LAB_AGENT_FLAGS", "--v=3 --logging-format=json")
    lab.run("lab-agent", "start", "go")
    results, containers, hooks = {}, collections.defaultdict(dict), {}
    with open(lab.env("LAB_AGENT_LOG"), "rb") as file, contextlib.ExitStack() as servers:
        log = KubeletLog(file)
        for number, names in enumerate(probes_sharing_a_spec()):
            container, kind = f"probed-{number // 2}", ("Liveness", "Readiness")[number % 2]
            probe = log.probes[container, kind] = Series(names, log, results)
            containers[container][f"{kind.lower()}Probe"] = {"httpGet": probe.http_get, **TIMES}
        for name in (name for name, exchange in EXCHANGES.items() if exchange.hook):
            hooks[f"hooked-{len(hooks)}"] = Series([name], log, results)
        for series in (*log.probes.values(), *hooks.values()):
            servers.callback(series.server.close)
        put_pod("probes", [{"name": name, **probes} for name, probes in containers.items()])
        put_pod("hooks", [{"name": n, "lifecycle": {"postStart": {"httpGet": h.http_get}}} for n, h in hooks.items()])

        states = lab.wait_for(states_after_hooks, "the hooks")
        for name, hook in hooks.items():
            hook.conclude("failure" if "terminated" in states[name] else "success")
        lab.wait_for(lambda: log.catch_up() or len(results) == len(EXCHANGES), "a verdict on every probe")
    results = {name: results[name] for name in EXCHANGES}
    if os.environ.get("RECORD"):
        RECORDING.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")
    assert results == json.loads(RECORDING.read_text())
