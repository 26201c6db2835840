"""Pods of many shapes, drawn from a seed."""

from simulation.host import DEVICE

from podwright.testing.memory_runtime import BUSYBOX

SLOW_IMAGE, LATE_IMAGE = "lab.local/slow:1", "lab.local/late:1"  # The second is not in the registry at first.
NUMA_NODE_BYTES = 4 * 1024**3
_PINNED_MEMORY = {"1": "2500Mi", "2": "64Mi", "3": "5Gi"}  # By the number of CPUs, in stories where memory is short.
SERVERS = ("serve", "serve", "sleep infinity", "trap 'sleep 2; exit 1' TERM; sleep infinity")
JOBS = ("true", "sleep 2", "sleep 7", "exit 1", "sleep 3; exit 2", "no-such-program")
INIT_JOBS = ("true", "true", "sleep 1", "sleep 1", "sleep 4", "exit 1")
_VOLUMES = (
    {"name": "scratch", "emptyDir": {}},
    {"name": "memory", "emptyDir": {"medium": "Memory"}},
    {"name": "config", "configMap": {"name": "settings"}},
    {"name": "secret", "secret": {"secretName": "late"}},  # It does not exist at first.
)


def script_of(container):
    return container["command"][-1]


def always_fails(container):
    return container["command"] == ["no-such-program"] or script_of(container).endswith(("exit 1", "exit 2"))


def is_doomed(container):
    """A probe or hook will end it."""
    post_start = container.get("lifecycle", {}).get("postStart")
    probe = container.get("livenessProbe", {})
    return probe.get("exec") == _run("false") or post_start == _exec_hook("postStart", "false")


def is_steady(container):
    return script_of(container) in SERVERS and not is_doomed(container)


def _run(*command):
    return {"command": list(command)}


def _exec_hook(kind, script):
    """The last word tells the invariants which kind of exec this is."""
    return {"exec": _run("sh", "-c", script, kind)}


class Shapes:
    """In each story a few features are common, so that pods meet over them, and the rest are rare."""

    def __init__(self, rng):
        self._rng = rng
        self._odds = {}

    def _has(self, feature):
        if feature not in self._odds:
            self._odds[feature] = self._rng.choice((0.03, 0.1, 0.1, 0.6))
        return self._rng.random() < self._odds[feature]

    def spec(self, *, static):
        rng = self._rng
        policy = rng.choice(("Always", "Always", "OnFailure", "Never", "Never"))
        volumes = [each for each in _VOLUMES[: 2 if static else 4] if self._has(each["name"])]
        scripts = SERVERS * 3 + JOBS if policy == "Always" else SERVERS + JOBS
        apps = [self._server(name, scripts) for name in "ab"[: 1 + self._has("second app")]]
        inits = []
        for index in range(2):
            if self._has("init container"):
                inits.append(self._container(f"init{index}", INIT_JOBS))
            elif self._has("sidecar"):
                inits.append(self._server(f"side{index}", SERVERS) | {"restartPolicy": "Always"})
        pinned, sized = self._has("exclusive CPUs"), rng.random() < 0.6
        for container in inits + apps:
            container["volumeMounts"] = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
            if pinned:
                amounts = {"cpu": rng.choice("123"), "memory": "64Mi"}
                if self._odds["exclusive CPUs"] > 0.5:
                    amounts["memory"] = _PINNED_MEMORY[amounts["cpu"]]
                container["resources"] = {"requests": dict(amounts), "limits": amounts}
            elif sized:
                container["resources"] = self.burstable()
                if policy != "Never" and self._has("restart on resize"):
                    container["resizePolicy"] = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
            if self._has("device"):
                for part in ("requests", "limits"):
                    container.setdefault("resources", {}).setdefault(part, {})[DEVICE] = "1"
        if self._has("host port") or rng.random() < 0.1:
            apps[0]["ports"] = [{"containerPort": 80, "hostPort": rng.choice((80, 80, 81)), "protocol": "TCP"}]
        spec = {
            "nodeName": "node",
            "restartPolicy": policy,
            "terminationGracePeriodSeconds": rng.choice((0, 1, 5, 5, 15)),
            "dnsPolicy": "Default",
            "hostNetwork": rng.random() < 0.1,
            "initContainers": inits,
            "containers": apps,
            "volumes": volumes,
        }
        if not static and rng.random() < 0.05:
            spec["activeDeadlineSeconds"] = rng.choice((3, 20))
        return spec

    def burstable(self):
        requests = {"cpu": self._rng.choice(("100m", "500m", "1500m", "3")), "memory": "64Mi"}
        return {"requests": requests, "limits": {"memory": self._rng.choice(("128Mi", "256Mi"))}}

    def _container(self, name, scripts):
        script = self._rng.choice(scripts)
        return {
            "name": name,
            "image": self._rng.choices((BUSYBOX, SLOW_IMAGE, LATE_IMAGE), (24, 4, 1))[0],
            "command": [script] if script == "no-such-program" else ["sh", "-c", script],
            "terminationMessagePath": "/dev/termination-log",
        }

    def _server(self, name, scripts):
        rng, container = self._rng, self._container(name, scripts)
        for kind, failing in (("startupProbe", 0), ("readinessProbe", 0.2), ("livenessProbe", 0.3)):
            if self._has(kind):
                command = _run("false" if rng.random() < failing else "true")
                container[kind] = {"exec": command, "periodSeconds": 8, "failureThreshold": 2}
        container["lifecycle"] = {}
        for kind in filter(self._has, ("postStart", "preStop")):
            hooks = [_exec_hook(kind, script) for script in ("true", "sleep 2", "false")]
            container["lifecycle"][kind] = rng.choice([*hooks, {"sleep": {"seconds": 3}}])
        return container
