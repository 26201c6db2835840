"""Who may use an image that is already on the node."""

import asyncio
import json
from base64 import b64encode

import pytest

from podwright.aio import clock
from podwright.cri import methods
from podwright.images.records import SETTLED_AFTER_S
from podwright.testing.memory_images import Offer
from support.node_rig import app, on_rig

IMAGE = "corp.example/team/app:1"
PRIVATE = Offer(login=("me", "right"))


def give_secrets(rig, **passwords):
    def secret(name, password):
        config = json.dumps({"auths": {"corp.example": {"username": "me", "password": password}}})
        metadata = {"uid": f"uid-{name}", "namespace": "default", "name": name}
        data = {".dockerconfigjson": b64encode(config.encode()).decode()}
        return {"metadata": metadata, "type": "kubernetes.io/dockerconfigjson", "data": data}

    rig.objects.replace("file", {("Secret", "default", name): secret(name, each) for name, each in passwords.items()})


def put(rig, secret=None, policy="IfNotPresent", image=IMAGE):
    secrets = [{"name": secret}] if secret else []
    containers = [app(image=image, imagePullPolicy=policy)]
    return rig.put(f"pod-{len(rig.reports)}", containers=containers, imagePullSecrets=secrets)


async def outcome(rig, *arguments, **options):
    """What becomes of a new pod: "present", "pulled", or the reason for which it waits."""
    pulls, pod = len(rig.requests("PullImage")), put(rig, *arguments, **options)
    await rig.until(lambda: rig.ready(pod) or "message" in rig.waiting(pod))
    result = rig.waiting(pod).get("reason") or ("pulled" if len(rig.requests("PullImage")) > pulls else "present")
    rig.remove(pod)
    await rig.until(lambda: pod.uid in rig.gone)
    return result


def files(rig, kind):
    return [json.loads(each.read_bytes()) for each in rig.layout.root.glob(f"image_manager/{kind}/*")]


@on_rig()
async def test_a_private_image_serves_only_those_whose_credentials_have_pulled_it(rig):
    rig.runtime.registry[IMAGE] = PRIVATE
    give_secrets(rig, first="right", copy="right", other="wrong")
    assert await outcome(rig, "first") == "pulled"
    await rig.restart()
    assert await outcome(rig) == await outcome(rig, "other") == "ErrImagePull"
    assert await outcome(rig, policy="Never") == "ErrImageNeverPull"
    assert await outcome(rig, image=rig.runtime.images.find(IMAGE).repo_digests[0]) == "ErrImagePull"
    assert await outcome(rig, "first") == await outcome(rig, "copy", policy="Never") == "present"
    give_secrets(rig, copy="rotated")
    assert await outcome(rig, "copy") == "present"
    assert files(rig, "pulling") == []


@on_rig()
async def test_only_explain_says_that_the_image_is_there(rig):
    rig.runtime.registry[IMAGE] = PRIVATE
    give_secrets(rig, first="right")
    await outcome(rig, "first")
    pod = put(rig, policy="Never")
    await asyncio.sleep(30)
    assert "The image is on this node" in rig.pods.waits(pod.uid)[0].remedy
    assert "is on this node" not in str([rig.events.seen, rig.reports])


@on_rig()
async def test_a_pull_without_a_secret_opens_the_image_to_all_under_any_spelling(rig):
    rig.runtime.registry["nginx:1"] = rig.runtime.registry[IMAGE] = Offer()
    give_secrets(rig, first="right")
    assert [await outcome(rig, secret) for secret in ("first", None, None)] == ["pulled", "pulled", "present"]
    assert [await outcome(rig, image=each) for each in ("nginx:1", "docker.io/library/nginx:1")] == [
        "pulled",
        "present",
    ]


POLICIES = {  # What a pod with no secret gets of an image with no record, as from an earlier release, and with one.
    "NeverVerify": ("NeverVerify", (), "present", "present"),
    "NeverVerifyPreloadedImages": ("NeverVerifyPreloadedImages", (), "present", "ErrImagePull"),
    "a listed repository": ("NeverVerifyAllowlistedImages", ("corp.example/team/app",), "present", "present"),
    "a listed prefix": ("NeverVerifyAllowlistedImages", ("corp.example/*",), "present", "present"),
    "not listed": ("NeverVerifyAllowlistedImages", ("corp.example/te/*", "corp.example/team"), *["ErrImagePull"] * 2),
    "AlwaysVerify": ("AlwaysVerify", (), "ErrImagePull", "ErrImagePull"),
}


@pytest.mark.parametrize("policy, allowed, preloaded, pulled", POLICIES.values(), ids=list(POLICIES))
def test_the_policies(policy, allowed, preloaded, pulled):
    @on_rig(image_pull_credentials_verification_policy=policy, preloaded_images_verification_allowlist=allowed)
    async def check(rig):
        rig.runtime.registry[IMAGE] = PRIVATE
        rig.runtime.images.add(IMAGE, PRIVATE)
        give_secrets(rig, first="right")
        assert await outcome(rig, policy="Always") == "ErrImagePull"  # A failed pull changes nothing.
        assert await outcome(rig) == preloaded
        assert await outcome(rig, "first", "Always") == "pulled"
        assert await outcome(rig) == pulled

    check()


async def cut_off_pull(rig):
    """The runtime has the image, and its answer never comes."""
    pull = rig.handlers[methods.PULL_IMAGE]

    async def unanswered(request):
        rig.handlers[methods.PULL_IMAGE] = pull
        await pull(request)
        await asyncio.Event().wait()

    rig.handlers[methods.PULL_IMAGE] = unanswered
    rig.runtime.registry[IMAGE] = PRIVATE
    give_secrets(rig, first="right")
    pod = put(rig, "first", "Always")
    await rig.until(lambda: rig.requests("PullImage"))
    return pod


async def prune(rig):
    await rig.agent.images.records.prune(rig.runtime.images.by_id.values(), clock.now())


@pytest.mark.parametrize("killed", [True, False], ids=["the agent is killed", "the pod is deleted"])
@on_rig()
async def test_an_image_whose_pull_was_cut_off_does_not_pass_for_preloaded(rig, killed):
    pod = await cut_off_pull(rig)
    assert await outcome(rig, policy="Never") == "ErrImageNeverPull"
    if killed:
        await rig.kill()
        del rig.wanted[pod.uid]
        await rig.start()
    else:
        rig.remove(pod)
    assert await outcome(rig) == "ErrImagePull"
    await asyncio.sleep(SETTLED_AFTER_S + 1)
    await prune(rig)
    assert files(rig, "pulling") == [] and len(files(rig, "pulled")) == 1
    assert (await outcome(rig), await outcome(rig, "first")) == ("ErrImagePull", "pulled")


@on_rig()
async def test_a_preloaded_image_stays_usable_while_another_pod_pulls_it_again(rig):
    rig.runtime.images.add(IMAGE, PRIVATE)
    await cut_off_pull(rig)
    assert await outcome(rig, policy="Never") == "present"


@on_rig()
async def test_a_damaged_record_admits_nobody_until_a_pull_and_a_record_goes_with_its_image(rig):
    rig.runtime.registry[IMAGE] = PRIVATE
    give_secrets(rig, first="right")
    await outcome(rig, "first")
    next(rig.layout.root.glob("image_manager/pulled/*")).write_text('{"kind": "Image')
    await rig.restart()
    assert [await outcome(rig, secret) for secret in (None, "first", "first")] == ["ErrImagePull", "pulled", "present"]
    await prune(rig)
    assert len(files(rig, "pulled")) == 1
    del rig.runtime.images.by_id[rig.runtime.images.find(IMAGE).id]
    await prune(rig)
    assert files(rig, "pulled") == []


@on_rig()
async def test_a_disk_with_no_room_for_records_stops_only_the_pulls_that_would_expose_an_image(rig):
    public, manager = "corp.example/public:1", without_room(rig)
    rig.runtime.registry[public] = Offer()
    assert await outcome(rig, "first") == "ErrImagePull"
    assert not rig.requests("PullImage") and "image_manager/pulling" in str(rig.events.seen)
    assert [await outcome(rig, image=public) for _ in range(2)] == ["pulled", "present"]
    (manager / "absent").mkdir()
    await asyncio.sleep(SETTLED_AFTER_S + 1)
    await prune(rig)
    assert [list(each["credentialMapping"]) for each in files(rig, "pulled")] == [["corp.example/public"]]


@on_rig(image_pull_credentials_verification_policy="AlwaysVerify")
async def test_a_private_pull_needs_no_room_if_an_image_without_a_record_serves_nobody(rig):
    without_room(rig)
    assert await outcome(rig, "first") == "pulled"
    await rig.restart()
    assert await outcome(rig) == "ErrImagePull"


def without_room(rig):
    """No intent or record can be written until the directory `absent` is made in the one that this returns."""
    rig.runtime.registry[IMAGE] = PRIVATE
    give_secrets(rig, first="right")
    (manager := rig.layout.root / "image_manager").mkdir()
    for name in ("pulling", "pulled"):
        (manager / name).symlink_to("absent")
    return manager
