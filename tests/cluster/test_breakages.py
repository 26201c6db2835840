"""A table of real breakages, side by side on a real runtime. `explain` must name each one's cause and a remedy."""

import base64
import contextlib
import functools
import json
import re
from dataclasses import dataclass, field

import pytest

from podwright.cli.local import DEFAULT_SOCKET, ask
from podwright.model.errors import PodwrightError
from support import cluster, lab
from support.cluster import FOREVER, container
from support.registry import running_registry

pytestmark = pytest.mark.long

CLOSED = "127.0.0.1:1"
ARCHIVED = f"{CLOSED}/archived:latest"
ODD = "lab.local/odd:1"
ODD_PROGRAMS = {"crlf": b"#!/bin/sh\r\necho hi\r\n", "foreign": b"\x7fELF" + bytes(100)}
HOG = "head -c 200000000 /dev/zero | tail; exit 137"
SERVER = "mkdir /www; echo /private:ann:secret > /httpd.conf; exec httpd -f -p 8080 -h /www -c /httpd.conf"
QUICK = {"periodSeconds": 3, "timeoutSeconds": 30}
DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}


@dataclass
class Breakage:
    """`cause` and `remedy` are patterns. The cause is the first wait's reason, message and last log."""

    cause: str
    remedy: str
    app: dict = field(default_factory=dict)  # Of the container. In its image, OPEN and PRIVATE are registries.
    spec: dict = field(default_factory=dict)


def pulled(image, secret=""):
    return {"image": image}, {"imagePullSecrets": [{"name": secret}]} if secret else {}


def mounting(**source):
    return DATA, {"volumes": [{"name": "data", **source}]}


def probed(kind, script=SERVER, **probe):
    return {"script": script, f"{kind}Probe": QUICK | probe}


def filling(directory):
    return f"head -c 3000000 /dev/zero > {directory}/file; {FOREVER}"


def limits(**amounts):
    return {"resources": {"limits": {name.replace("_", "-"): amount for name, amount in amounts.items()}}}


def from_key(kind, name, key):
    return {"env": [{"name": "A", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": key}}}]}


B = Breakage
BREAKAGES = {
    # Images.
    "mistyped-tag": B("ErrImagePull.*not found", "has no such image or tag", *pulled("OPEN/app:2")),
    "invalid-name": B("InvalidImageName.*lowercase", "Correct the image's name", *pulled("OPEN/App:1")),
    "registry-away": B("connection refused", "cannot reach 127.0.0.1:1", *pulled(f"{CLOSED}/app:1")),
    "never-pulled": B("ErrImageNeverPull", "Load the image", {"image": f"{CLOSED}/a:1", "imagePullPolicy": "Never"}),
    "latest-from-archive": B("ErrImagePull", "is on this node.*default for :latest.*IfNotPresent", *pulled(ARCHIVED)),
    "no-pull-secret": B("ErrImagePull", "has no imagePullSecrets", *pulled("PRIVATE/app:1")),
    "absent-pull-secret": B("ErrImagePull", '"absent" does not exist', *pulled("PRIVATE/app:1", "absent")),
    "wrong-password": B("ErrImagePull", 'refused the login of pull secret "wrong"', *pulled("PRIVATE/app:1", "wrong")),
    "other-registry": B("ErrImagePull", '"other" has no login for this registry', *pulled("PRIVATE/app:1", "other")),
    "opaque-pull-secret": B("ErrImagePull", '"plain" cannot be used: its type', *pulled("PRIVATE/app:1", "plain")),
    # Configuration.
    "absent-config-map": B('configmap "absent" not found', "Create", from_key("configMap", "absent", "a")),
    "absent-key": B("couldn't find key b", "key", from_key("secret", "plain", "b")),
    "root-forbidden": B("runAsNonRoot", "runAsUser", {"securityContext": {"runAsNonRoot": True}}),
    "no-command": B("no command specified", "no default command", {"image": ODD, "command": None}),
    "absent-seccomp-profile": B(
        "absent.json",
        "seccomp/ on this node",
        {"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "absent.json"}}},
    ),
    "unknown-handler": B('no runtime for "absent"', "runtime's configuration", spec={"runtimeClassName": "absent"}),
    "bad-sysctl": B(
        "FailedCreatePodSandBox.*ip_local_port_range",
        "sysctl",
        spec={"securityContext": {"sysctls": [{"name": "net.ipv4.ip_local_port_range", "value": "many"}]}},
    ),
    # Volumes.
    "absent-host-path": B(
        "/no/such", "Put a directory there", *mounting(hostPath={"path": "/no/such", "type": "Directory"})
    ),
    "absent-secret-volume": B(
        'secret "absent" not found', "Create the Secret", *mounting(secret={"secretName": "absent"})
    ),
    "absent-item": B(
        "non-existent secret key: b",
        "key",
        *mounting(secret={"secretName": "plain", "items": [{"key": "b", "path": "b"}]}),
    ),
    "absent-claim": B("absent", "(?i)claim", *mounting(persistentVolumeClaim={"claimName": "absent"})),
    "unbound-claim": B("not bound", "describe pvc", *mounting(persistentVolumeClaim={"claimName": "unbound"})),
    "absent-csi-driver": B("absent.example.com", "CSIDriver", *mounting(csi={"driver": "absent.example.com"})),
    "directory-on-a-file": B(
        "not a directory",
        "file is mounted on a directory, or the reverse",
        {"volumeMounts": [{"name": "data", "mountPath": "/bin/crlf"}], "image": ODD},
        {"volumes": [{"name": "data"}]},
    ),
    # Starts.
    "absent-program": B('exec: "sevre": executable file not found', "no such program", {"command": ["sevre"]}),
    "words-in-one-item": B('exec: "sleep 9"', "each word as an item", {"command": ["sleep 9"]}),
    "not-executable": B("/etc/hosts.*permission denied", "not an executable file", {"command": ["/etc/hosts"]}),
    "file-as-directory": B("not a directory", "workingDir", {"workingDir": "/bin/crlf", "image": ODD}),
    "script-with-crlf": B("/bin/crlf: no such file", "CRLF", {"command": ["/bin/crlf"], "image": ODD}),
    "other-architecture": B("exec format error", "another architecture", {"command": ["/bin/foreign"], "image": ODD}),
    # Crashes.
    "crash": B("code 7.*cannot open app.conf", "podwright logs", {"script": "echo cannot open app.conf >&2; exit 7"}),
    "crash-for-good": B(
        "code 3.*no database", "logs", {"script": "echo no database; exit 3"}, {"restartPolicy": "Never"}
    ),
    "absent-in-a-shell": B("code 127.*sevre: not found", "not in the image", {"script": "sevre"}),
    "segfault": B("code 139", "SIGSEGV", {"script": "sh -c 'kill -SEGV $$$$'; exit $?"}),
    "ends-at-once": B("code 0", "foreground", {"script": "true"}),
    "out-of-memory": B("OOMKilled.*memory limit is 24Mi", "Raise", {"script": HOG, **limits(memory="24Mi")}),
    "failing-init": B(
        "container first exited with code 4.*no schema",
        "logs",
        spec={"initContainers": [container("echo no schema; exit 4", "first")]},
    ),
    "endless-init": B("first has not finished", "log", spec={"initContainers": [container(FOREVER, "first")]}),
    # Hooks and probes.
    "failing-hook": B(
        "FailedPostStartHook",
        "postStart hook, which ended with.*no cache",
        {"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", "echo no cache; exit 1"]}}}},
    ),
    "endless-hook": B(
        "postStart hook", "return", {"lifecycle": {"postStart": {"exec": {"command": ["sleep", "999"]}}}}
    ),
    "liveness-404": B("Liveness.*404", "httpGet.path", probed("liveness", httpGet={"port": 8080, "path": "/healthz"})),
    "liveness-closed-port": B("Liveness.*refused", "Nothing listens", probed("liveness", tcpSocket={"port": 81})),
    "startup-closed-port": B("Startup.*refused", "Nothing listens", probed("startup", tcpSocket={"port": 81})),
    "readiness-401": B("statuscode: 401", "login", probed("readiness", httpGet={"port": 8080, "path": "/private"})),
    "readiness-on-loopback": B(
        "refused", "0.0.0.0", probed("readiness", "exec httpd -f -p 127.0.0.1:8080", httpGet={"port": 8080})
    ),
    "slow-probe": B(
        "timed out",
        "timeoutSeconds",
        probed("readiness", exec={"command": ["sleep", "9"]}, timeoutSeconds=1, periodSeconds=5),
    ),
    "absent-probe-program": B("curl.*not found", "probe's command", probed("readiness", exec={"command": ["curl"]})),
    "closed-gate": B(
        "example.com/ready", "controller", spec={"readinessGates": [{"conditionType": "example.com/ready"}]}
    ),
    # Admission and limits.
    "too-large": B("OutOfcpu", "Lower the pod's requests", {"resources": {"requests": {"cpu": "4000"}}}),
    "wrong-node": B("NodeAffinity", "Label the node", spec={"nodeSelector": {"rack": "7"}}),
    "unsafe-sysctl": B(
        "kernel.msgmax",
        "allowedUnsafeSysctls",
        spec={"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "9"}]}},
    ),
    "deadline": B("DeadlineExceeded", "activeDeadlineSeconds", spec={"activeDeadlineSeconds": 1}),
    "full-empty-dir": B(
        'Evicted.*EmptyDir volume "data"',
        "its own limit.*sizeLimit",
        {"script": filling("/data"), **DATA},
        {"volumes": [{"name": "data", "emptyDir": {"sizeLimit": "1Mi"}}]},
    ),
    "full-layer": B(
        "Evicted.*1Mi", "its own limit.*ephemeral-storage", {"script": filling(""), **limits(ephemeral_storage="1Mi")}
    ),
}


def create_secret(ns, name, config=None):
    data = {".dockerconfigjson": base64.b64encode(config.encode()).decode()} if config else {"a": ""}
    ns.create("secrets", name, type="kubernetes.io/dockerconfigjson" if config else "Opaque", data=data)


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    directory = tmp_path_factory.mktemp("registries")
    with (
        running_registry(directory) as public,
        running_registry(directory, auth=True) as private,
        cluster.Namespace() as ns,
        contextlib.ExitStack() as stack,
    ):
        for registry in (public, private):
            registry.push_busybox("app:1")
        lab.load_image(ARCHIVED)
        for name, content in ODD_PROGRAMS.items():
            (directory / name).write_bytes(content)
            (directory / name).chmod(0o755)
        lab.load_image(ODD, {f"/bin/{name}": directory / name for name in ODD_PROGRAMS}, cmd=[])
        create_secret(ns, "plain")
        create_secret(ns, "wrong", private.docker_config("mistyped"))
        create_secret(ns, "other", public.docker_config())
        storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        ns.create("persistentvolumeclaims", "unbound", spec=storage)
        cluster.request("POST", cluster.path("runtimeclasses"), {"metadata": {"name": "absent"}, "handler": "absent"})
        stack.callback(cluster.request, "DELETE", cluster.path("runtimeclasses", "absent"))
        for name, each in BREAKAGES.items():
            app = container(**each.app)
            app["image"] = app["image"].replace("OPEN", public.address).replace("PRIVATE", private.address)
            ns.pod(name, containers=[app], automountServiceAccountToken=False, **each.spec)
        yield ns


def explains(pod, cause, remedy):
    try:
        waits = ask(DEFAULT_SOCKET, "explain", pod=pod)["waits"]
    except PodwrightError as error:
        raise AssertionError(str(error)) from None
    assert waits, "it waits for nothing"
    said = " ".join([waits[0]["reason"], waits[0]["message"], *waits[0]["lastLog"]])
    assert re.search(cause, said) and re.search(remedy, waits[0]["remedy"]), (said, waits[0]["remedy"])
    return True


@pytest.mark.parametrize("name", BREAKAGES)
def test_the_cause_and_a_remedy(broken, name):
    lab.wait_for(functools.partial(explains, f"{broken.name}/{name}", BREAKAGES[name].cause, BREAKAGES[name].remedy))


def test_the_text_the_log_and_the_events_tell_it_too(broken):
    def shows(name, pattern):
        lab.wait_for(lambda: re.search(pattern, lab.run("podwright", "explain", name, "-n", broken.name)), pattern)

    shows("crash", "Last log +cannot open app.conf")
    shows("absent-program", r'Cause .*\(StartError\): exec: "sevre": executable file not found in \$PATH\n')
    for words in ("code 137 (OOMKilled): its memory limit is 24Mi", "restarted: Liveness probe failed: HTTP probe"):
        lab.wait_for(lambda words=words: words in lab.agent_log(), words)
    told = lab.wait_for(lambda: [each for each in broken.events("out-of-memory") if "OOMKilled" in each["message"]])
    assert {each["type"] for each in told} == {"Warning"}
    assert "no cache" not in json.dumps(broken.events("failing-hook")) + lab.agent_log()
