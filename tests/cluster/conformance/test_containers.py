"""What a container is started with, and what is reported of its end. Each runs once, and the tests read its output."""

import math
import shutil
from pathlib import Path

import pytest

from podwright.host.image_archive import with_libraries
from podwright.model.quantity import amount_of
from support import cluster, lab
from support.cluster import container
from support.manifest_dir import entry

IMAGE = "lab.local/entrypoint:1"  # Echoes by default, and has a set-user-ID `id`.
FALLBACK = {"terminationMessagePolicy": "FallbackToLogsOnError"}
RESOURCES = {"requests": {"cpu": "25m", "memory": "32Mi"}, "limits": {"cpu": "1250m", "memory": "64Mi"}}
WORD = [{"name": "WORD", "value": "expanded"}]
WRITE = "touch /new 2>&1 && echo written"
ADD_ADDRESS = "ip address add 127.0.0.9/32 dev lo 2>&1 && echo added"
BECOME_ROOT = "id -u; /usr/setuid-id -u"
ALIASES = [{"ip": "192.0.2.7", "hostnames": ["one.test", "two.test"]}]


def fields(*paths):
    return [{"name": path, "valueFrom": {"fieldRef": {"fieldPath": path}}} for path in paths]


def resources(*names):
    return [{"name": name, "valueFrom": {"resourceFieldRef": {"resource": name}}} for name in names]


def secured(script, **context):
    return {**container(script), "image": IMAGE, "securityContext": context}


OUTPUTS = {  # A container's fields, and all that it must print.
    "image-defaults": ({"image": IMAGE}, "entrypoint cmd"),
    "args": ({"image": IMAGE, "args": ["args"]}, "entrypoint args"),
    "command": ({"image": IMAGE, "command": ["echo", "command"]}, "command"),
    "command-and-args": ({"image": IMAGE, "command": ["echo", "command"], "args": ["args"]}, "command args"),
    "variable-in-command": ({"command": ["echo", "[$(WORD)]"], "env": WORD}, "[expanded]"),
    "variable-in-args": ({"command": ["echo"], "args": ["[$(WORD)]"], "env": WORD}, "[expanded]"),
    "read-only-root": (secured(WRITE, readOnlyRootFilesystem=True), "touch: /new: Read-only file system"),
    "writable-root": (secured(WRITE, readOnlyRootFilesystem=False), "written"),
    "run-as-user": (secured("id -u", runAsUser=65534), "65534"),
    "unprivileged": (secured(ADD_ADDRESS, privileged=False), "ip: RTNETLINK answers: Operation not permitted"),
    "no-escalation": (secured(BECOME_ROOT, runAsUser=1000, allowPrivilegeEscalation=False), "1000\n1000"),
    "escalation": (secured(BECOME_ROOT, runAsUser=1000), "1000\n0"),  # Shows that the one above could have failed.
    "sysctl": (container("cat /proc/sys/kernel/shm_rmid_forced"), "1"),
}
MESSAGES = {  # A container's fields, and its termination message.
    "own-path": (
        secured("echo -n note > /tmp/last", runAsUser=10000) | {"terminationMessagePath": "/tmp/last"},
        "note",
    ),
    "log-of-a-failure": (container("echo output; exit 1", **FALLBACK), "output\n"),
    "no-log-of-a-success": (container("echo output", **FALLBACK), None),
    "file-before-log": (container("echo output; echo -n note > /dev/termination-log", **FALLBACK), "note"),
}
ENV = {
    "command": ["env"],
    "resources": RESOURCES,
    "envFrom": [
        {"configMapRef": {"name": "values"}},
        {"configMapRef": {"name": "values"}, "prefix": "P_"},
        {"secretRef": {"name": "values"}},
        {"secretRef": {"name": "values"}, "prefix": "P_"},
    ],
    "env": [
        *WORD,
        {"name": "COMPOSED", "value": "$(WORD);$(WORD)"},
        {"name": "OF_CONFIG_MAP", "valueFrom": {"configMapKeyRef": {"name": "values", "key": "c1"}}},
        {"name": "OF_SECRET", "valueFrom": {"secretKeyRef": {"name": "values", "key": "s1"}}},
        *fields("metadata.name", "metadata.namespace", "metadata.uid"),
        *fields("status.podIP", "status.hostIP", "status.hostIPs"),
        *resources("requests.cpu", "requests.memory", "limits.cpu", "limits.memory"),
    ],
}
VARIABLES = {
    "composed": {"COMPOSED": "expanded;expanded"},
    "config-map-key": {"OF_CONFIG_MAP": "one"},
    "whole-config-map": {"c1": "one", "c2": "two", "P_c1": "one", "P_c2": "two"},
    "secret-key": {"OF_SECRET": "three"},
    "whole-secret": {"s1": "three", "s2": "four", "P_s1": "three", "P_s2": "four"},
    "resources": {"requests.cpu": "1", "limits.cpu": "2", "requests.memory": "33554432", "limits.memory": "67108864"},
}
OTHERS = {
    "env": ENV,
    "unlimited": {"command": ["env"], "env": resources("limits.cpu", "limits.memory")},
    "streams": container("echo out; echo err >&2"),
    "hosts": container("cat /etc/hosts"),
    "own-hosts": container("cat /etc/hosts", volumeMounts=[{"name": "hosts", "mountPath": "/etc/hosts"}]),
}


@pytest.fixture(scope="module")
def ns(tmp_path_factory):
    setuid_id = Path(shutil.copy(shutil.which("id"), tmp_path_factory.mktemp("image")))
    setuid_id.chmod(0o4755)
    lab.load_image(IMAGE, with_libraries(setuid_id, "/usr/setuid-id"), entrypoint=["echo", "entrypoint"], cmd=["cmd"])
    setuid_id.unlink()
    with cluster.Namespace() as ns:
        ns.create("services", "web-shop", spec={"ports": [{"port": 8765, "targetPort": 8080}]})
        ns.create("configmaps", "values", data={"c1": "one", "c2": "two"})
        ns.create("secrets", "values", stringData={"s1": "three", "s2": "four"})
        every = {name: each for name, (each, _) in (OUTPUTS | MESSAGES).items()} | OTHERS
        ns.pod(
            "once",
            containers=[{"image": lab.BUSYBOX, **each, "name": name} for name, each in every.items()],
            restartPolicy="Never",
            hostAliases=ALIASES,
            securityContext={"sysctls": [{"name": "kernel.shm_rmid_forced", "value": "1"}]},
            volumes=[{"name": "hosts", "hostPath": {"path": "/etc/hosts"}}],
        )
        ns.pod("on-host", "cat /etc/hosts", restartPolicy="Never", hostNetwork=True)
        ns.pod("failing", "exit 3", restartPolicy="Never")
        yield ns


@pytest.fixture(scope="module")
def pod(ns):
    """The pod `once`, after all its containers have ended. Some of them fail."""
    return ns.in_phase("once", "Failed")


def variables(ns, name="env"):
    return dict(line.split("=", 1) for line in ns.logs("once", name).splitlines())


@pytest.mark.parametrize("name", OUTPUTS)
def test_output(ns, pod, name):
    assert ns.logs("once", name) == OUTPUTS[name][1] + "\n"


def test_both_streams_reach_the_log(ns, pod):
    assert sorted(ns.logs("once", "streams").split()) == ["err", "out"]


@pytest.mark.parametrize("name", MESSAGES)
def test_termination_message(pod, name):
    assert entry(pod, name)["state"]["terminated"].get("message") == MESSAGES[name][1]


@pytest.mark.parametrize("name", VARIABLES)
def test_variables(ns, pod, name):
    assert VARIABLES[name].items() <= variables(ns).items()


def test_variables_of_the_pods_identity(ns, pod):
    expected = {
        "metadata.name": "once",
        "metadata.namespace": ns.name,
        "metadata.uid": pod["metadata"]["uid"],
        "status.podIP": pod["status"]["podIP"],
        "status.hostIP": lab.env("LAB_NODE_IP"),
        "status.hostIPs": lab.env("LAB_NODE_IP"),
    }
    assert expected.items() <= variables(ns).items()


def test_variables_of_missing_limits_are_the_nodes(ns, pod):
    allocatable, seen = cluster.node()["status"]["allocatable"], variables(ns, "unlimited")
    for name in ("cpu", "memory"):
        assert int(seen[f"limits.{name}"]) == math.ceil(amount_of(name, allocatable[name]) / amount_of(name, "1"))


def test_variables_of_a_service(ns, pod):
    ip = ns.get("services", "web-shop")["spec"]["clusterIP"]
    assert {name: value for name, value in variables(ns).items() if name.startswith("WEB_SHOP")} == {
        "WEB_SHOP_SERVICE_HOST": ip,
        "WEB_SHOP_SERVICE_PORT": "8765",
        "WEB_SHOP_PORT": f"tcp://{ip}:8765",
        "WEB_SHOP_PORT_8765_TCP": f"tcp://{ip}:8765",
        "WEB_SHOP_PORT_8765_TCP_PROTO": "tcp",
        "WEB_SHOP_PORT_8765_TCP_PORT": "8765",
        "WEB_SHOP_PORT_8765_TCP_ADDR": ip,
    }


def test_host_aliases(ns, pod):
    assert "192.0.2.7\tone.test\ttwo.test" in ns.logs("once", "hosts").splitlines()


def test_the_hosts_file_is_written_unless_it_is_mounted_or_the_nodes(ns, pod):
    of_node, written = lab.on_node("cat", "/etc/hosts"), ns.logs("once", "hosts").splitlines()
    assert written[0] == "# Kubernetes-managed hosts file."
    assert f"{pod['status']['podIP']}\tonce" in written
    assert ns.logs("once", "own-hosts") == of_node
    ns.in_phase("on-host", "Succeeded")
    assert ns.logs("on-host") == f"# Kubernetes-managed hosts file (host network).\n{of_node}"


def test_a_failed_pod_gives_its_reason_and_can_be_deleted(ns):
    ended = entry(ns.in_phase("failing", "Failed"))["state"]["terminated"]
    assert (ended["reason"], ended["exitCode"]) == ("Error", 3)
    ns.delete("pods", "failing")
    ns.gone("failing")


def test_a_pod_with_a_malformed_sysctl_is_refused(ns):
    sysctls = [{"name": name, "value": "1"} for name in ("kernel.shm_rmid_forced", "ends-", "two..dots")]
    with pytest.raises(AssertionError, match=r"422 .*ends-.*two\.\.dots"):
        ns.pod("malformed", securityContext={"sysctls": sysctls})
