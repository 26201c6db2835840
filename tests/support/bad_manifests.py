"""Pods that are not valid: the manifest, the field at fault, and words of the message or the remedy.

The fault is always on the last line. The cluster tests check that a real API server refuses each of them.
"""

HEAD = "apiVersion: v1\nkind: Pod\n"
POD = HEAD + "metadata:\n  name: web\nspec:\n  containers:\n  - name: app\n    image: busybox:1\n"


def in_container(line, field, words, spec=""):
    text = POD.replace("spec:\n", f"spec:\n  {spec}\n") if spec else POD
    return f"{text}    {line}\n", f"spec.containers[0].{field}", words


def in_spec(line, field, words):
    return f"{POD}  {line}\n", f"spec.{field}", words


def in_metadata(pairs, field, words):
    return f"{HEAD}spec: {{containers: [{{name: a, image: a}}]}}\nmetadata: {{{pairs}}}\n", f"metadata.{field}", words


def in_volume(source, field, words):
    return in_spec(f"volumes: [{{name: v, {source}}}]", f"volumes[0].{field}", words)


def mounting(pairs, field, words):
    line = f"volumeMounts: [{{name: data, mountPath: /a, {pairs}}}]"
    return in_container(line, f"volumeMounts[0].{field}", words, "volumes: [{name: data}]")


def with_resources(pairs, field, words):
    return in_container(f"resources: {{{pairs}}}", f"resources{field}", words)


def from_env(source, field, words):
    return in_container(f"env: [{{name: A, valueFrom: {{{source}}}}}]", f"env[0].valueFrom{field}", words)


BAD_PODS = {
    "no name": in_metadata("labels: {}", "name", "is required"),
    "a name in upper case": in_metadata("name: Web", "name", "lower-case"),
    "a name that is a path": in_metadata("name: ../etc", "name", "not a valid name"),
    "a label that is a number": in_metadata("name: web, labels: {version: 1.10}", "labels.version", "quotes"),
    "a label with a space": in_metadata("name: web, labels: {a: b c}", "labels.a", "label value"),
    "an annotation key with two slashes": in_metadata(
        "name: web, annotations: {a/b/c: d}", "annotations[a/b/c]", "key"
    ),
    "no containers": (f"{HEAD}metadata: {{name: web}}\nspec: {{containers: []}}\n", "spec.containers", "at least one"),
    "no image": in_spec("- name: other", "containers[1].image", "is required"),
    "two containers of one name": in_spec("- {name: app, image: a}", "containers[1].name", "already used on line 7"),
    "a restart policy in lower case": in_spec("restartPolicy: never", "restartPolicy", "Always, OnFailure or Never"),
    "a quoted boolean": in_spec("hostNetwork: 'true'", "hostNetwork", "without quotes"),
    "a duration for seconds": in_spec("activeDeadlineSeconds: 30s", "activeDeadlineSeconds", "whole number"),
    "a deadline of zero": in_spec("activeDeadlineSeconds: 0", "activeDeadlineSeconds", "from 1"),
    "a hostname with a dot": in_spec("hostname: a.b", "hostname", "not a valid name"),
    "no name server": in_spec("dnsPolicy: None", "dnsPolicy", "dnsConfig.nameservers"),
    "a name server by name": in_spec("dnsConfig: {nameservers: [dns]}", "dnsConfig.nameservers[0]", "IP address"),
    "a line break in a search domain": in_spec('dnsConfig: {searches: ["a\\nb"]}', "dnsConfig.searches[0]", "a\\nb"),
    "a line break in a host alias": in_spec(
        'hostAliases: [{ip: "::1", hostnames: ["a\\n"]}]', "hostAliases[0].hostnames[0]", "not a valid name"
    ),
    "two process namespaces": in_spec(
        "hostPID: true\n  shareProcessNamespace: true", "shareProcessNamespace", "hostPID"
    ),
    "a negative user": in_spec("securityContext: {runAsUser: -1}", "securityContext.runAsUser", "from 0"),
    "a sysctl that is a path": in_spec(
        "securityContext: {sysctls: [{name: ../a, value: '1'}]}", "securityContext.sysctls[0].name", "sysctl"
    ),
    "a toleration with no key": in_spec("tolerations: [{effect: NoSchedule}]", "tolerations[0].key", "Exists"),
    "a probe in an init container": in_spec(
        "initContainers: [{name: i, image: a, livenessProbe: {exec: {command: [a]}}}]",
        "initContainers[0].livenessProbe",
        "sidecar",
    ),
    "an ephemeral container": in_spec("ephemeralContainers: [{name: e, image: a}]", "ephemeralContainers", "remove"),
    "storage for a whole pod": in_spec(
        "resources: {requests: {ephemeral-storage: 1Gi}}", "resources.requests[ephemeral-storage]", "on a container"
    ),
    "two volumes of one name": in_spec("volumes: [{name: v}, {name: v}]", "volumes[1].name", "already used"),
    "two sources in a volume": in_volume("hostPath: {path: /a}, emptyDir: {}", "emptyDir", "together with hostPath"),
    "a host path with ..": in_volume("hostPath: {path: /a/../b}", "hostPath.path", "without .."),
    "a mode in decimal": in_volume("secret: {secretName: s, defaultMode: 644}", "secret.defaultMode", "octal"),
    "a ConfigMap with no name": in_volume("configMap: {}", "configMap.name", "is required"),
    "an item outside its volume": in_volume(
        "configMap: {name: c, items: [{key: k, path: ../k}]}", "configMap.items[0].path", "inside the volume"
    ),
    "two projections onto one file": in_volume(
        "projected: {sources: [&s {secret: {name: s, items: [{key: k, path: p}]}}, *s]}",
        "projected.sources[1].secret.items[0].path",
        "already used",
    ),
    "a command that is not a list": in_container("command: sleep 1", "command", "must be a list"),
    "an argument that is a number": in_container("args: [sleep, 1]", "args[1]", "quotes"),
    "an unquoted no": in_container("env: [{name: A, value: no}]", "env[0].value", "is a boolean"),
    "variables as a mapping": in_container("env: {A: b}", "env", "must be a list"),
    "a variable name with =": in_container("env: [{name: A=b}]", "env[0].name", "other than ="),
    "a value from nowhere": from_env("", "", "add fieldRef"),
    "a field that is not exposed": from_env("fieldRef: {fieldPath: spec.os}", ".fieldRef.fieldPath", "spec.nodeName"),
    "a divisor of another resource": from_env(
        "resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}", ".resourceFieldRef.divisor", "1m or 1"
    ),
    "a port out of range": in_container("ports: [{containerPort: 65536}]", "ports[0].containerPort", "1 to 65535"),
    "a port beyond 32 bits": in_container("ports: [{containerPort: 4294967376}]", "ports[0].containerPort", "32 bits"),
    "one host port twice": in_container(
        "ports: [{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}]", "ports[1].hostPort", "80/TCP"
    ),
    "a mapped port on the host's network": in_container(
        "ports: [{containerPort: 1, hostPort: 2}]", "ports[0].hostPort", "must equal", "hostNetwork: true"
    ),
    "a probe that does nothing": in_container("livenessProbe: {periodSeconds: 1}", "livenessProbe", "add exec"),
    "a quoted probe port": in_container(
        "startupProbe: {tcpSocket: {port: '80'}}", "startupProbe.tcpSocket.port", "quotes"
    ),
    "a liveness probe that must pass twice": in_container(
        "livenessProbe: {grpc: {port: 1}, successThreshold: 2}", "livenessProbe.successThreshold", "must be 1"
    ),
    "a sleep beyond the grace period": in_container(
        "lifecycle: {preStop: {sleep: {seconds: 31}}}", "lifecycle.preStop.sleep.seconds", "grace period of 30"
    ),
    "a misspelt volume": in_container(
        "volumeMounts: [{name: dta, mountPath: /a}]", "volumeMounts[0].name", 'mean "data"', "volumes: [{name: data}]"
    ),
    "a subPath that climbs": mounting("subPath: a/../../b", "subPath", "inside the volume"),
    "an absolute subPath": mounting("subPath: /a", "subPath", "relative"),
    "unprivileged propagation": mounting("mountPropagation: Bidirectional", "mountPropagation", "privileged"),
    "a writable recursive read-only": mounting("recursiveReadOnly: Enabled", "recursiveReadOnly", "readOnly: true"),
    "megabytes as MB": with_resources("limits: {memory: 512MB}", ".limits.memory", "512Mi"),
    "a decimal comma": with_resources("limits: {cpu: '0,5'}", ".limits.cpu", "not a quantity"),
    "a negative limit": with_resources("limits: {cpu: -1}", ".limits.cpu", "negative"),
    "a misspelt resource": with_resources("limits: {memroy: 1}", ".limits.memroy", 'mean "memory"'),
    "a request over its limit": with_resources("limits: {cpu: 500m}, requests: {cpu: 1}", ".requests.cpu", "500m"),
    "half a device": with_resources("limits: {a.example/gpu: 0.5}", ".limits[a.example/gpu]", "whole"),
    "a device with no limit": with_resources("requests: {a.example/gpu: 1}", ".requests[a.example/gpu]", "limit"),
    "huge pages alone": with_resources("limits: {hugepages-2Mi: 2Mi}", "", "cpu or memory"),
    "privileged without escalation": in_container(
        "securityContext: {privileged: true, allowPrivilegeEscalation: false}",
        "securityContext.allowPrivilegeEscalation",
        "privileged",
    ),
    "a variable from a file of no emptyDir": in_container(
        "env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: a, key: A}}}]",
        "env[0].valueFrom.fileKeyRef.volumeName",
        "no emptyDir",
        "volumes: [{name: v, hostPath: {path: /a}}]",
    ),
    "a variable from a file outside its volume": in_container(
        "env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: ../a, key: A}}}]",
        "env[0].valueFrom.fileKeyRef.path",
        "without ..",
        "volumes: [{name: v, emptyDir: {}}]",
    ),
    "the host's processes in a user namespace": in_spec("hostUsers: false\n  hostPID: true", "hostPID", "hostUsers"),
    "a local profile with no name": in_container(
        "securityContext: {seccompProfile: {type: Localhost}}",
        "securityContext.seccompProfile.localhostProfile",
        "name",
    ),
}


def probing(kind, pairs, field, words):
    return in_container(f"livenessProbe: {{{kind}: {{port: 80, {pairs}}}}}", f"livenessProbe.{kind}.{field}", words)


BAD_LATER_PODS = {  # Their fields came in 1.37, so no API server of the lab can confirm these.
    "an unknown protocol": probing("httpGet", "protocol: h2c", "protocol", "HTTP2"),
    "HTTP2 with TLS": probing("httpGet", "protocol: HTTP2, scheme: HTTPS", "protocol", "only for the scheme HTTP"),
    "HTTP2 to another host": probing("httpGet", "protocol: HTTP2, host: a", "host", "HTTP2"),
    "an unknown mode of gRPC": probing("grpc", "mode: mTLS", "mode", "Plaintext"),
    "an unknown option of a mount": mounting("bindMountOptions: [suid]", "bindMountOptions[0]", "nosuid"),
    "an option twice": mounting("bindMountOptions: [nodev, nodev]", "bindMountOptions[1]", "once"),
    "an option for an image": in_container(
        "volumeMounts: [{name: v, mountPath: /a, bindMountOptions: [nodev]}]",
        "volumeMounts[0].bindMountOptions",
        "image volume",
        "volumes: [{name: v, image: {reference: a}}]",
    ),
    "a set-group-ID directory": in_volume("emptyDir: {mode: 02777}", "emptyDir.mode", "01777"),
    "a negative owner": in_volume("secret: {secretName: s, defaultUser: -1}", "secret.defaultUser", "from 0"),
}
