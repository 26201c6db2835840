"""The only way to find a container, so that nothing can reach one that Kubernetes did not make."""

import asyncio
import logging
import re
import secrets
from collections.abc import Mapping

from podwright.aio.threads import in_thread
from podwright.dockershim import naming
from podwright.dockershim.docker_types import ContainerDetails, CreateBody
from podwright.dockershim.engine import Engine, filters, ignoring
from podwright.dockershim.legacy_records import LegacyRecords
from podwright.dockershim.naming import Entry
from podwright.dockershim.processes import Processes
from podwright.model import labels as keys
from podwright.rpc.calls import Code, RpcError

log = logging.getLogger(__name__)

_INSPECT_TIMEOUT_S = 2


def is_id(text: str) -> bool:
    """A whole ID or its beginning. Other text could match a container by its name, or escape a URL's path."""
    return re.fullmatch("[0-9a-f]{1,64}", text) is not None


def is_whole_id(text: str) -> bool:
    return len(text) == 64 and is_id(text)


class Inventory:
    def __init__(self, engine: Engine, legacy_records: LegacyRecords, processes: Processes | None = None) -> None:
        self._engine = engine
        self._legacy_records = legacy_records
        self._processes = processes
        # An inspection of a running container holds for as long as its process lives, or until an update.
        self._running: dict[str, Entry] = {}
        self._unstarted: dict[str, Entry] = {}  # Created here, and untouched since.
        self._changes = 0  # An inspection is not cached if this moved while it was under way.
        self.legacy_in_docker = True  # Until a listing shows none.
        # Whether each container that Docker lists as "created" has in fact failed to start.
        self.start_failed: dict[str, bool] = {}
        self._name_taken_since: dict[str, float] = {}

    async def find(self, docker_id: str, *, sandbox: bool) -> Entry | None:
        if not is_id(docker_id):
            return None
        entry = self._legacy_records.get(docker_id) or await self._still_running(docker_id)
        if entry is None:
            changes = self._changes
            with ignoring(Code.NOT_FOUND):
                entry = naming.from_details(await self._inspect(docker_id))
            if entry and entry.running and changes == self._changes:
                self._running[entry.id] = entry
        entry = self._legacy_records.get(docker_id) or entry  # It may have been collected meanwhile.
        return entry if entry and entry.is_sandbox == sandbox and entry.id.startswith(docker_id) else None

    def changed(self, docker_id: str) -> None:
        self._changes += 1
        self._running.pop(docker_id, None)
        self._unstarted.pop(docker_id, None)

    def all_changed(self) -> None:
        self._changes += 1
        self._running.clear()
        self._unstarted.clear()

    def take_unstarted(self, docker_id: str) -> Entry | None:
        """A container that was just created here, which saves an inspection. Its details hold only HostConfig."""
        return self._unstarted.pop(docker_id, None)

    async def container(self, container_id: str, *, running: bool = False) -> Entry:
        entry = await self.find(container_id, sandbox=False)
        if entry is None:
            raise RpcError(Code.NOT_FOUND, f"container {container_id[:64]!r} not found")
        if running and not entry.running:
            raise RpcError(Code.FAILED_PRECONDITION, f"container {entry.id} is not running")
        return entry

    async def sandboxes(self, id_prefix: str = "", labels: Mapping[str, str] = {}) -> list[Entry]:
        return await self._select(naming.SANDBOX, id_prefix, labels, [])

    async def containers(
        self, id_prefix: str = "", labels: Mapping[str, str] = {}, sandbox_id: str = ""
    ) -> list[Entry]:
        # Docker can match only a whole label, and legacy containers do not have this one.
        exact = len(sandbox_id) == 64 and not self.legacy_in_docker
        narrow = [f"{naming.SANDBOX_ID}={sandbox_id}"] if exact else []
        found = await self._select(naming.CONTAINER, id_prefix, labels, narrow)
        found = [entry for entry in found if entry.sandbox_id.startswith(sandbox_id)]
        await asyncio.gather(*(self._detect_failed_start(entry) for entry in found if entry.state == "created"))
        return found

    async def legacy(self) -> list[Entry]:
        """The legacy containers that Docker still has, sandboxes included."""
        return [entry for entry in await self._list("list_legacy_containers", [keys.POD_UID]) if entry.legacy]

    async def create(self, name: str, body: CreateBody) -> str:
        """A name that one of ours holds is refused: the caller must look before it tries again."""
        try:
            created = await self._engine.call("create_container", "POST", "/containers/create", {"name": name}, body)
        except RpcError as error:
            if error.code is not Code.FAILED_PRECONDITION or "already in use" not in error.message:
                raise
            await self._refuse_if_ours(name)
            log.warning("the name %s is held by something that is not ours; adding a suffix", name)
            return await self.create(f"{name}_{secrets.token_hex(4)}", body)
        self._name_taken_since.pop(name, None)
        self.start_failed[created["Id"]] = False
        entry = naming.recognise(created["Id"], f"/{name}", body["Labels"], body["HostConfig"]["NetworkMode"])
        if entry and not entry.is_sandbox:
            entry.state, entry.details = "created", {"HostConfig": body["HostConfig"]}
            self._unstarted[entry.id] = entry
        return str(created["Id"])

    async def kill(self, entry: Entry) -> None:
        if entry.running:
            with ignoring(Code.NOT_FOUND, Code.FAILED_PRECONDITION):
                await self._engine.call("kill_container", "POST", f"/containers/{entry.id}/kill")

    async def remove_from_docker(self, docker_id: str) -> None:
        """Its anonymous volumes go with it. A removal that is already under way is waited for."""
        path = f"/containers/{docker_id}"
        self.changed(docker_id)
        with ignoring(Code.NOT_FOUND):
            try:
                await self._engine.call("remove_container", "DELETE", path, {"force": 1, "v": 1})
            except RpcError as error:
                if error.code is not Code.FAILED_PRECONDITION or "already in progress" not in error.message:
                    raise
                outcome = await self._engine.call("wait_container", "POST", f"{path}/wait", {"condition": "removed"})
                if failure := (outcome.get("Error") or {}).get("Message"):
                    raise RpcError(Code.UNKNOWN, f"failed to remove container {docker_id}: {failure}") from None
        self.start_failed.pop(docker_id, None)

    async def remove(self, entry: Entry) -> None:
        if not entry.legacy:
            await self.remove_from_docker(entry.id)
            return
        async with self._legacy_records.lock:
            await self.record_and_remove(entry)
            await self._legacy_records.drop(entry.id)

    async def record_and_remove(self, legacy: Entry) -> None:
        """Replace a legacy container by its record, killing it if it runs. The caller holds the records' lock."""
        await self.kill(legacy)
        self.changed(legacy.id)
        if stopped := await self.find(legacy.id, sandbox=legacy.is_sandbox):
            await self._legacy_records.keep(stopped)
        await self.remove_from_docker(legacy.id)

    async def _still_running(self, docker_id: str) -> Entry | None:
        if (entry := self._running.get(docker_id)) and self._processes:
            cgroup = await in_thread(self._processes.cgroup, entry.id, entry.pid)
            if cgroup:
                return entry
        self._running.pop(docker_id, None)
        return None

    async def _inspect(self, reference: str) -> ContainerDetails:
        details: ContainerDetails = await self._engine.call("inspect_container", "GET", f"/containers/{reference}/json")
        return details

    async def _list(self, operation: str, labels: list[str]) -> list[Entry]:
        query: dict[str, str | int] = {"all": 1, "filters": filters(label=labels)}
        rows = await self._engine.call(operation, "GET", "/containers/json", query)
        return [entry for entry in map(naming.from_row, rows) if entry]

    async def _select(self, kind: str, id_prefix: str, labels: Mapping[str, str], more: list[str]) -> list[Entry]:
        wanted = [f"{key}={value}" for key, value in naming.docker_labels(labels, {}).items()]
        found = await self._list("list_containers", [f"{naming.TYPE}={kind}", *wanted, *more])
        if self.legacy_in_docker:
            found += await self.legacy()
        by_id = {entry.id: entry for entry in (*found, *self._legacy_records.values())}
        sandbox = kind == naming.SANDBOX
        return [each for each in by_id.values() if each.is_sandbox == sandbox and each.matches(id_prefix, labels)]

    async def _detect_failed_start(self, entry: Entry) -> None:
        """Docker lists a container that failed to start as "created". It does not answer while it starts one."""
        if entry.id not in self.start_failed:
            try:
                async with asyncio.timeout(_INSPECT_TIMEOUT_S):
                    seen = await self.find(entry.id, sandbox=False)
            except TimeoutError:
                return
            if seen:
                self.start_failed.setdefault(entry.id, seen.state == "exited")
        if self.start_failed.get(entry.id):
            entry.state = "exited"

    async def _refuse_if_ours(self, name: str) -> None:
        try:
            holder = naming.from_details(await self._inspect(name))
        except RpcError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            # Either an earlier create is still under way, or Docker has leaked the name. Time tells which.
            now = asyncio.get_running_loop().time()
            if now - self._name_taken_since.setdefault(name, now) < self._engine.timeout_s:
                raise RpcError(Code.ALREADY_EXISTS, f"name {name!r} is reserved by an unfinished create") from None
            del self._name_taken_since[name]
            return
        if holder:
            raise RpcError(Code.ALREADY_EXISTS, f"name {name!r} is reserved for {holder.id!r}")
