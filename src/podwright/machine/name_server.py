"""The pods' DNS server. It answers for Services, and passes every other question to the machine's own servers."""

import asyncio
import contextlib
import ipaddress
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any, cast

import dns.asyncbackend
import dns.asyncquery
import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdatatype
import dns.reversename
import dns.rrset
from dns.message import Message

from podwright.aio.threads import in_thread
from podwright.workloads.services import DOMAIN

TTL_S = 5
MAX_QUESTIONS = 256  # Under way at once. One more is dropped, and its client asks again.
_UPSTREAM_S = 2.0
_IDLE_CONNECTION_S = 10
_MOST_ALIASES = 8
_POD_NAME = re.compile(rf"([0-9]{{1,3}}(?:-[0-9]{{1,3}}){{3}})\.[^.]+\.pod\.{re.escape(DOMAIN)}")
_SOA = f"ns.dns.{DOMAIN}. hostmaster.{DOMAIN}. 1 7200 1800 86400 {TTL_S}"


class NameServer(asyncio.DatagramProtocol):
    def __init__(self, own: Sequence[IPv4Network], resolv_conf: Path, upstream_port: int = 53) -> None:
        """Only clients in the `own` networks get an answer, and no question about their addresses is passed on."""
        self._records: Mapping[str, Sequence[tuple[str, str]]] = {}
        self._has_records = asyncio.Event()
        self._own, self._resolv_conf, self._upstream_port = own, resolv_conf, upstream_port
        self._tasks: set[asyncio.Task[Any]] = set()
        self._transport: asyncio.DatagramTransport | None = None
        self._last_good = ""  # The server that is asked first, so that a dead one delays only one question.

    def set_records(self, records: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        """Questions about Services wait for the first call. A client would remember that a name does not exist."""
        self._records = records
        self._has_records.set()

    @contextlib.asynccontextmanager
    async def serving(self, address: str, port: int) -> AsyncIterator[None]:
        """Raises OSError."""
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._end_tasks)
            loop = asyncio.get_running_loop()
            self._transport, _ = await loop.create_datagram_endpoint(lambda: self, local_addr=(address, port))
            stack.callback(self._transport.close)
            stack.callback((await asyncio.start_server(self._converse, address, port)).close)
            yield

    def datagram_received(self, data: bytes, addr: tuple[str | Any, int]) -> None:
        async def reply() -> None:
            if (answer := await self._reply(data, tcp=False)) and self._transport:
                self._transport.sendto(answer, addr)

        if self._admits(addr[0]):
            self._track(asyncio.create_task(reply()))

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            if not (peer := writer.get_extra_info("peername")) or not self._admits(peer[0]):
                return
            self._track(cast(asyncio.Task[None], asyncio.current_task()))
            while True:
                async with asyncio.timeout(_IDLE_CONNECTION_S):
                    data = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
                    if not (answer := await self._reply(data, tcp=True)):
                        return
                    writer.write(len(answer).to_bytes(2) + answer)
                    await writer.drain()

    def _admits(self, client: str) -> bool:
        return len(self._tasks) < MAX_QUESTIONS and self._is_own(client)

    def _is_own(self, address: str) -> bool:
        return any(ipaddress.ip_address(address) in network for network in self._own)

    def _track(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _end_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _reply(self, data: bytes, *, tcp: bool) -> bytes:
        """Nothing for what is not a query."""
        try:
            query = dns.message.from_wire(data)
            response = dns.message.make_response(query, recursion_available=True)
            if query.opcode() != dns.opcode.QUERY or len(query.question) != 1:
                response.set_rcode(dns.rcode.NOTIMP)
            elif self._is_ours(query.question[0].name):
                await self._answer(response)
            elif passed_on := await self._ask_upstream(query, tcp=tcp):
                response = passed_on
            else:
                response.set_rcode(dns.rcode.SERVFAIL)
            return response.to_wire(max_size=65535 if tcp else max(query.payload, 512), prefer_truncation=True)
        except (dns.exception.DNSException, ValueError):
            return b""

    def _is_ours(self, name: dns.name.Name) -> bool:
        if name.is_subdomain(dns.name.from_text(DOMAIN)):
            return True
        try:
            return self._is_own(dns.reversename.to_address(name))
        except (dns.exception.DNSException, ValueError):
            return False

    async def _answer(self, response: Message) -> None:
        name, wanted = response.question[0].name, dns.rdatatype.to_text(response.question[0].rdtype)
        response.flags |= dns.flags.AA
        await self._has_records.wait()
        for _ in range(_MOST_ALIASES):
            records = self._records_of(name.to_text(omit_final_dot=True).lower())
            alias = next((text for kind, text in records if kind == "CNAME" != wanted), None)
            if found := [text for kind, text in records if kind == ("CNAME" if alias else wanted)]:
                response.answer.append(dns.rrset.from_text_list(name, TTL_S, "IN", "CNAME" if alias else wanted, found))
            else:
                response.set_rcode(dns.rcode.NOERROR if records else dns.rcode.NXDOMAIN)
                response.authority.append(dns.rrset.from_text(f"{DOMAIN}.", TTL_S, "IN", "SOA", _SOA))
            if alias is None:
                return
            name = dns.name.from_text(alias)
            if not self._is_ours(name):
                outside = await self._ask_upstream(dns.message.make_query(name, wanted), tcp=False)
                response.answer += outside.answer if outside else []
                response.set_rcode(outside.rcode() if outside else dns.rcode.SERVFAIL)
                return
        response.set_rcode(dns.rcode.SERVFAIL)

    def _records_of(self, name: str) -> Sequence[tuple[str, str]]:
        if match := _POD_NAME.fullmatch(name):
            with contextlib.suppress(ValueError):
                return [("A", str(ipaddress.IPv4Address(match[1].replace("-", "."))))]
        return self._records.get(name, ())

    async def _ask_upstream(self, query: Message, *, tcp: bool) -> Message | None:
        backend, refusal = dns.asyncbackend.get_backend("asyncio"), None
        for server in sorted(await in_thread(self._upstreams), key=lambda each: each != self._last_good):
            ask = dns.asyncquery.tcp if tcp else dns.asyncquery.udp
            with contextlib.suppress(dns.exception.DNSException, OSError, EOFError, ValueError):
                response = await ask(query, server, timeout=_UPSTREAM_S, port=self._upstream_port, backend=backend)
                if response.rcode() not in (dns.rcode.SERVFAIL, dns.rcode.REFUSED):
                    self._last_good = server
                    return response
                refusal = response
        return refusal

    def _upstreams(self) -> list[str]:
        """Read for each question, since a laptop's servers change with its network."""
        with contextlib.suppress(OSError):
            text = self._resolv_conf.read_text(errors="replace")
            if servers := re.findall(r"^\s*nameserver\s+(\S+)", text, re.MULTILINE):
                return servers[:3]
        return ["127.0.0.1"]
