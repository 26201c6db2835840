"""The machine really reboots under running pods. Run with `lab/run --cluster --guest`."""

import urllib.request

import pytest

from support import cluster, lab
from support.cluster import FOREVER, container, holds, pod_spec
from support.manifest_dir import ManifestDir, entry
from support.volume_cluster import bound_claim, scratch_on_node

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

PORT = 8099
HELD = f"""
list() {{ sed "s|^|$1 |"; }}
ctr containers ls --quiet | list container
cut -d ' ' -f 5 /proc/self/mountinfo | grep -E '^(/var/lib/kubelet|/run/netns|/run/containerd)/' | list mount
find /var/lib/cni -name '10.*' 2>&- | list address
ip -o link show type veth | cut -d ' ' -f 2 | list interface
iptables -t nat -S | grep -e '--dport {PORT}' | list rule
find /sys/fs/cgroup -type d -name '*-pod*.slice' | list cgroup
find /var/lib/kubelet/pods /var/lib/kubelet/podwright/claims -mindepth 1 -maxdepth 1 2>&- | list directory
find /var/log/pods /var/log/containers -mindepth 1 -maxdepth 1 2>&- | list log
"""
# At each start it adds a line to each writable volume, and then serves what it finds.
WEB = f"""
for volume in claim disk memory; do echo >> /$volume/starts; done
echo $(for file in claim/starts disk/starts disk/inits memory/starts; do wc -l < /$file; done) \\
  $(cat /config/key /secret/key /single) $(test -s /var/run/secrets/*/*/token && echo token) > /tmp/index.html
httpd -h /tmp; {FOREVER}
"""


def held():
    return lab.on_node("sh", "-c", HELD).splitlines()


def settles(read, expected):
    def check():
        assert (found := read()) == expected, found
        return True

    lab.wait_for(check, repr(expected))


def page():
    try:
        with urllib.request.urlopen(f"http://{lab.env('LAB_NODE_IP')}:{PORT}/", timeout=5) as response:
            return response.read().decode().strip()
    except OSError:
        return ""


def create_web(ns, claim):
    ns.create("configmaps", "words", data={"key": "config "})
    ns.create("secrets", "words", stringData={"key": "secret "})
    sources = {
        "claim": claim,
        "disk": {"emptyDir": {}},
        "memory": {"emptyDir": {"medium": "Memory"}},
        "config": {"configMap": {"name": "words"}},
        "secret": {"secret": {"secretName": "words"}},
    }
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in sources]
    single = {"name": "config", "mountPath": "/single", "subPath": "key"}
    ns.pod(
        "web",
        initContainers=[container("echo >> /disk/inits", "init", volumeMounts=mounts)],
        containers=[container(WEB, volumeMounts=[*mounts, single], ports=[{"containerPort": 80, "hostPort": PORT}])],
        volumes=[{"name": name, **source} for name, source in sources.items()],
    )


def noting(directory, name, then):
    """The spec of a pod that adds its name to the file `starts` of a directory on the node."""
    app = container(f"echo {name} >> /host/starts; {then}", volumeMounts=[{"name": "host", "mountPath": "/host"}])
    return {"containers": [app], "volumes": [{"name": "host", "hostPath": {"path": str(directory)}}]}


def test_pods_come_back_after_a_shutdown_and_after_a_reset_and_nothing_leaks():
    baseline, mirror = held(), f"static-{lab.env('LAB_NODE')}"
    with scratch_on_node() as scratch, cluster.Namespace() as ns, ManifestDir() as manifests:
        lab.on_node("mkdir", scratch / "claim")
        create_web(ns, bound_claim(ns, "data", local={"path": str(scratch / "claim")}))
        ns.pod("done", restartPolicy="Never", **noting(scratch, "done", "exit 0"))
        manifests.put("static", pod_spec(**noting(scratch, "static", FOREVER)), namespace=ns.name)
        done = ns.in_phase("done", "Succeeded")["status"]

        def all_run(boots, once):
            for name in ("web", mirror):
                ns.await_pod(name, lambda pod: holds(pod, "Ready") and entry(pod)["restartCount"] >= boots - 1)
                assert entry(ns.get("pods", name))["restartCount"] == boots - 1
            assert lab.wait_for(page) == f"{boots} {boots} {boots} 1 config secret config token"
            starts = sorted(["done", *once, *["static"] * boots])
            settles(lambda: sorted(lab.on_node("cat", scratch / "starts").split()), starts)
            assert ns.get("pods", "done")["status"] == done

        once = []
        for boots, how in enumerate(([], ["--hard"]), start=1):
            once.append(name := f"once-{boots}")
            ns.pod(name, restartPolicy="Never", **noting(scratch, name, "trap 'exit 1' TERM; sleep 9999 & wait"))
            ns.running(name)
            all_run(boots, once)
            boot_id = cluster.node()["status"]["nodeInfo"]["bootID"]

            lab.run("lab-reboot", *how)
            lab.wait_for(lambda old=boot_id: cluster.node()["status"]["nodeInfo"]["bootID"] != old, "a new boot ID")
            assert entry(ns.in_phase(name, "Failed"))["restartCount"] == 0
        all_run(3, once)

        two_pods = ["address", "address", "interface", "interface"]
        kinds = {line.split()[0] for line in held()}
        assert kinds == {"container", "mount", "address", "interface", "rule", "cgroup", "directory", "log"}
        settles(lambda: [line.split()[0] for line in held() if line.startswith(("address", "interface"))], two_pods)
        manifests.remove("static")
        ns.gone(mirror)
        for name in ("web", "done", *once):
            ns.delete("pods", name)
        lab.wait_for(lambda: not ns.list("pods"), "the pods to go")
        settles(held, baseline)
        assert lab.on_node("cat", scratch / "claim/starts") == "\n" * 3
