"""Mirror pods: a static pod's copy in the API. Nothing that happens to a mirror touches the real pod."""

from collections.abc import Callable
from typing import cast

from podwright.kube.api import Api, path_of
from podwright.kube.watch import slim
from podwright.model.api_types.meta import ObjectMeta
from podwright.model.api_types.nodes import RawNode
from podwright.model.api_types.pod_status import PodStatus
from podwright.model.api_types.pods import RawPod
from podwright.model.pod import HASH_ANNOTATION, MIRROR_ANNOTATION, Pod
from podwright.model.protocols import PodDirectory
from podwright.model.state import Stage
from podwright.status.stored import StoredPod
from podwright.status.workers import Workers


def mirror_of(pod: Pod, node: RawNode) -> RawPod:
    name, uid = node["metadata"]["name"], node["metadata"]["uid"]
    metadata: ObjectMeta = {
        "name": pod.name,
        "namespace": pod.namespace,
        "labels": pod.labels,
        "annotations": pod.annotations | {MIRROR_ANNOTATION: _hash_of(pod)},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "controller": True, "name": name, "uid": uid}],
    }
    spec = pod.spec | {"nodeName": name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _hash_of(pod: Pod) -> str:
    return pod.annotations.get(HASH_ANNOTATION, pod.uid)


def _name_of(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.name}"


class Mirrors:
    """Keyed by namespace and name, which an edited static pod shares with its predecessor."""

    def __init__(self, api: Api, node: Callable[[], RawNode | None]) -> None:
        self._api = api
        self._node = node
        self._wanted: dict[str, dict[str, tuple[Pod, PodStatus]]] = {}  # By UID, the newest last.
        self._stored: dict[str, StoredPod] = {}
        self._obsolete: dict[str, str] = {}  # The UID of a mirror whose static pod has been released.
        self._creating: set[str] = set()  # Names with a POST in flight, until the watch mentions them.
        self._listed = False
        self._pods: PodDirectory | None = None
        self.workers = Workers("a mirror pod", self._step)

    def status(self, pod: Pod, status: PodStatus) -> None:
        self._wanted.setdefault(_name_of(pod), {})[pod.uid] = pod, status
        self.workers.wake(_name_of(pod))

    def released(self, pod: Pod) -> None:
        name = _name_of(pod)
        wanted = self._wanted.get(name, {})
        wanted.pop(pod.uid, None)
        if not wanted:
            self._wanted.pop(name, None)
        if stored := self._stored.get(name):
            if stored.pod.annotations[MIRROR_ANNOTATION] == _hash_of(pod):
                self._obsolete[name] = stored.pod.uid
            self.workers.wake(name)

    def mirror_status(self, pod: Pod) -> PodStatus | None:
        stored = self._stored.get(_name_of(pod))
        return stored.pod.api_status if stored and self._is_mirror_of(stored, pod) else None

    def listed(self, mirrors: list[Pod]) -> None:
        before, self._stored = self._stored, {}
        self._creating.clear()
        for mirror in mirrors:
            name = _name_of(mirror)
            if name in before and before[name].pod.uid == mirror.uid:
                self._stored[name] = before[name]
                before[name].relisted(mirror)
            else:
                self._stored[name] = StoredPod(self._api, mirror)
        self._obsolete = {name: uid for name, uid in self._obsolete.items() if name in self._stored}
        self._listed = True
        self.wake_all()

    def changed(self, mirror: Pod, *, deleted: bool) -> None:
        name = _name_of(mirror)
        self._creating.discard(name)
        stored = self._stored.get(name)
        if stored and stored.pod.uid == mirror.uid:
            stored.observe(mirror)
            if deleted:
                del self._stored[name]
                self._obsolete.pop(name, None)
        elif not deleted:
            self._stored[name] = StoredPod(self._api, mirror)
        self.workers.wake(name)

    def remove_orphans(self, pods: PodDirectory) -> None:
        """From now on `pods` has every static pod, so a mirror of any other may go."""
        self._pods = pods
        self.wake_all()

    def wake_all(self) -> None:
        for name in (*self._stored, *self._wanted):
            self.workers.wake(name)

    def _is_mirror_of(self, stored: StoredPod, pod: Pod) -> bool:
        obsolete = self._obsolete.get(_name_of(pod)) == stored.pod.uid
        return not obsolete and stored.pod.annotations[MIRROR_ANNOTATION] == _hash_of(pod)

    def _is_orphan(self, mirror: Pod) -> bool:
        if self._obsolete.get(_name_of(mirror)) == mirror.uid:
            return True
        if self._pods is None:
            return False
        state = self._pods.find(mirror.namespace, mirror.name)
        return state is None or not state.pod.origin.has_mirror or state.stage >= Stage.STOPPING

    async def _create(self, name: str, pod: Pod, node: RawNode) -> None:
        self._creating.add(name)
        try:
            reply = await self._api.request("POST", path_of("Pod", pod.namespace), dict(mirror_of(pod, node)))
            if name in self._creating:  # Otherwise the watch knows better: it may have been deleted already.
                self.changed(Pod(cast(RawPod, slim(reply))), deleted=False)
        finally:
            self._creating.discard(name)

    async def _step(self, name: str) -> None:
        """After a deletion the watch reports the name as free, and that brings us here again."""
        stored = self._stored.get(name)
        if name not in self._wanted:
            if stored and self._is_orphan(stored.pod):
                await stored.delete()
            return
        pod, status = next(reversed(self._wanted[name].values()))
        if stored is None:
            if self._listed and (node := self._node()):
                await self._create(name, pod, node)
        elif stored.pod.deleting or not self._is_mirror_of(stored, pod):
            await stored.delete()
        else:
            await stored.send(status)
