import json
from pathlib import Path

from podwright.upgrade.cluster import SOCKET_ANNOTATION, ClusterFacts, ask_cluster
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot
from support import lab
from support.node_files import FLAGS, flags_file, write_files


async def test_the_nodes_own_credentials_give_the_version_and_kubeadms_record(tmp_path):
    name = lab.env("LAB_NODE")
    flags = f"--kubeconfig={lab.env('LAB_NODE_KUBECONFIG')} --hostname-override={name}"
    write_files(tmp_path, {FLAGS: flags_file(flags)})
    metadata = {"name": name, "annotations": {SOCKET_ANNOTATION: "/run/a.sock"}}
    node = json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    lab.run("kubectl", "apply", "--server-side", "-f", "-", stdin=node)
    try:
        answer = await ask_cluster(NodeRoot(Path("/")), KubeletSetup(Draft(NodeRoot(tmp_path))))
    finally:
        lab.run("kubectl", "annotate", "node", name, f"{SOCKET_ANNOTATION}-")
    minor = int(json.loads(lab.run("kubectl", "get", "--raw", "/version"))["minor"])
    assert answer == (ClusterFacts(minor, name, "/run/a.sock"), "")
