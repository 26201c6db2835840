"""The API allows a pod a name that no directory can have."""

from support.node_rig import on_rig


@on_rig()
async def test_a_pod_with_the_longest_name_runs_and_goes(rig):
    pod = await rig.running("n" * 253, metadata={"uid": "5f0c1f0e-8f43-4c0b-9d55-0d5c7d1b7a11"})
    assert [path.name.rpartition("_")[2] for path in rig.layout.pod_logs.iterdir()] == [pod.uid]
    rig.delete(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    assert list(rig.layout.pod_logs.iterdir()) == []
