"""/statusz and /flagz: plain text, or an object of config.k8s.io for a caller whose Accept header names one."""

import contextlib
import platform
import time
from dataclasses import dataclass

import msgspec.json
import yaml
from aiohttp import web

from podwright.aio.clock import now
from podwright.config.skew import node_version
from podwright.config.version import is_on
from podwright.model.objects import Obj
from podwright.model.text import printable
from podwright.model.times import format_time
from podwright.server.health import process_start
from podwright.server.served import Call, RefusedError, text_response

_GROUP = "config.k8s.io"
_VERSION, _DEPRECATED_VERSION = "v1beta1", "v1alpha1"
_JSON, _YAML, _TEXT = "application/json", "application/yaml", "text/plain"


@dataclass(frozen=True)
class _Clause:
    """One of the choices in an Accept header."""

    media_range: str
    parameters: dict[str, str]

    @property
    def preference(self) -> tuple[float, int]:
        with contextlib.suppress(ValueError):
            return float(self.parameters.get("q", "1")), -self.media_range.count("*")
        return 0, 0

    def covers(self, media_type: str) -> bool:
        return self.media_range in (media_type, media_type.partition("/")[0] + "/*", "*/*")


async def status(call: Call) -> web.Response:
    gates = call.node.settings.feature_gates
    if not is_on("ComponentStatusz", gates):
        raise RefusedError(404, "404 page not found")
    started_at = process_start()
    up_s = max(0, int(now() - started_at))
    version = node_version(call.node.facts.server_version, call.node.settings.reported_minor).removeprefix("v")
    minor_version = ".".join(version.split(".")[:2])
    paths = ["/configz", *(["/flagz"] if is_on("ComponentFlagz", gates) else []), "/healthz", "/metrics"]
    fields = {
        "startTime": format_time(started_at),
        "uptimeSeconds": up_s,
        "goVersion": "",
        "binaryVersion": version,
        "emulationVersion": minor_version,
        "paths": paths,
    }
    lines = [
        f"Started: {time.strftime('%a %b %e %H:%M:%S %Z %Y', time.localtime(started_at))}",
        f"Up: {up_s // 3600} hr {up_s // 60 % 60:02} min {up_s % 60:02} sec",
        f"Python version: {platform.python_version()}",
        f"Binary version: {version}",
        f"Emulation version: {minor_version}",
        f"Paths: {' '.join(paths)}",
    ]
    return _page(call.request, "Statusz", fields, lines)


async def flags(call: Call) -> web.Response:
    settings = call.node.settings
    if not is_on("ComponentFlagz", settings.feature_gates):
        raise RefusedError(404, "404 page not found")
    lines = [f"{name}={printable(value)}" for name, value in settings.flagz.items()]
    return _page(call.request, "Flagz", {"flags": settings.flagz}, lines)


def _page(request: web.BaseRequest, kind: str, fields: Obj, lines: list[str]) -> web.Response:
    media_type, version = _negotiate(request.headers.get("Accept", "").strip() or _TEXT, kind)
    if media_type == _TEXT:
        head = ["", f"kubelet {kind.lower()}", "Warning: this text is for people, and its layout may change.", ""]
        return text_response("\n".join([*head, *lines, ""]))
    page = {"kind": kind, "apiVersion": f"{_GROUP}/{version}", "metadata": {"name": "kubelet"}, **fields}
    body = msgspec.json.encode(page) + b"\n" if media_type == _JSON else yaml.safe_dump(page).encode()
    response = web.Response(body=body, content_type=media_type)
    if version == _DEPRECATED_VERSION:
        response.headers["Warning"] = f'299 - "{version} of {kind} is deprecated; ask for {_VERSION}"'
    return response


def _negotiate(accept: str, kind: str) -> tuple[str, str]:
    """The media type and, unless that is text, the version of the object."""
    for clause in sorted(map(_clause, accept.split(",")), key=lambda clause: clause.preference, reverse=True):
        group, version, asked_kind = (clause.parameters.get(name) for name in ("g", "v", "as"))
        if (group, version, asked_kind) == (None, None, None) and clause.covers(_TEXT):
            return _TEXT, ""
        if (group, asked_kind) == (_GROUP, kind) and version in (_VERSION, _DEPRECATED_VERSION):
            for media_type in filter(clause.covers, (_JSON, _YAML)):
                return media_type, version
    raise RefusedError(406, f"accept {_TEXT}, or {_JSON} or {_YAML} with ;g={_GROUP};v={_VERSION};as={kind}")


def _clause(text: str) -> _Clause:
    media_range, *parameters = (part.strip() for part in text.split(";"))
    pairs = (parameter.partition("=") for parameter in parameters)
    return _Clause(
        "*/*" if media_range == "*" else media_range, {name.strip(): value.strip() for name, _, value in pairs}
    )
