"""/containerLogs: what `kubectl logs` reads."""

import contextlib
import re
from pathlib import Path

from aiohttp import web

from podwright.aio.clock import now, wait_for_event
from podwright.cri.log_format import STDERR, STDOUT
from podwright.cri.logs import LogError, LogOptions, follow_log, read_log, when_ended
from podwright.model.objects import dig
from podwright.model.reasons import Reason
from podwright.model.state import PodState
from podwright.model.times import parse_time
from podwright.server.lookup import container_statuses, named_pod
from podwright.server.served import Call, RefusedError, query_flag

_STREAMS = {"All": (STDOUT, STDERR), "Stdout": (STDOUT,), "Stderr": (STDERR,)}
_LAST_LINES_S = 5
_WAITING_FOR: dict[str, str] = {
    Reason.ERR_IMAGE_PULL: "image can't be pulled",
    Reason.IMAGE_PULL_BACK_OFF: "trying and failing to pull image",
}


async def container_logs(call: Call) -> web.StreamResponse:
    request = call.request
    options = _options(request)
    state = named_pod(call)
    reference = _container_reference(state, call.params["container"], query_flag(request, "previous"))
    container_id = reference.rpartition("://")[2]
    attempt = next((each for each in state.observed.attempts if each.id == container_id), None)
    if attempt is None or not attempt.log_path:
        raise RefusedError(400, f"unable to retrieve container logs for {reference}")

    path = Path(attempt.log_path)
    response = web.StreamResponse(headers={"Content-Type": "text/plain", "X-Content-Type-Options": "nosniff"})
    with when_ended(call.node.pods, state.pod.uid, container_id) as ended:
        if reference in _ended_runs(state) and attempt.may_run:  # The runtime may be writing its last lines.
            await wait_for_event(ended, _LAST_LINES_S)
        follow = query_flag(request, "follow") and not ended.is_set()
        chunks = follow_log(path, options, ended) if follow else read_log(path, options)
        async with contextlib.aclosing(chunks):
            # A follower gets its headers at once. Others wait, so that a missing file gets an error status.
            first = b"" if follow else await anext(chunks, b"")
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                await response.write(first)
                try:
                    async for chunk in chunks:
                        await response.write(chunk)
                except LogError as error:
                    await response.write(f"{error}\n".encode(errors="replace"))
    return response


def _ended_runs(state: PodState) -> set[str | None]:
    statuses = container_statuses(state).values()
    return {dig(each, key, "terminated", "containerID") for each in statuses for key in ("state", "lastState")}


def _container_reference(state: PodState, name: str, previous: bool) -> str:
    """The ID, with its runtime's prefix, of the run whose log is meant."""
    if state.pod.container(name) is None:
        raise RefusedError(404, f'container "{name}" not found in pod "{state.pod.name}"')
    which = f'container "{name}" in pod "{state.pod.name}"'
    status = container_statuses(state).get(name)
    if status is None:
        raise RefusedError(400, f"{which} is not available")
    current = status.get("state") or {}
    last = dig(status, "lastState", "terminated", "containerID")
    if previous:
        if not last:
            raise RefusedError(400, f"previous terminated {which} not found")
        return last
    if "waiting" not in current and (reference := status.get("containerID")):
        return reference
    if last:
        return last
    if "terminated" in current:
        raise RefusedError(400, f"{which} is terminated")
    reason = dig(current, "waiting", "reason") or "no logs yet"
    raise RefusedError(400, f"{which} is waiting to start: {_WAITING_FOR.get(reason, reason)}")


def _options(request: web.BaseRequest) -> LogOptions:
    query = request.query
    since_s = _number(request, "sinceSeconds", least=1)
    since = None if since_s is None else now() - since_s
    if text := query.get("sinceTime"):
        if since is not None:
            raise RefusedError(422, "give sinceSeconds or sinceTime, not both")
        try:
            since = parse_time(text)
        except ValueError as error:
            raise RefusedError(400, "sinceTime must be a time such as 2025-01-31T08:00:00Z") from error
    streams = _STREAMS.get(query.get("stream") or "All")
    if streams is None:
        raise RefusedError(422, f"stream must be one of {', '.join(_STREAMS)}")
    old_tail = query.get("tail", "all") != "all"  # The name that tailLines once had.
    return LogOptions(
        tail_lines=_number(request, "tail" if old_tail else "tailLines", least=0),
        since=since,
        timestamps=query_flag(request, "timestamps"),
        limit_bytes=_number(request, "limitBytes", least=1),
        streams=streams,
    )


def _number(request: web.BaseRequest, name: str, *, least: int) -> int | None:
    text = request.query.get(name)
    if not text:
        return None
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise RefusedError(400, f"{name} must be a whole number")
    if int(text) < least:
        raise RefusedError(422, f"{name} must be at least {least}")
    return int(text)
