"""What the commands that talk to the running agent share. It imports little, so that they start quickly."""

import argparse
import contextlib
import http.client
import json
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from podwright.model.errors import PodwrightError
from podwright.model.text import printable
from podwright.workloads.kinds import key_for, kind_named

DEFAULT_SOCKET = "/run/podwright/podwright.sock"
_ANSWER_TIMEOUT_S = 60.0
_POD_HELP = (
    "a name, NAMESPACE/NAME or a UID; a static pod's name needs no node suffix. "
    "On one machine, also a workload or a Service, such as deployment/web"
)
_COLORS = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}


class NotFoundError(PodwrightError):
    """The agent has no such pod, container or route."""


def local_parser(
    command: str, description: str, *, pod: bool = True, namespace: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"podwright {command}", description=description)
    if pod:
        parser.add_argument("pod", help=_POD_HELP)
    if namespace:
        parser.add_argument("-n", "--namespace", default="", help="look only in this namespace (default: in all)")
    parser.add_argument(
        "--socket",
        default=os.environ.get("PODWRIGHT_SOCKET") or DEFAULT_SOCKET,
        metavar="PATH",
        help=f"the agent's socket (default: $PODWRIGHT_SOCKET, else {DEFAULT_SOCKET})",
    )
    return parser


def listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as caller:
        return caller.connect_ex(path) == 0


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(path)
    except OSError as error:
        connection.close()
        if isinstance(error, PermissionError):
            raise PodwrightError(f"only root may use the agent's socket, {path}. Run this with sudo.") from error
        raise PodwrightError(
            f"no agent is listening on {path}: {error.strerror or error}. Start the podwright service or "
            "`podwright run`, or name the right socket with --socket. An agent listens only once it has reached "
            "its runtime, which `podwright doctor` checks."
        ) from error
    return connection


def target(*parts: str, **query: object) -> str:
    """A path and query in which users' text stays text. Values that are None are left out."""
    given = {name: value for name, value in query.items() if value is not None}
    path = "".join("/" + quote(part, safe="") for part in parts)
    return f"{path}?{urlencode(given, doseq=True, errors='surrogateescape')}"


@contextlib.contextmanager
def request(
    socket_path: str, method: str, path: str, timeout_s: float | None = _ANSWER_TIMEOUT_S
) -> Iterator[http.client.HTTPResponse]:
    """A successful answer, still to be read. Any other becomes a PodwrightError with the agent's words."""
    with contextlib.closing(http.client.HTTPConnection("podwright")) as connection:
        connection.sock = connect(socket_path)
        connection.sock.settimeout(timeout_s)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            if response.status != 200:
                words = printable(response.read(16384).decode(errors="replace").strip())
                raise (NotFoundError if response.status == 404 else PodwrightError)(words)
            yield response
        except TimeoutError as error:
            raise PodwrightError(f"the agent on {socket_path} does not answer. See its log.") from error
        except (ConnectionResetError, http.client.HTTPException) as error:
            raise PodwrightError(f"the agent on {socket_path} went away before it had answered.") from error


def ask(socket_path: str, name: str, method: str = "GET", **query: object) -> Any:
    """The JSON answer of the route /podwright/v1/`name`."""
    with request(socket_path, method, target("podwright", "v1", name, **query)) as response:
        return json.load(response)


def ask_about_pod(options: argparse.Namespace, name: str, **query: object) -> Any:
    """`ask`, for the pod that the user named. Where no pod has that name, one may stand for a workload that has."""
    try:
        return ask(options.socket, name, "GET", pod=options.pod, namespace=options.namespace, **query)
    except NotFoundError:
        if (found := pod_standing_for(options)) is None:
            raise
    return ask(options.socket, name, "GET", pod=found["uid"], **query)


def pod_standing_for(options: argparse.Namespace, ports: Sequence[int] = ()) -> Any:
    """None unless the user named something like deployment/web, and the agent has workloads."""
    word, _, name = options.pod.rpartition("/")
    if kind := kind_named(word):
        with contextlib.suppress(NotFoundError):
            key = key_for(kind, options.namespace, name)
            return ask(options.socket, "pod-of", key=key, ports=",".join(map(str, ports)))
    return None


@contextlib.contextmanager
def quiet_exits() -> Iterator[None]:
    """End without a traceback on Ctrl-C, or when a reader such as `head` has had enough."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None


def paint(text: str, color: str) -> str:
    if not color or not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_COLORS[color]}m{text}\x1b[0m"


def status_color(pod: dict[str, Any]) -> str:
    if pod["status"] in ("Running", "Completed"):
        waiting = pod["status"] == "Running" and pod["readyContainers"] < pod["totalContainers"]
        return "yellow" if waiting else "green"
    transient = ("Pending", "ContainerCreating", "PodInitializing", "Terminating")
    return "yellow" if pod["status"] in transient or "/" in pod["status"] else "red"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as aligned lines, with control characters written as escapes."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def span(seconds: float) -> str:
    """A length of time in its two largest units: 45s, 3m12s, 5h2m, 3d4h."""
    whole = max(0, round(seconds))
    for size, unit, part, part_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if whole >= size:
            rest = whole % size // part
            return f"{whole // size}{unit}" + (f"{rest}{part_unit}" if rest else "")
    return f"{whole}s"
