"""The real API client, for a server of the test's own on loopback."""

import asyncio
import base64
import contextlib
import ssl

import yaml
from aiohttp import web

from podwright.kube.client import ApiClient
from podwright.kube.credentials import Credentials, open_access
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.kube.pem import load_pair
from support.certificates import Authority

AUTHORITY = Authority()


def inline(data):
    return base64.b64encode(data).decode()


def kubeconfig(directory, user, server="https://127.0.0.1:1", **cluster):
    cluster = {"server": server, "certificate-authority-data": inline(AUTHORITY.pem), **cluster}
    document = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
    }
    (directory / "config").write_text(yaml.safe_dump(document))
    return directory / "config"


def server_tls():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_pair(tls, AUTHORITY.pair("server", hosts=["127.0.0.1", "api.example"]), "the test's pair")
    tls.load_verify_locations(cadata=AUTHORITY.pem.decode())
    tls.verify_mode = ssl.CERT_OPTIONAL
    return tls


@contextlib.asynccontextmanager
async def http1_server(handle, tls):
    """Gives the port."""
    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def credentials_for(directory, port, user=None, **cluster):
    credentials = Credentials()
    file = kubeconfig(directory, user or {}, f"https://127.0.0.1:{port}", **cluster)
    credentials.use(open_access(load_kubeconfig(file)))
    return credentials


@contextlib.asynccontextmanager
async def client_with(credentials, *arguments, **options):
    client = ApiClient(credentials, *arguments, **options)
    try:
        yield client
    finally:
        await client.disconnect()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)
