"""The systemd cgroup driver. Import it only where it is used: the D-Bus library is large.

systemd rewrites a slice's files from the unit's properties at every reload, so it is told first.
The files are then written too, as it rounds quotas and knows nothing of huge pages.
"""

import asyncio
import contextlib
import posixpath
from collections.abc import Iterator

from dbus_fast import BusType, DBusError, Message, MessageType, Variant
from dbus_fast.aio import MessageBus
from dbus_fast.errors import DBusFastError

from podwright.host.cgroup_drivers import FileDriver
from podwright.host.cgroup_limits import DEFAULT_PERIOD_US, Limits, cpu_weight
from podwright.host.cgroups import CgroupTree
from podwright.model.errors import UnavailableError

TIMEOUT_S = 30
_SYSTEMD = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
_BUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_JOB_ENDS = f"type='signal',sender='{_SYSTEMD[0]}',interface='{_SYSTEMD[2]}',member='JobRemoved'"
_UNIT_EXISTS = "org.freedesktop.systemd1.UnitExists"
_NO_SUCH_UNIT = "org.freedesktop.systemd1.NoSuchUnit"
_INFINITY = 2**64 - 1
_QUOTA_STEP_US = 10_000  # systemd keeps a quota as a whole percentage of one CPU.

Property = tuple[str, Variant]


def limit_properties(limits: Limits, version: int) -> Iterator[Property]:
    v2 = version == 2
    if limits.cpu_shares is not None and v2:
        yield "CPUWeight", Variant("t", cpu_weight(limits.cpu_shares))
    elif limits.cpu_shares is not None:
        yield "CPUShares", Variant("t", limits.cpu_shares)
    if limits.cpu_quota_us is not None:
        per_s = limits.cpu_quota_us * 1_000_000 // limits.cpu_period_us
        rounded_up = per_s + -per_s % _QUOTA_STEP_US
        yield "CPUQuotaPerSecUSec", Variant("t", _INFINITY if limits.cpu_quota_us < 0 else rounded_up)
        if limits.cpu_period_us != DEFAULT_PERIOD_US:  # Unknown to systemd before 242.
            yield "CPUQuotaPeriodUSec", Variant("t", limits.cpu_period_us)
    if limits.memory_bytes is not None:
        yield "MemoryMax" if v2 else "MemoryLimit", Variant("t", limits.memory_bytes)
    for name, protected in (("MemoryMin", limits.memory_min_bytes), ("MemoryLow", limits.memory_low_bytes)):
        if protected is not None and v2:
            yield name, Variant("t", protected)
    if limits.pids is not None:
        yield "TasksMax", Variant("t", limits.pids)
    if limits.cpus and v2:
        mask = sum(1 << cpu for cpu in limits.cpus)
        yield "AllowedCPUs", Variant("ay", mask.to_bytes(max(limits.cpus) // 8 + 1, "little"))


class SystemdDriver:
    def __init__(self, tree: CgroupTree) -> None:
        self._tree = tree
        self._files = FileDriver(tree)
        self._bus: MessageBus | None = None
        self._connecting = asyncio.Lock()

    async def apply(self, cgroup: str, limits: Limits) -> None:
        unit = posixpath.basename(cgroup)
        properties = list(limit_properties(limits, self._tree.version))
        with self._errors_about(unit):
            async with asyncio.timeout(TIMEOUT_S):
                if not self._tree.exists(cgroup):
                    await self._start(cgroup, properties)
                elif properties:
                    await self._set(unit, properties)
        await self._files.apply(cgroup, limits)

    async def remove(self, cgroup: str) -> None:
        unit = posixpath.basename(cgroup)
        with self._errors_about(unit):
            async with asyncio.timeout(TIMEOUT_S):
                try:
                    await self._run_job("StopUnit", "ss", unit, "replace")
                except DBusError as error:
                    if error.type != _NO_SUCH_UNIT:
                        raise
        await self._files.remove(cgroup)

    def close(self) -> None:
        if self._bus is not None:
            self._bus.disconnect()

    async def _start(self, cgroup: str, properties: list[Property]) -> None:
        parent, unit = posixpath.split(cgroup)
        counted = ("Memory", "CPU", "Tasks", "IO" if self._tree.version == 2 else "BlockIO")
        properties = [*properties, *((f"{name}Accounting", Variant("b", True)) for name in counted)]
        identity = [
            ("Description", Variant("s", f"Kubernetes cgroup {unit}")),
            ("Wants", Variant("as", [posixpath.basename(parent) or "-.slice"])),
            ("DefaultDependencies", Variant("b", False)),
        ]
        try:
            await self._run_job("StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "replace", identity + properties, [])
        except DBusError as error:
            if error.type != _UNIT_EXISTS:
                raise
            await self._set(unit, properties)
            await self._run_job("StartUnit", "ss", unit, "replace")

    async def _set(self, unit: str, properties: list[Property]) -> None:
        await _call(await self._connected(), _SYSTEMD, "SetUnitProperties", "sba(sv)", unit, True, properties)

    async def _run_job(self, method: str, signature: str, unit: str, *arguments: object) -> None:
        """Queue a job and wait for its end, which may be announced before the call's own reply is read."""
        bus = await self._connected()
        ends: asyncio.Queue[tuple[str, str]] = asyncio.Queue()

        def note_end(message: Message) -> None:
            if message.member == "JobRemoved" and message.body[2] == unit:
                ends.put_nowait((message.body[1], message.body[3]))

        bus.add_message_handler(note_end)
        try:
            ours = (await _call(bus, _SYSTEMD, method, signature, unit, *arguments)).body[0]
            job, result = await ends.get()
            while job != ours:
                job, result = await ends.get()
        finally:
            bus.remove_message_handler(note_end)
        if result != "done":
            raise UnavailableError(f"systemd's {method} of {unit} ended as {result!r}; see its journal")

    async def _connected(self) -> MessageBus:
        async with self._connecting:
            if self._bus is None or not self._bus.connected:
                bus = await MessageBus(bus_type=BusType.SYSTEM).connect()
                await _call(bus, _BUS, "AddMatch", "s", _JOB_ENDS)
                self._bus = bus
            return self._bus

    @contextlib.contextmanager
    def _errors_about(self, unit: str) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise UnavailableError(f"systemd did not finish with {unit} within {TIMEOUT_S} s") from None
        except DBusError as error:
            raise UnavailableError(f"systemd refused to change {unit}: {error.text}") from None
        except (OSError, EOFError, DBusFastError) as error:
            raise UnavailableError(
                f"cannot reach systemd over the system bus for {unit}: {error}. "
                "Start D-Bus, or give the runtime and the node the cgroupfs driver."
            ) from None


async def _call(
    bus: MessageBus, target: tuple[str, str, str], method: str, signature: str, *arguments: object
) -> Message:
    reply = await bus.call(Message(*target, method, signature=signature, body=list(arguments)))
    if reply.message_type is MessageType.ERROR:
        raise DBusError(reply.error_name or "", str(reply.body[0]) if reply.body else "")
    return reply
