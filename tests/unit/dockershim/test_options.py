import pytest

from podwright.cli.docker_shim import main, parser, settings_of
from podwright.cri import methods as m
from podwright.dockershim.settings import ShimSettings
from podwright.model.errors import ConfigError
from podwright.rpc.calls import Code
from podwright.wire import cri_pb2 as pb
from support.cri_contract import fails_with, until


async def created(node, context=None, **fields):
    pod = await node.cri.sandbox(host_network=True, linux={"cgroup_parent": "/kubepods.slice/kubepods-pod1.slice"})
    fields.setdefault("linux", {"security_context": context or {}})
    return node.docker.containers[await node.cri.create(pod, **fields)]


async def test_names_and_labels_are_those_of_cri_dockerd(node):
    container = await created(node, attempt=4)
    sandbox = next(iter(node.docker.containers.values()))
    uid = node.cri.configs[sandbox["Id"]].metadata.uid
    assert (sandbox["Name"], container["Name"]) == (f"/k8s_POD_web_default_{uid}_0", f"/k8s_app_web_default_{uid}_4")
    assert sandbox["Config"]["Labels"]["io.kubernetes.docker.type"] == "podsandbox"
    expected = {
        "io.kubernetes.docker.type": "container",
        "io.kubernetes.sandbox.id": sandbox["Id"],
        "io.kubernetes.container.logpath": f"{node.root}/{uid}/app.4.log",
        "annotation.note": "of the container",
    }
    assert container["Config"]["Labels"].items() >= expected.items()
    assert container["HostConfig"]["CgroupParent"] == "kubepods-pod1.slice"


SECURITY_OPTIONS = {
    "no profile is unconfined": ({}, ["seccomp=unconfined"]),
    "the default profile is Docker's": ({"seccomp": {}}, []),
    "no new privileges": ({"seccomp": {}, "no_new_privs": True}, ["no-new-privileges"]),
    "SELinux": ({"seccomp": {}, "selinux_options": {"level": "s0:c1"}}, ["label=level:s0:c1"]),
    "AppArmor": ({"seccomp": {}, "apparmor_profile": "localhost/mine"}, ["apparmor=mine"]),
    "privileged has no profiles": ({"privileged": True, "seccomp_profile_path": "localhost//absent"}, []),
}


@pytest.mark.parametrize("context, expected", SECURITY_OPTIONS.values(), ids=list(SECURITY_OPTIONS))
async def test_security_options(node, context, expected, monkeypatch):
    monkeypatch.setattr("podwright.dockershim.security.APPARMOR_PROFILES", node.root / "absent")
    assert (await created(node, context))["HostConfig"]["SecurityOpt"] == expected


MOUNT = {"host_path": "/tmp", "container_path": "/data"}
REFUSED = {
    "without runAsUser": {"context": {"run_as_group": {"value": 5}}},
    "Strict": {"context": {"supplemental_groups_policy": pb.Strict}},
    "not a file": {"context": {"seccomp": {"profile_type": "Localhost", "localhost_ref": "/absent"}}},
    "image volume": {"mounts": [{"container_path": "/data", "image": {"image": "x"}}]},
    "before version 25": {"mounts": [{**MOUNT, "readonly": True, "recursive_read_only": True}]},
    "not UTF-8": {"envs": [{"key": "A", "value": b"\xff"}]},
    "must be letters": {"name": "a_b"},
    "controller's file": {"linux": {"resources": {"unified": {"../memory.max": "1"}}}},
}


@pytest.mark.parametrize("said, fields", REFUSED.items(), ids=list(REFUSED))
async def test_what_docker_cannot_do_is_refused(node, said, fields):
    with fails_with(Code.INVALID_ARGUMENT) as caught:
        await created(node, **fields)
    assert said in caught.value.message


async def test_a_read_only_mount_is_not_made_recursive_by_a_newer_engine(node):
    node.docker.api = ("1.44", "1.52")
    await node.start_shim()
    (mount,) = (await created(node, mounts=[{**MOUNT, "readonly": True}]))["HostConfig"]["Mounts"]
    assert mount["BindOptions"]["ReadOnlyNonRecursive"]


async def test_limits_without_a_docker_field_and_stats_go_through_cgroup_files(node, cri):
    container = await created(node, linux={"resources": {"unified": {"memory.oom.group": "1"}}})
    await cri(m.START_CONTAINER, container_id=container["Id"])
    assert next(node.root.glob(f"cgroup/*/*{container['Id']}*/memory.oom.group")).read_text() == "1"

    async def measured():
        (pod,) = (await cri(m.LIST_POD_SANDBOX_STATS)).stats
        return pod.linux.containers[0].HasField("writable_layer") and pod.linux

    pod = await until(measured)
    assert (pod.memory.working_set_bytes.value, pod.process.process_count.value) == (17000, 2)
    assert (pod.network.default_interface.rx_bytes.value, pod.network.default_interface.tx_errors.value) == (700, 2)
    assert not pod.network.interfaces
    node.docker.calls.clear()
    (stats,) = (await cri(m.LIST_CONTAINER_STATS)).stats
    assert (stats.cpu.usage_core_nano_seconds.value, stats.memory.working_set_bytes.value) == (5000, 8000)
    assert stats.writable_layer.inodes_used.value == 1
    assert [name for name, _ in node.docker.calls] == ["list"]


def test_the_flags_of_cri_dockerd_are_taken(caplog):
    assert settings_of(parser().parse_args([])) == ShimSettings()
    line = (
        "--container-runtime-endpoint fd:// --network-plugin= --cni-bin-dir=/a,/b --ipv6-dual-stack --log-level debug "
        "--streaming-bind-addr=:10010 --image-pull-progress-deadline=2m30s --hairpin-mode=hairpin-veth"
    )
    settings = settings_of(parser().parse_args(line.split()))
    assert (settings.use_cni, settings.dual_stack, len(settings.cni_bin_dirs)) == (False, True, 2)
    assert (settings.streaming_address, settings.pull_stall_s) == (("127.0.0.1", 10010), 150)
    assert "--hairpin-mode has no effect" in caplog.text
    with pytest.raises(ConfigError, match="kubenet"):
        settings_of(parser().parse_args(["--network-plugin=kubenet"]))


SPELLINGS = {
    "--ipv6-dual-stack=1": ("ipv6_dual_stack", True),
    "--ipv6-dual-stack=F": ("ipv6_dual_stack", False),
    "--log-level=WARN": ("log_level", "warn"),
    "--log-level=": ("log_level", "info"),
    "--buildinfo=false": ("version", False),
    "--runtime-request-timeout=+1.5m": ("runtime_request_timeout", 90),
}


@pytest.mark.parametrize("word, expected", SPELLINGS.items(), ids=list(SPELLINGS))
def test_a_flag_is_taken_as_cri_dockerd_spells_it(word, expected):
    assert expected in vars(parser().parse_args([word])).items()


def test_the_version_is_printed(capsys):
    assert (main(["--version=true"]), capsys.readouterr().out.split()[:2]) == (0, ["podwright", "docker-shim"])
