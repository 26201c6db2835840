"""Bugs to plant in the agent, each with the invariant that must catch it. A check that cannot fail proves nothing."""

from unittest import mock

from msgspec.structs import replace

from podwright.host import trees
from podwright.model import actions as do
from podwright.model.errors import BlockedError
from podwright.model.state import Stage
from podwright.pods import reporting
from podwright.pods.hooks import PostStartHooks
from podwright.pods.jobs import Jobs
from podwright.pods.owner import Owner
from podwright.pods.starting import Starting
from podwright.pods.table import PodTable
from podwright.policy import plan, progress, restart, status
from podwright.policy.ledger import Ledger
from podwright.resources.devices import Devices
from podwright.resources.dra.claims import Claims
from podwright.resources.exclusive_cpus import ExclusiveCpus
from podwright.resources.numa.memory import PinnedMemory
from podwright.runtime import files, observe
from podwright.volumes import pod_volumes

BUGS = {}  # By name: the invariant, and a function that plants the bug for the life of an ExitStack.


def _bug(invariant, owner, attribute):
    """The decorated function takes the place of the attribute, and gets the original first."""

    def register(bug):
        def plant(patches):
            original = getattr(owner, attribute)
            patches.enter_context(mock.patch.object(owner, attribute, lambda *a, **k: bug(original, *a, **k)))

        BUGS[bug.__name__.replace("_", "-")] = invariant, plant

    return register


@_bug("runs-once", plan._Planner, "_run_container")
def replaces_without_stopping(original, planner, container, sandbox, due):
    alive = [each for each in planner.observed.attempts_of(container.name) if each.may_run]
    if alive and restart.outdated(planner.pod, container, alive[0]):
        planner.add(do.Launch(container.name, alive[0].number + 1, sandbox.id, container.image))
        return None
    return original(planner, container, sandbox, due)


@_bug("never-reruns", progress, "restarts")
def retries_every_failure(original, pod, container, attempt, work):
    return original(pod, container, attempt, work) or attempt.exit_code != 0


@_bug("never-reruns", observe, "aborted_before_running")
def retries_every_aborted_start(_, status):
    return "context canceled" in status.message


@_bug("aborted-starts-retry", observe, "aborted_before_running")
def believes_an_aborted_start(*_):
    return False


@_bug("stops-in-order", Jobs, "aclose")
async def cancels_every_job_at_a_stop(original, jobs):
    for job in jobs._jobs.values():
        job.task.cancel()
    await original(jobs)


@_bug("hooks-finish", PostStartHooks, "recover")
async def forgets_unfinished_hooks(*_):
    pass


@_bug("init-order", plan, "next_init")
def skips_init_containers(*_):
    return None


@_bug("steady-pods-stay", PodTable, "_sweep")
async def removes_orphans_before_the_api_has_spoken(original, table):
    table._unsynced.clear()
    table._adopt_orphans(dict(table._unclaimed))
    table.synced.set()
    await original(table)


@_bug("status-goes-forward", status, "container_status")
def counts_only_the_attempts_that_are_kept(original, intent, container, observed, *more):
    entry = original(intent, container, observed, *more)
    return entry | {"restartCount": max(len(observed.attempts_of(container.name)) - 1, 0)}


@_bug("status-is-true", reporting, "pod_status")
def ends_the_phase_early(original, intent, *more):
    return original(replace(intent, stage=Stage.STOPPED) if intent.stage is Stage.STOPPING else intent, *more)


@_bug("object-goes-last", Owner, "_step")
async def releases_as_soon_as_it_has_stopped(original, owner, jobs):
    if owner._slot.stage >= Stage.STOPPING and not any(each.may_run for each in owner._slot.observed.attempts):
        owner._context.reporter.released(owner._slot.wanted)
    await original(owner, jobs)


@_bug("volumes-stay", plan._Planner, "_stop")
def unmounts_during_the_grace_period(original, planner, *arguments, **options):
    planner._once(do.TearDown())
    original(planner, *arguments, **options)


@_bug("keeps-foreign-data", trees, "remove_mount_point")
def deletes_a_mount_point_with_its_content(_, path):
    trees.remove_tree(path)
    return True


@_bug("full-disk-is-named", pod_volumes, "describe")
def shows_a_bare_errno(_, error):
    return str(error)


@_bug("one-owner", ExclusiveCpus, "_free")
def hands_out_held_cpus(_, cpus):
    return cpus.assignable


@_bug("one-owner", Devices, "_free")
def hands_out_held_devices(_, devices, resource):
    return devices._offers[resource].healthy


@_bug("memory-fits", PinnedMemory, "_choose")
def puts_all_memory_on_one_node(*_):
    return 0b01


@_bug("nothing-leaks", PinnedMemory, "release")
def keeps_memory_blocks(*_):
    pass


@_bug("claims-stay", Claims, "_leave")
async def unprepares_for_the_first_user_to_go(original, claims, uid, claim):
    claim.users = {uid}
    await original(claims, uid, claim)


@_bug("status-is-true", Claims, "must_unprepare")
def never_unprepares(*_):
    return False


@_bug("one-owner", Ledger, "port_clash")
def ignores_host_ports(*_):
    return None


@_bug("converges", PodTable, "relisted")
def trusts_events_alone(*_, **__):
    pass


@_bug("nothing-leaks", files, "remove_container_logs")
def leaves_log_links(original, layout, pod, attempt, **options):
    link = layout.log_link(pod, attempt.name, attempt.id)
    if link.is_symlink():
        link.rename(link.with_suffix(".old"))
    original(layout, pod, attempt, **options)


@_bug("no-crash", Starting, "launch")
async def trips_over_a_failed_start(original, starting, job, action):
    try:
        await original(starting, job, action)
    except BlockedError as error:
        raise KeyError(action.name) from error
