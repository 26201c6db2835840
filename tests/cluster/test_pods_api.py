"""The Pods API of a running agent. The API server, which reads protobuf too, judges how pods are encoded."""

import asyncio
import contextlib
import json
import os

from podwright.rpc.client import SocketChannel
from podwright.server.pods_api import GET, WATCH
from podwright.wire import pods_api_pb2 as pb
from podwright.wire.pod_pb2 import Pod
from support import cluster, lab
from support.cluster import FOREVER, container

SOCKET = "/var/lib/kubelet/pods-api/pods-api.sock"
APP = {
    "ports": [{"name": "web", "containerPort": 8080}],
    "env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "absent", "key": "a", "optional": True}}}],
    "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
    "livenessProbe": {"httpGet": {"port": "web"}, "initialDelaySeconds": 600},
    "lifecycle": {"preStop": {"sleep": {"seconds": 0}}},
    "securityContext": {"runAsUser": 0, "privileged": False},
}
SIDE = {"livenessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 600}}


def reachable_socket():
    if not lab.GUEST:
        return SOCKET
    lab.forward_socket("-L", near := f"/run/lab/guest-pods-api-{os.getpid()}.sock", SOCKET)
    return near


def as_the_api_server_reads(url, pod):
    """Its envelope has a magic number, the type in field 1 and the object in field 2, as a list of one pod has 1."""
    envelope = b"k8s\0\x0a\x09\x0a\x02v1\x12\x03Pod\x12" + pb.ListPodsResponse(pods=[pod]).SerializeToString()[1:]
    headers = {"Content-Type": "application/vnd.kubernetes.protobuf", "Accept": "application/json"}
    with contextlib.closing(cluster.connect()) as connection:
        connection.request("PUT", f"{url}?dryRun=All", envelope, headers)
        return json.load(connection.getresponse())


async def test_a_pod_is_watched_from_start_to_end_and_reads_as_the_api_servers(ns):
    with contextlib.closing(SocketChannel(reachable_socket())) as api:
        async with (
            asyncio.timeout(lab.PATIENCE_S),
            contextlib.aclosing(api.stream(WATCH, pb.WatchPodsRequest())) as events,
        ):
            while (await anext(events)).type != pb.INITIAL_SYNC_COMPLETE:
                pass
            ns.pod(
                "web",
                containers=[container(FOREVER, **APP), container(FOREVER, "side", **SIDE)],
                volumes=[{"name": "scratch", "emptyDir": {}}],
                securityContext={"supplementalGroups": [7, 8]},
            )
            ns.running("web")
            url = ns.path("pods", "web")
            stored = lab.wait_for(lambda: (pod := cluster.request("GET", url)) and cluster.holds(pod, "Ready") and pod)
            ours = Pod.FromString((await api.call(GET, pb.GetPodRequest(podUID=stored["metadata"]["uid"]))).pod)
            ours.metadata.ClearField("resourceVersion")
            assert as_the_api_server_reads(url, ours.SerializeToString()).get("spec") == stored["spec"]
            assert as_the_api_server_reads(f"{url}/status", ours.SerializeToString()).get("status") == stored["status"]

            cluster.request("DELETE", url)
            told = []
            while not told or told[-1][0] != pb.DELETED:
                event = await anext(events)
                if (pod := Pod.FromString(event.pod)).metadata.uid == ours.metadata.uid:
                    told.append((event.type, pod.status.phase, pod.metadata.HasField("deletionTimestamp")))
    assert told[0] == (pb.ADDED, "Pending", False)
    assert (pb.MODIFIED, "Running", False) in told
    assert told[-2] in [(pb.MODIFIED, phase, True) for phase in ("Succeeded", "Failed")]
