"""Telling the user what has become of workloads, Services and claims, each time that it is news."""

from collections.abc import Callable, Iterator

from podwright.machine.claims import ClaimDirectories
from podwright.machine.controller import Controller
from podwright.workloads.claims import DIRECTORY
from podwright.workloads.draft import Report
from podwright.workloads.kinds import title_of
from podwright.workloads.state import Workload

Tell = Callable[[str, bool], None]  # Is given a line, and whether it is a warning.
FORWARDING_IS_OFF = (
    "net.ipv4.ip_forward is 0, so pods reach only each other and this machine, and only this machine reaches them. "
    "To turn it on for good, run: "
    "echo net.ipv4.ip_forward=1 | sudo tee /etc/sysctl.d/90-forward.conf && sudo sysctl --system"
)


def outcome(workload: Workload, report: Report) -> str:
    """What there is to say of a workload beyond the status of its pods, if anything."""
    if report.note:
        return report.note
    if not report.settled or workload.kind in ("Pod", "CronJob"):
        return ""
    if workload.kind == "Job":
        return "is complete" if report.ended else "is suspended"
    return f"{report.available} of {report.wanted} ready, at revision {workload.revisions[-1].number}"


class Narrator:
    def __init__(self, controller: Controller, directories: ClaimDirectories, tell: Tell) -> None:
        self._controller, self._directories, self._tell = controller, directories, tell
        self._told: set[tuple[str, bool]] = set()
        controller.listeners.append(self._narrate)

    def _narrate(self) -> None:
        if self._controller.is_current or self._controller.troubles:
            lines = dict.fromkeys(self._lines())
            for line in lines:
                if line not in self._told:
                    self._tell(*line)
            self._told = set(lines)

    def _lines(self) -> Iterator[tuple[str, bool]]:
        controller, state, network = self._controller, self._controller.state, self._controller.network
        yield from ((trouble, True) for trouble in controller.troubles)
        for key, binding in state.bindings.items():
            if binding == DIRECTORY:
                yield f"{title_of(key)}: is kept in {self._directories.path(key)}", False
        for key, workload in state.workloads.items():
            if (report := controller.reports.get(key)) and (text := outcome(workload, report)):
                yield f"{title_of(key)}: {text}", bool(report.note)
        if network is None:
            if any(obj["kind"] == "Service" for obj in state.objects.values()):
                yield "Services are not served, as the network is another runtime's. Leave out its endpoint.", True
            return
        yield from ((f"{title_of(key)}: {note}", True) for key, note in network.notes.items())
        for route in network.routes:
            if not route.address:
                yield f"{title_of(route.service)}: is on port {route.port}/{route.protocol} of this machine", False
