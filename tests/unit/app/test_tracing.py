import asyncio
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from podwright.app.trace_export import export_traces
from podwright.config.load import load_settings
from podwright.config.settings import Tracing
from podwright.cri import methods
from podwright.cri.metered import MeteredChannel
from podwright.model.errors import ConfigError
from podwright.model.tracing import PER_MILLION, span, tracing_to
from podwright.wire import cri_pb2 as pb
from support.lab import eventually
from support.trace_collector import attributes, collecting

BLOCKS = {
    "{samplingRatePerMillion: 5}": Tracing(("localhost", 4317), 5),
    "{endpoint: 'otel.example:1'}": Tracing(("otel.example", 1)),
    "{endpoint: 'dns:///otel'}": Tracing(("otel", 443)),
    "{endpoint: '[::1]:4317'}": Tracing(("::1", 4317)),
    "{endpoint: 'unix:///run/otel.sock'}": Tracing("unix:///run/otel.sock"),
    "{endpoint: 'http://otel:4317'}": "no gRPC address",
    "{endpoint: 'otel:70000'}": "no gRPC address",
    "{endpoint: 'a..b:1'}": "no gRPC address",
    "{samplingRatePerMillion: 1000001}": "give 0 to 1000000",
    "[a]": "expected a mapping",
}


@pytest.mark.parametrize("block, expected", BLOCKS.items())
def test_the_setting(tmp_path, block, expected):
    config = tmp_path / "config.yaml"
    config.write_text(f"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ntracing: {block}\n")
    if isinstance(expected, str):
        with pytest.raises(ConfigError, match=f"config.yaml:3: tracing: .*{expected}"):
            load_settings([f"--config={config}"])
    else:
        assert load_settings([f"--config={config}"])[0].tracing == expected


def test_the_exporter_is_not_loaded_unless_it_is_used():
    code = "import sys, podwright.app.kubelet; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "podwright.model.tracing" in loaded
    assert not {"podwright.app.trace_export", "podwright.wire.otlp_pb2"} & set(loaded)


def test_whole_traces_are_sampled_at_the_rate():
    spans = []
    with tracing_to(spans.append, PER_MILLION // 4):
        for _ in range(4000):
            with span("parent"), span("child"):
                pass
    assert [each.parent_id for each in spans[::2]] == [each.id for each in spans[1::2]]
    assert 750 < len(spans) / 2 < 1250  # Nine standard deviations.


async def test_a_task_that_outlives_its_span_begins_traces_of_its_own():
    async def probe():
        with span("later"):
            pass

    spans = []
    with tracing_to(spans.append, PER_MILLION):
        with span("sync"):
            task = asyncio.create_task(probe())
        await task
    assert len({each.trace_id for each in spans}) == 2


async def test_the_runtime_is_told_of_the_trace():
    class Runtime:
        async def call(self, method, request, timeout_s):
            return dict(method.metadata)

    spans, channel = [], MeteredChannel(Runtime())
    assert await channel.call(methods.VERSION, pb.VersionRequest()) == {}
    with tracing_to(spans.append, PER_MILLION):
        headers = await channel.call(methods.VERSION, pb.VersionRequest())
    assert headers == {"traceparent": f"00-{spans[0].trace_id.hex()}-{spans[0].id.hex()}-01"}


async def test_export_begins_once_a_collector_is_there(caplog):
    def failing_step():
        with contextlib.suppress(ValueError), span("step", {"count": 0, "file": "\udcff"}) as current:
            current.caller = f"00-{'ab' * 16}-{'cd' * 8}-01"
            raise ValueError("it broke")

    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        socket = Path(directory, "otel.sock")
        async with asyncio.TaskGroup() as group:
            exporter = group.create_task(export_traces(Tracing(str(socket), PER_MILLION), "box", every_s=0.01))
            await asyncio.sleep(0)
            failing_step()
            await eventually(lambda: "spans are lost" in caplog.text)
            async with collecting(socket) as spans:
                failing_step()
                (sent,) = await eventually(lambda: spans)
                exporter.cancel()
    assert (sent.status.code, sent.status.message) == (2, "it broke")
    assert attributes(sent) == {"count": 0, "file": "\ufffd"}
    assert (sent.links[0].span_id, sent.parent_span_id) == (b"\xcd" * 8, b"")
