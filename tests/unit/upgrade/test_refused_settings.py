"""Settings with which the target would not start. Each case follows the Go kubelet's validation in that version."""

import pytest

from podwright.model.errors import PodwrightError
from support.gated_settings import BACK_OFF, CASES, SHUTDOWN_OFF, case, gates
from support.node_files import CONFIG, DROP_IN, FLAGS, HEAD, snapshot

HOST_NETWORK = gates(
    "UserNamespacesHostNetworkSupport: true, NodeDeclaredFeatures: false, ExtendWebSocketsToKubelet: false, "
    "InPlacePodVerticalScalingInitContainers: false, InPlacePodLevelResourcesVerticalScaling: false, "
    "RestartAllContainersOnContainerExits: false"
)
TIERED = "memoryReservationPolicy: TieredReservation\n"
ALL_CASES = CASES | {  # No kubelet's binary confirms these.
    **{f"the defaults of 1.{minor} agree": case(minor, None) for minor in (36, 37, 38)},
    "every gate of 1.37 is on": case(37, None, flags="--feature-gates=AllAlpha=true,AllBeta=true"),
    "every gate of 1.37 is off": case(37, None, gates("AllAlpha: false, AllBeta: false")),
    "a dependent gate is still off": case(35, None, gates("ContainerRestartRules: false")),
    "it has come on": case(36, "RestartAllContainersOnContainerExits=false", gates("ContainerRestartRules: false")),
    "a gate of 1.37 needs an older one": case(37, "FixKubeletQOSClass=false", gates("PodLevelResources: false")),
    "a dependency has not begun": case(35, None, HOST_NETWORK),
    "it has begun": case(36, "UserNamespacesHostNetworkSupport=false", HOST_NETWORK),
    "memory reservation in 1.36": case(36, "Set MemoryQoS=true", TIERED),
    "memory reservation in 1.37": case(37, None, TIERED),
    "default sysctls": case(37, "Set DefaultPodSysctls=true", "defaultPodSysctls: {kernel.sem: '1'}\n"),
    "a negative image age": case(36, "give zero or more", "imageMinimumGCAge: -1m\n"),
    "an unknown gate": case(37, "not a feature gate", gates("Invented: true")),
    "an unknown gate may be new in 1.38": case(38, None, gates("Invented: true")),
}


@pytest.mark.parametrize("minor, files, expected", ALL_CASES.values(), ids=list(ALL_CASES))
def test_a_plan_is_blocked_only_if_the_target_would_not_start(node, minor, files, expected):
    node.write(files)
    errors = "\n".join(node.plan(f"--to 1.{minor}")["errors"])
    assert expected in errors if expected else not errors


@pytest.mark.parametrize("config", ["memorySwap: {swapBehavior: LimitedSwap}", "singleProcessOOMKill: false"])
def test_settings_that_need_cgroup_v2(node, config):
    node.write({CONFIG: HEAD + config, "sys/fs/cgroup/memory/tasks": ""})
    assert "This node has cgroup v1" in node.plan("--to 1.34")["errors"][0]
    node.write({"sys/fs/cgroup/cgroup.controllers": ""})
    assert node.plan("--to 1.34")["errors"] == []


def test_nothing_is_written_for_gates_that_disagree(node):
    node.write({CONFIG: HEAD + gates(f"CSIMigration: true, {SHUTDOWN_OFF}")})
    before = snapshot(node.root)
    with pytest.raises(PodwrightError, match="GracefulNodeShutdown"):
        node.run("apply --to 1.35")
    assert snapshot(node.root) == before


def test_podwright_needs_no_gate(node):
    node.write({CONFIG: HEAD + BACK_OFF, DROP_IN: node.read(DROP_IN).replace("/usr/bin/kubelet", "/opt/podwright")})
    assert node.plan("--to 1.34")["errors"] == []


@pytest.mark.parametrize(
    "minor, flag, stays",
    [
        (36, "--containerd=/run/a.sock", True),
        (37, "--containerd=/run/a.sock", False),
        (38, "--housekeeping-interval=30s", True),
        (36, "--feature-gates=SidecarContainers=true", True),
        (37, "--feature-gates=SidecarContainers=true", False),
        (35, "--feature-gates=ImageVolume=false", True),
        (36, "--feature-gates=ImageVolume=false", False),
        (36, "--feature-gates=ImageVolume=true", True),
        (36, "--feature-gates=GitRepoVolumeDriver=true", False),
        (37, "--feature-gates=NodeSwap=true", True),
        (38, "--feature-gates=NodeSwap=true", False),
        (38, "--feature-gates=PodsAPI=false", True),
    ],
)
def test_what_goes_after_1_35_is_dated_by_documents(node, minor, flag, stays):
    node.write(case(minor, None, flags=flag)[1])
    assert ("(by documents)" in str(node.plan(f"--to 1.{minor}")["changes"])) != stays
    node.run(f"apply --to 1.{minor}")
    assert (flag in node.read(FLAGS)) == stays


def test_a_plan_for_1_38_says_what_it_cannot_know(node):
    node.write({CONFIG: HEAD + gates("Invented: true")})
    unchecked = "\n".join(node.plan("--to 1.38")["unchecked"])
    assert "rests on what 1.37 announced" in unchecked and "'Invented'" in unchecked
