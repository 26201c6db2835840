"""From a ConfigMap's edit to the file in the pod, against the Go kubelet."""

import socket
import time

from podbench.contenders import in_turns
from podbench.results import Recorder
from podbench.watched import Watched, watched_namespace
from support import lab
from support.cluster import FOREVER, container

# Tells the lab's host when its ConfigMap has changed.
_FOLLOWER = "until grep -q new /config/key; do sleep 0.2; done; nc $HOST 8181 </dev/null; " + FOREVER


def measure(record: Recorder, pods: int, turns: int) -> None:
    lab.run("lab-agent", "start", "podwright")
    with watched_namespace() as watched:
        for number, who in enumerate(in_turns(turns)):
            with record.attempt(who):
                record.add("configmap_vs_go", who, _time_an_edit(watched, f"p{number}"))


def _time_an_edit(watched: Watched, name: str) -> float:
    host = lab.env("LAB_HOST_IP")
    watched.namespace.create("configmaps", name, data={"key": "old"})
    mounts, env = [{"name": "config", "mountPath": "/config"}], [{"name": "HOST", "value": host}]
    volumes = [{"name": "config", "configMap": {"name": name}}]
    watched.start([name], containers=[container(_FOLLOWER, volumeMounts=mounts, env=env)], volumes=volumes)
    time.sleep(5)  # Past the syncs that a start brings on.
    with socket.create_server((host, 8181)) as listener:
        listener.settimeout(300)
        began = time.time()
        watched.namespace.patch("configmaps", name, data={"key": "new"})
        listener.accept()[0].close()
    took_s = time.time() - began
    watched.delete([name])
    return took_s
