"""Pods that give every panel of a dashboard something to show."""

from support import lab
from support.cluster import FOREVER, container
from support.volume_cluster import bound_claim, pod_using

SCRATCH = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
_CHANGING = """while :; do
  dd if=/dev/zero of=/$RANDOM bs=4k count=1 conv=fsync; dd if=/bin/busybox of=/dev/null bs=4k count=1 iflag=direct
  sleep 0.2
done 2>/dev/null"""


def start(ns, disk):
    """`db` has the claim `data`, and `busy` keeps every figure changing. The others fail, each in its own way."""
    pod_using(ns, "refused-by-the-api", {"data": {"persistentVolumeClaim": {"claimName": "absent"}}})
    ns.pod("refused-by-the-runtime", containers=[container(image="127.0.0.1:1/absent:1")])
    pod_using(ns, "db", {"data": bound_claim(ns, "data", local={"path": str(disk)})})
    probe = {"readinessProbe": {"exec": {"command": ["true"]}, **lab.PROBE_TIMES}}
    busy = container(_CHANGING, resources={"limits": {"cpu": "200m", "memory": "64Mi"}}, **probe, **SCRATCH)
    ns.pod("busy", containers=[busy], volumes=[{"name": "scratch"}])
    ns.pod("crashing", "sleep 2; exit 1")
    too_much = container(f"head -c 3000000 /dev/zero > /scratch/file; {FOREVER}", **SCRATCH)
    ns.pod("big", containers=[too_much], volumes=[{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}])
    ns.in_phase("big", "Failed")
