"""From a ConfigMap's edit to the file in the pod, with 2,000 in use, against a client that watches them."""

import queue
import time
from pathlib import Path

from podbench.results import Recorder
from podbench.watched import Watched, watched_namespace
from support.cluster import Watch, container

_OBJECTS = 2000
_EDITS_A_TURN = 20
_PATIENCE_S = 70  # Longer than the period of a node that polls.
_POLL_S = 0.001


def measure(record: Recorder, pods: int, turns: int) -> None:
    with watched_namespace(clean_up=False) as watched:
        files = [file for pod in range(pods) for file in _mount(watched, f"p{pod}", -(-_OBJECTS // pods))]
        seen: queue.Queue[float] = queue.Queue()
        with Watch(watched.namespace.path("configmaps"), lambda *_: seen.put(time.time())):
            for file in files[:: len(files) // (turns * _EDITS_A_TURN) or 1]:
                began = time.time()
                watched.namespace.patch("configmaps", file.name, data={file.name: "new"})
                while file.read_text() != "new":
                    assert time.time() - began < _PATIENCE_S, f"the edit has not reached {file}"
                    time.sleep(_POLL_S)
                record.add("edit_vs_watch", "ours", time.time() - began)
                record.add("edit_vs_watch", "theirs", seen.get(timeout=_PATIENCE_S) - began)


def _mount(watched: Watched, pod: str, count: int) -> list[Path]:
    """Start a pod with so many ConfigMaps in one volume, and give the file of each."""
    names = [f"{pod}-{number}" for number in range(count)]
    for name in names:
        watched.namespace.create("configmaps", name, data={name: "old"})
    volume = {"name": "v", "projected": {"sources": [{"configMap": {"name": name}} for name in names]}}
    watched.start([pod], containers=[container(volumeMounts=[{"name": "v", "mountPath": "/v"}])], volumes=[volume])
    uid = watched.namespace.get("pods", pod)["metadata"]["uid"]
    return [Path("/var/lib/kubelet/pods", uid, "volumes/kubernetes.io~projected/v", name) for name in names]
