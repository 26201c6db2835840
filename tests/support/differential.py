"""Running the scenarios on whichever agent the node has, and what came of each, less times and IDs.

containerd keeps the configuration that each sandbox and container was created with, so that is read back as
the agent's CRI requests. Docker does not, so there a result has only the status and the Events.
"""

import asyncio
import contextlib
import json
import re
import time
from pathlib import Path

from podwright.cri import methods
from podwright.policy.history import container_statuses
from podwright.rpc.client import SocketChannel
from podwright.runtime.observe import Listed, list_pods
from podwright.wire import cri_pb2 as pb
from support import lab
from support.cluster import holds
from support.scenarios import OBJECTS, SCENARIOS

RECORDING = Path(__file__).parents[1] / "fixtures/go_kubelet_scenarios.json"
_AT_ONCE = 6 if lab.DOCKER else 10
_LATE_EVENTS_S = 10 if lab.GUEST else 2

_VARYING = (
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    (r"[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}", "UID"),
    (r"[0-9a-f]{64}", "ID"),
    (r"test-[0-9a-f]{8}", "NAMESPACE"),
    (r"kube-api-access-\w{5}", "kube-api-access"),
    (r"(/containers/[\w-]+)/[0-9a-f]{8}", r"\1/FILE"),
    (r"10\.20[01]\.0\.\d+", "NODE-IP"),
    (r"10\.244\.0\.\d+", "POD-IP"),
    # The two cgroup drivers' names for one place.
    (r"/kubepods\.slice/(?:kubepods-\w+\.slice/)?kubepods-(?:(\w+)-)?podUID\.slice", r"/kubepods/\1/podUID"),
    (r"/kubepods//", "/kubepods/"),
    (r"back-off \w+ restarting", "back-off PAUSE restarting"),
)
_OF_THE_WHOLE_POD = ("status.resources", "status.allocatedResources")  # An API server before 1.35 drops them.
_ON_DOCKER = (
    ("containerd://", "docker://"),
    ('imageID": "sha256:', 'imageID": "docker://sha256:'),
    ("Error: failed to create containerd task: ", "Error: failed to start container: "),
    ("failed to create containerd task: ", ""),
    ("error during container init: ", ""),  # Its runc is older.
)
_OF_THE_HOST = (
    "unified",
    "hugepage_limits",
    "memory_swap_limit_in_bytes",
)  # They follow its cgroup version and hardware.


def _at_rest(state, pod, reasons):
    status = pod["status"]
    waiting = {each["state"].get("waiting", {}).get("reason") for each in container_statuses(status)}
    begun = "startTime" in status and (status["phase"] != "Pending" or "containerStatuses" in status)
    return begun and (state in (status["phase"], *waiting, *reasons) or (state == "Ready" and holds(pod, "Ready")))


def _start_scenarios(ns, names):
    """Returns each pod as it was when it came to rest."""
    for plural, name, fields in OBJECTS:
        ns.create(plural, name, **fields)
    waiting, unsettled, rested = list(names), set(), {}

    def all_at_rest():
        pods = {pod["metadata"]["name"]: pod for pod in ns.list("pods")}
        events = ns.list("events")
        for name in list(unsettled):
            reasons = [f"event:{each['reason']}" for each in events if each["involvedObject"]["name"] == name]
            if _at_rest(SCENARIOS[name][1], pods[name], reasons):
                rested[name] = pods[name]
                unsettled.remove(name)
        while waiting and len(unsettled) < _AT_ONCE:
            unsettled.add(name := waiting.pop(0))
            ns.pod(name, metadata={"labels": {"tier": "gold"}, "annotations": {"note": "kept"}}, **SCENARIOS[name][0])
        assert not unsettled, unsettled
        return True

    lab.wait_for(all_at_rest, "every scenario to come to rest", timeout_s=lab.PATIENCE_S * 4)
    return rested


def run_scenarios(ns, names=SCENARIOS):
    """Returns the raw results of all of them, and leaves the pods as they are."""
    rested = _start_scenarios(ns, names)
    time.sleep(_LATE_EVENTS_S)
    pods = {pod["metadata"]["name"]: pod for pod in ns.list("pods")}
    if "crash-loop" in names:
        pods["crash-loop"] = rested["crash-loop"]  # The one that never stays still.
    requests, events = {} if lab.DOCKER else asyncio.run(_requests(pods)), ns.list("events")
    results = {
        name: {
            **requests.get(name, {}),
            "status": pods[name]["status"],
            "events": [
                [each["type"], each["reason"], each["involvedObject"].get("fieldPath", ""), each["message"]]
                for each in events
                if each["involvedObject"]["name"] == name
            ],
        }
        for name in names
    }
    Path(lab.env("LAB_LOGS"), "scenarios.json").write_text(json.dumps(results, indent=1))
    return results


async def _requests(pods):
    with contextlib.closing(SocketChannel(lab.env("LAB_RUNTIME_ENDPOINT"))) as runtime:

        async def config(method, **id):
            reply = await runtime.call(method, method.request(verbose=True, **id))
            return json.loads(reply.info["info"])["config"]

        listing, found = await list_pods(runtime), {}
        for name, pod in sorted(pods.items(), key=lambda item: item[0] != "crash-loop"):
            listed = listing.get(pod["metadata"]["uid"], Listed())
            made = sorted(
                (each for each in listed.containers if each.state != pb.CONTAINER_CREATED),
                key=lambda each: each.created_at,
            )
            newest = {each.metadata.name: each.id for each in made}
            found[name] = {
                "sandboxes": [
                    await config(methods.POD_SANDBOX_STATUS, pod_sandbox_id=each.id) for each in listed.sandboxes
                ],
                "containers": {
                    key: await config(methods.CONTAINER_STATUS, container_id=id) for key, id in newest.items()
                },
            }
        return found


def comparable(name, result):
    """One scenario's result as a flat mapping, from a path such as `status.phase` to a value."""
    text = json.dumps(result)
    for pattern, replacement in _VARYING:
        text = re.sub(pattern, replacement, text)
    result = json.loads(text)
    # StillWaiting is podwright's own, and comes only on a slow machine.
    result["events"] = {" ".join(filter(None, event)): True for event in result["events"] if event[1] != "StillWaiting"}
    flat = dict(_flattened(result, ""))
    for path in flat:
        if name == "crash-loop" and path.endswith(("restartCount", "attempt", "log_path")):
            flat[path] = "COUNT"
        elif path.endswith("oom_score_adj") and 2 <= flat[path] < 1000:
            flat[path] = "BY MEMORY"
    return flat


def recorded(name):
    """The result of the Go kubelet 1.36 on containerd 2, as the lab's API server and runtime would give it."""
    result = json.loads(RECORDING.read_text())[name]
    if name == "env-resources":  # The Go kubelet reads an ended pod's size from its cgroup, which is gone.
        result["status.resources.requests.cpu"] = result["status.allocatedResources.cpu"]
        del result["status.resources"]
    if int(lab.env("LAB_KUBERNETES").split(".")[1]) < 35:
        result = {path: value for path, value in result.items() if not path.startswith(_OF_THE_WHOLE_POD)}
    if not lab.DOCKER:
        return result
    kept = (path for path in result if path.startswith(("status", "events")) and ".user.linux." not in path)
    text = json.dumps({path: result[path] for path in kept})
    for containerds, dockers in _ON_DOCKER:
        text = text.replace(containerds, dockers)
    return json.loads(text)


def _flattened(value, path):
    keyed = next((key for key in ("key", "type", "name", "container_path") if _all_have(value, key)), None)
    if keyed and not path.endswith(".conditions"):  # Go makes some of these lists from maps, in any order.
        value = {each[keyed]: each for each in value}
    elif keyed:
        value = {each[keyed]: each for each in value} | {"order": " ".join(each[keyed] for each in value)}
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for key, part in value.items():
            if key not in _OF_THE_HOST:
                yield from _flattened(part, f"{path}.{key}" if path else key)
    else:
        yield path, value


def _all_have(value, key):
    return isinstance(value, list) and value and all(isinstance(each, dict) and key in each for each in value)
