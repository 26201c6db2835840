"""What containers see of their spec, on a real runtime. One batch of pods serves every test."""

from pathlib import Path

import pytest

from support import lab, runtime
from support.cluster import container, pod_spec
from support.manifest_dir import ManifestDir, container_id, entry, in_runtime, waiting

STATUS = "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\\t'"
NAMESPACES = "for kind in net pid ipc; do readlink /proc/self/ns/$kind; done"
FALL_BACK = {"terminationMessagePolicy": "FallbackToLogsOnError"}


def once(script="true", **spec):
    return pod_spec(script, restartPolicy="Never", **spec)


def secured(name, script, **context):
    return container(script, name, securityContext=context)


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


@pytest.fixture(scope="module")
def pods():
    env = [
        {"name": "A", "value": "one"},
        {"name": "B", "value": "$(A)-$(CM_color)-$$(A)-$(NONE)"},
        field("NAME", "metadata.name"),
        field("TIER", "metadata.labels['tier']"),
        field("IP", "status.podIP"),
        {"name": "MIB", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "env", "key": "password"}}},
    ]
    shown = container(
        'echo "$0|$B|$NAME|$TIER|$IP|$MIB|$PASSWORD|$PWD"',
        args=["arg-$(A)"],
        env=env,
        envFrom=[{"prefix": "CM_", "configMapRef": {"name": "env"}}],
        workingDir="/tmp",
        resources={"limits": {"memory": "64Mi", "cpu": "250m"}, "requests": {"cpu": "100m"}},
        ports=[{"containerPort": 80, "name": "web"}],
    )
    objects = (
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "env"}, "data": {"color": "red"}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "env"}, "stringData": {"password": "hush"}},
    )
    names = once(
        "hostname; cat /etc/hosts /etc/resolv.conf",
        hostname="alpha",
        hostAliases=[{"ip": "192.0.2.7", "hostnames": ["db", "db.test"]}],
        dnsPolicy="None",
        dnsConfig={"nameservers": ["192.0.2.53"], "searches": ["a.test"], "options": [{"name": "ndots", "value": "2"}]},
    )
    security = once(
        securityContext={
            "runAsUser": 1000,
            "runAsGroup": 2000,
            "supplementalGroups": [3000],
            "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "81"}],
        },
        containers=[
            container("id -u; id -g; id -G; cat /proc/sys/net/ipv4/ip_unprivileged_port_start"),
            secured(
                "tight",
                f"{STATUS}; touch /tmp/x 2>&1; true",
                runAsUser=0,
                readOnlyRootFilesystem=True,
                allowPrivilegeEscalation=False,
                capabilities={"drop": ["ALL"], "add": ["CHOWN"]},
                seccompProfile={"type": "RuntimeDefault"},
            ),
            secured("loose", "mount -t tmpfs x /tmp && echo mounted", runAsUser=0, privileged=True),
        ],
    )
    messages = [
        container("true", "silent"),
        container("seq 1 200; exit 1", "failing", **FALL_BACK),
        container("echo noise", "fine", **FALL_BACK),
        secured("wordy", "head -c 1048576 /dev/zero | tr '\\0' x > /dev/termination-log", runAsUser=1000),
    ]
    with ManifestDir() as pods:
        pods.put("env", once(containers=[shown]), *objects, labels={"tier": "gold"})
        pods.put("names", names)
        pods.put("host", once(NAMESPACES, hostNetwork=True, hostPID=True, hostIPC=True))
        pods.put("shared", once("cat /proc/1/comm", shareProcessNamespace=True))
        pods.put("security", security)
        pods.put("root", once(containers=[secured("app", "true", runAsNonRoot=True)]))
        pods.put("messages", once(containers=messages))
        pods.put("deadline", pod_spec(activeDeadlineSeconds=2))
        pods.put("crash", pod_spec("exit 7"))
        yield pods


def test_commands_env_and_the_downward_api(pods):
    ip = pods.finished("env")["status"]["podIP"]
    assert pods.output("env") == f"arg-one|one-red-$(A)-$(NONE)|env-lab|gold|{ip}|64|hush|/tmp\n"


def test_requests_and_limits_reach_the_runtime(pods):
    assert runtime.limits(container_id(pods.finished("env"))) == [64 * 1024**2, 102, 25000, 100000]


def test_labels_logs_and_directories_are_a_kubelets(pods):
    pod = pods.finished("env")
    uid, id = pod["metadata"]["uid"], container_id(pod)
    log = f"/var/log/pods/default_env-lab_{uid}/app/0.log"
    labels, of_the_runtime = runtime.labels(id), {"io.cri-containerd.kind": "container"}
    if lab.DOCKER:
        labels = {key: value for key, value in labels.items() if not key.startswith(("annotation.", "io.podwright."))}
        [sandbox] = set(in_runtime("env")) - {id}
        of_the_runtime = {
            "io.kubernetes.docker.type": "container",
            "io.kubernetes.container.logpath": log,
            "io.kubernetes.sandbox.id": sandbox,
        }
    assert labels == {
        **of_the_runtime,
        "io.kubernetes.container.name": "app",
        "io.kubernetes.pod.name": "env-lab",
        "io.kubernetes.pod.namespace": "default",
        "io.kubernetes.pod.uid": uid,
    }
    link = f"/var/log/containers/env-lab_default_app-{id}.log"
    assert lab.on_node("readlink", link) == f"{log}\n"
    assert " stdout F arg-one|" in lab.on_node("cat", link)
    assert Path(f"/var/lib/kubelet/pods/{uid}/etc-hosts").is_file()


def test_hostname_hosts_and_resolver(pods):
    lines = pods.output("names").splitlines()
    assert lines[:2] == ["alpha", "# Kubernetes-managed hosts file."]
    own = f"{pods.finished('names')['status']['podIP']}\talpha"
    assert {own, "192.0.2.7\tdb\tdb.test"} <= set(lines)
    assert set(lines[-3:]) == {"search a.test", "nameserver 192.0.2.53", "options ndots:2"}


def test_host_and_shared_namespaces(pods):
    assert pods.output("host") == lab.on_node("sh", "-c", NAMESPACES)
    assert pods.finished("host")["status"]["podIP"] == lab.env("LAB_NODE_IP")
    assert pods.output("shared").strip() in ("pause", "catatonit")


def test_security_contexts(pods):
    assert pods.output("security") == "1000\n2000\n2000 3000\n81\n"
    expected = ["CapEff:0000000000000001", "NoNewPrivs:1", "Seccomp:2", "touch: /tmp/x: Read-only file system"]
    assert pods.output("security", "tight").splitlines() == expected
    assert pods.output("security", "loose") == "mounted\n"
    refused = pods.until("root", lambda pod: waiting(pod)["reason"] == "CreateContainerConfigError")
    assert "image will run as root" in waiting(refused)["message"]


def test_termination_messages(pods):
    pod = pods.finished("messages")
    said = {each["name"]: each["state"]["terminated"].get("message") for each in pod["status"]["containerStatuses"]}
    tail = "".join(f"{number}\n" for number in range(121, 201))
    assert said == {"silent": None, "failing": tail, "fine": None, "wordy": "x" * 3072}


def test_the_active_deadline_and_crash_back_off(pods):
    assert pods.finished("deadline")["status"]["reason"] == "DeadlineExceeded"
    crashing = pods.until("crash", lambda pod: waiting(pod).get("reason") == "CrashLoopBackOff")
    assert entry(crashing)["lastState"]["terminated"]["exitCode"] == 7
