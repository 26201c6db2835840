"""What a real API server makes of our patches. The test plays the pods of a second, tainted node."""

import asyncio
import base64
import secrets
import socket
from dataclasses import replace

import pytest
from cryptography import x509

from podwright.config.settings import Settings, Taint
from podwright.model.pod import FILE, HASH_ANNOTATION, SOURCE_ANNOTATION
from podwright.wire import cri_pb2 as pb
from support import cluster, lab
from support.certificates import Authority
from support.cluster import condition, holds
from support.directory import running_state
from support.fakes import make_pod
from support.lab import eventually
from support.member import Member


@pytest.fixture
def settings(tmp_path):
    name = f"other-{secrets.token_hex(3)}"
    pair = tmp_path / "node.pem"
    pair.write_bytes(Authority(lab.env("LAB_PKI")).pair(f"system:node:{name}"))
    user = {"client-certificate": pair.name, "client-key": pair.name}
    yield Settings(
        node_name=name,
        node_ips=("127.0.0.1", "::1"),
        node_labels={"zone": "a"},
        register_with_taints=(Taint("test", "", "NoSchedule"),),
        kubeconfig=cluster.write_kubeconfig(tmp_path / "kubeconfig", user),
        cert_dir=tmp_path / "pki",
    )
    cluster.request("DELETE", cluster.path("nodes", name))


def status_of(phase, ips, ready, **more):
    state = {"running": {}} if phase == "Running" else {"terminated": {"exitCode": 0}}
    return {
        "phase": phase,
        "observedGeneration": 1,
        "conditions": [{"type": "Ready", "status": str(ready)} | ({} if ready else {"reason": "ContainersNotReady"})],
        "podIP": ips[0] if ips else "",
        "podIPs": [{"ip": ip} for ip in ips],
        "containerStatuses": [{"name": "app", "image": lab.BUSYBOX, "ready": ready, "state": state}],
        **more,
    }


async def test_node_status_keeps_what_others_wrote_and_repairs_its_own(settings):
    name = settings.node_name
    async with Member(settings).running() as member:
        node = cluster.node(name)
        assert node["metadata"]["labels"].items() >= {"zone": "a", "kubernetes.io/hostname": name}.items()
        assert {"key": "test", "effect": "NoSchedule"} in node["spec"]["taints"]
        assert node["status"]["allocatable"] == {"cpu": "1500m", "memory": "1Gi", "pods": "110"}
        assert lab.BUSYBOX in [each for image in node["status"]["images"] for each in image["names"]]
        minor = cluster.request("GET", "/version")["gitVersion"].split(".")[1]
        assert node["status"]["nodeInfo"]["kubeletVersion"].startswith(f"v1.{minor}.0+podwright")
        lease = await eventually(lambda: cluster.request("GET", cluster.path("leases", name, "kube-node-lease")))
        assert lease["metadata"]["ownerReferences"][0]["uid"] == node["metadata"]["uid"]

        theirs = [{"type": "KernelDeadlock", "status": "False"}, {"type": "Ready", "status": "Unknown"}]
        status = {"capacity": {"example.com/dongle": "4"}, "conditions": theirs}
        cluster.request("PATCH", cluster.path("nodes", f"{name}/status"), {"status": status})
        await eventually(lambda: holds(cluster.node(name), "Ready"))

        features = pb.RuntimeHandlerFeatures(recursive_read_only_mounts=True, user_namespaces=True)
        handler = pb.RuntimeHandler(name="runc", features=features)
        member.set_facts(
            pressure=frozenset({"DiskPressure"}),
            volumes_in_use=frozenset({"kubernetes.io/csi/a^b"}),
            runtime_status=pb.StatusResponse(runtime_handlers=[handler]),
        )
        await eventually(lambda: member.facts.volumes_reported == {"kubernetes.io/csi/a^b"})
        node = cluster.node(name)
        assert holds(node, "DiskPressure") and condition(node, "KernelDeadlock")["status"] == "False"
        assert node["status"]["conditions"][-1]["type"] == "Ready"
        assert node["status"]["allocatable"]["example.com/dongle"] == "4"
        reported = node["status"]["runtimeHandlers"][0]["features"]
        assert reported == {"recursiveReadOnlyMounts": True, "userNamespaces": True}
        assert [each["address"] for each in node["status"]["addresses"]] == ["127.0.0.1", "::1", name]
        assert node["status"]["images"]

        member.set_facts(volumes_in_use=frozenset())
        await eventually(lambda: not member.facts.volumes_reported)
        cluster.request("PATCH", cluster.path("nodes", name), {"metadata": {"labels": {"zone": "b"}}})
        await eventually(lambda: member.facts.labels["zone"] == "b")


async def test_a_cloud_provider_owns_the_addresses(settings):
    name = settings.node_name
    async with Member(replace(settings, cloud_provider="external", provider_id="cloud://1")).running() as member:
        node = cluster.node(name)
        assert node["metadata"]["annotations"]["alpha.kubernetes.io/provided-node-ip"] == "127.0.0.1,::1"
        assert "node.cloudprovider.kubernetes.io/uninitialized" in [each["key"] for each in node["spec"]["taints"]]
        assert node["spec"]["providerID"] == "cloud://1"
        theirs = [{"type": "InternalIP", "address": "127.0.0.9"}]
        status = {"addresses": [*theirs, {"$patch": "replace"}]}
        cluster.request("PATCH", cluster.path("nodes", f"{name}/status"), {"status": status})
        await eventually(lambda: member.facts.ips == ["127.0.0.9"])
        member.set_facts(pressure=frozenset({"PIDPressure"}))
        await eventually(lambda: holds(cluster.node(name), "PIDPressure"))
        assert cluster.node(name)["status"]["addresses"] == theirs

    async with Member(settings).running():
        await eventually(lambda: len(cluster.node(name)["status"]["addresses"]) == 3)
        assert "alpha.kubernetes.io/provided-node-ip" not in cluster.node(name)["metadata"]["annotations"]


async def test_a_serving_certificate_is_requested_for_each_address_from_the_cloud_provider(settings):
    name = settings.node_name

    def requested():
        specs = [each["spec"] for each in cluster.request("GET", cluster.path("certificatesigningrequests"))["items"]]
        ours = [base64.b64decode(spec["request"]) for spec in specs if spec["username"] == f"system:node:{name}"]
        return {frozenset(str(each.value) for each in x509.load_pem_x509_csr(pem).extensions[0].value) for pem in ours}

    async with Member(replace(settings, cloud_provider="external", node_ips=(), server_tls_bootstrap=True)).running():
        for ip in ("127.0.0.8", "127.0.0.9"):
            status = {"addresses": [{"type": "InternalIP", "address": ip}]}
            cluster.request("PATCH", cluster.path("nodes", f"{name}/status"), {"status": status})
            await eventually(lambda ip=ip: {name, ip} in requested())
        assert len(requested()) == 2


async def test_a_status_outlasts_a_webhook_that_fails_open(ns, settings):
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        webhook = {
            "name": "silent.lab.local",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"]}
            ],
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        cluster.request("POST", hooks, {"metadata": {"name": ns.name}, "webhooks": [webhook]})
        try:
            async with Member(settings).running() as member:
                ns.pod("web", nodeName=settings.node_name)
                pod = await eventually(lambda: member.pods.get("web"))
                member.reporter.status(pod, status_of("Running", ["10.1.0.2"], True))
                await eventually(lambda: ns.get("pods", "web")["status"]["phase"] == "Running")
            silent.setblocking(False)
            silent.accept()[0].close()  # Raises unless the API server did call the webhook.
        finally:
            cluster.request("DELETE", f"{hooks}/{ns.name}")


async def test_pod_status_from_start_to_deletion(ns, settings):
    def stored():
        return ns.get("pods", "web")["status"]

    async with Member(settings).running() as member:
        ns.pod("web", nodeName=settings.node_name)
        pod = await eventually(lambda: member.pods.get("web"))
        assert pod.annotations[SOURCE_ANNOTATION] == "api" and "managedFields" not in pod.metadata

        first = status_of("Running", ["10.1.0.2", "fd00::2"], False, message="warming up")
        first["conditions"].append({"type": "PodResizePending", "status": "True"})
        member.reporter.status(pod, first)
        await eventually(lambda: stored().get("podIPs") == first["podIPs"])
        assert [each["type"] for each in stored()["conditions"]] == ["Ready", "PodResizePending"]

        ns.patch("pods", "web/status", status={"conditions": [{"type": "example.com/gate", "status": "True"}]})
        member.reporter.status(pod, status_of("Running", ["10.1.0.3"], True))
        await eventually(lambda: stored()["podIPs"] == [{"ip": "10.1.0.3"}])
        assert {each["type"] for each in stored()["conditions"]} == {"Ready", "example.com/gate"}
        assert "message" not in stored() and "reason" not in condition(ns.get("pods", "web"), "Ready")

        ns.patch("pods", "web/status", status={"conditions": [{"type": "Ready", "status": "False"}]})
        await eventually(lambda: holds(ns.get("pods", "web"), "Ready"))
        member.reporter.status(pod, status_of("Running", [], False))
        await eventually(lambda: not stored().keys() & {"podIP", "podIPs"})

        with cluster.Watch(ns.path("pods")) as watch:
            ns.delete("pods", "web", grace_s=30)
            member.reporter.status(pod, status_of("Succeeded", ["10.1.0.4"], False))
            member.reporter.released(pod)
            await eventually(lambda: watch.seen and watch.seen[-1][0] == "DELETED")
        assert watch.seen[-1][1]["status"]["phase"] == "Succeeded"
        await eventually(lambda: not member.pods)


async def test_a_mirror_pod_follows_its_static_pod(ns, settings):
    def static(version):
        annotations = {HASH_ANNOTATION: version, SOURCE_ANNOTATION: FILE}
        return make_pod("etcd", uid=version, source=FILE, metadata={"namespace": ns.name, "annotations": annotations})

    def mirror(version, unlike=None):
        found = ns.get("pods", "etcd")
        assert holds(found, "Ready") and found["metadata"]["uid"] != unlike
        assert found["metadata"]["annotations"]["kubernetes.io/config.mirror"] == version
        return found["metadata"]

    async with Member(settings).running() as member:
        member.reporter.status(static("one"), status_of("Running", ["10.1.0.2"], True))
        first = await eventually(lambda: mirror("one"))
        assert first["ownerReferences"][0]["uid"] == cluster.node(settings.node_name)["metadata"]["uid"]
        ns.delete("pods", "etcd", grace_s=30)
        await eventually(lambda: mirror("one", unlike=first["uid"]))
        member.reporter.released(static("one"))
        member.reporter.status(static("two"), status_of("Running", ["10.1.0.3"], True))
        await eventually(lambda: mirror("two"))
        assert not member.pods

    async with Member(settings).running() as member:
        assert member.reporter.mirror_status(static("two"))["podIP"] == "10.1.0.3"
        assert member.reporter.mirror_status(static("one")) is None
        member.directory.put(running_state(make_pod("unrelated", source=FILE)))
        member.static_synced.set()
        await eventually(lambda: ns.get("pods", "etcd") is None)


async def test_a_node_reads_what_its_pods_refer_to(ns, settings):
    changes = []
    ns.create("configmaps", "words", data={"a": "1"})
    ns.create("services", "headless", spec={"clusterIP": "None"})
    ns.create("services", "web", spec={"ports": [{"port": 80}]})
    volumes = [{"name": "a", "configMap": {"name": "words"}}, {"name": "b", "secret": {"secretName": "late"}}]
    async with Member(settings).running() as member:
        objects = member.objects
        ns.pod("web", nodeName=settings.node_name, volumes=volumes)
        pod = await eventually(lambda: member.pods.get("web"))
        objects.hold(pod, lambda: changes.append(1))
        assert (await objects.get("ConfigMap", ns.name, "words"))["data"] == {"a": "1"}
        assert await objects.get("Secret", ns.name, "late") is None
        assert await objects.get("RuntimeClass", "", "absent") is None
        assert [each["metadata"]["name"] for each in await objects.services(pod)] == ["kubernetes", "web"]

        ns.patch("configmaps", "words", data={"a": "2"})
        ns.create("secrets", "late", stringData={"b": "3"})
        await eventually(lambda: len(changes) == 2)
        assert (await objects.get("ConfigMap", ns.name, "words"))["data"] == {"a": "2"}
        assert (await objects.get("Secret", ns.name, "late"))["data"] == {"b": "Mw=="}

        token = await objects.token(pod, None, 3607)
        review = cluster.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token.text}})
        assert review["status"]["user"]["extra"]["authentication.kubernetes.io/pod-uid"] == [pod.uid]

        for count in (1, 2):
            member.events.pod(pod, "Warning", "Unhealthy", "no answer \udcff", pod.containers[0])
            await eventually(lambda count=count: [each["count"] for each in ns.events("web")] == [count])


@pytest.mark.long
async def test_a_rotated_certificate_carries_on_after_the_old_one_expires(settings, tmp_path):
    name, life_s = settings.node_name, 8
    settings.cert_dir.mkdir()
    for file in (tmp_path / "node.pem", settings.cert_dir / "kubelet-client-current.pem"):
        file.write_bytes(Authority(lab.env("LAB_PKI")).pair(f"system:node:{name}", from_s=-10, until_s=life_s))
    expired = asyncio.create_task(asyncio.sleep(life_s + 1))
    async with Member(replace(settings, rotate_certificates=True)).running() as member:
        await expired
        cluster.request("PATCH", cluster.path("nodes", name), {"metadata": {"labels": {"zone": "b"}}})
        await eventually(lambda: member.facts.labels["zone"] == "b")
        assert await member.cluster.api.request("GET", cluster.path("nodes", name))
