import asyncio
import contextlib
from asyncio import sleep

import pytest

from podwright.aio import clock
from podwright.kube.api import ForbiddenError, NotFoundError
from podwright.model.errors import UnavailableError
from podwright.model.pod import FILE
from podwright.sources.api_objects import POLL_S, REREAD_S, ApiObjects
from support.fakes import make_pod

pytestmark = pytest.mark.looptime

PATH = "/api/v1/namespaces/default/configmaps"


def user(name="web"):
    return make_pod(name, volumes=[{"name": "v", "configMap": {"name": "words"}}])


def write(api, text, **fields):
    api.put("configmaps", {"metadata": {"name": "words", "namespace": "default"}, "data": {"a": text}, **fields})


async def read(objects):
    return (await objects.get("ConfigMap", "default", "words"))["data"]["a"]


def forbid_for(api, seconds):
    until = clock.now() + seconds

    def intercept(method, path, body):
        if clock.now() < until:
            raise ForbiddenError(403, "no relationship found")

    api.intercept = intercept


async def test_pods_share_one_watch_until_the_last_lets_go(api, join):
    told = []
    write(api, "1")
    async with join() as member:
        for name in "ab":
            member.objects.hold(user(name), lambda name=name: told.append(name))
        assert await read(member.objects) == "1"
        member.objects.release("uid-a")
        api.patch("configmaps", "words", {"metadata": {"labels": {"not": "content"}}})
        write(api, "2")
        await sleep(0.001)
        assert (told, await read(member.objects), api.watches.count(PATH)) == (["b"], "2", 1)
        member.objects.hold(make_pod("b"), lambda: None)
        await sleep(1)
        assert PATH not in api.watches


async def test_an_immutable_object_is_not_watched_but_a_new_pod_reads_it_anew(api, join):
    write(api, "1", immutable=True)
    async with join() as member:
        member.objects.hold(user("a"), lambda: None)
        await sleep(1)
        assert PATH not in api.watches
        write(api, "2", immutable=True)
        member.objects.hold(user("b"), lambda: None)
        assert await read(member.objects) == "2"


async def test_a_lagging_authorizer_is_waited_out_in_silence(api, join, caplog):
    write(api, "1")
    async with join() as member:
        await sleep(1)
        forbid_for(api, 0.3)
        member.objects.hold(user(), lambda: None)
        text, token = await asyncio.gather(read(member.objects), member.objects.token(user(), None, None))
        assert text == "1" and token.text and "relationship" not in caplog.text


async def test_an_unread_object_is_unavailable_never_absent_and_its_arrival_wakes_the_pod(api, join):
    told = asyncio.Event()
    write(api, "1")
    async with join() as member:
        forbid_for(api, 20)
        member.objects.hold(user(), told.set)
        with pytest.raises(UnavailableError, match="ConfigMap default/words: no relationship"):
            await read(member.objects)
        await asyncio.wait_for(told.wait(), 30)
        api.set_down(True)
        await sleep(100)
        assert await read(member.objects) == "1"


@contextlib.asynccontextmanager
async def following(api, **options):
    objects = ApiObjects(api, **options)
    task = asyncio.create_task(objects.run())
    try:
        yield objects
    finally:
        task.cancel()


async def test_past_the_limit_of_watches_objects_are_polled(api):
    told = asyncio.Event()
    write(api, "1")
    async with following(api, max_watches=0) as objects:
        objects.hold(user(), told.set)
        assert await read(objects) == "1"
        write(api, "2")
        await asyncio.wait_for(told.wait(), POLL_S + 1)
        assert PATH not in api.watches


async def break_watches(api):
    """The API server is back, and the watches are in their longest pause."""
    api.set_down(True)
    await sleep(60)
    api.watches_frozen = True
    api.set_down(False)


async def freeze_watches(api):
    api.watches_frozen = True


EDITS = {  # The limit of watches, what befalls them, and whether a new pod or a restarting container reads.
    "a new pod, past the limit": (0, None, True),
    "a restart, past the limit": (0, None, False),
    "a new pod, with a broken watch": (1, break_watches, True),
    "a restart, with a broken watch": (1, break_watches, False),
    "a new pod, with a watch that is behind": (1, freeze_watches, True),
}


@pytest.mark.parametrize("before, after", [("old", "new"), (None, "new"), ("old", None)])
@pytest.mark.parametrize("max_watches, mishap, new_pod", EDITS.values(), ids=list(EDITS))
async def test_a_container_starts_with_the_latest_value(api, max_watches, mishap, new_pod, before, after):
    told = []
    if before:
        write(api, before)
    async with following(api, max_watches=max_watches) as objects:
        objects.hold(user("first"), lambda: told.append("first"))
        await sleep(1)
        if mishap:
            await mishap(api)
        write(api, after) if after else api.remove("configmaps", "words")
        if new_pod:
            objects.hold(user("second"), lambda: None)
        found = await objects.get("ConfigMap", "default", "words")
        assert (found and found["data"]["a"], told) == (after, ["first"])


async def test_an_immutable_object_that_became_mutable_is_watched_again(api):
    write(api, "1", immutable=True)
    async with following(api) as objects:
        objects.hold(user("a"), lambda: None)
        await sleep(1)
        write(api, "2")
        objects.hold(user("b"), lambda: None)
        assert await read(objects) == "2"
        await sleep(1)
        assert PATH in api.watches


async def test_pods_that_come_together_share_a_read_and_a_watched_restart_needs_none(api):
    write(api, "1")
    async with following(api) as objects:
        objects.hold(user(), lambda: None)
        await read(objects)
        assert not [path for _, path, _ in api.requests if path.endswith("/words")]
        for name in "abc":
            objects.hold(user(name), lambda: None)
        await asyncio.gather(*(read(objects) for _ in "abc"))
        await read(objects)
        assert [path for _, path, _ in api.requests].count(f"{PATH}/words") == 1


async def test_only_a_running_pod_reads_from_the_servers_cache(api):
    write(api, "old")
    api.cache = dict(api.objects)
    write(api, "new")
    async with following(api) as objects:
        objects.hold(make_pod("running", volumes=user().volumes, status={"phase": "Running"}), lambda: None)
        assert await read(objects) == "old"
        objects.hold(user(), lambda: None)
        assert await read(objects) == "new"


async def test_a_hung_api_server_delays_a_restart_once(api):
    write(api, "1")
    async with following(api, max_watches=0) as objects:
        objects.hold(user(), lambda: None)
        await read(objects)
        api.delay_s = lambda method, path: 1000
        began = clock.now()
        assert [await read(objects) for _ in range(5)] == ["1"] * 5
        assert clock.now() - began == pytest.approx(REREAD_S)


@pytest.mark.parametrize("strategy, watched", [("Watch", True), ("Cache", False), ("Get", False)])
async def test_only_the_watch_strategy_watches(api, join, strategy, watched):
    write(api, "1")
    async with join(change_detection_strategy=strategy) as member:
        member.objects.hold(user(), lambda: None)
        await sleep(1)
        write(api, "2")
        await sleep(1)
        assert (await read(member.objects), PATH in api.watches) == ("2", watched)


async def test_only_api_pods_wait_for_services(api, join):
    api.set_down(True)
    async with join(wait=False) as member:
        assert await member.objects.services(make_pod(source=FILE)) == []
        with pytest.raises(UnavailableError):
            await member.objects.services(make_pod())
        api.set_down(False)
        for namespace, name in (("default", "kubernetes"), ("default", "other"), ("shop", "db"), ("shop", "old")):
            api.put("services", {"metadata": {"namespace": namespace, "name": name}, "spec": {"clusterIP": "10.0.0.1"}})
        await sleep(20)
        api.remove("services", "old", "shop")
        await sleep(1)
        found = await member.objects.services(make_pod(metadata={"namespace": "shop"}))
        assert [each["metadata"]["name"] for each in found] == ["kubernetes", "db"]


async def test_a_token_is_renewed_early_and_serves_through_an_outage_until_it_expires(api):
    objects = ApiObjects(api)
    first = await objects.token(user(), "vault", 1000)
    assert 790 <= first.refresh_at - clock.now() <= 800
    assert await objects.token(user(), "vault", 1000) is first
    await sleep(801)
    second = await objects.token(user(), "vault", 1000)
    assert second.text != first.text
    api.set_down(True)
    await sleep(900)
    kept = await objects.token(user(), "vault", 1000)
    assert kept.text == second.text and kept.refresh_at > clock.now()
    await sleep(101)
    with pytest.raises(UnavailableError):
        await objects.token(user(), "vault", 1000)


async def test_a_token_that_comes_after_its_caller_gave_up_serves_the_next_try(api):
    objects = ApiObjects(api)
    api.delay_s = lambda method, path: 30
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(objects.token(user(), None, None), 10)
    await sleep(60)
    assert (await asyncio.wait_for(objects.token(user(), None, None), 10)).text == "token-1"


async def test_a_token_waits_for_admission_to_hear_of_the_pod(api):
    def lagging(method, path, body):
        if len(api.requests) < 3:
            raise NotFoundError(404, 'pod "web" not found')

    api.intercept = lagging
    assert (await ApiObjects(api).token(user(), None, None)).text == "token-3"


@pytest.mark.parametrize("bundle", ["kube-root-ca.crt", "openshift-service-ca.crt"])
async def test_the_root_ca_is_still_watched_when_a_namespaces_next_pod_comes(api, join, bundle):
    def pod(name):
        return make_pod(name, volumes=[{"name": "v", "configMap": {"name": bundle}}])

    def publish(text):
        api.put("configmaps", {"metadata": {"name": bundle, "namespace": "default"}, "data": {"a": text}})

    publish("old")
    async with join() as member:
        member.objects.hold(pod("a"), lambda: None)
        await sleep(1)
        member.objects.release("uid-a")
        publish("new")
        await sleep(20)
        member.objects.hold(pod("b"), lambda: None)
        await sleep(60)
        assert (await member.objects.get("ConfigMap", "default", bundle))["data"] == {"a": "new"}
        assert api.watches.count(PATH) == [path for _, path, _ in api.requests].count(PATH) - 1 == 1
        member.objects.release("uid-b")
        await sleep(31)
        assert PATH not in api.watches
