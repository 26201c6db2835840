"""The controllers, the scheduler, kubectl and kube-proxy, as a cluster's user meets them."""

import re

import pytest

from support import cluster, lab
from support.cluster import condition, container, holds, pod_spec
from support.kube_proxy import kube_proxy

TIMEOUT = f"--timeout={lab.PATIENCE_S}s"


@pytest.fixture(autouse=True)
def _schedulable():
    cluster.await_schedulable()


def workload(ns, plural, name, spec=None, **fields):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec or pod_spec()}
    return ns.create(plural, name, spec={"selector": {"matchLabels": {"app": name}}, "template": template, **fields})


def ready_pods(ns, count):
    def settled():
        pods = ns.list("pods")
        assert len(pods) == count and all(holds(pod, "Ready") for pod in pods), [pod["status"] for pod in pods]
        return pods

    return lab.wait_for(settled, f"{count} ready pods")


def web_server(text):
    script = f"echo {text} > /index.html; httpd -p 8080 -h /; {cluster.FOREVER}"
    probe = {"httpGet": {"port": "http"}, **lab.PROBE_TIMES, "periodSeconds": 1}
    ports = [{"name": "http", "containerPort": 8080}]
    return pod_spec(containers=[container(script, ports=ports, readinessProbe=probe)])


def test_a_deployment_rolls_over_without_losing_a_replica(ns):
    strategy = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}
    workload(ns, "deployments", "web", web_server("$(VERSION)"), replicas=2, strategy=strategy)
    ns.kubectl("rollout", "status", "deployment/web", TIMEOUT)
    with cluster.Watch(ns.path("deployments")) as watch:
        ns.kubectl("set", "env", "deployment/web", "VERSION=two")
        ns.kubectl("rollout", "status", "deployment/web", TIMEOUT)
    assert min(each["status"]["availableReplicas"] for each in watch.versions("web")) >= 2
    for pod in ready_pods(ns, 2):
        assert lab.on_node("busybox", "wget", "-qO-", f"http://{pod['status']['podIP']}:8080") == "two\n"


def test_jobs_complete_and_fail(ns):
    for name, script, fields in (("good", "true", {"completions": 3, "parallelism": 2}), ("bad", "exit 3", {})):
        template = {"spec": pod_spec(script, restartPolicy="Never")}
        ns.create("jobs", name, spec={"template": template, "backoffLimit": 0, **fields})
    ns.kubectl("wait", "--for=condition=Complete", "job/good", TIMEOUT)
    ns.kubectl("wait", "--for=condition=Failed", "job/bad", TIMEOUT)
    codes = [pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] for pod in ns.list("pods")]
    assert sorted(codes) == [0, 0, 0, 3]


def test_a_stateful_set_starts_in_order_and_replaces_a_pod_under_its_name(ns):
    workload(ns, "statefulsets", "db", replicas=2, serviceName="db")
    first, second = ready_pods(ns, 2)
    assert condition(first, "Ready")["lastTransitionTime"] <= second["status"]["startTime"]
    assert ns.kubectl("exec", "db-1", "--", "hostname", "-f") == f"db-1.db.{ns.name}.svc.cluster.local\n"
    ns.kubectl("delete", "pod", "db-0")
    assert ready_pods(ns, 2)[0]["metadata"]["uid"] != first["metadata"]["uid"]


def test_drain_evicts_a_deployment_and_leaves_a_daemon_set(ns):
    name = lab.env("LAB_NODE")
    workload(ns, "daemonsets", "daemon")
    workload(ns, "deployments", "web")
    daemon, web = ready_pods(ns, 2)
    try:
        with cluster.Watch(ns.path("pods")) as watch:
            cluster.kubectl("drain", name, "--ignore-daemonsets", "--pod-selector=app in (web,daemon)", TIMEOUT)
            lab.wait_for(lambda: "DELETED" in dict(watch.seen))
        assert condition(dict(watch.seen)["DELETED"], "DisruptionTarget")["reason"] == "EvictionByEvictionAPI"
        assert not cluster.traces(web) and holds(ns.get("pods", daemon["metadata"]["name"]), "Ready")
        assert "NodeNotSchedulable" in cluster.kubectl("describe", "node", name)
    finally:
        cluster.kubectl("uncordon", name)
    ready_pods(ns, 2)


def test_describe_tells_a_pods_story_and_the_nodes(ns):
    ns.create("pods", "web", spec=pod_spec(containers=[container(resources={"requests": {"cpu": "10m"}})]))
    pod = ns.running("web")
    ns.event("web", "Started")
    runtime = lab.env("LAB_RUNTIME")
    text = ns.kubectl("describe", "pod", "web")
    for line in ("Status: +Running", "QoS Class: +Burstable", f"Container ID: +{runtime}://", "Pulled .* kubelet"):
        assert re.search(line, text), text
    kinds = {"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"}
    assert {each["type"] for each in pod["status"]["conditions"] if each["status"] == "True"} == kinds
    assert pod["status"]["hostIPs"] == [{"ip": lab.env("LAB_NODE_IP")}]
    text = cluster.kubectl("describe", "node", lab.env("LAB_NODE"))
    for line in ("Ready +True .*KubeletReady", "RenewTime: +[A-Z]", f"Version: +{runtime}://", "Starting kubelet"):
        assert re.search(line, text), text


def test_a_readiness_gate_holds_a_pod_back(ns):
    ns.pod("web", readinessGates=[{"conditionType": "example.com/gate"}])
    pod = ns.await_pod("web", lambda pod: holds(pod, "ContainersReady"))
    assert condition(pod, "Ready")["reason"] == "ReadinessGatesNotReady"
    ns.patch("pods", "web/status", status={"conditions": [{"type": "example.com/gate", "status": "True"}]})
    assert holds(ns.running("web"), "example.com/gate")


def test_a_new_image_restarts_only_its_container(ns):
    lab.load_image("lab.local/busybox:second", {"/second": b"2"})
    ns.pod("web", containers=[container(), container(name="other")])
    before = ns.running("web")["status"]
    ns.kubectl("set", "image", "pod/web", "app=lab.local/busybox:second")
    pod = ns.await_pod("web", lambda pod: pod["status"]["containerStatuses"][0]["restartCount"] and holds(pod, "Ready"))
    assert pod["status"]["containerStatuses"][0]["image"] == "lab.local/busybox:second"
    assert pod["status"]["containerStatuses"][1] == before["containerStatuses"][1]
    assert pod["status"].get("observedGeneration") == pod["metadata"].get("generation")


def test_a_pod_that_cannot_run_says_why_and_starts_once_it_can(ns):
    source = {"configMapKeyRef": {"name": "late", "key": "word"}}
    ns.pod("web", containers=[container(env=[{"name": "WORD", "valueFrom": source}])])
    ns.pod("misplaced", nodeSelector={"no": "such-label"})
    assert ns.in_phase("misplaced", "Failed")["status"]["reason"] == "NodeAffinity"
    assert ns.event("misplaced", "NodeAffinity")["type"] == "Warning"

    def waiting(pod):
        return pod["status"]["containerStatuses"][0]["state"]["waiting"]

    pod = ns.await_pod("web", lambda pod: waiting(pod)["reason"] == "CreateContainerConfigError")
    assert waiting(pod)["message"] == 'configmap "late" not found'
    ns.create("configmaps", "late", data={"word": "here"})
    ns.running("web")


def test_an_extended_resource_that_an_operator_wrote_is_handed_out_once(ns):
    resource, status = "example.com/dongle", cluster.path("nodes", f"{lab.env('LAB_NODE')}/status")
    cluster.request("PATCH", status, {"status": {"capacity": {resource: "1"}}})
    try:
        lab.wait_for(lambda: resource in cluster.node()["status"]["allocatable"])
        app = container(resources={"limits": {resource: "1"}})
        ns.create("pods", "scheduled", spec=pod_spec(containers=[app]))
        ns.running("scheduled")
        ns.pod("second", containers=[app])
        assert ns.in_phase("second", "Failed")["status"]["reason"] == f"OutOf{resource}"
    finally:
        cluster.request("PATCH", status, {"status": {"capacity": {resource: None}}})
    lab.wait_for(lambda: resource not in cluster.node()["status"]["allocatable"])


def test_each_dns_policy_gives_its_resolver(ns):
    own = {"nameservers": ["192.0.2.53"], "searches": ["own.example"]}
    pods = {
        "cluster": {},
        "host": {"hostNetwork": True},
        "host-cluster": {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"},
        "default": {"dnsPolicy": "Default"},
        "none": {"dnsPolicy": "None", "dnsConfig": own},
    }
    for name, spec in pods.items():
        ns.pod(name, "cat /etc/resolv.conf", restartPolicy="Never", **spec)
    texts = {name: ns.in_phase(name, "Succeeded") and ns.logs(name) for name in pods}
    servers = {name: re.findall(r"nameserver (\S+)", text) for name, text in texts.items()}
    assert servers["cluster"] == servers["host-cluster"] == ["10.96.0.10"] and servers["none"] == own["nameservers"]
    assert servers["host"] == servers["default"] != servers["cluster"]
    assert f"search {ns.name}.svc.cluster.local svc.cluster.local cluster.local" in texts["cluster"]
    assert "ndots:5" in texts["cluster"] and "search own.example\n" in texts["none"]


def test_a_runtime_class_chooses_the_handler(ns):
    for handler in ("runc", "absent"):
        name = f"{ns.name}-{handler}"
        cluster.request("POST", cluster.path("runtimeclasses"), {"metadata": {"name": name}, "handler": handler})
        ns.pod(handler, runtimeClassName=name)
    ns.running("runc")
    refusal = "runtime specified absent" if lab.DOCKER else '"absent"'
    assert refusal in ns.event("absent", "FailedCreatePodSandBox")["message"]


def test_a_service_reaches_its_pods_through_kube_proxy(ns, tmp_path):
    workload(ns, "deployments", "web", web_server("served"))
    spec = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]}
    address = ns.create("services", "web", spec=spec)["spec"]["clusterIP"]
    with kube_proxy(tmp_path):
        ready_pods(ns, 1)
        fetch = 'until timeout 2 wget -qO- "http://$WEB_SERVICE_HOST:$WEB_SERVICE_PORT"; do sleep 0.2; done'
        ns.pod("client", f"echo $WEB_PORT; {fetch} 2>/dev/null", restartPolicy="Never")
        ns.in_phase("client", "Succeeded")
        assert ns.logs("client").split() == [f"tcp://{address}:80", "served"]
