"""Probe schedules and thresholds; pull policies, sharing and back-off."""

import asyncio
import base64
import json

import pytest

from podwright.model.pod import FILE
from podwright.testing.memory_runtime import Offer
from support.node_rig import app, on_rig

IMAGE = "lab.local/app:1"


def has_file(**fields):
    return {"exec": {"command": ["test", "-f", "/ok"]}, "periodSeconds": 5, **fields}


@on_rig()
async def test_readiness_follows_its_thresholds(rig):
    script = "sleep 12; touch /ok; sleep 20; rm /ok; sleep 999"
    pod = rig.put("web", containers=[app(script, readinessProbe=has_file(successThreshold=2, failureThreshold=2))])
    assert round(await rig.until(lambda: rig.ready(pod))) == 20
    assert round(await rig.until(lambda: not rig.ready(pod))) == 20
    assert rig.pods.waits(pod.uid)[0].message.startswith("Readiness probe failed")
    assert rig.entry(pod)["restartCount"] == 0


@on_rig()
async def test_early_tries_make_a_pod_ready_sooner_and_count_no_failure(rig):
    probe = has_file(periodSeconds=10, failureThreshold=1)
    pod = rig.put("web", containers=[app("sleep 1; touch /ok; sleep 999", startupProbe=probe, readinessProbe=probe)])
    assert await rig.until(lambda: rig.ready(pod)) < 2
    assert "Unhealthy" not in rig.events.reasons()


@pytest.mark.parametrize("command", [["false"], ["no-such-program"], ["sleep", "5"]])
@on_rig()
async def test_a_probe_that_cannot_succeed_restarts_even_a_clean_exit(rig, command):
    probe = {"exec": {"command": command}, "periodSeconds": 5, "terminationGracePeriodSeconds": 7}
    pod = rig.put("web", containers=[app(livenessProbe=probe)], restartPolicy="OnFailure")
    assert 15 <= await rig.until(lambda: rig.entry(pod).get("restartCount") == 1) < 17
    assert ("web", "Killing", "Container app failed liveness probe, will be restarted") in rig.events.seen
    assert [each.timeout for each in rig.requests("StopContainer")] == [7]


@on_rig()
async def test_liveness_waits_for_the_startup_probe(rig):
    probes = {"startupProbe": has_file(failureThreshold=10), "livenessProbe": has_file(failureThreshold=1)}
    pod = await rig.running(containers=[app("sleep 30; touch /ok; sleep 999", **probes)])
    await asyncio.sleep(60)
    assert rig.entry(pod)["restartCount"] == 0


@pytest.mark.parametrize(
    "image, policy, pulls, reason",
    [
        ("lab.local/busybox:1", "IfNotPresent", 0, None),
        ("lab.local/busybox:1", "Always", 1, None),
        (IMAGE, "IfNotPresent", 1, None),
        (IMAGE, "Never", 0, "ErrImageNeverPull"),
        ("lab.local/No Such", "Always", 0, "InvalidImageName"),
    ],
)
@on_rig()
async def test_pull_policies(rig, image, policy, pulls, reason):
    rig.runtime.registry.update({IMAGE: Offer(), "lab.local/busybox:1": Offer()})
    pod = rig.put("web", containers=[app(image=image, imagePullPolicy=policy)])
    await asyncio.sleep(5)
    assert (len(rig.requests("PullImage")), rig.waiting(pod).get("reason")) == (pulls, reason)


@on_rig()
async def test_pull_back_off_stops_at_300_s_and_still_shows_the_error(rig):
    pod = rig.put("web", containers=[app(image=IMAGE)])
    gaps = [round(await rig.until(lambda n=n: len(rig.requests("PullImage")) == n, 400)) for n in range(1, 9)]
    assert gaps == [0, 10, 20, 40, 80, 160, 300, 300]
    assert rig.waiting(pod)["reason"] == "ErrImagePull"
    cause = rig.waiting(pod)["message"]
    await asyncio.sleep(5)
    assert rig.waiting(pod) == {
        "reason": "ImagePullBackOff",
        "message": f'Back-off pulling image "{IMAGE}": ErrImagePull: {cause}',
    }


@on_rig()
async def test_a_pull_is_shared_and_outlives_the_pod_that_began_it(rig):
    rig.runtime.registry[IMAGE] = Offer(pull_s=10)
    first, *others = (rig.put(f"p{index}", containers=[app(image=IMAGE)]) for index in range(4))
    await asyncio.sleep(2)
    assert len(rig.requests("PullImage")) == 1
    rig.delete(first)
    await rig.until(lambda: all(map(rig.ready, others)))
    assert len(rig.requests("PullImage")) == 2


@pytest.mark.parametrize(
    "settings, takes_s",
    [
        ({}, 40),
        ({"serialize_image_pulls": False, "max_parallel_image_pulls": 2}, 20),
        ({"serialize_image_pulls": False, "max_parallel_image_pulls": None}, 10),
        (
            {
                "serialize_image_pulls": False,
                "max_parallel_image_pulls": None,
                "registry_pull_qps": 1,
                "registry_burst": 2,
            },
            12,
        ),
    ],
)
def test_parallel_pulls_and_the_rate_limit(settings, takes_s):
    @on_rig(**settings)
    async def scenario(rig):
        rig.runtime.registry.update({f"lab.local/i{index}:1": Offer(pull_s=10) for index in range(4)})
        pods = [rig.put(f"p{index}", containers=[app(image=f"lab.local/i{index}:1")]) for index in range(4)]
        assert round(await rig.until(lambda: all(map(rig.ready, pods)))) == takes_s

    scenario()


@on_rig()
async def test_a_pull_with_a_secret_is_not_shared_with_a_pod_that_has_none(rig):
    rig.runtime.registry[IMAGE] = Offer(pull_s=5, login=("user", "hush"))
    config = json.dumps({"auths": {"https://lab.local/v2/": {"username": "user", "password": "hush"}}})
    data = {".dockerconfigjson": base64.b64encode(config.encode()).decode()}
    rig.objects.replace(
        FILE, {("Secret", "default", "login"): {"type": "kubernetes.io/dockerconfigjson", "data": data}}
    )
    containers = [app(image=IMAGE, imagePullPolicy="Always")]
    allowed = rig.put("allowed", containers=containers, imagePullSecrets=[{"name": "absent"}, {"name": "login"}])
    stranger = rig.put("stranger", containers=containers)
    await asyncio.sleep(14)
    assert (rig.ready(allowed), rig.waiting(stranger)["reason"]) == (True, "ImagePullBackOff")
    assert "FailedToRetrieveImagePullSecret" in rig.events.reasons()
    assert "hush" not in str(rig.events.seen)


@on_rig()
async def test_a_missing_secret_is_named_and_its_arrival_starts_the_pod_at_once(rig):
    pod = rig.put("web", containers=[app(envFrom=[{"secretRef": {"name": "login"}}])])
    await asyncio.sleep(100)
    assert rig.waiting(pod) == {"reason": "CreateContainerConfigError", "message": 'secret "login" not found'}
    rig.objects.replace(FILE, {("Secret", "default", "login"): {"data": {"KEY": "dmFsdWU="}}})
    assert await rig.until(lambda: rig.ready(pod)) < 0.2
    assert [(each.key, each.value) for each in rig.requests("CreateContainer")[0].config.envs] == [("KEY", b"value")]
