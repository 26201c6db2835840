"""The cluster that `lab/run --cluster` started, as its administrator sees it.

    with cluster.Namespace() as ns:             # Or the `ns` fixture of tests/cluster.
        ns.pod("web", "sleep 999")              # Bound to the lab's node; ends at once on TERM.
        ns.running("web")
        assert ns.kubectl("exec", "web", "--", "echo", "hi") == "hi\\n"

Objects go straight to the API server, since each start of kubectl costs a tenth of a second.
"""

import base64
import contextlib
import functools
import http.client
import json
import secrets
import shutil
import socket
import ssl
import threading
import urllib.parse
from pathlib import Path

import yaml

from support import lab, runtime

FOREVER = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"
_GROUPS = {
    "apps": ("deployments", "daemonsets", "statefulsets", "replicasets"),
    "batch": ("jobs",),
    "certificates.k8s.io": ("certificatesigningrequests",),
    "coordination.k8s.io": ("leases",),
    "discovery.k8s.io": ("endpointslices",),
    "node.k8s.io": ("runtimeclasses",),
    "policy": ("poddisruptionbudgets",),
    "rbac.authorization.k8s.io": ("roles", "rolebindings", "clusterroles", "clusterrolebindings"),
    "scheduling.k8s.io": ("priorityclasses",),
    "storage.k8s.io": ("storageclasses", "csidrivers", "csinodes", "volumeattachments"),
}


def path(plural, name="", namespace=""):
    """`name` may go on to a subresource or a query: "web/status"."""
    group = next((f"/apis/{group}" for group, plurals in _GROUPS.items() if plural in plurals), "/api")
    return f"{group}/v1{f'/namespaces/{namespace}' if namespace else ''}/{plural}{f'/{name}' if name else ''}"


@functools.cache
def _tls():
    pki = lab.env("LAB_PKI")
    context = ssl.create_default_context(cafile=f"{pki}/ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(f"{pki}/admin.crt", f"{pki}/admin.key")
    return context


def connect(timeout_s=lab.PATIENCE_S):
    address = urllib.parse.urlsplit(lab.env("LAB_API_SERVER")).netloc
    return http.client.HTTPSConnection(address, context=_tls(), timeout=timeout_s)


def request(method, url, body=None):
    """The decoded answer; None for a GET or DELETE of something absent. A PATCH is a strategic merge."""
    kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
    with contextlib.closing(connect()) as connection:
        connection.request(method, url, None if body is None else json.dumps(body), {"Content-Type": kind})
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    if response.status == 404 and method in ("GET", "DELETE"):
        return None
    assert response.status < 300, f"{method} {url}: {response.status} {text}"
    return json.loads(text) if "json" in response.headers.get("Content-Type", "") else text


def kubectl(*argv, **options):
    return lab.run("kubectl", *argv, **options)


def node(name=None):
    return request("GET", path("nodes", name or lab.env("LAB_NODE")))


def agent():
    """Which kubelet last reported the Node, by lab-agent's name for it."""
    return "podwright" if "+podwright" in node()["status"]["nodeInfo"]["kubeletVersion"] else "go"


def condition(obj, kind):
    """The condition of a pod or Node; empty if it has none."""
    conditions = (obj or {}).get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == kind), {})


def holds(obj, kind):
    return condition(obj, kind).get("status") == "True"


def await_schedulable():
    lab.wait_for(lambda: holds(found := node(), "Ready") and not found["spec"].get("taints"), "an untainted Node")


def container(script=FOREVER, name="app", **fields):
    return {"name": name, "image": lab.BUSYBOX, "command": ["sh", "-c", script], **fields}


def pod_spec(script=FOREVER, **spec):
    return {"containers": [container(script)], "terminationGracePeriodSeconds": 1, **spec}


class Watch:
    """Records every version of what `url` selects, from now until the block ends."""

    def __init__(self, url, on_event=lambda kind, obj: None):
        self.seen = []  # (ADDED, MODIFIED or DELETED, object)
        self._on_event = on_event
        self._url = f"{url}{'&' if '?' in url else '?'}watch=true"
        self._ending, self._ended = threading.Lock(), False
        self._refusal = None
        response = self._open(request("GET", url)["metadata"]["resourceVersion"])
        self._thread = threading.Thread(target=self._read, args=[response], daemon=True)
        self._thread.start()

    def _open(self, version):
        self._version, self._connection = version, connect(timeout_s=None)
        self._connection.request("GET", f"{self._url}&resourceVersion={version}")
        self._socket = self._connection.sock
        return self._connection.getresponse()

    def _read(self, response):
        """The API server ends a watch that falls behind, as on a busy machine, and expects it to be opened again."""
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            while self._record(response):
                with self._ending:
                    if self._ended:
                        return
                    self._connection.close()
                    response = self._open(self._version)

    def _record(self, response):
        """Says whether the watch can go on from the last version."""
        with response:
            if response.status != http.client.OK:
                self._refusal = response.read()
                return False
            for event in map(json.loads, response):
                if event["type"] == "ERROR":
                    self._refusal = event["object"]
                    return False
                self._on_event(event["type"], event["object"])
                self.seen.append((event["type"], event["object"]))
                self._version = event["object"]["metadata"]["resourceVersion"]
        return True

    def versions(self, name):
        return [obj for _, obj in self.seen if obj["metadata"].get("name") == name]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._ending, contextlib.suppress(OSError):  # It is closed already if it could not be opened again.
            self._ended = True
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()
        assert self._refusal is None, f"the watch of {self._url} missed changes: {self._refusal}"


class Namespace:
    """A namespace for one test. At the end its pods are deleted, and the node is given time to remove them."""

    def __init__(self):
        self.name = f"test-{secrets.token_hex(4)}"
        request("POST", path("namespaces"), {"metadata": {"name": self.name}})
        for needed in (("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")):
            lab.wait_for(functools.partial(self.get, *needed), f"{needed} of a new namespace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for plural in (*_GROUPS["apps"], "jobs"):
            request("DELETE", self.path(plural))
        request("DELETE", path("namespaces", self.name))

        def emptied():
            request("DELETE", self.path("pods"), {"gracePeriodSeconds": 1})
            return not [each for each in self.list("pods") if each["spec"].get("nodeName") == lab.env("LAB_NODE")]

        lab.wait_for(emptied, f"the pods of {self.name} to go")

    def path(self, plural, name=""):
        return path(plural, name, self.name)

    def get(self, plural, name):
        return request("GET", self.path(plural, name))

    def list(self, plural):
        return request("GET", self.path(plural))["items"]

    def create(self, plural, name, metadata=None, **fields):
        return request("POST", self.path(plural), {"metadata": {"name": name, **(metadata or {})}, **fields})

    def patch(self, plural, name, **fields):
        return request("PATCH", self.path(plural, name), fields)

    def delete(self, plural, name, grace_s=None):
        return request("DELETE", self.path(plural, name), {"gracePeriodSeconds": grace_s})

    def kubectl(self, *argv, **options):
        return kubectl("--namespace", self.name, *argv, **options)

    def pod(self, name, script=FOREVER, metadata=None, **spec):
        """Create a pod on the lab's node. `containers=[container(...)]` takes the place of `script`."""
        return self.create("pods", name, metadata, spec=pod_spec(script, **{"nodeName": lab.env("LAB_NODE"), **spec}))

    def await_pod(self, name, check, what="a change"):
        """The first version of the pod that passes `check`."""

        def passes():
            pod = self.get("pods", name)
            assert pod, "no such pod"
            try:
                passed = check(pod)
            except LookupError:
                passed = False
            assert passed, pod["status"]
            return pod

        return lab.wait_for(passes, f"{what} of pod {name}")

    def running(self, name):
        return self.await_pod(name, lambda pod: holds(pod, "Ready"), "readiness")

    def in_phase(self, name, phase):
        return self.await_pod(name, lambda pod: pod["status"]["phase"] == phase, f"phase {phase}")

    def gone(self, name):
        lab.wait_for(lambda: self.get("pods", name) is None, f"pod {name} to go")

    def logs(self, name, container="app"):
        return self.get("pods", f"{name}/log?container={container}")

    def events(self, name):
        return [each for each in self.list("events") if each["involvedObject"]["name"] == name]

    def event(self, name, reason):
        return lab.wait_for(lambda: [each for each in self.events(name) if each["reason"] == reason], reason)[0]


def write_kubeconfig(file, user, server=None, **cluster):
    """It names no file of LAB_PKI, which a guest cannot see."""
    authority = shutil.copy(f"{lab.env('LAB_PKI')}/ca.crt", file.with_name("lab-ca.crt"))
    cluster = {"server": server or lab.env("LAB_API_SERVER"), "certificate-authority": str(authority), **cluster}
    document = {
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
    }
    file.write_text(yaml.safe_dump(document))
    return file


def bootstrap_token():
    """A new token with which a node may join."""
    name, secret = secrets.token_hex(3), secrets.token_hex(8)
    data = {"token-id": name, "token-secret": secret, "usage-bootstrap-authentication": "true"}
    body = {
        "metadata": {"name": f"bootstrap-token-{name}"},
        "type": "bootstrap.kubernetes.io/token",
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in data.items()},
    }
    request("POST", path("secrets", namespace="kube-system"), body)
    return f"{name}.{secret}"


def node_user():
    """The `user` of a kubeconfig for the lab's node."""
    return yaml.safe_load(Path(lab.env("LAB_NODE_KUBECONFIG")).read_text())["users"][0]["user"]


def traces(pod):
    """What the node still has of a pod: containers and sandboxes, mounts, cgroups and its directory."""
    uid = pod["metadata"]["uid"]
    held = [f"container {each}" for each in runtime.containers("io.kubernetes.pod.uid", uid)]
    return held + lab.on_node("sh", "-c", _TRACES, "sh", uid).splitlines()


_TRACES = """
grep "$1" /proc/self/mountinfo | sed 's/^/mount /'
find /sys/fs/cgroup -type d -name "*pod$(echo "$1" | tr - '?')*" 2>/dev/null | sed 's/^/cgroup /'
if test -e "/var/lib/kubelet/pods/$1"; then echo directory; fi
"""


@contextlib.contextmanager
def agent_down(how="stop"):
    lab.run("lab-agent", how)
    try:
        yield
    finally:
        lab.run("lab-agent", "start")
