"""The local socket's routes for `apply`, `delete`, `get`, `restart`, `rollback` and the like.

Only root reaches the socket, from this machine. So a large argument comes as the path of a file.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from podwright.aio import clock
from podwright.aio.threads import in_thread
from podwright.app.agent import Agent
from podwright.machine.claims import ClaimDirectories
from podwright.machine.controller import Controller
from podwright.machine.narration import outcome
from podwright.machine.rows import directory_rows
from podwright.machine.tables import rows_of
from podwright.model.errors import PodwrightError, describe
from podwright.model.objects import Obj
from podwright.server.served import LocalRoute
from podwright.workloads import changes
from podwright.workloads.claims import DIRECTORY, claims_of
from podwright.workloads.draft import Report
from podwright.workloads.kinds import CLAIM, key_for, title_of
from podwright.workloads.obstacles import find_obstacles, preview
from podwright.workloads.services import selected_by, target_of
from podwright.workloads.specs import ServiceSpec, spec_of
from podwright.workloads.state import Member, State

Query = Mapping[str, str]


class Routes:
    def __init__(
        self,
        agent: Agent,
        controller: Controller,
        directories: ClaimDirectories,
        load: Callable[[Path], Awaitable[None]],
        *,
        follows_files: bool,
    ) -> None:
        """An agent that `follows_files` takes its objects from nowhere else."""
        self._agent, self._controller, self._directories = agent, controller, directories
        self._load, self._follows_files = load, follows_files

    def table(self) -> dict[str, LocalRoute]:
        reading = (self.objects, self.progress, self.revisions, self.pod_of, self.ended_log)
        changing = (self.apply, self.delete, self.restart, self.rollback, self.load)
        return {
            f"{method} /podwright/v1/{route.__name__.replace('_', '-')}": route
            for method, routes in (("GET", reading), ("POST", changing))
            for route in routes
        }

    async def objects(self, query: Query) -> list[Obj]:
        await self._controller.current_reports()
        rows = rows_of(query["kind"], self._controller, self._agent.pods, self._directories)
        if query["kind"] == CLAIM:
            rows += await in_thread(directory_rows, self._directories, self._controller.state.objects)
        return rows

    async def progress(self, query: Query) -> Obj:
        """How these workloads are doing, and which of these pods are still on the node."""
        reports, workloads = await self._controller.current_reports(), self._controller.state.workloads
        found = {key: reports.get(key, Report()) for key in query.get("keys", "").split(",") if key in workloads}
        return {
            "workloads": {
                key: {"settled": report.settled, "failed": report.failed, "text": outcome(workloads[key], report)}
                for key, report in found.items()
            },
            "pods": [uid for uid in query.get("pods", "").split(",") if self._agent.pods.get(uid)],
            "troubles": self._controller.troubles,
        }

    async def revisions(self, query: Query) -> list[Obj]:
        workload = self._controller.state.workloads[self._known(self._controller.state, query["key"])]
        return [
            {"number": each.number, "images": [container["image"] for container in each.template["spec"]["containers"]]}
            for each in workload.revisions
        ]

    async def pod_of(self, query: Query) -> Obj:
        """The pod that stands for a workload or a Service, and its ports for those that are asked for."""
        state, seen = self._controller.state, self._controller.seen()
        key = self._known(state, query["key"], services_too=True)
        service = state.objects.get(key)
        members = [
            member
            for workload in state.workloads.values()
            for member in workload.members
            if member.uid in seen and not member.leaving
            if (selected_by(service, member.pod) if service else key in (workload.key, workload.cron_job))
        ]
        if not members:
            raise PodwrightError(f"{title_of(key)} has no pod. See `podwright get {title_of(key)}`.")
        chosen = max(reversed(members), key=lambda member: seen[member.uid].ready_since is not None)
        ports = [int(text) for text in query.get("ports", "").split(",") if text]
        return {"uid": chosen.uid, "ports": [_target(service, port, chosen) for port in ports] if service else ports}

    async def ended_log(self, query: Query) -> dict[str, str]:
        namespace, _, name = query["pod"].rpartition("/")
        found = await in_thread(self._controller.ended_logs.find, namespace or query.get("namespace", ""), name)
        return {container: str(path) for container, path in found.items()}

    async def apply(self, query: Query) -> Obj:
        if self._follows_files:
            raise PodwrightError(
                "this is `podwright run`, which follows its files. Edit those, or install the service."
            )
        objects = json.loads(await in_thread(Path(query["file"]).read_bytes))
        outcomes: dict[str, str] = {}

        def change(state: State) -> State:
            state, found = changes.apply(state, objects, clock.now())
            outcomes.update(found)
            return state

        await self._controller.change(change)
        await self._controller.current_reports()
        obstacles = find_obstacles(self._controller.state, self._agent.facts)
        warnings = [f"{title_of(key)} {message}; {remedy}" for key, message, remedy in obstacles if key in outcomes]
        notes = self._controller.network.notes if self._controller.network else {}
        warnings += [f"{title_of(key)}: {note}" for key, note in notes.items() if key in outcomes]
        return {"outcomes": outcomes, "warnings": warnings}

    async def delete(self, query: Query) -> Obj:
        """Delete one object. Returns whether it was there, and the UIDs of the pods that now go."""
        key, answer = query["key"], dict[str, object](found=True)
        before = self._controller.state
        # Beside a claim on a PersistentVolume, a directory of its name has the data of an earlier claim.
        in_directory = key not in before.objects or before.bindings.get(key) == DIRECTORY
        on_disk = key.startswith(f"{CLAIM}/") and in_directory and await in_thread(self._directories.path(key).exists)

        def change(state: State) -> State:
            if key in state.workloads or key in state.objects:
                self._check_deletion(state, key)
                after = changes.delete(state, [key])
                answer["pods"] = sorted(_pod_uids(state) - _pod_uids(after))
                return after
            for workload in state.workloads.values():
                for member in workload.members:
                    if key == key_for("Pod", workload.namespace, member.name):
                        answer["pods"] = [member.uid]
                        return changes.delete_pod(state, member.uid)
            answer["found"] = on_disk
            return state

        try:
            if on_disk:  # First, so that a claim whose data cannot go stays whole.
                self._check_deletion(self._controller.state, key)
                await in_thread(self._directories.delete, key)
        except OSError as error:
            raise PodwrightError(f"cannot delete {describe(error)}") from None
        await self._controller.change(change)
        return answer

    async def restart(self, query: Query) -> Obj:
        await self._controller.change(
            lambda state: changes.restart(state, self._known(state, query["key"]), clock.now())
        )
        return {}

    async def rollback(self, query: Query) -> Obj:
        number, now = int(query["to"]) if "to" in query else None, clock.now()
        await self._controller.change(
            lambda state: changes.rollback(state, self._known(state, query["key"]), number, now)
        )
        return {}

    async def load(self, query: Query) -> Obj:
        await self._load(Path(query["file"]))
        self._controller.retry()
        return {}

    def _check_deletion(self, state: State, key: str) -> None:
        if self._follows_files and (key in state.objects or key in state.workloads):
            raise PodwrightError(
                f"`podwright run` has {title_of(key)} from its files. Remove it there, or end the run."
            )
        users = [claim for claim, volume in state.bindings.items() if volume == key]
        if key.startswith(f"{CLAIM}/"):
            for owner, pods in preview(state, self._agent.facts.name)[1].items():
                raws = [*(dict(pod.raw) for pod in pods), *(each.pod for each in state.workloads[owner].members)]
                users += [owner] if any(key in claims_of(raw) for raw in raws) else []
        if users:
            raise PodwrightError(f"{title_of(key)} is used by {', '.join(map(title_of, users))}. Delete that first.")

    def _known(self, state: State, key: str, *, services_too: bool = False) -> str:
        """A key with no namespace stands for the one object of that name."""
        kind, namespace, name = key.split("/", 2)
        candidates = [*state.workloads, *(state.objects if services_too and kind == "Service" else ())]
        found = [each for each in candidates if each == key_for(kind, namespace or each.split("/")[1], name)]
        if len(found) > 1:
            raise PodwrightError(f"there is a {title_of(key)} in several namespaces. Name one with -n.")
        if found:
            return found[0]
        for workload in state.workloads.values() if kind == "Pod" else ():
            if any(member.name == name for member in workload.members):
                raise PodwrightError(
                    f"{title_of(key)} belongs to {title_of(workload.key)}. Name that, or delete the pod."
                )
        where = f' in namespace "{namespace}"' if namespace else ""
        raise PodwrightError(f"there is no workload {title_of(key)}{where}. See `podwright get all -A`.")


def _pod_uids(state: State) -> set[str]:
    return {member.uid for workload in state.workloads.values() for member in workload.members}


def _target(service: Obj, number: int, member: Member) -> int:
    ports = [port for port in spec_of(service, ServiceSpec).ports if port.protocol == "TCP"]
    if target := next((target_of(port, member.pod) for port in ports if port.port == number), None):
        return target
    listed = ", ".join(str(port.port) for port in ports) or "none"
    raise PodwrightError(f"no TCP port {number} of that Service leads to pod {member.name}. It has {listed}.")
