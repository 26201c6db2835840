"""PodVolumes over a scratch directory, with its objects in a dict."""

import base64
import contextlib
import os
import re
import stat
from pathlib import Path

from podwright.aio import clock
from podwright.model.errors import UnavailableError
from podwright.model.layout import Layout
from podwright.model.node import NodeFacts
from podwright.model.protocols import Token
from podwright.volumes.pod_volumes import PodVolumes
from podwright.wire import cri_pb2 as pb
from support import lab
from support.fakes import RecordedEvents, make_pod


class StoredObjects:
    def __init__(self):
        self.stored = {}
        self.away = False
        self.tokens = 1

    def put(self, kind, name, namespace="", **fields):
        metadata = {"name": name, "uid": f"uid-{name}", **fields.pop("metadata", {})}
        self.stored[kind, namespace, name] = {"metadata": metadata, **fields}
        return self.stored[kind, namespace, name]

    def config_map(self, name, data, **more):
        self.put("ConfigMap", name, "default", data=data, **more)

    def secret(self, name, data, namespace="default"):
        self.put("Secret", name, namespace, data={k: base64.b64encode(v).decode() for k, v in data.items()})

    def claim(self, name, **spec):
        """A claim bound to the PersistentVolume pv-NAME. Returns the source that a pod names it by."""
        bound = {"spec": {"volumeName": f"pv-{name}"}, "status": {"phase": "Bound"}}
        self.put("PersistentVolumeClaim", name, "default", **bound)
        defaults = {"accessModes": ["ReadWriteOnce"], "claimRef": {"uid": f"uid-{name}"}}
        self.put("PersistentVolume", f"pv-{name}", spec=defaults | spec)
        return {"persistentVolumeClaim": {"claimName": name}}

    async def get(self, kind, namespace, name):
        self._answer()
        return self.stored.get((kind, namespace, name))

    async def token(self, pod, audience, expiration_s):
        self._answer()
        return Token(f"token-{self.tokens}-for-{audience}", clock.now() + 0.8 * (expiration_s or 3600))

    def _answer(self):
        if self.away:
            raise UnavailableError("the API server is away")


class VolumeRig:
    def __init__(self, root, **options):
        """`options` are those of PodVolumes."""
        self.options = {"flex_drivers": Path(root, "flex"), **options}
        self.layout = Layout(root=Path(root))
        self.objects = StoredObjects()
        self.events = RecordedEvents()
        self.restart()

    def restart(self):
        """A new agent, over what the last one left on disk."""
        self.facts = NodeFacts("lab", allocatable={"memory": 1024**3, "cpu": 2000})
        self.facts.listeners.append(self._confirm_volumes)
        self.volumes = PodVolumes(self.layout, self.objects, self.facts, self.events, **self.options)

    def _confirm_volumes(self):
        """What the API server and the controller manager do, and the Node's watch brings back."""
        self.facts.volumes_reported = self.facts.volumes_attached = self.facts.volumes_in_use

    def kept(self):
        """The paths that Events have reported as kept, relative to the root directory."""
        messages = (message for _, reason, message in self.events.seen if reason == "VolumeDataKept")
        return {os.path.relpath(path, self.layout.root) for each in messages for path in re.findall('"(.*?)"', each)}

    async def attach(self, pod, env=None):
        config = pb.ContainerConfig()
        await self.volumes.attach(pod, pod.containers[0], env or {}, config)
        return config

    async def start(self, pod, env=None):
        """Set the pod up, and return the host path of its container's first mount."""
        await self.volumes.set_up(pod)
        return Path((await self.attach(pod, env)).mounts[0].host_path)


def pod_with(source, name="web", *, mount=None, container=None, block=False, **spec):
    """A pod whose one container has the one volume "v", at /v."""
    use = {"volumeMounts": [{"name": "v", "mountPath": "/v", **(mount or {})}]}
    if block:
        use = {"volumeDevices": [{"name": "v", "devicePath": "/dev/v"}]}
    containers = [{"name": "app", "image": lab.BUSYBOX, **use, **(container or {})}]
    return make_pod(name, containers=containers, volumes=[{"name": "v", **source}], **spec)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@contextlib.contextmanager
def loop_device(directory, size_bytes=16 * 1024**2):
    """A blank block device on the lab's node."""
    image = Path(directory, "device.img")
    lab.on_node("truncate", "-s", size_bytes, image)
    device = lab.on_node("losetup", "--find", "--show", image).strip()
    try:
        yield device
    finally:
        lab.on_node("losetup", "--detach", device)
