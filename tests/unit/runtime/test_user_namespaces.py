"""The ID ranges of pods with hostUsers: false."""

import json
import os
import pwd
from pathlib import Path

import pytest

from podwright.cri import methods
from podwright.host.subordinate_ids import subordinate_ids
from podwright.runtime.user_namespaces import free_range
from podwright.wire import cri_pb2 as pb
from support.node_rig import on_rig

SIZE = 65536
HALF_OF_ALL = 2**31 - SIZE  # Exactly one such range fits between the host's own IDs and the end.


async def with_support(rig):
    status = rig.handlers[methods.STATUS]

    async def supporting(request):
        reply = await status(request)
        reply.runtime_handlers.add(name="").features.user_namespaces = True
        return reply

    rig.handlers[methods.STATUS] = supporting
    await rig.restart()


def stored(rig, pod):
    return rig.layout.pod_dir(pod.uid) / "userns"


def ranges(message):
    namespace = message.linux.security_context.namespace_options.userns_options
    assert namespace.uids == namespace.gids and namespace.mode == (pb.POD if namespace.uids else pb.NODE)
    return list(namespace.uids)


@on_rig()
async def test_a_pod_waits_on_a_runtime_that_would_give_it_the_hosts_users(rig):
    pod = rig.put("web", hostUsers=False)
    await rig.until(lambda: "FailedCreatePodSandBox" in rig.events.reasons())
    wait = rig.pods.waits(pod.uid)[0]
    assert "runtime does not support user namespaces" in wait.message and "containerd 2.0" in wait.remedy
    assert rig.phase(pod) == "Pending" and not rig.requests("RunPodSandbox")


@on_rig()
async def test_the_sandbox_the_containers_and_their_mounts_keep_one_range_through_a_reboot(rig):
    await with_support(rig)
    pod = await rig.running(hostUsers=False)
    await rig.kill()
    rig.runtime.reboot()
    await rig.start()
    await rig.until(lambda: len(rig.created()) == 2)
    (mapping,) = json.loads(stored(rig, pod).read_bytes())["uidMappings"]
    expected = [pb.IDMapping(host_id=mapping["hostId"], container_id=0, length=SIZE)]
    assert [ranges(each.config) for each in rig.requests("RunPodSandbox") + rig.requests("CreateContainer")] == [
        expected
    ] * 4
    mounts = rig.requests("CreateContainer")[-1].config.mounts
    assert mounts and all(list(each.uidMappings) == list(each.gidMappings) == expected for each in mounts)
    await rig.running("plain", hostUsers=True)
    assert ranges(rig.requests("CreateContainer")[-1].config) == ranges(rig.requests("RunPodSandbox")[-1].config) == []


@on_rig(user_namespace_ids_per_pod=HALF_OF_ALL)
async def test_a_range_is_not_handed_out_again_until_its_pod_has_ended(rig):
    await with_support(rig)
    first = await rig.running("first", hostUsers=False, restartPolicy="Never")
    await rig.restart()
    second = rig.put("second", hostUsers=False)
    await rig.until(lambda: "could not find an empty slot" in str(rig.pods.waits(second.uid)))
    rig.runtime.exit(rig.container_id(first), 0)
    await rig.until(lambda: rig.ready(second))
    assert not stored(rig, first).exists()


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("")], ids=["removed", "emptied"])
@on_rig(user_namespace_ids_per_pod=HALF_OF_ALL)
async def test_the_range_of_a_running_pod_is_not_handed_out_when_its_file_is_lost(rig, lose):
    await with_support(rig)
    first = await rig.running("first", hostUsers=False)
    lose(stored(rig, first))
    second = rig.put("second", hostUsers=False)
    await rig.until(lambda: rig.ready(second) or "could not find an empty slot" in str(rig.pods.waits(second.uid)))
    assert not rig.ready(second)


@on_rig()
async def test_a_container_joins_its_sandboxs_range_when_the_file_is_lost(rig):
    await with_support(rig)
    pod = await rig.running(hostUsers=False)
    content = stored(rig, pod).read_bytes()
    stored(rig, pod).unlink()
    await rig.restart()
    rig.runtime.exit(rig.container_id(pod), 1)
    await rig.until(lambda: len(rig.created()) == 2)
    assert ranges(rig.requests("CreateContainer")[-1].config) == ranges(rig.requests("RunPodSandbox")[0].config)
    assert stored(rig, pod).read_bytes() == content


def mapped(host_id):
    return json.dumps(
        {key: [{"hostId": host_id, "containerId": 0, "length": SIZE}] for key in ("uidMappings", "gidMappings")}
    )


@pytest.mark.parametrize("content", ["{", "{}", mapped(0), mapped(-1)])
@on_rig()
async def test_no_range_is_chosen_while_that_of_another_pod_is_unknown(rig, content):
    await with_support(rig)
    first = await rig.running("first", hostUsers=False)
    stored(rig, first).write_text(content)
    second = rig.put("second", hostUsers=False)
    await rig.until(lambda: f"{stored(rig, first)} is damaged" in str(rig.pods.waits(second.uid)))
    rig.delete(first)
    await rig.until(lambda: rig.ready(second))


def test_a_free_range_avoids_those_of_another_size_and_the_last_id():
    assert free_range(range(4, 16), 4, [range(6, 9)]) == range(12, 16)
    assert free_range(range(2**32 - SIZE, 2**32), SIZE, []) is None


ME = pwd.getpwuid(os.getuid()).pw_name
SUBORDINATE = {
    "by name": (f"other:1:2\n{ME}:65536:131072\r\n", None, range(65536, 196608)),
    "by number": (f"{os.getuid()}:65536:65536", None, range(65536, 131072)),
    "none": ("other:1:2\n", None, "has 0 ranges"),
    "two": (f"{ME}:1:2\n{ME}:3:4\n", None, "has 2 ranges"),
    "other groups": (f"{ME}:1:2\n", f"{ME}:1:3\n", "differ"),
    "not numbers": (f"{ME}:1:many\n", None, "not a first ID and a count"),
    "too far": (f"{ME}:65536:4294967296\n", None, "go beyond"),
}


@pytest.mark.parametrize("uids, gids, expected", SUBORDINATE.values(), ids=list(SUBORDINATE))
async def test_the_files_of_subordinate_ids(tmp_path, monkeypatch, uids, gids, expected):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "subuid").write_text(uids)
    (tmp_path / "subgid").write_text(gids or uids)
    if isinstance(expected, range):
        assert await subordinate_ids(ME, tmp_path) == expected
    else:
        with pytest.raises(ValueError, match=expected):
            await subordinate_ids(ME, tmp_path)
