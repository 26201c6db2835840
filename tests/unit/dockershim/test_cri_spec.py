"""What CRI's definition asks of a runtime, where Docker by itself would do otherwise."""

import asyncio
import os

import pytest

from podwright.cri import methods as m
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, read_log, until
from support.shim_contract import each_of, over_spdy


@pytest.fixture
async def pod(cri):
    return await cri.sandbox(host_network=True, linux={"cgroup_parent": "/pod.slice"})


async def test_the_log_and_its_directory_are_there_before_the_container_runs(node, cri, pod):
    os.rmdir(cri.configs[pod].log_directory)
    container = await cri.create(pod, "echo hello")
    path, node.docker.held["start_container"] = (await cri.status(container)).log_path, asyncio.Event()
    start = asyncio.create_task(cri(m.START_CONTAINER, container_id=container))
    await until(lambda: node.docker.count("start_container") == 2)
    assert os.path.isfile(path)
    node.docker.held["start_container"].set()
    await start
    await until(lambda: read_log(path) == [("stdout", "hello")])


async def test_an_oom_kill_that_docker_missed_is_read_from_the_pods_cgroup(node, cri, pod):
    events = node.root / "cgroup/pod.slice/memory.events"
    events.write_text("oom 4\noom_kill 4\n")
    ids = {name: await cri.run(pod, name=name) for name in ("earlier", "stopped", "failed", "hungry", "later")}

    async def reason(name, code):
        if code:
            node.docker.processes[node.docker.containers[ids[name]]["State"]["Pid"]].end(code)
        return (await cri.status(ids[name])).reason

    assert await reason("earlier", 137) == "Error"
    events.write_text("oom 5\noom_kill 5\n")
    await cri(m.STOP_CONTAINER, container_id=ids["stopped"])
    assert [await reason("stopped", None), await reason("failed", 1)] == ["Error", "Error"]
    assert [await reason("hungry", 137), await reason("later", 137)] == ["OOMKilled", "Error"]
    assert [await reason("hungry", None), await reason("earlier", None)] == ["OOMKilled", "Error"]


async def test_a_removal_that_is_already_under_way_is_waited_for(node, cri, pod):
    container = await cri.run(pod)
    node.docker.removing[container] = done = asyncio.Event()
    removal = asyncio.create_task(cri(m.REMOVE_CONTAINER, container_id=container))
    await until(lambda: node.docker.count("wait_until_removed") or removal.done())
    done.set()
    await removal
    assert await cri.containers() == set()


async def test_labels_and_annotations_come_back_as_given_whatever_their_keys(cri):
    config = cri.sandbox_config(host_network=True)
    odd = {"annotation.note": "a", "io.kubernetes.docker.type": "b", "io.podwright.label.x": "c"}
    config.labels.update(odd)
    status = await cri.sandbox_status(await cri.sandbox(config))
    assert (status.labels, status.annotations) == (config.labels, config.annotations)
    assert await cri.sandboxes(label_selector=odd) == {status.id}


@pytest.mark.parametrize(
    "add, drop, added", [(["CHOWN", "KILL"], ["cap_kill"], ["CHOWN"]), (["ALL", "KILL"], ["ALL"], ["KILL"])]
)
async def test_a_capability_that_is_both_added_and_dropped_is_dropped(node, cri, pod, add, drop, added):
    context = {"capabilities": {"add_capabilities": add, "drop_capabilities": drop}}
    container = await cri.create(pod, linux={"security_context": context})
    assert node.docker.containers[container]["HostConfig"]["CapAdd"] == added


async def test_a_sandbox_has_its_own_profiles(node, cri):
    context = {"seccomp": {"profile_type": "Unconfined"}, "apparmor": {"profile_type": "Unconfined"}}
    pod = await cri.sandbox(host_network=True, linux={"security_context": context})
    assert {"seccomp=unconfined", "apparmor=unconfined"} < set(node.docker.containers[pod]["HostConfig"]["SecurityOpt"])


async def test_an_apparmor_profile_that_is_not_loaded_is_refused_at_creation(cri, pod, tmp_path, monkeypatch):
    (tmp_path / "profiles").write_text("mine (enforce)\n")
    monkeypatch.setattr("podwright.dockershim.security.APPARMOR_PROFILES", tmp_path / "profiles")
    with fails_with(Code.INVALID_ARGUMENT):
        await cri.create(pod, linux={"security_context": {"apparmor_profile": "localhost/min"}})
    await cri.create(pod, linux={"security_context": {"apparmor_profile": "localhost/mine"}})


async def test_a_pid_namespace_of_another_pod_cannot_be_the_target(cri, pod):
    other, own = await cri.run(await cri.sandbox(host_network=True)), await cri.run(pod)
    options = cri.configs[pod].linux.security_context.namespace_options
    options.pid, options.target_id = pb.TARGET, other
    with fails_with(Code.INVALID_ARGUMENT):
        await cri.create(pod, name="debug")
    options.target_id = own
    await cri.create(pod, name="debug")


async def test_a_recursive_read_only_mount_is_forced_and_reported_or_else_refused(node, cri, pod):
    mount = {"host_path": "/tmp", "container_path": "/data", "readonly": True, "recursive_read_only": True}
    mounts, node.docker.api = [{**mount, "selinux_relabel": True}], ("1.44", "1.52")
    await node.start_shim()
    assert list((await cri.status(await cri.create(pod, mounts=mounts))).mounts) == [pb.Mount(**mount)]
    node.docker.facts["SecurityOptions"] = ["name=selinux"]
    await node.start_shim()
    with fails_with(Code.INVALID_ARGUMENT):
        await cri.create(pod, name="labelled", mounts=mounts)


@pytest.mark.parametrize("kernel, able", [("5.12.0-1", {"", "docker", "runc"}), ("5.4.0-150", set())])
async def test_recursive_mounts_are_offered_only_where_kernel_and_runtime_have_them(node, cri, kernel, able):
    status = {"org.opencontainers.runtime-spec.features": '{"mountOptions": ["ro", "rro"]}'}
    node.docker.facts |= {"KernelVersion": kernel, "Runtimes": {"runc": {"status": status}, "other": {}}}
    node.docker.api = ("1.44", "1.52")
    await node.start_shim()
    handlers = (await cri(m.STATUS)).runtime_handlers
    assert [each.name for each in handlers] == ["", "docker", "other", "runc"]
    assert {each.name for each in handlers if each.features.recursive_read_only_mounts} == able


@pytest.mark.parametrize(
    "text, name", [("", "SIGTERM"), ("3", "SIGQUIT"), ("hup", "SIGHUP"), ("SIGRTMIN+3", "SIGRTMINPLUS3")]
)
async def test_a_status_has_the_stop_signal(node, cri, pod, text, name):
    container = await cri.create(pod)
    node.docker.containers[container]["Config"]["StopSignal"] = text
    assert pb.Signal.Name((await cri.status(container)).stop_signal) == name


async def test_the_end_of_a_terminals_input_does_not_end_its_output(cri, pod):
    request = {"container_id": await cri.run(pod), "cmd": ["sh", "-c", "echo late"]}
    url = (await cri(m.EXEC, **request, stdin=True, stdout=True, tty=True)).url
    assert await over_spdy(url, stdin=each_of(), sizes=each_of()) == (0, b"late\n")


async def test_a_pull_that_only_repeats_its_report_has_stalled(node, cri):
    await node.start_shim(pull_stall_s=0.3)
    node.docker.registry["lab.local/stuck:1"] = {"pauses_s": [0.05] * 100, "step_bytes": 0}
    with fails_with(Code.DEADLINE_EXCEEDED):
        await cri(m.PULL_IMAGE, image={"image": "lab.local/stuck:1"})


async def test_images_sizes_are_not_given_as_containers_and_no_uid_overflows(node, cri):
    assert not (await cri(m.IMAGE_FS_INFO)).container_filesystems
    next(iter(node.docker.images.values()))["Config"]["User"] = "9" * 30
    assert (await cri(m.LIST_IMAGES)).images[0].username == "9" * 30
