"""What `podwright get` shows: each object with its status, and its cells under kubectl's column names."""

from collections.abc import Iterator

from podwright.machine.claims import ClaimDirectories
from podwright.machine.controller import Controller
from podwright.machine.rows import row
from podwright.model.objects import Obj
from podwright.model.protocols import PodDirectory
from podwright.model.times import format_time, parse_time
from podwright.server.operator import pod_row
from podwright.workloads.claims import DIRECTORY
from podwright.workloads.draft import Report
from podwright.workloads.kinds import CLAIM, VOLUME, WORKLOADS
from podwright.workloads.services import as_served, endpoints
from podwright.workloads.state import Workload


def rows_of(kind: str, controller: Controller, pods: PodDirectory, directories: ClaimDirectories) -> list[Obj]:
    """Claims that only have a directory are left to `directory_rows`."""
    state = controller.state
    if kind == "Pod":
        return list(_pods(controller, pods))
    if kind in WORKLOADS:
        own = ((each, controller.reports.get(key, Report())) for key, each in state.workloads.items())
        return [_workload(workload, report) for workload, report in own if workload.kind == kind]
    rows = []
    for key, obj in state.objects.items():
        if obj["kind"] != kind:
            continue
        cells: Obj = {"DATA": len(obj.get("data", ())) + len(obj.get("binaryData", ()))}
        note = ""
        if kind == "Service":
            obj, cells, note = _service(key, controller)
        elif kind == CLAIM:
            binding = state.bindings.get(key)
            volume = str(directories.path(key)) if binding == DIRECTORY else (binding or "").rpartition("/")[2]
            cells = {"STATUS": "Pending" if binding is None else "Bound", "VOLUME": volume}
            obj = obj | {"status": {"phase": cells["STATUS"]}}
        elif kind == VOLUME:
            claim = next((claim.partition("/")[2] for claim, volume in state.bindings.items() if volume == key), "")
            cells = {"STATUS": "Bound" if claim else "Available", "CLAIM": claim}
        rows.append(row(obj, cells, state.created_at[key], note))
    return rows


def _pods(controller: Controller, pods: PodDirectory) -> Iterator[Obj]:
    for state in pods.states():
        shown, waits = pod_row(state), pods.waits(state.pod.uid)
        cells = {"READY": f"{shown['readyContainers']}/{shown['totalContainers']}", "STATUS": shown["status"]}
        cells |= {"RESTARTS": shown["restarts"], "IP": shown["podIP"]}
        obj = {"apiVersion": "v1", "kind": "Pod", **state.pod.raw, "status": state.status}
        yield row(obj, cells, _created_at(obj), waits[0].message if waits else "")
    for workload in controller.state.workloads.values():
        for member in workload.members:
            if not member.placed:
                cells = {"READY": f"0/{len(member.pod['spec']['containers'])}", "STATUS": "Pending"}
                yield row(member.pod, cells | {"RESTARTS": 0, "IP": ""}, _created_at(member.pod), "it waits for room")


def _created_at(pod: Obj) -> float | None:
    text = pod["metadata"].get("creationTimestamp")
    return parse_time(text) if text else None


def _workload(workload: Workload, report: Report) -> Obj:
    spec, live = workload.obj["spec"], [member for member in workload.members if not member.leaving]
    cells: Obj
    status: Obj
    if workload.kind == "CronJob":
        cells = {"SCHEDULE": spec["schedule"], "TIMEZONE": spec.get("timeZone", ""), "SUSPEND": str(spec["suspend"])}
        cells |= {"ACTIVE": report.ready, "LAST SCHEDULE": workload.scheduled_at and float(workload.scheduled_at)}
        status = {"lastScheduleTime": format_time(workload.scheduled_at)} if workload.scheduled_at else {}
    elif workload.kind == "Job":
        going = "Suspended" if spec["suspend"] else "Running"
        word = "Failed" if report.failed else "Complete" if report.ended else going
        cells = {"STATUS": word, "COMPLETIONS": f"{workload.succeeded}/{report.wanted}"}
        status = {"active": sum(not member.counted for member in live)}
        status |= {"succeeded": workload.succeeded, "failed": workload.failed}
        status["conditions"] = [] if word == "Running" else [{"type": word, "status": "True"}]
    else:
        cells = {"READY": f"{report.ready}/{report.wanted}", "UP-TO-DATE": report.updated}
        cells |= {"AVAILABLE": report.available, "REVISION": workload.revisions[-1].number}
        counts = (len(live), report.ready, report.updated, report.available)
        names = ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas")
        if workload.kind == "DaemonSet":
            names = ("currentNumberScheduled", "numberReady", "updatedNumberScheduled", "numberAvailable")
        status = dict(zip(names, counts, strict=True))
    obj = workload.obj | {"metadata": workload.obj["metadata"] | {"uid": workload.uid}, "status": status}
    return row(obj, cells, workload.created_at, report.note)


def _service(key: str, controller: Controller) -> tuple[Obj, Obj, str]:
    state, network = controller.state, controller.network
    obj = as_served(state, key, network.bridge.services) if network else state.objects[key]
    spec = obj["spec"]
    ports = (
        f"{port['port']}{':' + str(port['nodePort']) if port.get('nodePort') else ''}/{port['protocol']}"
        for port in spec.get("ports", ())
    )
    cells = {"TYPE": spec["type"], "CLUSTER-IP": spec.get("clusterIP", ""), "PORT(S)": ",".join(ports)}
    cells["ENDPOINTS"] = spec.get("externalName") or len(endpoints(state, obj, controller.seen()))
    return obj, cells, network.notes.get(key, "") if network else "it is not served on another runtime's network"
