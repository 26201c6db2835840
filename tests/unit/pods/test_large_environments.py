"""A small spec must not be able to fill the agent's memory."""

import pytest

from support.node_rig import app, on_rig

DOUBLING = [{"name": f"V{n}", "value": f"$(V{n - 1})" * 2 if n else "x"} for n in range(24)]
REPEATED = [{"prefix": f"P{n}_", "configMapRef": {"name": "big"}} for n in range(100)]


@pytest.mark.parametrize("fields, limit", [({"env": DOUBLING}, "128 KiB"), ({"envFrom": REPEATED}, "6 MiB")])
@on_rig()
async def test_a_huge_environment_is_refused(rig, fields, limit):
    rig.objects.replace("file", {("ConfigMap", "default", "big"): {"data": {"key": "x" * 100_000}}})
    pod = rig.put("web", containers=[app(**fields)])
    await rig.until(lambda: rig.waiting(pod).get("reason") == "CreateContainerConfigError")
    assert limit in rig.waiting(pod)["message"]
    assert rig.created() == []
