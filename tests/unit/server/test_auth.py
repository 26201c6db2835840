import asyncio
import contextlib
import logging
import ssl
from dataclasses import replace

import aiohttp
import pytest

from podwright.server.serve import serving
from support.certificates import Authority
from support.kubelet_api import client_tls, every_route

RIGHTS = {
    ("GET", "/pods"): ("get", ["pods", "proxy"]),
    ("GET", "/runningpods/"): ("get", ["pods", "proxy"]),
    ("GET", "/healthz/ping"): ("get", ["healthz", "proxy"]),
    ("GET", "/configz"): ("get", ["configz", "proxy"]),
    ("GET", "/statusz"): ("get", ["statusz"]),
    ("GET", "/flagz"): ("get", ["configz"]),
    ("GET", "/logs/"): ("get", ["log"]),
    ("POST", "/checkpoint/default/web/app"): ("create", ["checkpoint"]),
    ("POST", "/stats/summary"): ("create", ["stats"]),
    ("GET", "/metrics/resource"): ("get", ["metrics"]),
    ("GET", "/metricsx"): ("get", ["proxy"]),
    ("GET", "/containerLogs/default/web/app"): ("get", ["proxy"]),
    ("POST", "/exec/default/web/app"): ("create", ["proxy"]),
}


async def test_every_route_refuses_strangers_and_callers_without_the_right(node):
    await node.start(authorization_mode="Webhook")
    for method, path in every_route():
        statuses = [(await node.call(path, method, token))[0] for token in (None, "unknown", "of-ann")]
        assert statuses == [401, 401, 403], path
    assert not node.stream_requests


async def test_each_route_asks_for_upstreams_verb_and_subresources(node):
    await node.start(authorization_mode="Webhook", authorization_webhook_cache_unauthorized_ttl_s=0)
    tls = node.tls("bob")
    for (method, path), (verb, subresources) in RIGHTS.items():
        node.api.asked.clear()
        asked = f"user=bob, verb={verb}, resource=nodes, subresource(s)=[{' '.join(subresources)}]"
        assert await node.call(path, method, tls=tls) == (403, f"Forbidden ({asked})\n")
        assert [spec["resourceAttributes"] for spec in node.api.asked] == [
            {"verb": verb, "version": "v1", "resource": "nodes", "name": "box", "subresource": each}
            for each in subresources
        ]
    assert node.api.asked[0]["groups"] == ("staff", "system:authenticated")


async def test_a_websocket_needs_get_on_proxy_and_no_narrow_right_will_do(node):
    await node.start(authorization_mode="Webhook", authorization_webhook_cache_unauthorized_ttl_s=0)
    path = "/exec/default/web/app?command=cat&input=1&output=1&error=1"
    node.api.rights = {("ann", "get", each) for each in ("pods", "healthz", "configz", "statusz", "metrics", "stats")}
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await node.websocket(path, "v5.channel.k8s.io")
    assert not node.stream_requests
    node.api.rights = {("ann", "get", "proxy")}
    async with node.websocket(path, "v5.channel.k8s.io") as websocket:
        assert await websocket.receive_bytes() == b"\1"


async def test_answers_are_remembered_and_an_outage_lets_nobody_new_in(node):
    await node.start(authorization_mode="Webhook")
    node.api.rights = {("ann", "get", "proxy"), ("bob", "get", "proxy")}
    assert (await node.call("/pods"))[0] == 200
    node.api.down = True
    assert (await node.call("/pods"))[0] == 200
    assert (await node.call("/pods", token="of-bob"))[0] == 401
    failure = "Authorization error (user=bob, verb=get, resource=nodes, subresource=pods)\n"
    assert await node.call("/pods", tls=node.tls("bob")) == (500, failure)


async def test_an_anonymous_caller_is_authorized_as_such_but_a_bad_token_is_refused(node):
    await node.start(authorization_mode="Webhook", anonymous_auth=True)
    node.api.rights = {("system:anonymous", "get", "healthz")}
    assert await node.call("/healthz", token=None) == (200, "ok")
    assert (await node.call("/pods", token=None))[0] == 403
    assert (await node.call("/healthz", token="unknown"))[0] == 401


async def test_webhook_authorization_without_an_api_server_refuses_and_says_why(node):
    await node.start(enable_server=False, healthz_port=0, read_only_port=0)
    other = node.directory / "other.sock"
    settings = replace(node.settings, enable_server=True, authorization_mode="Webhook", local_socket=other)
    async with serving(replace(node.served, settings=settings, api=None)):
        assert (await node.call("/pods"))[0] == 401
        status, text = await node.call("/pods", tls=node.tls("bob"))
    assert status == 403
    assert "no API server" in text


async def test_certificates_count_only_while_valid_and_from_a_known_authority(node):
    await node.start()
    other = Authority()
    for tls in (node.tls("bob", until_s=-1), node.tls("bob", other)):
        with pytest.raises(aiohttp.ClientError):
            await node.call("/healthz", token=None, tls=tls)
    node.settings.client_ca_file.write_bytes(other.pem)
    assert await node.call("/healthz", token=None, tls=node.tls("bob", other)) == (200, "ok")
    with pytest.raises(aiohttp.ClientError):
        await node.call("/healthz", token=None, tls=node.tls("bob"))


async def served_certificate(node):
    _, writer = await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=client_tls())
    with contextlib.closing(writer):
        return ssl.DER_cert_to_PEM_cert(writer.get_extra_info("ssl_object").getpeercert(binary_form=True))


async def test_a_node_without_a_certificate_signs_its_own(node):
    await node.start(tls_cert_file=None, tls_private_key_file=None)
    assert await served_certificate(node) == (node.directory / "kubelet.crt").read_text()
    assert (node.directory / "kubelet.key").stat().st_mode & 0o777 == 0o600


async def test_each_certificate_that_the_cluster_issues_is_served_at_once(node):
    await node.start(tls_cert_file=None, server_tls_bootstrap=True, kubeconfig=node.directory / "kubeconfig")
    with pytest.raises(OSError):
        await served_certificate(node)
    issued = node.directory / "kubelet-server-current.pem"
    for name in ("first", "the second"):
        issued.write_bytes(node.authority.pair(name))
        assert (last := await served_certificate(node)) in issued.read_text()
    issued.write_bytes(b"damaged")
    assert await served_certificate(node) == last


async def test_only_the_chosen_cipher_suites_are_offered(node):
    await node.start(tls_cipher_suites=("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"))
    tls = client_tls()
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    _, writer = await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=tls)
    assert writer.get_extra_info("cipher")[0] == "ECDHE-ECDSA-CHACHA20-POLY1305"
    writer.close()


@pytest.mark.parametrize(
    ("cpuinfo", "cipher"),
    [
        ("processor\t: 0\nflags\t\t: fpu sse2 aes avx\n", "AES"),
        ("processor\t: 0\nflags\t\t: fpu sse2 rdrand\n", "CHACHA20"),
        ("processor\t: 0\nFeatures\t: fp asimd evtstrm aes pmull\n", "AES"),
        ("processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\n", "CHACHA20"),
        ("processor\t: 0\ncpu\t\t: POWER9, altivec supported\n", "AES"),
    ],
)
async def test_chacha20_is_preferred_only_on_a_cpu_without_aes(node, monkeypatch, cpuinfo, cipher):
    monkeypatch.setattr("podwright.server.cipher_order.read_kernel_file", lambda path: cpuinfo)
    await node.start()
    _, writer = await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=client_tls())
    name, version, _ = writer.get_extra_info("cipher")
    assert (version, name.split("_")[1]) == ("TLSv1.3", cipher)
    writer.close()


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_only_a_chosen_curve_is_served(node, version):
    async def connect(curve):
        tls = client_tls()
        tls.maximum_version = version
        if curve:
            tls.set_ecdh_curve(curve)
        (await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=tls))[1].close()

    await node.start(tls_curves=(4588, 25, 24))
    await connect(None)
    with pytest.raises(OSError):
        await connect("prime256v1")


async def test_a_malformed_request_leaves_no_token_in_the_log(node, caplog):
    caplog.set_level(logging.DEBUG)
    await node.start()
    reader, writer = await asyncio.open_connection("127.0.0.1", node.settings.port, ssl=client_tls())
    writer.write(b"GET /pods HTTP/1.1\r\nHost: box\r\nAuthorization : Bearer s3cret\r\n\r\n")
    assert b" 400 " in await reader.readline()
    writer.close()
    assert "s3cret" not in caplog.text
