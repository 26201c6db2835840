"""The query of a request for the node's own logs: reading it, checking it, and putting it to journalctl."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web

from podwright.model.times import parse_time
from podwright.server.served import RefusedError

MAX_SERVICES = 4
MAX_TAIL_LINES = 100_000
MAX_PATTERN_LENGTH = 4096
_SERVICE_NAME = re.compile(r"[-_.:@0-9A-Za-z]{1,256}")


@dataclass(frozen=True)
class LogQuery:
    """Times are Unix seconds. `boot` counts back from 0, which is this boot."""

    services: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    tail_lines: int | None = None
    boot: int | None = None
    pattern: str | None = None

    @property
    def filters(self) -> list[str]:
        """As arguments of journalctl. Each value is joined to its option, so none can pass for an option."""
        given = {
            "--since=@{:.0f}": self.since,
            "--until=@{:.0f}": self.until,
            "--lines={}": self.tail_lines,
            "--boot={}": self.boot,
            "--grep={}": self.pattern,
        }
        return [shape.format(value) for shape, value in given.items() if value is not None]


def read_query(request: web.BaseRequest) -> LogQuery:
    """Refuses with the Go kubelet's statuses: 400 for what cannot be read, and 406 for what cannot be done."""
    asked = request.query.getall("query", [])
    names = [name.replace("\\", "/") for name in asked if name.strip()]
    if asked and not names:
        raise RefusedError(400, "query cannot be empty: name a service such as kubelet, or a file such as /syslog")
    query = LogQuery(
        services=tuple(name for name in names if "/" not in name),
        files=tuple(name for name in names if "/" in name),
        since=_time(request, "sinceTime"),
        until=_time(request, "untilTime"),
        tail_lines=_number(request, "tailLines"),
        boot=_number(request, "boot"),
        pattern=request.query.get("pattern") or None,
    )
    if problems := list(_problems(query)):
        raise RefusedError(406, "; ".join(problems))
    return query


def _problems(query: LogQuery) -> Iterator[str]:
    if not all(map(_SERVICE_NAME.fullmatch, query.services)):
        yield "query: a service's name has at most 256 letters, digits and any of - _ . : @"
    if len(query.services) > MAX_SERVICES:
        yield f"query: name at most {MAX_SERVICES} services"
    if query.files and len(query.files) + len(query.services) > 1:
        yield "query: a file cannot be combined with another file or a service"
    if query.filters and not query.services:
        yield "query: sinceTime, untilTime, tailLines, boot and pattern need a service"
    if query.since is not None and query.until is not None and query.since > query.until:
        yield "untilTime: must be after sinceTime"
    if (query.boot or 0) > 0:
        yield "boot: must be 0 for this boot, or negative for an earlier one"
    if not 0 <= (query.tail_lines or 0) <= MAX_TAIL_LINES:
        yield f"tailLines: must be between 0 and {MAX_TAIL_LINES}"
    if query.pattern and (len(query.pattern) > MAX_PATTERN_LENGTH or not query.pattern.isprintable()):
        yield f"pattern: must have at most {MAX_PATTERN_LENGTH} characters, all of them printable"


def _time(request: web.BaseRequest, name: str) -> float | None:
    text = request.query.get(name)
    try:
        return max(parse_time(text), 0) if text else None
    except (ValueError, OverflowError):
        raise RefusedError(400, f"{name} must be a time such as 2025-01-31T08:00:00Z; write a + as %2B") from None


def _number(request: web.BaseRequest, name: str) -> int | None:
    text = request.query.get(name)
    if text and not re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        raise RefusedError(400, f"{name} must be a whole number")
    return int(text) if text else None
