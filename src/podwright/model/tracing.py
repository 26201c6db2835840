"""Spans for OpenTelemetry. Until `app/trace_export.py` installs a tracer, a span records nothing."""

import contextlib
import contextvars
import enum
import os
import time
from collections.abc import Callable, Iterator, Mapping

import msgspec

PER_MILLION = 1_000_000


class SpanKind(enum.IntEnum):
    """With OTLP's numbers."""

    INTERNAL = 1
    SERVER = 2
    CLIENT = 3


class Span(msgspec.Struct):
    """Its block may add `attributes`, and set `error` for a failure that raises nothing."""

    name: str
    kind: SpanKind
    attributes: dict[str, str | int]
    trace_id: bytes
    parent_id: bytes
    sampled: bool
    caller: str = ""  # The traceparent header of the request that it serves.
    error: str = ""
    id: bytes = msgspec.field(default_factory=lambda: os.urandom(8))
    started_ns: int = msgspec.field(default_factory=time.time_ns)
    ended_ns: int = 0


class _Tracer(msgspec.Struct):
    rate_per_million: int = 0
    collect: Callable[[Span], None] | None = None


_TRACER = _Tracer()
_CURRENT = contextvars.ContextVar[Span | None]("span", default=None)


@contextlib.contextmanager
def tracing_to(collect: Callable[[Span], None], rate_per_million: int) -> Iterator[None]:
    """While the block runs, `collect` gets each span of a sampled trace as it ends."""
    _TRACER.collect, _TRACER.rate_per_million = collect, rate_per_million
    try:
        yield
    finally:
        _TRACER.collect = None


@contextlib.contextmanager
def span(
    name: str, attributes: Mapping[str, str | int] | None = None, kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span | None]:
    """Record the block, as a child of the span that is open in this task or in the one that made it."""
    if (collect := _TRACER.collect) is None:
        yield None
        return
    parent = _CURRENT.get()
    if parent and not parent.ended_ns:  # A task, such as a probe's, may outlive the span in which it was made.
        trace_id, parent_id, sampled = parent.trace_id, parent.id, parent.sampled
    else:
        trace_id, parent_id = os.urandom(16), b""
        sampled = int.from_bytes(trace_id) % PER_MILLION < _TRACER.rate_per_million
    current = Span(name, kind, dict(attributes or {}), trace_id, parent_id, sampled)
    token = _CURRENT.set(current)
    try:
        yield current
    except Exception as error:
        current.error = str(error) or type(error).__name__
        raise
    finally:
        _CURRENT.reset(token)
        current.ended_ns = time.time_ns()
        if sampled:
            collect(current)


def trace_headers(current: Span | None) -> dict[str, str]:
    """What makes the callee's spans children of ours, as the W3C's Trace Context has it."""
    return {"traceparent": f"00-{current.trace_id.hex()}-{current.id.hex()}-{current.sampled:02x}"} if current else {}
