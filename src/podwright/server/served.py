"""What the node's servers answer from, and the shape of a route."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import msgspec.json
from aiohttp import web

from podwright.aio.sharing import Shared
from podwright.config.settings import Settings
from podwright.kube.api import Api
from podwright.model.errors import PodwrightError
from podwright.model.node import NodeFacts
from podwright.model.protocols import PodDirectory
from podwright.rpc.calls import Channel

if TYPE_CHECKING:
    from podwright.stats.collector import Stats

LocalRoute: TypeAlias = Callable[[Mapping[str, str]], Awaitable[object]]
"""From a query to a JSON answer. The message of a PodwrightError reaches the user."""


@dataclass(frozen=True, kw_only=True)
class Served:
    settings: Settings
    facts: NodeFacts
    pods: PodDirectory
    runtime: Channel
    health: Callable[[], str] = str  # What is wrong with the agent's own loops; "" while nothing is.
    manifest_errors: Callable[[], Sequence[str]] = list  # Those that keep a manifest from being used now.
    api: Api | None = None  # None on a standalone node.
    stats: "Stats | None" = None
    local_routes: Mapping[str, LocalRoute] = field(default_factory=dict)  # By "GET /podwright/v1/NAME".
    local_only: bool = False  # Open no port.
    log_dir: Path = Path("/var/log")  # What /logs/ serves.
    reports: Shared[bytes] = field(default_factory=Shared)  # The pages of stats that are being made.


class RefusedError(PodwrightError):
    """A request that gets an error status, with this message as its text."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Call:
    node: Served
    request: web.BaseRequest
    params: Mapping[str, str]  # The values of the {names} in the route's path.


@dataclass(frozen=True)
class Route:
    path: str
    handle: Callable[[Call], Awaitable[web.StreamResponse]]
    methods: tuple[str, ...] = ("GET",)


def json_response(content: object) -> web.Response:
    return web.Response(body=json_body(content), content_type="application/json")


def json_body(content: object) -> bytes:
    return msgspec.json.encode(content) + b"\n"


def text_response(text: str, status: int = 200) -> web.Response:
    return web.Response(
        body=text.encode(errors="replace"),
        status=status,
        headers={"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"},
    )


def query_flag(request: web.BaseRequest, name: str) -> bool:
    """A boolean as Kubernetes reads one from a query."""
    return request.query.get(name, "0").lower() not in ("0", "false")
