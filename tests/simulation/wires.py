"""The agent's ways to the runtime and the API server, on which calls are slow, fail, hang or land late."""

import asyncio
import contextlib

from simulation.host import outside_the_agent

from podwright.cri import methods
from podwright.kube.api import GoneError, NotFoundError
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.rpc.calls import Code, RpcError, rpc_error
from support.memory_api import MemoryApi

REQUEST_TIMEOUT_S = 10
_MAY_OUTLIVE_THE_CALLER = {
    *("RunPodSandbox", "CreateContainer", "StartContainer"),
    *("StopContainer", "StopPodSandbox", "RemoveContainer", "RemovePodSandbox"),
}
_MUTATIONS = {*_MAY_OUTLIVE_THE_CALLER, "UpdateContainerResources", "PullImage"}
_LONGEST_HANG_S = 45  # Of a call that has no deadline.


class RuntimeWire:
    """A Channel."""

    def __init__(self, life):
        self._life, self._world = life, life.world

    async def call(self, method, request, *, timeout_s=0):
        life, world, mutates = self._life, self._world, method.name in _MUTATIONS
        life.effect(method.name) if mutates else life.check()
        timeout_s = REQUEST_TIMEOUT_S if timeout_s == 0 else timeout_s
        fault = world.rng.choice(("fail", "hang", "lost", "late")) if world.unlucky(1 if mutates else 0.2) else ""
        if fault:
            world.note(f"fault: {method.name} {fault}", counted=f"runtime call: {fault}")
        life.callers.append(caller := asyncio.current_task())
        try:
            async with asyncio.timeout(timeout_s):
                reply = await self._carry(method, request, fault, timeout_s)
        except TimeoutError:
            raise rpc_error(Code.DEADLINE_EXCEEDED, f"{method.name} got no answer in time") from None
        except asyncio.CancelledError:
            if life.alive:
                world.invariants.call_cancelled(method, request)
            raise
        finally:
            life.callers.remove(caller)
        life.effect(f"the answer to {method.name}") if mutates else life.check()
        if method is methods.EXEC_SYNC:
            world.invariants.exec_answered(request, reply, life)
        return reply

    async def _carry(self, method, request, fault, timeout_s):
        world, epoch = self._world, self._world.runtime_epoch
        if fault == "hang":
            await asyncio.sleep(_LONGEST_HANG_S)
        if fault in ("fail", "hang"):
            # Any other error of an exec is the failure of a probe or hook, which the pods' shapes supply.
            raise rpc_error(Code.UNAVAILABLE if method is methods.EXEC_SYNC else Code.UNKNOWN, "a made-up failure")
        delay_s = world.latency_s()
        if method.name in _MAY_OUTLIVE_THE_CALLER and (fault == "late" or world.rng.random() < 0.3):
            delay_s += timeout_s + world.rng.uniform(0, 8) if fault == "late" else world.rng.uniform(0, 0.6)
            reply = await self._detached(method, request, delay_s, epoch)
        else:
            await asyncio.sleep(delay_s)
            self._life.check()
            with outside_the_agent():
                reply = await self._serve(method, request, epoch)
        if fault == "late" or world.rng.random() < 0.3:  # The answer is stale when it arrives.
            await asyncio.sleep(world.rng.uniform(0, 3) if fault else world.latency_s())
        if fault == "lost" or epoch != world.runtime_epoch:
            raise rpc_error(Code.UNAVAILABLE, "the connection was lost")
        return reply

    async def _detached(self, method, request, delay_s, epoch):
        """The runtime goes on with this call whatever becomes of its caller."""
        answer = asyncio.get_running_loop().create_future()

        async def serve():
            await asyncio.sleep(delay_s)
            try:
                reply = await self._serve(method, request, epoch, abandoned=answer.cancelled())
            except RpcError as error:
                if not answer.cancelled():
                    answer.set_result(error)
            else:
                if not answer.cancelled():
                    answer.set_result(reply)

        self._world.spawn(serve(), self._world.calls_in_flight)
        if isinstance(outcome := await answer, RpcError):
            raise outcome
        return outcome

    async def _serve(self, method, request, epoch, *, abandoned=False):
        world = self._world
        if not world.runtime_up or epoch != world.runtime_epoch:
            raise rpc_error(Code.UNAVAILABLE, "connection refused")
        if method not in world.runtime.handlers:
            raise rpc_error(Code.UNIMPLEMENTED, method.name)
        if method.name in _MUTATIONS:
            world.note(f"{method.name} {world.subject_of(request)}" + " (its caller has given up)" * abandoned)
            world.invariants.before_call(method, request)
        elif method is methods.EXEC_SYNC:
            world.invariants.before_exec(request)
        if method is methods.START_CONTAINER and world.at_next_start:
            world.spawn(world.at_next_start.pop()())
        try:
            reply = await world.runtime.handlers[method](method.request.FromString(request.SerializeToString()))
        except asyncio.CancelledError:
            if method is methods.START_CONTAINER:
                world.invariants.start_aborted(request.container_id)
            raise
        world.invariants.after_call(method, request, reply, abandoned=abandoned)
        return reply

    async def stream(self, method, request):
        world = self._world
        if method not in world.runtime.handlers:
            raise rpc_error(Code.UNIMPLEMENTED, method.name)
        epoch = world.runtime_epoch
        if world.runtime_up:
            async with contextlib.aclosing(world.runtime.handlers[method](request)) as events:
                async for event in events:
                    self._life.check()
                    if epoch != world.runtime_epoch:
                        break
                    copies = world.rng.choice((0, 0, 2)) if world.unlucky(3) else 1
                    if copies != 1:
                        world.tally["event lost" if copies == 0 else "event repeated"] += 1
                    for _ in range(copies):
                        yield event
        raise rpc_error(Code.UNAVAILABLE, "the connection was lost")


class ApiServer(MemoryApi):
    """Adds finalizers, and shows each write of the node to the invariants."""

    def __init__(self, world):
        super().__init__()
        self._world = world

    def pods(self):
        return [obj for key, obj in self.objects.items() if key[0] == "pods"]

    def serve(self, method, path, body, params):
        if self._down:
            raise UnavailableError("the API server is down")
        if "/events" in path:
            self._world.invariants.event_written(body)
            return {"metadata": {}} | body
        if method == "GET" or "/pods" not in path:
            return self._answer(method, path, body, params)
        name = body["metadata"]["name"] if method == "POST" else path.split("/")[6]
        before = self.objects.get(("pods", "default", name))
        reply = self._answer(method, path, body, params)
        if method == "PATCH":
            self._world.note(f"status of {name}: {_summary(reply['status'])}")
            self._world.invariants.status_written(before, reply)
        else:
            self._world.note(f"{method} pod {name}")
            if method == "DELETE":
                self._world.invariants.object_deleted(before)
        return reply

    def remove(self, plural, name, namespace="default"):
        metadata = self.objects[plural, namespace, name]["metadata"]
        if not metadata.get("finalizers"):
            return super().remove(plural, name, namespace)
        marks = {"deletionTimestamp": self._world.timestamp(), "deletionGracePeriodSeconds": 0}
        return self.patch(plural, name, {"metadata": {} if metadata.get("deletionGracePeriodSeconds") == 0 else marks})


def _summary(status):
    words = [status.get("phase"), status.get("reason")]
    for entry in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        (state, details), *_ = entry["state"].items()
        words.append(f"{entry['name']}#{entry['restartCount']}={details.get('reason', state)}")
    return " ".join(filter(None, words))


class ApiWire:
    """An Api. Writes to one path keep their order: one that is overtaken is lost."""

    def __init__(self, life):
        self._life, self._world = life, life.world

    async def request(self, method, path, body=None, params=None, timeout_s=10):
        life, world, writes = self._life, self._world, method != "GET" and "/pods" in path
        life.effect(f"{method} {path}") if writes else life.check()
        fault = world.rng.choice(("fail", "hang", "lost", "late")) if world.unlucky() else ""
        if method == "DELETE" and fault == "fail":  # As from a server whose admission has an empty cache.
            world.note(f"fault: DELETE {path} is not found", counted="API call: false 404")
            raise NotFoundError(404, "not found")
        if fault:
            world.note(f"fault: {method} {path.partition('/events')[0]} {fault}", counted=f"API call: {fault}")
        if writes:
            world.newest_write[path] = body
            if fault == "late":
                world.spawn(self._land_late(method, path, body, timeout_s), world.calls_in_flight)
        await asyncio.sleep(timeout_s if fault in ("hang", "late") else world.latency_s())
        life.check()
        if fault in ("", "lost"):
            reply = world.api.serve(method, path, body, params or {})
            if writes:
                life.effect(f"the answer to {method} {path}")
                await asyncio.sleep(world.latency_s())
                life.check()
        if fault:
            raise UnavailableError("a made-up failure")
        return reply

    async def _land_late(self, method, path, body, timeout_s):
        await asyncio.sleep(timeout_s + self._world.rng.uniform(0, 0.2))
        if self._world.newest_write[path] is body:
            with contextlib.suppress(PodwrightError):
                self._world.api.serve(method, path, body, {})

    async def watch(self, path, params):
        world = self._world
        async with contextlib.aclosing(world.api.watch(path, params)) as events:
            async for event in events:
                self._life.check()
                if world.unlucky():
                    world.tally["watch broken"] += 1
                    await asyncio.sleep(world.rng.uniform(0, 5))
                    raise GoneError(410, "too old") if world.rng.random() < 0.5 else UnavailableError("reset")
                await asyncio.sleep(world.latency_s())
                yield event
