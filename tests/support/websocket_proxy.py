"""A front for the lab's API server that hands WebSockets to the node unchanged, as API servers do from 1.36 on."""

import asyncio
import contextlib
import re
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit

from support import lab
from support.kubelet_api import admin_tls

_STREAM = re.compile(r"/api/v1/namespaces/([^/]+)/pods/([^/]+)/(exec|attach|portforward)")
_SWITCHES = {"stdin": "input", "stdout": "output", "stderr": "error", "tty": "tty"}


def _node_target(namespace, pod, kind, query):
    if kind == "portforward":
        return f"/portForward/{namespace}/{pod}"
    given = parse_qsl(query)
    words = [(name, value) for name, value in given if name == "command"]
    switches = [(_SWITCHES[name], "1") for name, value in given if name in _SWITCHES and value == "true"]
    return f"/{kind}/{namespace}/{pod}/{dict(given)['container']}?{urlencode(words + switches)}"


async def _copy(source, target):
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(65536):
            target.write(data)
            await target.drain()


async def _pass_on(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
        method, target, rest = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
        asked, server = urlsplit(target), urlsplit(lab.env("LAB_API_SERVER"))
        if stream := _STREAM.fullmatch(asked.path):
            if "upgrade: websocket" not in rest.lower():
                return  # kubectl's fallback to SPDY would hide a failure.
            address, target = (lab.env("LAB_NODE_IP"), 10250), _node_target(*stream.groups(), asked.query)
        else:
            address, rest = (server.hostname, server.port), rest.replace("\r\n", "\r\nConnection: close\r\n", 1)
        far_reader, far_writer = await asyncio.open_connection(*address, ssl=admin_tls())
        far_writer.write(f"{method} {target} {rest}".encode())
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


@contextlib.contextmanager
def passing_websockets_on():
    """Gives the URL for kubectl's --server."""
    with asyncio.Runner() as runner:
        server, stop = runner.run(asyncio.start_server(_pass_on, "127.0.0.1", 0)), asyncio.Event()
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_until_complete, args=[stop.wait()])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            server.close()
