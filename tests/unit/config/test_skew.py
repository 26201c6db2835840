"""The version that podwright reports, to the API server and to kubeadm."""

import re

import pytest

from podwright.cli import kubelet_version
from podwright.cli.doctor_checks import check_skew
from podwright.cli.main import main
from podwright.config.load import load_settings, read_flags
from podwright.config.skew import MOST_SKEW, minor_for_kubeadm, node_minor, node_version
from podwright.config.version import DECLARABLE_FEATURES, GATES, SERVER_MINORS, declared_features
from podwright.model.errors import ConfigError
from podwright.upgrade.root import NodeRoot


@pytest.mark.parametrize(
    "server, chosen, expected",
    [
        ({"gitVersion": "v1.38.1"}, None, "v1.36.0"),
        ({"gitVersion": "v1.35.1"}, None, "v1.35.0"),
        ({"gitVersion": "v1.31.4-eks-1"}, None, "v1.31.0"),
        ({"gitVersion": "v1.34.0-rc.1"}, None, "v1.34.0-rc.1"),
        ({"gitVersion": "v1.38.0-rc.1"}, None, "v1.36.0"),
        ({"gitVersion": "v1.34.3", "emulationMinor": "33"}, None, "v1.33.0"),
        ({"gitVersion": "v1.38.1"}, 38, "v1.38.0"),
        ({"gitVersion": "v1.36.2"}, 34, "v1.34.0"),
        ({"gitVersion": "v1.33.0"}, 36, "v1.33.0"),
        ({}, None, "v1.34.0"),
        ({}, 37, "v1.37.0"),
    ],
)
def test_the_nodes_version(server, chosen, expected):
    assert node_version(server, chosen).split("+")[0] == expected


@pytest.mark.parametrize("server", SERVER_MINORS)
def test_with_nothing_set_every_api_server_and_its_kubeadm_accept_the_version(server):
    ours = node_minor(server, None)
    for told in (ours, minor_for_kubeadm(server, None), minor_for_kubeadm(server, ours)):
        assert server - MOST_SKEW <= told <= server
    if server + 1 in SERVER_MINORS:  # During an upgrade, kubeadm is one version ahead.
        assert server + 1 - MOST_SKEW <= minor_for_kubeadm(server + 1, ours) <= server


@pytest.mark.parametrize("kubeadm", [34, 35, 36, 37])
def test_a_new_node_gives_kubeadm_a_version_that_may_use_cgroup_v1(kubeadm):
    assert minor_for_kubeadm(kubeadm, None) == 34


@pytest.mark.parametrize("text, minor", [("1.35", 35), ("v1.38", 38), ("v1.31.0", 31), ("", None)])
def test_the_operator_sets_the_version(text, minor):
    assert load_settings([f"--reported-version={text}"])[0].reported_minor == minor


@pytest.mark.parametrize("text", ["1.30", "1.39", "35", "1.35.2", "latest"])
def test_a_version_that_cannot_be_reported_is_refused(text):
    with pytest.raises(ConfigError, match=r"--reported-version.*1\.31 to 1\.38"):
        load_settings([f"--reported-version={text}"])


@pytest.fixture
def kubeadm(tmp_path, monkeypatch):
    """Puts a kubeadm of the given version on PATH, on a node with no running agent."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PODWRIGHT_SOCKET", str(tmp_path / "absent.sock"))

    def install(version):
        (tmp_path / "kubeadm").write_text(f"#!/bin/sh\necho {version}\n")
        (tmp_path / "kubeadm").chmod(0o755)

    return install


@pytest.mark.parametrize("flag", ["--version", "--version=1", "--version=True", "--version=raw"])
def test_version_is_what_kubeadm_parses(capsys, kubeadm, flag):
    kubeadm("v1.32.5")
    assert main(["kubelet", "--config=/nonexistent", flag]) == 0
    assert re.fullmatch(r"Kubernetes v1\.32\.0\+podwright(\.\d+)+\n", capsys.readouterr().out)


@pytest.mark.parametrize("extra, expected", [("", "v1.35."), ("--reported-version=1.37", "v1.37.")])
def test_kubeadm_gets_the_version_that_the_unit_sets(tmp_path, kubeadm, extra, expected):
    kubeadm("v1.38.0")
    unit = tmp_path / "etc/systemd/system/kubelet.service"
    unit.parent.mkdir(parents=True)
    unit.write_text(f"[Service]\nExecStart=/usr/bin/kubelet {extra}\n")
    assert expected in kubelet_version.version_line(read_flags(["--version"]), NodeRoot(tmp_path))


SKEWS = {  # The API server, kubeadm, --reported-version, and a word of the remedy.
    "the newest control plane": (38, 38, None, ""),
    "the oldest, with no kubeadm": (31, None, None, ""),
    "a choice that the API server overrules": (33, 33, 36, ""),
    "too old a control plane": (30, None, None, "Upgrade the control plane"),
    "too new a control plane": (39, 39, None, "Upgrade podwright"),
    "too old a choice": (38, None, 34, "give 1.35 or later"),
    "too new a kubeadm": (31, 35, None, "Install kubeadm 1.31"),
}


@pytest.mark.parametrize("server, kubeadm_minor, chosen, remedy", SKEWS.values(), ids=list(SKEWS))
def test_doctor_judges_the_skew(server, kubeadm_minor, chosen, remedy):
    finding = check_skew(server, kubeadm_minor, chosen)
    assert finding.result == ("failed" if remedy else "ok")
    assert remedy in finding.remedy


def test_a_feature_is_declared_only_while_its_gate_is_on():
    assert set(DECLARABLE_FEATURES) <= GATES.keys()
    on = [name for name in DECLARABLE_FEATURES if GATES[name].on]
    assert declared_features({}, runtime_has_mount_options=True) == on
    assert "ExtendWebSocketsToKubelet" not in declared_features({"ExtendWebSocketsToKubelet": False})
    assert "VolumeBindMountOptions" not in declared_features({"VolumeBindMountOptions": True})
