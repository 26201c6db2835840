"""What runs on one machine runs unchanged in a cluster, and gets the same names and labels there."""

import asyncio
import contextlib
import json
import re
from ipaddress import IPv4Network
from pathlib import Path

import pytest

from podwright.machine.name_server import NameServer
from support import cluster, lab
from support.kube_proxy import kube_proxy
from support.one_machine import EXAMPLE, example_image, visit
from support.workloads import as_text, workload

pytestmark = pytest.mark.long

CLUSTER_DNS = "10.96.0.10"
_GENERATED = re.compile(r"[bcdfghjklmnpqrstvwxz24-9]{5,10}(?=-|$)|^[-0-9a-f]{36}$")


def identity(pod):
    """With each hash, random ending and UID as a star."""
    metadata, spec = pod["metadata"], pod["spec"]
    [owner] = metadata["ownerReferences"]
    texts = {"name": metadata["name"], "owner": f"{owner['kind']}/{owner['name']}", **metadata["labels"]}
    texts |= {name: spec.get(name, "") for name in ("hostname", "subdomain")}
    texts["env"] = json.dumps(spec["containers"][0].get("env"), sort_keys=True)
    return sorted((name, _GENERATED.sub("*", text)) for name, text in texts.items())


def test_pods_have_the_names_and_labels_that_the_controllers_give(ns):
    def sleeping(kind, name, **spec):
        return workload(kind, lab.BUSYBOX, {"command": ["sh", "-c", cluster.FOREVER]}, name=name, **spec)

    text = as_text(
        *(sleeping(kind, kind.lower()) for kind in ("Deployment", "ReplicaSet", "ReplicationController", "DaemonSet")),
        sleeping("StatefulSet", "ordered", serviceName="peers", ordinals={"start": 3}),
        sleeping("Job", "plain"),
        sleeping("Job", "indexed", completionMode="Indexed", completions=2, parallelism=2),
    )
    ours = json.loads(lab.run("podwright", "check", "--pods", "-o", "json", "-", stdin=text))["items"]
    cluster.await_schedulable()
    ns.kubectl("apply", "-f", "-", stdin=text)
    lab.wait_for(lambda: len(ns.list("pods")) == len(ours), "the controllers")
    assert sorted(map(identity, ours)) == sorted(map(identity, ns.list("pods")))


async def test_the_example_runs_unchanged(ns, tmp_path):
    """The lab's cluster has no provisioner and no DNS server, so the test gives it a volume and the database's name."""
    cluster.await_schedulable()
    lab.load_archive(example_image(tmp_path))
    (data := tmp_path / "data").mkdir()
    data.chmod(0o777)
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(data)}}
    cluster.request("POST", cluster.path("persistentvolumes"), {"metadata": {"name": ns.name}, "spec": volume})
    lab.run("ip", "address", "add", CLUSTER_DNS, "dev", "lo")
    names = NameServer([IPv4Network(lab.env("LAB_POD_CIDR"))], Path("/etc/resolv.conf"))
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(lab.run, "ip", "address", "delete", f"{CLUSTER_DNS}/32", "dev", "lo")
        stack.callback(cluster.request, "DELETE", cluster.path("persistentvolumes", ns.name))
        stack.enter_context(kube_proxy(tmp_path))
        await stack.enter_async_context(names.serving(CLUSTER_DNS, 53))
        ns.kubectl("apply", "-f", EXAMPLE)
        ns.kubectl("create", "job", "now", "--from=cronjob/report")
        db = [("A", ns.running("db-0")["status"]["podIP"])]
        names.set_records({f"{name}.{ns.name}.svc.cluster.local": db for name in ("db", "db-0.db")})
        ns.kubectl("rollout", "status", "deployment/web", f"--timeout={lab.PATIENCE_S}s")
        greeting, count, _ = await lab.eventually(lambda: asyncio.to_thread(visit, lab.env("LAB_NODE_IP")))
        assert (greeting, count) == ("Hello", 1)
        await asyncio.to_thread(
            ns.kubectl, "wait", "--for=condition=Complete", "job/now", f"--timeout={lab.PATIENCE_S}s"
        )
        ns.kubectl("delete", "cronjob", "report")
