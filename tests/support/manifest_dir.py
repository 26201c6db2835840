"""The lab node's static pods, as a user with a shell on it sees them."""

import contextlib
import json
from pathlib import Path

from podwright.policy.history import container_statuses
from support import lab, runtime
from support.cluster import holds
from support.kubelet_api import local_pods


def manifest(name, spec, **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


class ManifestDir:
    """Whatever it has put there goes at the end of its `with` block."""

    def __init__(self):
        self.path = Path(lab.env("LAB_MANIFESTS"))
        self._names = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for file in self.path.iterdir():
            if file.name.lstrip(".").partition(".")[0] in self._names:
                file.unlink()
        lab.wait_for(lambda: not local_pods().keys() & self._names, "the pods to go")

    def claim(self, file):
        self._names.add(file.lstrip(".").partition(".")[0])

    def write(self, file, text):
        self.claim(file)
        (self.path / file).write_text(text)

    def put(self, name, spec, *more_objects, **metadata):
        self.write(f"{name}.yaml", "\n---\n".join(map(json.dumps, (manifest(name, spec, **metadata), *more_objects))))

    def remove(self, name):
        (self.path / f"{name}.yaml").unlink()

    def until(self, name, condition, what=""):
        """The pod, once `condition(pod)` holds."""

        def look():
            pod = local_pods().get(name)
            assert pod and pod.get("status", {}).get("phase") and condition(pod), pod and pod.get("status")
            return pod

        return lab.wait_for(look, what or f"pod {name}")

    def ready(self, name):
        return self.until(name, lambda pod: holds(pod, "Ready"), f"pod {name} to be ready")

    def finished(self, name):
        return self.until(name, lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"), f"pod {name} to end")

    def gone(self, name):
        lab.wait_for(lambda: name not in local_pods(), f"pod {name} to go")

    def output(self, name, container="app"):
        """What a container printed, once its pod has succeeded."""
        pod = self.finished(name)
        text = lab.run("podwright", "logs", name, "-c", container)
        assert pod["status"]["phase"] == "Succeeded", (text, pod["status"])
        return text


def entry(pod, name="app"):
    return next(each for each in container_statuses(pod["status"]) if each["name"] == name)


def waiting(pod, name="app"):
    return entry(pod, name)["state"].get("waiting", {})


def container_id(pod, name="app"):
    return entry(pod, name)["containerID"].partition("://")[2]


def in_runtime(name):
    """The IDs of a static pod's sandboxes and containers."""
    return runtime.containers("io.kubernetes.pod.name", f"{name}-{lab.env('LAB_NODE')}")


def leases():
    return {path.name for path in Path("/var/lib/cni/networks").glob("*/10.*")}


@contextlib.contextmanager
def slow_network(directory):
    """Hold up the next sandbox, after it has its address. Yields a file that shows that, and one that ends it."""
    plugin, entered, release = Path(lab.env("LAB_CNI_BIN_DIR"), "portmap"), directory / "entered", directory / "release"
    real = Path("/usr/lib/cni/portmap")
    plugin.unlink()
    hold = f"touch {entered}; until [ -e {release} ]; do sleep 0.2 >&- 2>&-; done"
    plugin.write_text(f'#!/bin/sh\nif [ "$CNI_COMMAND" = ADD ] && [ ! -e {entered} ]; then {hold}; fi\nexec {real}\n')
    plugin.chmod(0o755)
    try:
        yield entered, release
    finally:
        release.touch()
        plugin.unlink()
        plugin.symlink_to(real)
