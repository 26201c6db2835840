"""The installed service against `podman kube play`, in the guest, on what both can run.

That is three Deployments of one web server each, with a host port. The images are present, and a first turn is not
counted. Memory is the proportional set size of all that keeps the pods running, without the pods' own processes.
"""

import json
import tempfile
from pathlib import Path

from podbench.results import Recorder
from support import lab
from support.workloads import workload

_PORTS = (18081, 18082, 18083)
_UP = {"ours": "podwright apply -f", "theirs": "podman kube play"}
_DOWN = {"ours": "podwright delete -f", "theirs": "podman kube down"}
_KEEPERS = {"ours": "podwright|containerd|containerd-shim", "theirs": "conmon|aardvark-dns|podman"}
_TURN = """
set -e
began=$(date +%s.%N)
{up} {file} >/dev/null
for port in {ports}; do
  until (exec 3<>/dev/tcp/$LAB_NODE_IP/$port && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ <&3) 2>/dev/null
  do sleep 0.2; done
done
echo $began $(date +%s.%N)
sleep 3
for pid in $(pgrep --exact '{keepers}'); do echo $(cat /proc/$pid/comm) $(grep ^Pss: /proc/$pid/smaps_rollup); done
{down} {file} >/dev/null
"""


def measure(record: Recorder, pods: int, turns: int) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        archive, file = Path(directory, "image.tar"), Path(directory, "web.yaml")
        lab.busybox_archive(archive, lab.BUSYBOX)
        file.write_text("".join(f"---\n{json.dumps(_server(port))}\n" for port in _PORTS))
        lab.on_node("systemctl", "stop", "containerd")  # The lab's own, which would count as ours.
        lab.on_node("podman", "load", "--input", archive)
        lab.on_node("podwright", "service", "install")
        lab.on_node("podwright", "load", archive)
        for turn in range(turns + 1):
            for who in _UP:
                words = {"up": _UP[who], "down": _DOWN[who], "keepers": _KEEPERS[who]}
                script = _TURN.format(file=file, ports=" ".join(map(str, _PORTS)), **words)
                times, *processes = (line.split() for line in lab.on_node("bash", "-c", script).splitlines())
                print(who, processes)
                if turn:
                    record.add("ready_vs_podman", who, float(times[1]) - float(times[0]))
                    record.add("memory_vs_podman", who, sum(int(each[2]) for each in processes) / 1024)


def _server(port: int) -> dict:
    command = ["sh", "-c", 'trap "exit 0" TERM; httpd -f -p 8080 -h /etc & wait']
    container = {"command": command, "ports": [{"containerPort": 8080, "hostPort": port}]}
    return workload("Deployment", lab.BUSYBOX, container, name=f"web-{port}")
