"""Collecting the containers of a kubelet from before CRI, as soon as they have stopped.

The shim stops no pod's own container: that is for the kubelet, which knows their hooks and grace periods.
"""

import asyncio
import logging

from podwright.aio import clock
from podwright.dockershim.checkpoints import Checkpoints
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.legacy_records import LegacyRecords, is_same_pod, is_static_uid
from podwright.dockershim.naming import Entry
from podwright.dockershim.network import Network
from podwright.dockershim.operations import Operations
from podwright.model.errors import PodwrightError
from podwright.model.pod import FILE, HTTP, SOURCE_ANNOTATION
from podwright.rpc.calls import Code, RpcError
from podwright.wire import cri_pb2 as pb

log = logging.getLogger(__name__)


class LegacyCollector:
    def __init__(
        self,
        inventory: Inventory,
        legacy_records: LegacyRecords,
        network: Network,
        checkpoints: Checkpoints,
        operations: Operations,
    ) -> None:
        self._inventory = inventory
        self._legacy_records = legacy_records
        self._network = network
        self._checkpoints = checkpoints
        self._operations = operations
        self.wake = asyncio.Event()

    async def run(self, period_s: float) -> None:
        """Returns, for good, once Docker has none left."""
        while found := await self._inventory.legacy():
            in_use = {entry.sandbox_id for entry in found if entry.running}
            for entry in found:
                if not entry.running and entry.id not in in_use:
                    try:
                        await self._collect(entry)
                    except (PodwrightError, OSError) as error:
                        log.warning("cannot yet collect the legacy container %s: %s", entry.id, error)
            await clock.wait_for_event(self.wake, period_s)
            self.wake.clear()
        self._inventory.legacy_in_docker = False
        log.info("Docker has no containers from before CRI; they are not looked for again")

    async def before_sandbox(self, config: pb.PodSandboxConfig) -> None:
        """Raises if this is a static pod from before CRI that has come back with another UID.

        Its old containers are then listed under that UID, so the kubelet's next look shows it that they have run.
        The shim does not know the pod's restart policy, and leaves it to the kubelet to ask again or not.
        """
        pod = config.metadata
        if config.annotations.get(SOURCE_ANNOTATION) not in (FILE, HTTP):
            return
        in_docker = await self._inventory.legacy() if self._inventory.legacy_in_docker else []
        old = [e for e in in_docker if is_same_pod(e.pod, pod) and is_static_uid(e.pod.uid) and e.pod.uid != pod.uid]
        if running := [entry.id[:12] for entry in old if entry.running and not entry.is_sandbox]:
            raise RpcError(
                Code.FAILED_PRECONDITION,
                "this static pod still runs under the UID that it had before CRI. The kubelet stops it once it has "
                f"read all of its pod sources; to go on without that, run: docker stop {' '.join(running)}",
            )
        for entry in sorted(old, key=lambda each: each.is_sandbox):
            await self._collect(entry)
        async with self._legacy_records.lock:
            if await self._legacy_records.claim(pod):
                raise RpcError(
                    Code.FAILED_PRECONDITION,
                    "this static pod ran before CRI under another UID. Its containers are listed under the new one "
                    "from here on, and it starts again if its restart policy allows",
                )

    async def _collect(self, listed: Entry) -> None:
        async with self._operations.lock(listed.sandbox_id), self._legacy_records.lock:
            if entry := await self._inventory.find(listed.id, sandbox=listed.is_sandbox):
                if entry.is_sandbox:
                    await self._network.tear_down(entry.id, entry)
                elif entry.running:
                    return
                await self._inventory.record_and_remove(entry)
                await self._checkpoints.remove(entry.id)
