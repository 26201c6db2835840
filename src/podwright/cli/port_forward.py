"""podwright port-forward: reach a pod's ports, also those that it opens only on its own loopback."""

import argparse
import asyncio
import contextlib
import functools
import re
import sys
from collections.abc import Sequence

from podwright.cli.local import ask, ask_about_pod, connect, local_parser, pod_standing_for, target
from podwright.model.errors import PodwrightError
from podwright.model.text import printable
from podwright.streams.spdy import Stream, over_streams, spdy_session
from podwright.streams.upgrade import as_streams, upgrade

_HEADERS = (
    ("Host", "podwright"),
    ("Connection", "Upgrade"),
    ("Upgrade", "SPDY/3.1"),
    ("X-Stream-Protocol-Version", "portforward.k8s.io"),
)


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "port-forward",
        "Forward TCP ports of this machine to a pod until Ctrl-C. For a workload or a Service, each connection goes "
        "to a pod that it has at that moment.",
    )
    parser.add_argument("ports", nargs="+", type=_ports, metavar="[LOCAL:]REMOTE", help=":REMOTE takes any free port")
    parser.add_argument("--address", default="127.0.0.1", help="where to listen (default: %(default)s)")
    options = parser.parse_args(argv)
    for _, remote in options.ports:
        _find(options, remote)
    asyncio.run(_serve(options))
    return 0


def _ports(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(?:([0-9]{0,5}):)?([0-9]{1,5})", text)
    local, remote = (int(match[2] if match[1] is None else match[1] or 0), int(match[2])) if match else (0, 0)
    if not (0 < remote < 65536 and local < 65536):
        raise argparse.ArgumentTypeError("write a port number, or two as in 8080:80")
    return local, remote


def _find(options: argparse.Namespace, port: int) -> tuple[str, int]:
    """The request for the pod, and the pod's own port."""
    if standing := pod_standing_for(options, [port]):
        found, [port] = ask(options.socket, "container", pod=standing["uid"]), standing["ports"]
    else:
        found = ask_about_pod(options, "container")
    return target("portForward", found["namespace"], found["pod"]), port


async def _serve(options: argparse.Namespace) -> None:
    async with contextlib.AsyncExitStack() as stack:
        for local, remote in options.ports:
            try:
                server = await asyncio.start_server(
                    functools.partial(_forward, options, remote), options.address, local
                )
            except OSError as error:
                raise PodwrightError(f"cannot listen on port {local}: {error.strerror}. Choose another.") from None
            stack.callback(server.close)
            print(f"Forwarding from {options.address}:{server.sockets[0].getsockname()[1]} -> {remote}", flush=True)
        await asyncio.Event().wait()


async def _forward(
    options: argparse.Namespace, port: int, client: asyncio.StreamReader, to_client: asyncio.StreamWriter
) -> None:
    """Each connection has a session of its own, because one slow stream would hold up the others of a session."""
    try:
        with contextlib.closing(to_client):
            path, port = await asyncio.to_thread(_find, options, port)
            loop = asyncio.get_running_loop()
            transport, _ = await loop.create_unix_connection(asyncio.Protocol, sock=connect(options.socket))
            reader, writer = as_streams(transport)
            with contextlib.closing(writer):
                await upgrade(reader, writer, "POST", path, _HEADERS)
                async with spdy_session(*over_streams(reader, writer), client=True) as session:
                    headers = {"port": str(port), "requestID": "0"}
                    errors = await session.open(headers | {"streamType": "error"})
                    await errors.close()
                    await _join(client, to_client, await session.open(headers | {"streamType": "data"}))
                    if complaint := await errors.read():
                        raise PodwrightError(complaint.decode(errors="replace"))
    except PodwrightError as error:
        print("podwright:", printable(str(error)), file=sys.stderr, flush=True)
    except ConnectionError:
        pass  # One of the two ends has gone.


async def _join(client: asyncio.StreamReader, to_client: asyncio.StreamWriter, pod: Stream) -> None:
    async def send() -> None:
        with contextlib.suppress(ConnectionError):
            while data := await client.read(65536):
                await pod.write(data)
        await pod.close()

    sending = asyncio.create_task(send())
    try:
        while data := await pod.read():
            to_client.write(data)
            await to_client.drain()
        to_client.close()
    finally:
        sending.cancel()
        await asyncio.wait([sending])
    await pod.reset()
