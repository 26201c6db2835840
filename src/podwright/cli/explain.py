"""podwright explain: why a pod is not running, not ready or not gone."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from podwright.cli.local import ask_about_pod, columns, local_parser, paint, quiet_exits, span, status_color
from podwright.model.api_types.pod_status import ContainerStateTerminated, ContainerStatus
from podwright.model.objects import Obj, dig
from podwright.model.text import printable
from podwright.model.times import format_duration, parse_time
from podwright.policy.remedies import root_cause

_DUE = "due; it is repeated until the cause is gone"
_MESSAGE_CHARS = 200


def main(argv: Sequence[str]) -> int:
    parser = local_parser(
        "explain",
        "Say what a pod waits for, since when, and what to do about it, with a timeline of its steps. "
        "It needs no API server.",
    )
    parser.add_argument("-o", "--output", choices=["json"], help="print the same facts as JSON")
    args = parser.parse_args(argv)
    with quiet_exits():
        pod = ask_about_pod(args, "explain")
        print(json.dumps(pod, indent=2) if args.output else "\n".join(_lines(pod)))
    return 0


def _lines(pod: Obj) -> Iterator[str]:
    now = parse_time(pod["time"])
    name = printable(f"{pod['namespace']}/{pod['name']}")
    status = paint(printable(pod["status"]), status_color(pod))
    yield f"{paint(name, 'bold')}: {status}, {pod['readyContainers']} of {pod['totalContainers']} ready"
    for warning in pod.get("warnings", ()):  # An older agent sends no warnings, and no log.
        yield paint(f"Warning: {printable(warning)}", "red")
    if pod["message"]:
        yield printable(pod["message"])
    if not pod["waits"]:
        yield "When it was last seen, it waited for nothing." if pod.get("stale") else "It waits for nothing."
    for index, wait in enumerate(pod["waits"]):
        title = f"{'Also waiting on' if index else 'Blocked on'}: {wait['step']}"
        yield from _section(title, _wait_rows(wait, now, name))
    yield from _section("Containers", [_container_row(each) for each in pod["containers"]])
    yield from _section("Timeline", [_step_row(step) for step in pod["timeline"]])


def _section(title: str, rows: list[list[str]]) -> list[str]:
    return ["", paint(printable(title), "bold"), *(f"  {line}" for line in columns(rows))] if rows else []


def _wait_rows(wait: Obj, now: float, pod_name: str) -> list[list[str]]:
    retry = ""
    if wait["retryAt"]:
        left_s = parse_time(wait["retryAt"]) - now
        retry = f"in {span(left_s)}; to try now, run: podwright retry {pod_name}" if left_s >= 1 else _DUE
    facts = {
        "Container": wait["container"],
        "Since": f"{_clock(wait['since'])} ({span(now - parse_time(wait['since']))} ago)",
        "Cause": ": ".join(filter(None, (wait["reason"], wait["message"]))),
        "Next try": retry,
        "What to do": wait["remedy"],
    }
    log = [["" if index else "Last log", line] for index, line in enumerate(wait.get("lastLog", ()))]
    return [[label, text] for label, text in facts.items() if text] + log


def _container_row(container: ContainerStatus) -> list[str]:
    state = container.get("state") or {}
    if "running" in state:
        doing = "running, ready" if container.get("ready") else "running, not ready"
    elif "terminated" in state:
        doing = _ending(state["terminated"])
    else:
        doing = f"waiting: {dig(state, 'waiting', 'reason') or 'not started'}"
    history = [f"restarts: {container['restartCount']}"] if container.get("restartCount") else []
    if last := dig(container, "lastState", "terminated"):
        history.append(f"last run {_ending(last)}")
    return [container["name"], doing, "; ".join(history)]


def _ending(terminated: ContainerStateTerminated) -> str:
    message = root_cause(terminated.get("message", "").strip())
    if len(message) > _MESSAGE_CHARS:
        message = "..." + message[-_MESSAGE_CHARS:]
    why = ": ".join(filter(None, (terminated.get("reason"), message)))
    return f"exited with {terminated.get('exitCode')}" + (f" ({why})" if why else "")


def _step_row(step: Obj) -> list[str]:
    took = format_duration(step["seconds"]) if step["seconds"] < 60 else span(step["seconds"])
    outcome = f"failed: {root_cause(step['error'])}" if step["error"] else "" if step["endedAt"] else "still going"
    return [_clock(step["startedAt"]), took, step["name"], outcome]


def _clock(time: str) -> str:
    """Local time, with the date unless it is today's."""
    moment = datetime.fromisoformat(time).astimezone()
    return moment.strftime("%H:%M:%S" if moment.date() == datetime.now().date() else "%Y-%m-%d %H:%M:%S")
