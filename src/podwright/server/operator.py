"""The local socket's own routes, for `podwright pods`, `logs`, `exec`, `explain` and `retry`."""

from typing import Final

from aiohttp import web

from podwright.aio.clock import now
from podwright.model.api_types.pod_status import ContainerStatus
from podwright.model.objects import Obj, dig
from podwright.model.pod import TERMINAL_PHASES, Kind
from podwright.model.reasons import Reason
from podwright.model.state import PodState, Stage, Step, Wait
from podwright.model.times import format_time, parse_time
from podwright.server.explanations import manifest_warnings, runtime_warnings, with_last_log
from podwright.server.lookup import container_statuses
from podwright.server.served import Call, RefusedError, json_response, query_flag

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_NAMES_SHOWN = 10


async def table(call: Call) -> web.Response:
    node = call.node
    usage: dict[str, Obj] = {}
    if node.stats and query_flag(call.request, "usage"):
        usage = {
            sample.state.pod.uid: {
                "cpuNanoCores": sample.usage.nano_cores,
                "memoryBytes": sample.usage.working_set_bytes,
            }
            for sample in (await node.stats.with_rates()).pods
        }
    rows = []
    for state in node.pods.states():
        waits = node.pods.waits(state.pod.uid)
        waiting = {"waitingFor": waits[0].message} if waits else {}
        rows.append({**pod_row(state), **waiting, **usage.get(state.pod.uid, {})})
    rows.sort(key=lambda row: (row["namespace"], row["name"]))
    return json_response({"pods": rows, "warnings": runtime_warnings(node) + manifest_warnings(node)})


async def container(call: Call) -> web.Response:
    """The full names for a pod as a user types it, and one of its containers."""
    state = _requested_pod(call)
    pod = state.pod
    names = [each.name for each in pod.all_containers]
    usual = [pod.annotations.get(_DEFAULT_CONTAINER), *(each.name for each in pod.containers)]
    name = call.request.query.get("container") or next((each for each in usual if each in names), "")
    if name not in names:
        raise RefusedError(404, f'pod {pod} has no container "{name}"; it has {", ".join(names) or "none"}')
    running = any(attempt.may_run for attempt in state.observed.attempts_of(name))
    return json_response({"namespace": pod.namespace, "pod": pod.name, "container": name, "running": running})


async def explain(call: Call) -> web.Response:
    state = _requested_pod(call)
    uid = state.pod.uid
    waits = [await with_last_log(state, wait) for wait in call.node.pods.waits(uid)]
    of_manifests = manifest_warnings(call.node) if state.pod.static else []
    return json_response(
        {
            **pod_row(state),
            "time": format_time(now(), micro=True),
            "message": state.status.get("message", ""),
            "containers": [_container(name, status) for name, status in container_statuses(state).items()],
            "stale": bool(call.node.facts.runtime_error),
            "warnings": runtime_warnings(call.node) + of_manifests,
            "waits": [{**_wait(wait), "lastLog": lines} for wait, lines in waits],
            "timeline": [_step(step) for step in call.node.pods.timeline(uid)],
        }
    )


async def retry(call: Call) -> web.Response:
    pod = _requested_pod(call).pod
    skipped = [_wait(wait) for wait in call.node.pods.waits(pod.uid) if wait.retry_at is not None]
    call.node.pods.retry(pod.uid)
    return json_response({"namespace": pod.namespace, "name": pod.name, "skipped": skipped})


def _requested_pod(call: Call) -> PodState:
    """The pod for a name, NAMESPACE/NAME or a UID. A static pod's name may lack its node's."""
    pods, query = call.node.pods, call.request.query
    typed = query.get("pod", "")
    namespace, _, name = typed.rpartition("/")
    namespace = namespace or query.get("namespace", "")
    if state := pods.get(typed):
        return state
    known = [state for state in pods.states() if namespace in ("", state.pod.namespace)]
    for full_name in (name, f"{name}-{call.node.facts.name}"):
        matches = {str(state.pod): state for state in known if state.pod.name == full_name}
        if len(matches) > 1:
            raise RefusedError(409, f'"{typed}" could be {" or ".join(sorted(matches))}; name one in full')
        for state in matches.values():
            return pods.find(state.pod.namespace, full_name) or state
    names = sorted({str(state.pod) for state in pods.states()})
    listed = ", ".join(names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")
    where = f' in namespace "{namespace}"' if namespace else ""
    perhaps = "".join(f". Note that {each}" for each in manifest_warnings(call.node))
    raise RefusedError(404, f'this node has no pod "{name}"{where}; it has {listed or "none"}{perhaps}')


def pod_row(state: PodState) -> Obj:
    pod, statuses = state.pod, container_statuses(state)
    long_running = [each for each in pod.all_containers if each.kind in (Kind.APP, Kind.SIDECAR)]
    started = state.status.get("startTime") or pod.metadata.get("creationTimestamp")
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "uid": pod.uid,
        "phase": state.status.get("phase", "Pending"),
        "status": _status_word(state, statuses),
        "readyContainers": sum(bool(dig(statuses, each.name, "ready")) for each in long_running),
        "totalContainers": len(long_running),
        "restarts": sum(status.get("restartCount", 0) for status in statuses.values()),
        "ageSeconds": round(now() - parse_time(started)) if started else None,
        "podIP": state.status.get("podIP", ""),
    }


def _status_word(state: PodState, statuses: dict[str, ContainerStatus]) -> str:
    """The STATUS that `kubectl get pods` would show."""
    phase = state.status.get("phase", "Pending")
    if phase not in TERMINAL_PHASES and (state.pod.deleting or state.stage >= Stage.STOPPING):
        return "Terminating"
    if reason := state.status.get("reason"):
        return reason
    first = state.pod.init_containers
    conditions = {each["type"]: each["status"] for each in state.status.get("conditions") or ()}
    for index, each in enumerate(first if statuses and conditions.get("Initialized") != "True" else ()):
        status = statuses.get(each.name)
        started = each.kind is Kind.SIDECAR and dig(status, "started")
        if not started and dig(status, "state", "terminated", "exitCode") != 0:
            word = _reason(status)
            return f"Init:{index}/{len(first)}" if word in ("", Reason.POD_INITIALIZING) else f"Init:{word}"
    words = [_reason(statuses.get(each.name)) for each in state.pod.containers]
    problem = next((word for word in words if word not in ("", Reason.COMPLETED)), None)
    return problem or (Reason.COMPLETED if words and all(words) else phase)


def _reason(status: ContainerStatus | None) -> str:
    if ended := dig(status, "state", "terminated"):
        return ended.get("reason") or f"ExitCode:{ended.get('exitCode')}"
    return dig(status, "state", "waiting", "reason") or ""


def _container(name: str, status: ContainerStatus) -> Obj:
    kept: Final = ("ready", "restartCount", "state", "lastState")
    return {"name": name, **{key: status[key] for key in kept if key in status}}


def _wait(wait: Wait) -> Obj:
    return {
        "step": wait.step,
        "container": wait.container,
        "reason": wait.reason,
        "message": wait.message,
        "remedy": wait.remedy,
        "since": format_time(wait.since, micro=True),
        "retryAt": None if wait.retry_at is None else format_time(wait.retry_at, micro=True),
    }


def _step(step: Step) -> Obj:
    return {
        "name": step.name,
        "startedAt": format_time(step.started_at, micro=True),
        "endedAt": None if step.ended_at is None else format_time(step.ended_at, micro=True),
        "seconds": round((now() if step.ended_at is None else step.ended_at) - step.started_at, 3),
        "error": step.error,
    }
