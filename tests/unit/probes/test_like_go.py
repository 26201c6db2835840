"""HTTP probes and hooks send what the Go kubelet sends, and come to its verdict.

tests/guest/test_go_http_exchanges.py makes the recording.
"""

import contextlib
import json

import pytest
import uvloop

from podwright.probes.handlers import Handlers, NoVerdictError, Target
from podwright.probes.hooks import run_hook
from podwright.rpc.direct import DirectChannel
from support.exchange_server import ExchangeServer
from support.exchanges import EXCHANGES, RECORDING, outcome
from support.fakes import RecordedEvents, make_pod

RECORDED = json.loads(RECORDING.read_text())
# OpenSSL takes 100 KiB of certificates, and Python has no way to raise that. docs/pods.md lists the difference.
DIFFERENT = {"a certificate with 6,000 names": outcome("failure", "", [])}


async def verdict_and_output(exchange, port):
    pod, handlers, spec = make_pod(), Handlers(DirectChannel({})), {"port": port, "path": "/", **exchange.spec}
    target = Target(pod.containers[0], "id", "127.0.0.1")
    try:
        if exchange.hook:
            result = await run_hook(handlers, RecordedEvents(), pod, target, {"httpGet": spec})
        else:
            result = await handlers.http(target, spec, 1 if exchange.stalls else 20)
    except NoVerdictError as error:
        return "unknown", str(error)
    assert exchange.stalls or "deadline exceeded" not in result.output
    if result.warning and not exchange.hook:
        return "warning", result.output
    return ("success" if result.ok else "failure"), result.output


@pytest.mark.parametrize("name", list(EXCHANGES | RECORDED))
def test_an_exchange(name):
    exchange, requests = EXCHANGES[name], []
    with contextlib.closing(ExchangeServer("127.0.0.1", lambda: (exchange, requests))) as server:
        verdict, output = uvloop.run(verdict_and_output(exchange, server.port))  # The agent's own event loop.
    assert outcome(verdict, output, requests) == (RECORDED | DIFFERENT)[name], output
