"""The ConfigMaps and Secrets of manifest files, for pods that have no API server behind them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from podwright.model.api_types.referenced import Service
from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.model.pod import FILE, HTTP, Pod
from podwright.model.protocols import Token

Key: TypeAlias = tuple[str, str, str]  # Kind, namespace, name.


class LocalObjects:
    """Implements `Objects`. Where a file and the URL have the same object, the file's counts."""

    def __init__(self) -> None:
        self._by_source: dict[str, Mapping[Key, Obj]] = {FILE: {}, HTTP: {}}
        self._objects: dict[Key, Obj] = {}
        self._holders: dict[str, tuple[set[Key], Callable[[], None]]] = {}

    def replace(self, source: str, objects: Mapping[Key, Obj]) -> None:
        """Take a source's whole set, and tell the holders of whatever came, went or changed."""
        self._by_source[source] = objects
        before, self._objects = self._objects, {**self._by_source[HTTP], **self._by_source[FILE]}
        changed = {key for key in before.keys() | self._objects.keys() if before.get(key) != self._objects.get(key)}
        for keys, on_change in list(self._holders.values()):
            if not keys.isdisjoint(changed):
                on_change()

    def hold(self, pod: Pod, on_change: Callable[[], None]) -> None:
        self._holders[pod.uid] = ({(kind, pod.namespace, name) for kind, name in pod.references()}, on_change)

    def release(self, uid: str) -> None:
        self._holders.pop(uid, None)

    async def get(self, kind: str, namespace: str, name: str) -> Any:
        return self._objects.get((kind, namespace, name))

    async def services(self, pod: Pod) -> Sequence[Service]:
        return ()

    async def token(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        raise UnavailableError(
            f"{pod} asks for a service account token, which only an API server can give; "
            "use a Secret, or create the pod through the API server"
        )
