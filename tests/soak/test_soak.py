"""Churn on real containerd and a real API server, with every fault in turn: `make soak [MINUTES=30] [KILL=no]`.

With KILL=no one agent lives through the whole run. The first third warms it up, and from then on it must stay level.
Warming up takes about 4,000 pods, so give that form MINUTES=120.
"""

import errno
import glob
import itertools
import json
import os
import random
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from podwright.app import memory_release
from support import cluster, lab
from support.cluster import FOREVER, container
from support.freezer import Freezer
from support.manifest_dir import leases
from support.small_disk import small_disk

MINUTES = float(os.environ.get("SOAK_MINUTES", "30"))
KILLS = {"yes": True, "no": False}[os.environ.get("SOAK_KILL", "yes")]
OUTAGE_S = 4
MEMORY_SLACK = 1.15 if KILLS else 1.02
SERIES_SLACK = 15  # A rare error may be counted for the first time. A leak would add one for each pod or fault.
REPORT_EVERY = 20  # Faults between two lines of progress.
SETTLE_S = 160  # By then the agent has closed its idle connections, and tidied up after the last pod.
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]}
MOUNTED = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
PROBE = {"exec": {"command": ["true"]}, "periodSeconds": 2, "timeoutSeconds": 30}
SHAPES = (
    {"containers": [container("true")], "restartPolicy": "Never"},
    {"containers": [container("exit 1")]},
    {"containers": [container(readinessProbe=PROBE, **MOUNTED)], **SCRATCH},
    {"initContainers": [container("true", "init"), container(name="side", restartPolicy="Always")]},
    {"containers": [container("exec sleep 999", lifecycle={"preStop": {"sleep": {"seconds": 1}}})]},
)


def held():
    return {
        "containers": sorted(lab.run("ctr", "containers", "list", "--quiet").split()),
        "mounts": sorted(line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()),
        "addresses": leases(),
        "cgroups": sorted(glob.glob("/sys/fs/cgroup/*/kubepods/**/pod*/", recursive=True)),
        "directories": sorted((*Path("/var/lib/kubelet/pods").iterdir(), *Path("/var/log/pods").iterdir())),
    }


def agent_size():
    """Its descriptors by kind, and its resident KiB."""
    process = Path(f"/proc/{lab.agent_pid()}")
    descriptors = lab.run("find", process / "fd", "-type", "l", "-printf", "%l\\n", check=False)
    kinds = Counter(re.sub(r"\[\d+\]", "", target) for target in descriptors.splitlines())
    return kinds, int((process / "status").read_text().partition("VmRSS:")[2].split()[0])


def metric_series():
    """Those of every route, with a histogram's buckets as one."""
    proxy = cluster.path("nodes", f"{lab.env('LAB_NODE')}/proxy")
    cluster.request("GET", f"{proxy}/stats/summary")
    texts = [cluster.request("GET", f"{proxy}/metrics{each}") for each in ("", "/probes", "/resource", "/cadvisor")]
    found = re.findall(r"^\w+(?:{.*})?", "\n".join(texts), re.MULTILINE)
    return {each for each in found if not re.match(r"\w+_(bucket|sum|created)\b", each)}


class Churn:
    def __init__(self, ns):
        self.ns, self.alive, self.count, self.chance = ns, [], 0, random.Random(1)

    def step(self, keep=6):
        """Leaves pods starting and stopping, for the next fault to hit."""
        for _ in range(3 if keep else 0):
            self.count += 1
            self.alive.append(f"churn-{self.count}")
            self.ns.pod(self.alive[-1], **self.chance.choice(SHAPES))
        while len(self.alive) > keep:
            self.ns.delete(
                "pods", self.alive.pop(self.chance.randrange(len(self.alive))), self.chance.choice((0, 1, 2))
            )
        time.sleep(self.chance.uniform(0.05, 0.6))

    def run(self, steps):
        for _ in range(steps):
            self.step()
            lab.wait_for(lambda: len(self.ns.list("pods")) < 20, "deletions to keep up")


def faults(freezer, disk, churn):
    def kill_the_agent():
        lab.run("lab-agent", "kill")
        churn.step()
        lab.run("lab-agent", "start")

    def restart_containerd():
        lab.run("lab-runtime", "restart")

    def restart_the_api_server():
        lab.run("lab-apiserver", "restart")

    def partition():
        with freezer.cut():
            churn.step()
            time.sleep(OUTAGE_S)

    def fill_the_disk():
        with (disk / "filler").open("wb", buffering=0) as filler, pytest.raises(OSError) as full:
            while True:
                filler.write(bytes(1024**2))
        assert full.value.errno == errno.ENOSPC
        churn.step()
        time.sleep(OUTAGE_S)
        (disk / "filler").unlink()

    return kill_the_agent, restart_containerd, restart_the_api_server, partition, fill_the_disk


@pytest.mark.timeout(MINUTES * 60 + 900)
def test_steady_pods_never_restart_and_nothing_leaks(tmp_path):
    host = lab.env("LAB_HOST_IP")
    with small_disk(256) as disk, Freezer(host, 6443) as freezer:
        lab.load_image(lab.BUSYBOX)
        kubeconfig = cluster.write_kubeconfig(
            tmp_path / "config", cluster.node_user(), f"https://{host}:{freezer.port}"
        )
        no_eviction = {"evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"}}
        with lab.agent_configured(no_eviction, ["--kubeconfig", kubeconfig]), cluster.Namespace() as ns:
            steady = {
                "plain": {},
                "probed": {"containers": [container(FOREVER, livenessProbe=PROBE, **MOUNTED)], **SCRATCH},
            }
            for name, spec in steady.items():
                ns.pod(name, **spec)
            before = {name: ns.running(name)["status"]["containerStatuses"] for name in steady}
            time.sleep(11)  # Log rotation opens its watch at its next look, within 10 s.
            baseline, churn = held(), Churn(ns)

            def come_to_rest():
                churn.run(10)
                churn.step(keep=0)

                def back():
                    assert held() == baseline
                    left = [pod for pod in ns.list("pods") if pod["metadata"]["name"] not in steady]
                    assert not left, [json.dumps(pod | {"spec": None}) for pod in left]
                    return True

                lab.wait_for(back, "the baseline", timeout_s=120)
                lab.wait_for(metric_series, "a scrape")  # The first one loads code, which is no leak.
                return agent_size()

            def churn_with_faults(minutes):
                end, done = time.monotonic() + minutes * 60, 0
                for fault in itertools.cycle(faults(freezer, disk, churn)):
                    # The last third has no kill, so that a leak in the agent has time to show.
                    if fault.__name__ != "kill_the_agent" or (KILLS and end - time.monotonic() > minutes * 20):
                        churn.run(3)
                        lab.wait_for(metric_series, "a scrape")
                        fault()
                        done += 1
                        if done % REPORT_EVERY == 1:
                            descriptors, kib = agent_size()
                            print(f"{churn.count} pods: {kib} KiB, {descriptors.total()} descriptors", flush=True)
                    if time.monotonic() > end:
                        return done

            first, done = come_to_rest(), 0
            if not KILLS:
                done += churn_with_faults(MINUTES / 3)
                come_to_rest()
                time.sleep(memory_release.PAUSE_S + 10)  # The agent gives back its free pages.
                first = agent_size()
                print(f"warm after {churn.count} pods: {first[1]} KiB", flush=True)
            pid, first_series = lab.agent_pid(), lab.wait_for(metric_series, "a scrape")
            done += churn_with_faults(MINUTES if KILLS else MINUTES * 2 / 3)
            last, patience_end = come_to_rest(), time.monotonic() + SETTLE_S
            while (last[0] - first[0] or last[1] > first[1] * MEMORY_SLACK) and time.monotonic() < patience_end:
                time.sleep(1)
                last = agent_size()
            print(f"\n{MINUTES:g} min, {churn.count} pods, {done} faults; descriptors and KiB from {first} to {last}")
            assert {name: ns.running(name)["status"]["containerStatuses"] for name in steady} == before
            assert not last[0] - first[0]
            assert last[1] <= first[1] * MEMORY_SLACK
            if not KILLS:
                last_series = lab.wait_for(metric_series, "a scrape")
                print(f"metric series from {len(first_series)} to {len(last_series)}")
                assert lab.agent_pid() == pid
                assert len(last_series) <= len(first_series) + SERIES_SLACK, last_series - first_series
    assert "Traceback" not in lab.agent_log()
