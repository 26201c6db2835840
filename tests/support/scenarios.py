"""Pods that podwright and the Go kubelet should treat alike, each with the state in which it comes to rest.

That state is a phase, `Ready`, a container's waiting reason, or `event:` and an Event's reason.
"""

from support.cluster import FOREVER, container

WEB = f"httpd -p 80 -h /etc; {FOREVER}"
PATIENT = {"periodSeconds": 5, "timeoutSeconds": 60, "failureThreshold": 60}
OBJECTS = (
    ("configmaps", "settings", {"data": {"color": "red", "size": "9"}}),
    ("secrets", "login", {"stringData": {"password": "hush"}}),
)


def one(script=FOREVER, pod=None, **fields):
    return {"containers": [container(script, **fields)], **(pod or {})}


def once(script="true", pod=None, **fields):
    return one(script, {"restartPolicy": "Never", **(pod or {})}, **fields)


def secured(**context):
    return once(securityContext=context), "Succeeded"


def with_volume(source, **mount):
    volumes = {"volumes": [{"name": "data", **source}]}
    return one(pod=volumes, volumeMounts=[{"name": "data", "mountPath": "/data", **mount}]), "Ready"


def sized(**resources):
    return one(resources=resources), "Ready"


def value_from(**source):
    return [{"name": "VALUE", "valueFrom": source}]


def fields(*paths):
    return [{"name": f"F{index}", "valueFrom": {"fieldRef": {"fieldPath": path}}} for index, path in enumerate(paths)]


SIDECAR = container(name="side", restartPolicy="Always")
NAME_FILE = {"items": [{"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}
CONFIG_ERROR = "CreateContainerConfigError"

SCENARIOS = {
    "plain": (one(), "Ready"),
    "two-containers": ({"containers": [container(), container(name="other")]}, "Ready"),
    "succeeds": (once(), "Succeeded"),
    "fails": (once("exit 3"), "Failed"),
    "on-failure-succeeds": (one("true", {"restartPolicy": "OnFailure"}), "Succeeded"),
    "one-of-two-fails": (
        {"restartPolicy": "Never", "containers": [container("true"), container("false", "b")]},
        "Failed",
    ),
    "crash-loop": (one("exit 1"), "CrashLoopBackOff"),
    "cannot-start": (once(command=["no-such-program"]), "Failed"),
    "init": (one(pod={"initContainers": [container("true", "init")]}), "Ready"),
    "init-fails": (once(pod={"initContainers": [container("exit 2", "init")]}), "Failed"),
    "init-waits": (one(pod={"initContainers": [container(name="init")]}), "event:Started"),
    "sidecar": (one(pod={"initContainers": [SIDECAR]}), "Ready"),
    "sidecar-of-a-job": (once(pod={"initContainers": [SIDECAR]}), "Succeeded"),
    "message": (once("echo bye > /dev/termination-log"), "Succeeded"),
    "message-elsewhere": (once("echo bye > /tmp/last", terminationMessagePath="/tmp/last"), "Succeeded"),
    "message-from-log": (once("echo oops; exit 1", terminationMessagePolicy="FallbackToLogsOnError"), "Failed"),
    "arguments": (
        once(args=["$(A)", "$$(A)", "$(B)"], env=[{"name": "A", "value": "1"}], workingDir="/tmp"),
        "Succeeded",
    ),
    "terminal": (one(stdin=True, stdinOnce=True, tty=True), "Ready"),
    "env-fields": (once(env=fields("metadata.uid", "spec.nodeName", "status.podIPs", "status.hostIP")), "Succeeded"),
    "env-resources": (
        once(env=value_from(resourceFieldRef={"resource": "requests.cpu"}), resources={"requests": {"cpu": "10m"}}),
        "Succeeded",
    ),
    "env-from": (once(envFrom=[{"prefix": "C_", "configMapRef": {"name": "settings"}}]), "Succeeded"),
    "env-secret": (once(env=value_from(secretKeyRef={"name": "login", "key": "password"})), "Succeeded"),
    "env-no-secret": (one(env=value_from(secretKeyRef={"name": "absent", "key": "k"})), CONFIG_ERROR),
    "env-no-key": (one(env=value_from(configMapKeyRef={"name": "settings", "key": "k"})), CONFIG_ERROR),
    "no-service-links": (once(pod={"enableServiceLinks": False, "automountServiceAccountToken": False}), "Succeeded"),
    "image-never": (one(image="lab.local/absent:1", imagePullPolicy="Never"), "ErrImageNeverPull"),
    "image-bad-name": (one(image="lab.local/UPPER:1"), "InvalidImageName"),
    "ports": (one(ports=[{"name": "web", "containerPort": 80}, {"containerPort": 53, "protocol": "UDP"}]), "Ready"),
    "host-port": (one(WEB, ports=[{"containerPort": 80, "hostPort": 18200, "hostIP": "127.0.0.1"}]), "Ready"),
    "host-network": (one(pod={"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}), "Ready"),
    "host-pid-and-ipc": (once(pod={"hostPID": True, "hostIPC": True}), "Succeeded"),
    "shared-processes": (once(pod={"shareProcessNamespace": True}), "Succeeded"),
    "hostname": (once(pod={"hostname": "h", "subdomain": "s", "setHostnameAsFQDN": True}), "Succeeded"),
    "hosts-file": (
        once("cat /etc/hosts > /dev/termination-log", {"hostAliases": [{"ip": "192.0.2.7", "hostnames": ["a", "b"]}]}),
        "Succeeded",
    ),
    "dns-none": (once(pod={"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.53"]}}), "Succeeded"),
    "dns-merged": (
        once(pod={"dnsConfig": {"searches": ["a.test"], "options": [{"name": "ndots", "value": "1"}]}}),
        "Succeeded",
    ),
    "user": secured(runAsUser=1000, runAsGroup=2000),
    "capabilities": secured(capabilities={"add": ["NET_ADMIN"], "drop": ["ALL"]}, allowPrivilegeEscalation=False),
    "privileged": secured(privileged=True),
    "read-only-root": secured(readOnlyRootFilesystem=True, seccompProfile={"type": "RuntimeDefault"}),
    "selinux-and-apparmor": secured(seLinuxOptions={"level": "s0:c1,c2"}, appArmorProfile={"type": "Unconfined"}),
    "pod-security": (
        once(pod={"securityContext": {"runAsUser": 7, "runAsGroup": 8, "fsGroup": 9, "supplementalGroups": [10]}}),
        "Succeeded",
    ),
    "non-root": (one(securityContext={"runAsNonRoot": True}), CONFIG_ERROR),
    "sysctl": (
        once(pod={"securityContext": {"sysctls": [{"name": "kernel.shm_rmid_forced", "value": "1"}]}}),
        "Succeeded",
    ),
    "sysctl-unsafe": (one(pod={"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}}), "Failed"),
    "selector": (one(pod={"nodeSelector": {"disk": "none"}}), "Failed"),
    "wrong-system": (one(pod={"os": {"name": "windows"}}), "Failed"),
    "burstable": sized(requests={"cpu": "20m"}, limits={"memory": "64Mi"}),
    "guaranteed": sized(limits={"cpu": "300m", "memory": "64Mi"}),
    "empty-dir": with_volume({"emptyDir": {}}),
    "empty-dir-in-memory": with_volume({"emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}, readOnly=True),
    "host-path": with_volume(
        {"hostPath": {"path": "/var/log", "type": "Directory"}}, mountPropagation="HostToContainer"
    ),
    "config-map": with_volume({"configMap": {"name": "settings"}}),
    "secret": with_volume({"secret": {"secretName": "login"}}),
    "downward-api": with_volume({"downwardAPI": NAME_FILE}),
    "projected": with_volume({"projected": {"sources": [{"secret": {"name": "login"}}, {"downwardAPI": NAME_FILE}]}}),
    "sub-path": with_volume({"configMap": {"name": "settings"}}, subPath="color"),
    "no-config-map": (with_volume({"configMap": {"name": "absent"}})[0], "event:FailedMount"),
    "no-host-path": (with_volume({"hostPath": {"path": "/no/such", "type": "File"}})[0], "event:FailedMount"),
    "liveness": (
        one(WEB, livenessProbe={"httpGet": {"path": "/passwd", "port": 80}, "initialDelaySeconds": 30, **PATIENT}),
        "Ready",
    ),
    "readiness": (one(readinessProbe={"exec": {"command": ["true"]}, **PATIENT}), "Ready"),
    "startup": (one(startupProbe={"exec": {"command": ["true"]}, **PATIENT}), "Ready"),
    "never-ready": (one(readinessProbe={"tcpSocket": {"port": 81}, **PATIENT}), "event:Unhealthy"),
    "gate": (one(pod={"readinessGates": [{"conditionType": "example.com/gate"}]}), "Running"),
    "hooks": (
        one(
            lifecycle={
                "postStart": {"sleep": {"seconds": 1}},
                "preStop": {"exec": {"command": ["sh", "-c", "true && true"]}},
            }
        ),
        "Ready",
    ),
}
