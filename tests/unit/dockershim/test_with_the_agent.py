import pytest

from support.node_rig import Rig

WORKS = "trap 'exit 9' TERM; sleep 600 & wait"


async def test_after_an_upgrade_only_the_always_pod_runs_again_even_if_the_agent_restarts(node, docker, tmp_path):
    await node.stop_shim()
    old = {
        each for name in ("always", "never", "orphan") for each in await docker.legacy_pod(name, f"uid-{name}", WORKS)
    }
    stranger = await docker.run("sleep", "600")
    await node.start_shim()
    rig = Rig(tmp_path)
    rig.handlers = node.handlers
    await rig.start(sources=())
    try:
        # Static pods, so that no API server remembers that one has ended.
        always = rig.put("always", source="file")
        never = rig.put("never", source="file", restartPolicy="Never")
        for source in ("api", "file"):
            rig.publish(source)
        await rig.until(lambda: rig.entry(always).get("restartCount") == 4 and rig.ready(always))
        await rig.until(lambda: rig.phase(never) == "Failed" and not old & set(node.docker.containers))
        rig.reports.clear()
        await rig.restart()
        await rig.until(lambda: rig.phase(never) == "Failed")
        assert rig.entry(never)["state"]["terminated"]["exitCode"] == 9
        names = [request.query["name"] for name, request in node.docker.calls if name == "create"][7:]
        assert [name.split("_")[1:3] for name in names] == [["POD", "always"], ["app", "always"]]
        assert node.docker.containers[stranger]["State"]["Running"]

        for pod in (always, never):
            rig.remove(pod)
        await rig.until(lambda: set(node.docker.containers) == {stranger} and not list(node.settings.state.glob("*/*")))
    finally:
        await rig.kill()


STATIC_PODS = {  # What the pod did before the upgrade, and its phase afterwards.
    "Never, running": ("Never", WORKS, "Failed"),
    "Never, succeeded": ("Never", "exit 0", "Succeeded"),
    "OnFailure, succeeded": ("OnFailure", "exit 0", "Succeeded"),
    "OnFailure, failed": ("OnFailure", "exit 1", "Running"),
    "Always": ("Always", WORKS, "Running"),
}


@pytest.mark.parametrize("policy, script, phase", STATIC_PODS.values(), ids=list(STATIC_PODS))
async def test_a_static_pod_whose_uid_changes_follows_its_restart_policy(node, docker, tmp_path, policy, script, phase):
    await node.stop_shim()
    old = await docker.legacy_pod("job", "0" * 32, script)
    await node.start_shim()
    node.docker.calls.clear()
    rig = Rig(tmp_path)
    rig.handlers = node.handlers
    await rig.start(sources=())
    try:
        pod = rig.put("job", source="file", restartPolicy=policy)
        for source in ("api", "file"):
            rig.publish(source)
        await rig.until(lambda: rig.phase(pod) == phase and (phase != "Running" or rig.ready(pod)))
        assert not set(old) & set(node.docker.containers)
        assert (node.docker.count("create"), rig.entry(pod)["restartCount"]) == (
            (2, 4) if phase == "Running" else (0, 3)
        )
    finally:
        await rig.kill()
