"""The objects that pods on one machine refer to, in the form in which an API server would give them."""

from collections.abc import Sequence
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any, cast

from podwright.aio.threads import in_thread
from podwright.machine.claims import ClaimDirectories
from podwright.model.api_types.referenced import Service
from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.model.pod import FILE, Pod
from podwright.sources.local_objects import LocalObjects
from podwright.workloads.claims import DIRECTORY
from podwright.workloads.kinds import CLAIM, VOLUME, key_for, namespace_of, title_of
from podwright.workloads.services import as_served
from podwright.workloads.state import State, uid_for


class MachineObjects(LocalObjects):
    def __init__(self, directories: ClaimDirectories, root_dir: Path, addresses: IPv4Network | None) -> None:
        """`root_dir` holds our pods' mounts. Without `addresses` there are no Services."""
        super().__init__()
        self._directories, self._root_dir, self._addresses = directories, root_dir, addresses
        self._state = State(seed="")
        self._volumes: dict[str, Obj] = {}  # By name: those of the claims that have been asked for.

    def follow(self, state: State) -> None:
        before, self._state = self._state, state
        if before.objects != state.objects:
            data = (obj for obj in state.objects.values() if obj["kind"] in ("ConfigMap", "Secret"))
            self.replace(FILE, {(obj["kind"], namespace_of(obj), obj["metadata"]["name"]): obj for obj in data})

    async def get(self, kind: str, namespace: str, name: str) -> Any:
        if kind == CLAIM:
            return await self._claim(key_for(kind, namespace, name))
        return self._volumes.get(name) if kind == VOLUME else await super().get(kind, namespace, name)

    async def services(self, pod: Pod) -> Sequence[Service]:
        if self._addresses is None:
            return ()
        keys = (key for key in self._state.objects if key.startswith(key_for("Service", pod.namespace, "")))
        return [cast(Service, as_served(self._state, key, self._addresses)) for key in keys]

    async def _claim(self, key: str) -> Obj | None:
        state = self._state
        claim, binding = state.objects.get(key), state.bindings.get(key)
        if claim is None or binding is None:
            return claim
        if binding == DIRECTORY:
            name = await in_thread(self._prepare, key)
            spec: Obj = {field: claim["spec"][field] for field in ("accessModes", "volumeMode")}
            spec["local"] = {"path": str(self._directories.path(key))}
        else:
            name, spec = binding.rpartition("/")[2], state.objects.get(binding, {}).get("spec", {})
        uid = uid_for(key)
        if spec:
            self._volumes[name] = {"metadata": {"name": name}, "spec": spec | {"claimRef": {"uid": uid}}}
        else:
            self._volumes.pop(name, None)
        bound = {"spec": claim["spec"] | {"volumeName": name}, "status": {"phase": "Bound"}}
        return claim | bound | {"metadata": claim["metadata"] | {"uid": uid}}

    def _prepare(self, key: str) -> str:
        if self._directories.is_mounted(key, outside=self._root_dir):
            raise UnavailableError(
                f"{title_of(key)} is in use by another podwright on this machine. Stop that one, or give this one "
                "another --state-dir or --namespace."
            )
        self._directories.make(key)
        return self._directories.volume_name(key)
