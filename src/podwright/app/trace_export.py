"""Sending spans to an OpenTelemetry collector, as OTLP over plain gRPC. It is loaded only if `tracing` is set."""

import asyncio
import contextlib
import logging
import re
from collections import deque
from collections.abc import Mapping

from podwright import __version__
from podwright.aio.clock import wait_for_event
from podwright.config.settings import Tracing
from podwright.model.text import whole_characters
from podwright.model.tracing import Span, tracing_to
from podwright.rpc.calls import Method, RpcError
from podwright.rpc.client import SocketChannel
from podwright.wire import otlp_pb2 as pb

log = logging.getLogger(__name__)

EXPORT = Method(
    "opentelemetry.proto.collector.trace.v1.TraceService",
    "Export",
    pb.ExportTraceServiceRequest,
    pb.ExportTraceServiceResponse,
)
MAX_UNSENT_SPANS = 2048
BATCH_SPANS = 512
EVERY_S = 5.0
_TIMEOUT_S = 10
_STATUS_ERROR = 2
_TRACEPARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")


async def export_traces(tracing: Tracing, node_name: str, every_s: float = EVERY_S) -> None:
    """Trace until cancelled. A collector that is slow or away costs spans, and delays nothing."""
    unsent, batch_is_full = deque[Span](maxlen=MAX_UNSENT_SPANS), asyncio.Event()
    resource = pb.Resource(attributes=_attributes({"service.name": "kubelet", "host.name": node_name}))
    scope = pb.InstrumentationScope(name="podwright", version=__version__)

    def collect(span: Span) -> None:
        unsent.append(span)
        if len(unsent) >= BATCH_SPANS:
            batch_is_full.set()

    with (
        contextlib.closing(SocketChannel(tracing.endpoint, timeout_s=_TIMEOUT_S)) as collector,
        tracing_to(collect, tracing.rate_per_million),
    ):
        while True:
            await wait_for_event(batch_is_full, every_s)
            batch_is_full.clear()
            while spans := [_encoded(unsent.popleft()) for _ in range(min(len(unsent), BATCH_SPANS))]:
                batch = pb.ResourceSpans(resource=resource, scope_spans=[pb.ScopeSpans(scope=scope, spans=spans)])
                try:
                    await collector.call(EXPORT, pb.ExportTraceServiceRequest(resource_spans=[batch]))
                except RpcError as error:
                    log.warning("spans are lost: %s. Check the collector and tracing.endpoint.", error.message)
                if len(unsent) < BATCH_SPANS:
                    break


def _encoded(span: Span) -> pb.Span:
    encoded = pb.Span(
        trace_id=span.trace_id,
        span_id=span.id,
        parent_span_id=span.parent_id,
        name=span.name,
        kind=span.kind,
        start_time_unix_nano=span.started_ns,
        end_time_unix_nano=span.ended_ns,
        attributes=_attributes(span.attributes),
    )
    if span.error:
        encoded.status.code, encoded.status.message = _STATUS_ERROR, whole_characters(span.error[:1000])
    if caller := _TRACEPARENT.fullmatch(span.caller):  # Only a link, so that no caller decides what we record.
        encoded.links.add(trace_id=bytes.fromhex(caller[1]), span_id=bytes.fromhex(caller[2]))
    return encoded


def _attributes(values: Mapping[str, str | int]) -> list[pb.KeyValue]:
    return [pb.KeyValue(key=key, value=_value(value)) for key, value in values.items()]


def _value(value: str | int) -> pb.AnyValue:
    return pb.AnyValue(int_value=value) if isinstance(value, int) else pb.AnyValue(string_value=whole_characters(value))
