"""Running commands in containers and attaching to them, by Docker's own exec and attach."""

import asyncio
import contextlib
from collections.abc import Sequence

from podwright.aio.backoff import Backoff
from podwright.aio.threads import in_thread
from podwright.dockershim.docker_types import ExecState
from podwright.dockershim.engine import Engine
from podwright.dockershim.hijack import Hijacked
from podwright.dockershim.inventory import Inventory
from podwright.dockershim.processes import Processes
from podwright.dockershim.security import invalid
from podwright.rpc.calls import Code, RpcError
from podwright.streams.exec_server import Client
from podwright.wire import cri_pb2 as pb

_MAX_OUTPUT_BYTES = (8 << 20) - 1024  # For each stream: a kubelet takes replies of up to 16 MiB.
_KILL_S = 10


class Execs:
    def __init__(self, engine: Engine, inventory: Inventory, processes: Processes) -> None:
        self._engine = engine
        self._inventory = inventory
        self._processes = processes

    async def exec_sync(self, request: pb.ExecSyncRequest) -> pb.ExecSyncResponse:
        container = await self._inventory.container(request.container_id, running=True)
        stdout, stderr = bytearray(), bytearray()

        async def keep(output: bytearray, data: bytes) -> None:
            output += data[: _MAX_OUTPUT_BYTES - len(output)]

        client = Client({}, {"stdout": lambda data: keep(stdout, data), "stderr": lambda data: keep(stderr, data)})
        try:
            async with asyncio.timeout(request.timeout if request.timeout > 0 else None):
                exit_code = await self.run(container.id, request.cmd, client)
        except TimeoutError:
            raise RpcError(Code.DEADLINE_EXCEEDED, f"command timed out after {request.timeout}s") from None
        return pb.ExecSyncResponse(stdout=bytes(stdout), stderr=bytes(stderr), exit_code=exit_code)

    async def run(
        self, container_id: str, argv: Sequence[str], client: Client, *, stdin: bool = False, tty: bool = False
    ) -> int:
        """Returns the exit code. If the caller gives up, the process is killed; Docker would leave it running."""
        if not argv:
            raise invalid("the command is empty")
        body = {"Cmd": list(argv), "AttachStdin": stdin, "AttachStdout": True, "AttachStderr": True, "Tty": tty}
        created = await self._engine.call("create_exec", "POST", f"/containers/{container_id}/exec", body=body)
        path = f"/exec/{created['Id']}"
        try:
            streams = await self._engine.hijack("start_exec", f"{path}/start", body={"Tty": tty}, tty=tty)
            resize = ("resize_exec", f"{path}/resize") if tty else None
            # On a terminal, Docker would take the end of the input as the end of the output too.
            first = await self._relay(streams, client, stdin, resize, end_input=not tty)
            state = await self._await_state(path, ended=True)
        except (asyncio.CancelledError, ConnectionError):
            with contextlib.suppress(RpcError, TimeoutError):
                async with asyncio.timeout(_KILL_S):
                    state = await self._await_state(path, ended=False)
                    if state["Running"]:
                        await in_thread(self._processes.kill, container_id, state["Pid"])
            raise
        if not state["Pid"]:  # It never ran, and the output was Docker's explanation.
            raise RpcError(Code.UNKNOWN, f"failed to exec in container: {first.decode(errors='replace').strip()}")
        return state["ExitCode"] or 0

    async def attach(self, container_id: str, client: Client, *, stdin: bool, resize: bool) -> int:
        container = await self._inventory.container(container_id, running=True)
        path, tty = f"/containers/{container.id}", container.details["Config"]["Tty"]
        query = {"stream": 1, "stdin": int(stdin), "stdout": 1, "stderr": 1}
        streams = await self._engine.hijack("attach", f"{path}/attach", query, tty=tty)
        await self._relay(streams, client, stdin, ("resize_container", f"{path}/resize") if resize else None)
        return 0

    async def _await_state(self, path: str, *, ended: bool) -> ExecState:
        """Wait for an exit code, or else only for a PID. Docker may learn either just after the stream does."""
        backoff = Backoff(0.01, 1)
        while True:
            state: ExecState = await self._engine.call("inspect_exec", "GET", f"{path}/json")
            if (state["ExitCode"] is not None and not state["Running"]) or (state["Pid"] and not ended):
                return state
            await backoff.sleep()

    async def _relay(
        self, streams: Hijacked, client: Client, stdin: bool, resize: tuple[str, str] | None, *, end_input: bool = True
    ) -> bytes:
        """Copy the streams until the output ends. Returns its beginning, where Docker explains a failure."""
        helpers = [asyncio.create_task(streams.feed(client.stdin(), end=end_input))] if stdin else []
        helpers += [asyncio.create_task(self._resize(client, *resize))] if resize else []
        first = b""
        try:
            async for stream, data in streams.output():
                first = first or data[:1000]
                await client.write(stream, data)
        finally:
            streams.close()
            for helper in helpers:
                helper.cancel()
            await asyncio.gather(*helpers, return_exceptions=True)
        return first

    async def _resize(self, client: Client, operation: str, path: str) -> None:
        async for columns, rows in client.sizes():
            with contextlib.suppress(RpcError):  # The process has ended, or has no terminal.
                await self._engine.call(operation, "POST", path, {"w": columns, "h": rows})
