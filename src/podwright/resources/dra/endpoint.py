"""One running copy of a DRA driver: the calls to it, whether it is there, and its devices' health.

This module is imported when the first driver registers.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple

from podwright.aio.backoff import Backoff
from podwright.model.errors import PodwrightError
from podwright.resources.dra.checkpoint import Claim, Device
from podwright.resources.dra.metrics import CALL_SECONDS
from podwright.rpc.calls import Code, Method, Reply, Request, RpcError
from podwright.rpc.client import MAX_MESSAGE_LENGTH, SocketChannel, socket_path
from podwright.wire import dra_pb2 as pb

log = logging.getLogger(__name__)

SERVICES = ("v1.DRAPlugin", "v1beta1.DRAPlugin")  # As a driver names them when it registers.
CALL_TIMEOUT_S = 45
HEALTH_LIFE_S = 30  # How long a report of health holds, unless the driver says otherwise.
_LONGEST_HEALTH_MESSAGE = 1024  # In bytes. The API server refuses a longer one.
_HEALTH_RETRY_S = 5
_HEALTH_NAMES: dict[int, str] = {pb.HEALTHY: "Healthy", pb.UNHEALTHY: "Unhealthy"}
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"  # With an empty SETTINGS frame.

WATCH_HEALTH = Method(
    "v1alpha1.DRAResourceHealth",
    "NodeWatchResources",
    pb.NodeWatchResourcesRequest,
    pb.NodeWatchResourcesResponse,
    streams=True,
)


def prepare_method(service: str) -> Method[pb.NodePrepareResourcesRequest, pb.NodePrepareResourcesResponse]:
    messages = pb.NodePrepareResourcesRequest, pb.NodePrepareResourcesResponse
    return Method(f"k8s.io.kubelet.pkg.apis.dra.{service}", "NodePrepareResources", *messages)


def unprepare_method(service: str) -> Method[pb.NodeUnprepareResourcesRequest, pb.NodeUnprepareResourcesResponse]:
    messages = pb.NodeUnprepareResourcesRequest, pb.NodeUnprepareResourcesResponse
    return Method(f"k8s.io.kubelet.pkg.apis.dra.{service}", "NodeUnprepareResources", *messages)


class Health(NamedTuple):
    state: str
    message: str


class DriverChannel(SocketChannel):
    async def presence(self) -> AsyncIterator[None]:
        """Yields once the driver answers, and ends when it hangs up. Raises OSError.

        gRPC keeps its own connection out of sight, so this holds a second one, on which no call is ever made.
        """
        reader, writer = await asyncio.open_unix_connection(self._name)
        with contextlib.closing(writer):
            writer.write(_HTTP2_GREETING)
            if not await reader.read(1024):
                raise ConnectionResetError("it hung up at once")
            yield
            while await reader.read(1024):
                pass


class Endpoint:
    def __init__(self, driver: str, address: str, services: Sequence[str]) -> None:
        """Raises PodwrightError, with a message for the driver."""
        service = next((each for each in services if each in SERVICES), None)
        if service is None:
            raise PodwrightError(
                f"none of services supported by the plugin ({', '.join(services)}) are supported by the kubelet "
                f"({', '.join(SERVICES)})"
            )
        self.address = address
        self.absence = "it has only just registered"  # Why it cannot be called. Empty while it can.
        self.health: dict[tuple[str, str], Health] = {}  # By pool and device.
        self._driver, self._service = driver, service
        self._channel = DriverChannel(socket_path(address), timeout_s=CALL_TIMEOUT_S)
        self._expires_at: dict[tuple[str, str], float] = {}
        self._expiry: asyncio.TimerHandle | None = None

    async def prepare(self, claim: Claim) -> list[Device]:
        """Raises PodwrightError."""
        request = pb.NodePrepareResourcesRequest(claims=[_named(claim)])
        results = (await self._call(prepare_method(self._service), request)).claims
        self._require_success("NodePrepareResources", results[claim.uid].error if claim.uid in results else None)
        return [
            Device(
                each.pool_name,
                each.device_name,
                tuple(each.request_names),
                tuple(each.cdi_device_ids),
                each.share_id or None,
            )
            for each in results[claim.uid].devices
        ]

    async def unprepare(self, claim: Claim) -> None:
        """Raises PodwrightError."""
        request = pb.NodeUnprepareResourcesRequest(claims=[_named(claim)])
        results = (await self._call(unprepare_method(self._service), request)).claims
        self._require_success("NodeUnprepareResources", results[claim.uid].error if claim.uid in results else None)

    async def follow(self, on_presence: Callable[[], None], on_health: Callable[[], None] | None) -> None:
        """Keep `absence` current until cancelled, and `health` too if there is `on_health`."""
        loop, backoff = asyncio.get_running_loop(), Backoff(0.05, 5)
        with contextlib.closing(self._channel):
            while True:
                began = loop.time()
                async with asyncio.TaskGroup() as group:
                    watch = None
                    try:
                        async for _ in self._channel.presence():
                            self.absence = ""
                            on_presence()
                            watch = on_health and group.create_task(self._watch_health(on_health))
                        self.absence = "it hung up"
                    except OSError as error:
                        self.absence = error.strerror or str(error)
                    if watch:
                        watch.cancel()
                on_presence()
                if loop.time() - began > backoff.most_s:
                    backoff.reset()
                await backoff.sleep()

    async def _call(self, method: Method[Request, Reply], request: Request) -> Reply:
        loop, code = asyncio.get_running_loop(), "Canceled"
        began = loop.time()
        try:
            reply = await self._channel.call(method, request)
            code = "OK"
            return reply
        except RpcError as error:
            if error.code is not Code.CANCELLED:
                code = error.code.name.title().replace("_", "")
            raise PodwrightError(f"DRA driver {self._driver} failed in {method.name}: {error}") from error
        finally:
            CALL_SECONDS.labels(self._driver, method.path, code).observe(loop.time() - began)

    def _require_success(self, call: str, error: str | None) -> None:
        if error is None:
            raise PodwrightError(f"DRA driver {self._driver} left the claim out of its answer to {call}")
        if error:
            raise PodwrightError(f"DRA driver {self._driver} failed in {call}: {error[:MAX_MESSAGE_LENGTH]}")

    async def _watch_health(self, on_change: Callable[[], None]) -> None:
        while True:
            try:
                async with contextlib.aclosing(self._channel.stream(WATCH_HEALTH, WATCH_HEALTH.request())) as reports:
                    async for report in reports:
                        self._review_health(report.devices, on_change)
            except RpcError as error:
                if error.code is Code.UNIMPLEMENTED:
                    return
                log.debug("DRA driver %s has stopped reporting health: %s", self._driver, error)
            finally:
                self._expires_at.clear()
                self._review_health((), on_change)
            await asyncio.sleep(_HEALTH_RETRY_S)

    def _review_health(self, reported: Sequence[pb.DeviceHealth], on_change: Callable[[], None]) -> None:
        """Take in a report, and forget what is too old."""
        loop, health = asyncio.get_running_loop(), dict(self.health)
        for each in reported:
            key = each.device.pool_name, each.device.device_name
            health[key] = Health(_HEALTH_NAMES.get(each.health, "Unknown"), _shortened(each.message))
            life_s = each.health_check_timeout_seconds
            self._expires_at[key] = loop.time() + (life_s if life_s > 0 else HEALTH_LIFE_S)
        self._expires_at = {key: at for key, at in self._expires_at.items() if at > loop.time()}
        if self._expiry:
            self._expiry.cancel()
        if (next_at := min(self._expires_at.values(), default=math.inf)) < math.inf:
            self._expiry = loop.call_at(next_at + 0.01, self._review_health, (), on_change)
        if (health := {key: health[key] for key in self._expires_at}) != self.health:
            self.health = health
            on_change()


def _named(claim: Claim) -> pb.Claim:
    return pb.Claim(namespace=claim.namespace, uid=claim.uid, name=claim.name)


def _shortened(message: str) -> str:
    if len(encoded := message.encode()) <= _LONGEST_HEALTH_MESSAGE:
        return message
    return encoded[: _LONGEST_HEALTH_MESSAGE - 3].decode(errors="ignore") + "..."
