"""systemd-logind's part in a shutdown: a lock that delays it, and a signal that it has begun."""

import asyncio
import contextlib
import math
import os
import signal
from collections.abc import AsyncIterator
from pathlib import Path

from dbus_fast import BusType, Message, MessageType
from dbus_fast.aio import MessageBus
from dbus_fast.errors import DBusFastError

from podwright.aio.threads import in_thread
from podwright.host.files import write_atomic
from podwright.model.errors import UnavailableError

DROP_IN = Path("/etc/systemd/logind.conf.d/99-kubelet.conf")
_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_SYSTEMD = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
_BUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_CALL_S = 25
_RELOAD_TRIES = 10


class Logind:
    def __init__(self, bus: MessageBus) -> None:
        self._bus = bus
        self._news: asyncio.Queue[bool | None] = asyncio.Queue()  # None: the connection is lost.

    async def listen(self) -> None:
        self._bus.add_message_handler(self._hear)
        rule = f"type='signal',sender='{_LOGIND[0]}',interface='{_LOGIND[2]}',member='PrepareForShutdown'"
        await self._call(_BUS, "AddMatch", "s", rule)

    async def watch_connection(self) -> None:
        with contextlib.suppress(DBusFastError, OSError, EOFError):
            await self._bus.wait_for_disconnect()  # type: ignore[no-untyped-call]
        self._news.put_nowait(None)

    async def until(self, *, shutting_down: bool) -> None:
        while (news := await self._news.get()) != shutting_down:
            if news is None:
                raise UnavailableError("the connection to the system bus was lost")

    async def allow_delay(self, wanted_s: float) -> float:
        """Raise logind's limit on a delay if it is too low, and return the limit."""
        if (limit_s := await self._limit_s()) >= wanted_s:
            return limit_s
        await in_thread(DROP_IN.parent.mkdir, parents=True, exist_ok=True)
        await in_thread(
            write_atomic, DROP_IN, f"[Login]\nInhibitDelayMaxSec={math.ceil(wanted_s)}\n".encode(), mode=0o644
        )
        await self._call(_SYSTEMD, "KillUnit", "ssi", "systemd-logind.service", "all", int(signal.SIGHUP))
        for _ in range(_RELOAD_TRIES):
            await asyncio.sleep(0.2)
            if (limit_s := await self._limit_s()) >= wanted_s:
                break
        return limit_s

    @contextlib.asynccontextmanager
    async def delaying(self) -> AsyncIterator[None]:
        reply = await self._call(_LOGIND, "Inhibit", "ssss", "shutdown", "kubelet", "Pods need time to stop", "delay")
        lock = reply.unix_fds[reply.body[0]]
        os.set_inheritable(lock, False)
        try:
            yield
        finally:
            os.close(lock)

    async def _limit_s(self) -> float:
        properties = (*_LOGIND[:2], "org.freedesktop.DBus.Properties")
        return float((await self._call(properties, "Get", "ss", _LOGIND[2], "InhibitDelayMaxUSec")).body[0].value) / 1e6

    def _hear(self, message: Message) -> None:
        # A signal sent to us alone bypasses the match rule, and so could come from any user.
        if (message.interface, message.member, message.destination) == (_LOGIND[2], "PrepareForShutdown", None):
            self._news.put_nowait(bool(message.body[0]))

    async def _call(self, to: tuple[str, str, str], member: str, signature: str, *body: object) -> Message:
        async with asyncio.timeout(_CALL_S):
            reply = await self._bus.call(Message(*to, member, signature=signature, body=list(body)))
        if reply.message_type is MessageType.ERROR:
            raise UnavailableError(f"{to[0]} refused {member}: {reply.error_name}: {' '.join(map(str, reply.body))}")
        return reply


@contextlib.asynccontextmanager
async def connect_to_logind() -> AsyncIterator[Logind]:
    try:
        bus = await MessageBus(bus_type=BusType.SYSTEM, negotiate_unix_fd=True).connect()
    except (OSError, DBusFastError) as error:
        raise UnavailableError(
            f"cannot reach the system bus: {error}. Start dbus and systemd-logind, or unset shutdownGracePeriod."
        ) from None
    logind = Logind(bus)
    watcher = asyncio.create_task(logind.watch_connection())
    try:
        await logind.listen()
        yield logind
    finally:
        bus.disconnect()
        await asyncio.wait([watcher], timeout=1)
