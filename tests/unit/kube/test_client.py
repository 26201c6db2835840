"""The client and its credentials, against a small HTTPS server on loopback that speaks only HTTP/1.1."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web

from podwright.config.settings import Settings
from podwright.kube.api import ForbiddenError, GoneError, NotFoundError, ServerError, ThrottledError, path_of
from podwright.kube.credentials import proxy_for
from podwright.kube.identity import Identity
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.kube.pem import read_certificate
from podwright.kube.watch import Changed, Listed, follow
from podwright.model.errors import ConfigError, UnavailableError
from support.api_client import AUTHORITY, client_with, credentials_for, http1_server, inline, kubeconfig, server_tls
from support.certificates import Authority

SECRET = "hunter2"


@pytest.fixture
def connect(tmp_path):
    @contextlib.asynccontextmanager
    async def connected(handle, user=None, **cluster):
        async with (
            http1_server(handle, server_tls()) as port,
            client_with(credentials_for(tmp_path, port, user, **cluster)) as client,
        ):
            yield client

    return connected


async def echo(request):
    subject = dict(pair for (pair,) in (request.transport.get_extra_info("peercert") or {}).get("subject", ()))
    seen = {
        "who": request.headers.get("Authorization") or subject.get("commonName"),
        "port": request.transport.get_extra_info("peername")[1],
        "path": request.raw_path,
    }
    return web.json_response(seen, status=401 if "stale" in str(seen["who"]) else 200)


async def test_requests_and_a_sibling_share_a_connection(connect):
    pair = inline(AUTHORITY.pair("system:node:a"))
    user = {"client-certificate-data": pair, "client-key-data": pair}
    async with connect(echo, user, **{"tls-server-name": "api.example"}) as client:
        first, second = [await client.request("GET", path_of("Secret", "ns", "a/../b?c")) for _ in range(2)]
        assert first == second and first["who"] == "system:node:a"
        assert first["path"] == "/api/v1/namespaces/ns/secrets/a%2F..%2Fb%3Fc"
        assert (await client.sibling().request("GET", "/"))["port"] == first["port"]


async def test_a_reply_may_have_long_and_many_headers(connect):
    async def warn(_):
        return web.json_response({"a": 1}, headers=[("Set-Cookie", "x" * 100_000), *[("Warning", "299 - old")] * 500])

    async with connect(warn) as client:
        assert await client.request("GET", "/") == {"a": 1}


async def test_a_compressed_reply_is_unpacked(connect):
    async def compress(_):
        response = web.json_response({"a": 1})
        response.enable_compression(web.ContentCoding.gzip)
        return response

    async with connect(compress) as client:
        assert await client.request("GET", "/") == {"a": 1}


async def test_a_refused_token_file_is_read_again(connect, tmp_path):
    (tmp_path / "token").write_text("stale\n")
    async with connect(echo, {"tokenFile": "token"}) as client:
        with pytest.raises(UnavailableError, match=r"401.*config have expired"):
            await client.request("GET", "/")
        (tmp_path / "token").write_text("fresh\n")
        assert (await client.request("GET", "/"))["who"] == "Bearer fresh"


def plugin(directory, output):
    script = directory / "plugin"
    script.write_text(
        f"#!/bin/sh\necho \"$1 $WORD $KUBERNETES_EXEC_INFO\" >> {directory}/calls\nprintf %s '{output}'\n"
    )
    script.chmod(0o755)
    env = [{"name": "WORD", "value": "env"}]
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": ["arg"], "env": env}
    }


@pytest.mark.parametrize("expiry, runs", [(None, 1), ("2001-01-01T00:00:00Z", 2)])
async def test_an_exec_plugin_runs_again_only_after_expiry(connect, tmp_path, expiry, runs):
    status = {"token": "t", "expirationTimestamp": expiry}
    user = plugin(tmp_path, json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "status": status}))
    async with connect(echo, user) as client:
        assert [(await client.request("GET", "/"))["who"] for _ in range(2)] == ["Bearer t"] * 2
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == runs and calls[0].startswith("arg env {") and '"interactive": false' in calls[0]


async def test_an_exec_plugins_bad_output_is_not_quoted(connect, tmp_path):
    async with connect(echo, plugin(tmp_path, SECRET)) as client:
        with pytest.raises(UnavailableError, match="must print an ExecCredential") as caught:
            await client.request("GET", "/")
    assert SECRET not in str(caught.value)


async def test_a_lost_connection_is_named_in_words(connect):
    async def hang_up(request):
        request.transport.close()
        await asyncio.Future()

    async with connect(hang_up) as client:
        with pytest.raises(UnavailableError, match="the connection was closed"):
            await client.request("POST", "/")
    with pytest.raises(UnavailableError, match="Connection refused"):
        await client.request("GET", "/")
    await client.disconnect()


async def test_a_server_of_another_authority_is_not_trusted(connect):
    async with connect(echo, **{"certificate-authority-data": inline(Authority().pem)}) as client:
        with pytest.raises(UnavailableError, match=r"cannot trust.*certificate-authority of .*config"):
            await client.request("GET", "/")


@pytest.mark.parametrize(
    "status, headers, body, error, tries",
    [
        (404, {}, '{"kind": "Status", "message": "no such pod"}', NotFoundError, 1),
        (404, {}, "default backend - 404", UnavailableError, 1),
        (404, {}, '{"message": "no route matched"}', UnavailableError, 1),
        (409, {}, "", UnavailableError, 1),
        (504, {"Retry-After": "1"}, '{"message": "Timeout: Too large resource version: 9, current: 3"}', GoneError, 1),
        (504, {}, '{"details": {"retryAfterSeconds": 50}}', ThrottledError, 1),
        (429, {"Retry-After": "0"}, '{"details": {"retryAfterSeconds": 50}}', ThrottledError, 5),
        pytest.param(429, {"Retry-After": "9" * 5000}, "", ThrottledError, 1, id="an endless pause"),
        (403, {}, "<html>", ForbiddenError, 1),
        (504, {}, '{"message": "Timeout: request did not complete"}', ServerError, 1),
        (500, {}, "", UnavailableError, 1),
        (200, {}, "[]", UnavailableError, 1),
        (429, {"Retry-After": "0"}, "", ThrottledError, 5),
        (429, {"Retry-After": "50"}, "", ThrottledError, 1),
    ],
)
async def test_each_refusal_has_its_type(connect, status, headers, body, error, tries):
    seen = []

    async def refuse(request):
        seen.append(request)
        return web.Response(status=status, headers=headers, text=body)

    async with connect(refuse) as client:
        with pytest.raises(error):
            await client.request("GET", "/")
    assert len(seen) == tries


async def test_a_pause_holds_for_later_calls_to_that_path_alone(connect):
    seen = []

    async def serve(request):
        seen.append(request.path)
        return web.json_response({}, status=429 if request.path == "/busy" else 200, headers={"Retry-After": "50"})

    async with connect(serve) as client:
        for _ in range(3):
            with pytest.raises(ThrottledError) as caught:
                await client.request("PATCH", "/busy", {})
            assert 10 < caught.value.retry_after_s <= 50
        await client.request("GET", "/other")
    assert seen == ["/busy", "/other"]


async def test_a_watch_from_a_version_that_the_server_has_not_reached_lists_again(connect):
    versions = iter(["9", "3"])

    async def serve(request):
        if "watch" in request.query:
            status = {"kind": "Status", "message": "Timeout: Too large resource version: 9, current: 3"}
            return web.json_response(status, status=504, headers={"Retry-After": "1"})
        return web.json_response({"metadata": {"resourceVersion": next(versions)}, "items": []})

    async with connect(serve) as client, contextlib.aclosing(follow(client, "/things", {})) as updates:
        assert [await anext(updates) for _ in range(2)] == [Listed([])] * 2


async def test_only_a_probes_timeout_ends_a_watch_which_resumes_at_its_bookmark(connect):
    versions, bookmarked = [], asyncio.Event()

    def event(kind, version):
        return json.dumps({"type": kind, "object": {"metadata": {"resourceVersion": version}}}).encode() + b"\n"

    async def serve(request):
        if request.path == "/things" and "watch" not in request.query:
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": None})
        if "watch" in request.query:
            versions.append(request.query["resourceVersion"])
            response = web.StreamResponse()
            await response.prepare(request)
            lines = event("ADDED", "2") + event("BOOKMARK", "7")
            if len(versions) > 1:
                lines = b'{"type": "ERROR", "object": {"code": 410}}\n'
            for part in (lines[:20], lines[20:]):
                await response.write(part)
                await asyncio.sleep(0.01)
            bookmarked.set()
        await asyncio.Future()

    async with connect(serve) as client, contextlib.aclosing(follow(client, "/things", {})) as updates:
        assert [type(await anext(updates)) for _ in range(2)] == [Listed, Changed]
        following = asyncio.ensure_future(anext(updates))
        await bookmarked.wait()
        for _ in range(2):
            with pytest.raises(UnavailableError, match="did not answer in time"):
                await client.request("GET", "/frozen", timeout_s=0.1)
        assert versions == ["1"]
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await client.sibling(probes=True).request("GET", "/frozen", timeout_s=0.1)
        assert await asyncio.wait_for(following, 30) == Listed([])
    assert versions == ["1", "7"]


async def test_a_probes_timeout_ends_the_requests_in_flight(connect):
    arrived = asyncio.Event()

    async def freeze(request):
        arrived.set()
        await asyncio.Future()

    async with connect(freeze) as client:
        write = asyncio.create_task(client.request("PATCH", "/pod", {}))
        await arrived.wait()
        with pytest.raises(UnavailableError):
            await client.sibling(probes=True).request("PATCH", "/lease", {}, timeout_s=0.1)
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await asyncio.wait_for(write, 20)


PAIR, OTHER_PAIR = (inline(AUTHORITY.pair("system:node:a")) for _ in range(2))
BAD_USERS = {
    "must be given together": {"client-certificate-data": PAIR},
    "client-key-data is not base64": {"client-certificate-data": PAIR, "client-key-data": f"{SECRET}!"},
    "KEY_VALUES_MISMATCH": {"client-certificate-data": PAIR, "client-key-data": OTHER_PAIR},
    "absent.pem .*No such file": {"client-certificate": "absent.pem", "client-key": "absent.pem"},
    "not one line": {"token": f"{SECRET}\r\nX-Other: 1"},
    "token must be a string": {"token": [SECRET]},
    "password is not supported": {"password": SECRET},
    "exec needs a command": {"exec": {}},
}


@pytest.mark.parametrize("cause, user", BAD_USERS.items(), ids=list(BAD_USERS))
def test_bad_credentials_name_the_file_and_no_secret(tmp_path, cause, user):
    file = kubeconfig(tmp_path, user)
    with pytest.raises(ConfigError, match=cause) as caught:
        Identity(Settings(kubeconfig=file, cert_dir=tmp_path))
    assert str(file) in str(caught.value) and SECRET not in str(caught.value)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "it is empty"),
        (f"token: [{SECRET}", "not valid YAML at line 1"),
        ("current-context: a\ncontexts: 3", "no context named 'a'"),
        ("{current-context: a, contexts: [{name: a}], clusters: [{cluster: {server: 'https://:x'}}]}", "must be a URL"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_kubeconfig_names_the_cause_and_the_remedy(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ConfigError, match=f"config.*{cause}.*Correct the file") as caught:
        load_kubeconfig(tmp_path / "config")
    assert SECRET not in str(caught.value)


async def test_an_expired_certificate_lets_the_agent_start_and_says_what_to_do(tmp_path):
    pair = tmp_path / "node.pem"
    pair.write_bytes(AUTHORITY.pair("system:node:a", from_s=-100, until_s=-1))
    file = kubeconfig(tmp_path, {"client-certificate": "node.pem", "client-key": "node.pem"})
    identity = Identity(Settings(kubeconfig=file, bootstrap_kubeconfig=tmp_path / "deleted", cert_dir=tmp_path))
    early_caller = asyncio.create_task(identity.credentials.current())
    await asyncio.sleep(0)
    identity.credentials.use(None)
    with pytest.raises(UnavailableError, match="no credentials"):
        await early_caller
    identity = Identity(Settings(kubeconfig=file, bootstrap_kubeconfig=tmp_path / "deleted", cert_dir=tmp_path))
    await identity.check_expiry()
    with pytest.raises(UnavailableError, match="no credentials"):
        await identity.credentials.current()
    with pytest.raises(ConfigError, match=r"node.pem.* expired at .*clock.*deleted"):
        await identity.establish()
    pair.write_bytes(AUTHORITY.pair("system:node:a"))
    assert await identity.establish()


async def test_reading_the_kubeconfig_again_replaces_the_connection_only_for_a_new_certificate(tmp_path):
    (pair := tmp_path / "node.pem").write_bytes(AUTHORITY.pair("system:node:a"))
    file = kubeconfig(tmp_path, {"client-certificate": "node.pem", "client-key": "node.pem"})
    identity = Identity(Settings(kubeconfig=file, cert_dir=tmp_path))
    first = await identity.credentials.current()
    await identity.check_expiry()
    await identity.establish()
    assert (await identity.credentials.current()).tls is first.tls
    pair.write_bytes(AUTHORITY.pair("system:node:a"))
    await identity.establish()
    assert (await identity.credentials.current()).tls is not first.tls


async def test_the_kubeconfigs_certificate_is_stored_before_its_successor_is_granted(tmp_path):
    class Away:
        async def request(self, *_):
            raise UnavailableError("away")

    pair = AUTHORITY.pair("system:node:a")
    (tmp_path / "node.pem").write_bytes(pair)
    file = kubeconfig(tmp_path, {"client-certificate": "node.pem", "client-key": "node.pem"})
    identity = Identity(Settings(kubeconfig=file, cert_dir=tmp_path / "pki", rotate_certificates=True))
    for _ in range(2):  # It goes on asking, though there is now a stored one.
        with pytest.raises(UnavailableError, match="away"):
            await asyncio.wait_for(identity.rotate(Away()), 60)
        assert (tmp_path / "pki/kubelet-client-current.pem").read_bytes().endswith(pair)


def test_a_certificates_dates_and_names_are_read():
    life_s = 40 * 365 * 86400  # Past 2049, where the format of a date changes.
    found = read_certificate(AUTHORITY.pair("a", hosts=["a.example", "fd00::1"], from_s=0, until_s=life_s), "a.pem")
    assert (found.not_after - found.not_before, found.names) == (life_s, {"a.example", "fd00::1"})
    with pytest.raises(ConfigError, match=r"a\.pem holds no PEM certificate"):
        read_certificate(AUTHORITY.pem[:228] + b"\n-----END CERTIFICATE-----", "a.pem")


@pytest.mark.parametrize(
    "host, proxied",
    [("10.0.0.1", False), ("11.0.0.1", True), ("api.corp", False), ("api.notcorp", True), ("127.0.0.1", False)],
)
def test_no_proxy_knows_networks_and_domains(monkeypatch, host, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, .corp")
    assert proxy_for(f"https://{host}:6443") == ("http://proxy.example:3128" if proxied else None)


async def test_an_endless_event_ends_its_watch(connect):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b'{"type": "BOOKMARK"}\n')
        with contextlib.suppress(ConnectionError):
            for _ in range(32):
                await response.write(b"x" * 2**20)
        return response

    async with connect(endless) as client, contextlib.aclosing(client.watch("/api/v1/pods", {})) as events:
        assert await anext(events) == {"type": "BOOKMARK"}
        with pytest.raises(UnavailableError, match="exceeds 16777216 bytes"):
            await anext(events)
