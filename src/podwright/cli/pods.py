"""podwright pods: the pods of this node."""

import json
import shutil
import sys
import time
from collections.abc import Sequence

from podwright.cli.local import (
    ask,
    columns,
    local_parser,
    paint,
    quiet_exits,
    request,
    span,
    status_color,
)
from podwright.model.objects import Obj
from podwright.model.text import printable

_REFRESH_S = 1.0
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def main(argv: Sequence[str]) -> int:
    parser = local_parser("pods", "List the pods of this node. It needs no API server.", pod=False)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-o", "--output", choices=["json"], help="print a PodList")
    form.add_argument("-w", "--watch", action="store_true", help="a live table with CPU and memory")
    args = parser.parse_args(argv)
    with quiet_exits():
        if args.output:
            with request(args.socket, "GET", "/pods") as response:
                pods = json.load(response)
            pods["items"] = [pod for pod in pods["items"] if _within(pod["metadata"], args.namespace)]
            print(json.dumps(pods, indent=2))
            _warn(_rows(args.socket, args.namespace, usage=False)[1])
        elif args.watch:
            _watch(args.socket, args.namespace)
        else:
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            rows, warnings = _rows(args.socket, args.namespace, usage=False)
            print(*_table(rows, False, width), sep="\n")
            _warn(warnings)
    return 0


def _within(named: Obj, namespace: str) -> bool:
    return namespace in ("", named.get("namespace", "default"))


def _rows(socket_path: str, namespace: str, *, usage: bool) -> tuple[list[Obj], list[str]]:
    """The pods, and lines on what is wrong with the node as a whole. An older agent sends none of those."""
    answer = ask(socket_path, "pods", usage=int(usage))
    warnings = [f"Warning: {printable(each)}" for each in answer.get("warnings", ())]
    return [pod for pod in answer["pods"] if _within(pod, namespace)], warnings


def _warn(warnings: Sequence[str]) -> None:
    sys.stdout.flush()
    sys.stderr.writelines(f"{each}\n" for each in warnings)


def _watch(socket_path: str, namespace: str) -> None:
    """On a terminal, redraw in place. Elsewhere, print one table after another."""
    while True:
        pods, warnings = _rows(socket_path, namespace, usage=True)
        if sys.stdout.isatty():
            width, height = shutil.get_terminal_size()
            lines = [*(each[: width - 1] for each in warnings), *_table(pods, True, width)]
            if len(lines) >= height > 2:
                lines[height - 2 :] = [f"and {len(lines) - height + 2} more"]
            print(_HOME + "".join(f"{line}{_CLEAR_LINE}\n" for line in lines), end=_CLEAR_BELOW, flush=True)
        else:
            print(*_table(pods, True, None), "", sep="\n", flush=True)
            _warn(warnings)
        time.sleep(_REFRESH_S)


def _table(pods: Sequence[Obj], usage: bool, width: int | None) -> list[str]:
    if not pods:
        return ["No pods on this node."]
    titles = ["NAMESPACE", "NAME", "READY", "STATUS", "RESTARTS", "AGE", *(["CPU", "MEMORY"] * usage), "IP"]
    titles += ["WAITING FOR"] * any("waitingFor" in pod for pod in pods)
    head, *lines = columns([titles, *([cells[title] for title in titles] for cells in map(_cells, pods))])
    if width:  # Only the last, free-text column is cut.
        width = max(width - 1, len(head))
        lines = [
            line if len(line) <= width or "WAITING FOR" not in titles else line[: width - 3] + "..." for line in lines
        ]
    start, end = head.index("STATUS"), head.index("RESTARTS")
    return [paint(head, "bold")] + [
        line[:start] + paint(line[start:end], status_color(pod)) + line[end:]
        for line, pod in zip(lines, pods, strict=True)
    ]


def _cells(pod: Obj) -> dict[str, str]:
    cpu, memory = pod.get("cpuNanoCores"), pod.get("memoryBytes")
    return {
        "NAMESPACE": pod["namespace"],
        "NAME": pod["name"],
        "READY": f"{pod['readyContainers']}/{pod['totalContainers']}",
        "STATUS": pod["status"],
        "RESTARTS": str(pod["restarts"]),
        "AGE": "-" if pod["ageSeconds"] is None else span(pod["ageSeconds"]),
        "CPU": "-" if cpu is None else f"{cpu / 1e6:.0f}m",
        "MEMORY": "-" if memory is None else f"{memory / 2**20:.1f}Mi",
        "IP": pod["podIP"] or "-",
        "WAITING FOR": pod.get("waitingFor", ""),
    }
