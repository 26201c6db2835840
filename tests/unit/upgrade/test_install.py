import re

import pytest

from podwright.cli import install, uninstall
from podwright.model.errors import PodwrightError
from podwright.upgrade.cluster import ClusterFacts
from podwright.upgrade.units import own_program
from support.node_files import CONFIG, DROP_IN, HEAD, UNIT, snapshot

OURS = "etc/systemd/system/kubelet.service.d/zz-podwright.conf"
LOCAL_UNIT = "etc/systemd/system/kubelet.service"


def files(node):
    return {name: found for name, found in snapshot(node.root).items() if found[1] is not False}


def test_install_keeps_the_arguments_and_uninstall_restores_the_unit(node):
    node.write({CONFIG: f"{HEAD}enableContentionProfiling: true\n"})
    before = files(node)
    assert "enableContentionProfiling has no effect" in node.run("--dry-run", install.main)
    assert files(node) == before

    node.run("", install.main)
    arguments = "$KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS"
    assert node.read(OURS).endswith(f"ExecStart=\nExecStart={own_program()} {arguments}\n")
    assert "nothing to change" in node.run("", install.main)
    assert "1 file to change" in node.run("--dry-run", uninstall.main)

    node.run("", uninstall.main)
    assert files(node) == before
    assert "nothing to change" in node.run("", uninstall.main)


def test_a_machine_with_no_kubelet_gets_a_whole_unit(node):
    for name in (UNIT, DROP_IN):
        (node.root / name).unlink()
    before = files(node)
    node.run("", install.main)
    assert files(node).keys() - before.keys() == {LOCAL_UNIT}
    assert f"ExecStart={own_program()} $KUBELET_KUBECONFIG_ARGS" in node.read(LOCAL_UNIT)
    node.run("", uninstall.main)
    assert files(node) == before


@pytest.mark.parametrize(
    "flags, expected", [("--max-pods=-1", "would not start: --max-pods"), ("--network-plugin=cni", "dockershim")]
)
def test_install_refuses_a_node_that_podwright_cannot_run(node, flags, expected):
    node.set_flags(flags)
    with pytest.raises(PodwrightError, match=expected):
        node.run("", install.main)
    assert not (node.root / OURS).exists()


def test_a_masked_unit_is_left_alone(node):
    (node.root / LOCAL_UNIT).parent.mkdir(parents=True)
    (node.root / LOCAL_UNIT).symlink_to("/dev/null")
    with pytest.raises(PodwrightError, match="masked"):
        node.run("", install.main)


def test_podwrights_own_flags_survive_an_upgrade_and_stop_an_uninstall(node):
    node.run("", install.main)
    node.set_flags("--image-keep=a")
    assert node.plan("--to 1.34")["changes"] == []
    with pytest.raises(PodwrightError, match="only podwright has --image-keep"):
        node.run("", uninstall.main)


@pytest.mark.parametrize(
    "server, flags, refusal",
    [(31, "", ""), (38, "", ""), (30, "", "1.31 to 1.38"), (38, "--reported-version=1.34", "too old for the 1.38")],
)
def test_install_refuses_an_api_server_that_podwright_cannot_serve(node, monkeypatch, server, flags, refusal):
    async def answer(root, setup):
        return ClusterFacts(server), ""

    monkeypatch.setattr("podwright.upgrade.install.ask_cluster", answer)
    node.set_flags(f"--kubeconfig=/etc/kubernetes/kubelet.conf {flags}")
    if refusal:
        with pytest.raises(PodwrightError, match=refusal):
            node.run("", install.main)
    else:
        node.run("", install.main)
    assert (node.root / OURS).exists() == (not refusal)


def test_install_says_when_it_could_not_check_the_skew(node):
    node.set_flags("--kubeconfig=/etc/kubernetes/kubelet.conf")
    assert "Version skew: a copy does not contact its cluster" in node.run("--dry-run", install.main)


def test_install_lists_the_static_pods_that_could_not_start_again(node):
    def pod(name, spec=""):
        spec += ", " * bool(spec) + "containers: [{name: a, image: a}]"
        return f"{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{{spec}}}}}"

    manifests = {
        "fine": pod("fine"),
        "git": pod("git", "volumes: [{name: code, gitRepo: {repository: a}}]"),
        "broken": "kind: [Pod",
    }
    node.write(
        {CONFIG: f"{HEAD}staticPodPath: /etc/pods\n"}
        | {f"etc/pods/{name}.yaml": each for name, each in manifests.items()}
    )
    said = node.run("--dry-run", install.main)
    assert "Pod default/git could not start again: spec.volumes[0].gitRepo is not supported" in said
    assert re.search(r"A static pod would not run: .*broken\.yaml", said)
    assert "default/fine" not in said
