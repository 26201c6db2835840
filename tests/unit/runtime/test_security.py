"""Profiles and labels that no host of the lab enforces, as far as the runtime's request."""

from podwright.wire import cri_pb2 as pb
from support.node_rig import app, on_rig

Profile = pb.SecurityProfile


def contexts(rig):
    configs = (request.config for request in rig.requests("CreateContainer"))
    return {config.metadata.name: config.linux.security_context for config in configs}


@on_rig()
async def test_a_containers_own_settings_beat_its_annotation_and_its_pods(rig):
    of_pod = {
        "appArmorProfile": {"type": "RuntimeDefault"},
        "seLinuxOptions": {"level": "s0:c1,c2"},
        "seccompProfile": {"type": "Localhost", "localhostProfile": "team/audit.json"},
    }
    own = {
        "appArmorProfile": {"type": "Localhost", "localhostProfile": "strict"},
        "seLinuxOptions": {"type": "spc_t"},
        "seccompProfile": {"type": "Unconfined"},
    }
    notes = {f"container.apparmor.security.beta.kubernetes.io/{name}": "localhost/old" for name in ("own", "noted")}
    containers = [app(name="plain"), app(name="noted"), app(name="own", securityContext=own)]
    await rig.running(containers=containers, securityContext=of_pod, metadata={"annotations": notes})
    seen = contexts(rig)
    assert {name: (each.apparmor.profile_type, each.apparmor.localhost_ref) for name, each in seen.items()} == {
        "plain": (Profile.RuntimeDefault, ""),
        "noted": (Profile.Localhost, "old"),
        "own": (Profile.Localhost, "strict"),
    }
    assert [seen[name].apparmor_profile for name in ("plain", "own")] == ["runtime/default", "localhost/strict"]
    assert seen["plain"].selinux_options == pb.SELinuxOption(level="s0:c1,c2")
    assert seen["own"].selinux_options == pb.SELinuxOption(type="spc_t")
    assert rig.requests("RunPodSandbox")[0].config.linux.security_context.selinux_options.level == "s0:c1,c2"
    assert seen["plain"].seccomp.localhost_ref == str(rig.layout.root / "seccomp/team/audit.json")
    assert seen["own"].seccomp.profile_type == Profile.Unconfined


def test_seccomp_is_off_unless_the_node_makes_it_the_default():
    for default, expected in ((False, Profile.Unconfined), (True, Profile.RuntimeDefault)):

        @on_rig(seccomp_default=default)
        async def scenario(rig, expected):
            await rig.running()
            assert contexts(rig)["app"].seccomp.profile_type == expected

        scenario(expected=expected)
