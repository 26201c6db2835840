import codecs
import contextlib
import json
import re

import pytest
import yaml
from hypothesis import given, settings, strategies

from podwright.model.errors import PodwrightError
from podwright.upgrade.cluster import skew_problem
from podwright.upgrade.draft import Draft
from podwright.upgrade.findings import Findings, Target
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.rules import fit_to_target
from support.node_files import CONFIG, CONTAINERD, DROP_IN, EXTRA, FLAGS, HEAD, UNIT, flags_file, snapshot

ENDPOINT = f"--container-runtime-endpoint={CONTAINERD}"
PAUSE = "--pod-infra-container-image=pause:3.6"
LOCAL_DROP_IN = "etc/systemd/system/kubelet.service.d/20-mine.conf"


def test_each_flag_goes_by_the_release_that_rejects_it_and_a_second_run_changes_nothing(node):
    node.set_flags(f"--network-plugin=cni --container-runtime=remote {PAUSE} --node-ip=10.0.0.7 {ENDPOINT}")
    history = []
    for version, kept in {
        "1.24": f"--container-runtime=remote {PAUSE} ",
        "v1.27.3": f"{PAUSE} ",
        "1.35": "",
    }.items():
        history.append(snapshot(node.root))
        node.run(f"apply --to {version}")
        assert node.read(FLAGS) == flags_file(f"{kept}--node-ip=10.0.0.7 {ENDPOINT}")
        once = snapshot(node.root)
        assert "nothing to change" in node.run(f"apply --to {version}")
        assert snapshot(node.root) == once
    for earlier in reversed(history):
        node.run("rollback")
        assert snapshot(node.root) == earlier
    with pytest.raises(PodwrightError, match="nothing to roll back"):
        node.run("rollback")


@pytest.mark.parametrize("content", [flags_file(""), "KUBELET_KUBEADM_ARGS=", ""])
@pytest.mark.parametrize("version", ["1.23", "1.24", "1.27", "1.35"])
def test_an_empty_flag_list_is_valid(node, content, version):
    node.write({FLAGS: content})
    assert "nothing to change" in node.run(f"apply --to {version}")
    assert not (node.root / "var/lib/podwright").exists()


EDITS = {
    "the only flag": (EXTRA, 'KUBELET_EXTRA_ARGS="--log-dir=/a"\n', 'KUBELET_EXTRA_ARGS=""\n'),
    "no quotes, a value of its own and a bare boolean": (
        EXTRA,
        "KUBELET_EXTRA_ARGS=--log_dir /a --v 2 --logtostderr --max-pods=3",
        "KUBELET_EXTRA_ARGS=--v 2 --max-pods=3",
    ),
    "comments and other variables": (
        EXTRA,
        "# --log-dir isn't wanted\nA=--log-dir\n\nKUBELET_EXTRA_ARGS='--v=2 --log-dir=\"/a b\"'\n; end\n",
        "# --log-dir isn't wanted\nA=--log-dir\n\nKUBELET_EXTRA_ARGS='--v=2'\n; end\n",
    ),
    "escaped quotes": (
        EXTRA,
        'KUBELET_EXTRA_ARGS="--log-dir=\\"/a b\\" --node-labels=\\"a=b\\""\n',
        'KUBELET_EXTRA_ARGS="--node-labels=\\"a=b\\""\n',
    ),
    "continued lines with CRLF": (
        EXTRA,
        'KUBELET_EXTRA_ARGS="--v=2 \\\r\n  --log-dir=/a \\\r\n  --max-pods=3 \\\r\n  --one-output"\r\n',
        'KUBELET_EXTRA_ARGS="--v=2 \\\r\n  --max-pods=3"\r\n',
    ),
    "a file that this unit does not read": (
        "etc/sysconfig/kubelet",
        "KUBELET_EXTRA_ARGS=--v=2 --log-dir=/a\nKUBELET_OLD_ARGS=--nonsense\n",
        "KUBELET_EXTRA_ARGS=--v=2\nKUBELET_OLD_ARGS=--nonsense\n",
    ),
    "a renamed flag": (
        EXTRA,
        "KUBELET_EXTRA_ARGS=--experimental-kernel-memcg-notification -v2\n",
        "KUBELET_EXTRA_ARGS=--kernel-memcg-notification=true -v2\n",
    ),
    "gates in a flag": (
        EXTRA,
        "KUBELET_EXTRA_ARGS=--feature-gates CSIMigration=true,MemoryQoS=true,NodeSwap=false -v2\n",
        "KUBELET_EXTRA_ARGS=--feature-gates=MemoryQoS=true -v2\n",
    ),
    "a flag that only podwright has": (EXTRA, "KUBELET_EXTRA_ARGS=--image-keep=a\n", "KUBELET_EXTRA_ARGS=\n"),
    "Environment= in a drop-in": (
        LOCAL_DROP_IN,
        '[Service]\nEnvironment=A=1 "KUBELET_EXTRA_ARGS=--log-dir=/a --v=2 --one-output" B=2\n',
        '[Service]\nEnvironment=A=1 "KUBELET_EXTRA_ARGS=--v=2" B=2\n',
    ),
    "ExecStart= in a drop-in": (
        LOCAL_DROP_IN,
        "[Service]\nExecStart=\nExecStart=/opt/kubelet \\\n  --log-dir=${D} \\\n# why\n"
        "  --hostname-override=%H $KUBELET_KUBEADM_ARGS \\\n  --one-output\nNice=1\n",
        "[Service]\nExecStart=\nExecStart=/opt/kubelet \\\n# why\n"
        "  --hostname-override=%H $KUBELET_KUBEADM_ARGS\nNice=1\n",
    ),
    "gates in the configuration": (
        CONFIG,
        f"{HEAD}featureGates:\n  # ours\n  CSIMigration: true\n  MemoryQoS: true # x\n  NodeSwap: false # y\n",
        f"{HEAD}featureGates:\n  # ours\n  MemoryQoS: true # x\n  # y\n",
    ),
    "a block left empty": (
        CONFIG,
        f"{HEAD}featureGates:\r\n  CSIMigration: true\r\nlogging:\r\n  sanitization: true\r\nmaxPods: 3",
        f"{HEAD}maxPods: 3",
    ),
    "gates in brackets": (
        CONFIG,
        f"{HEAD}featureGates: {{CSIMigration: true, NodeSwap: true, TTLAfterFinished: true}}\n",
        f"{HEAD}featureGates: {{NodeSwap: true}}\n",
    ),
}


@pytest.mark.parametrize("name, before, after", EDITS.values(), ids=list(EDITS))
def test_an_edit_leaves_every_other_byte(node, name, before, after):
    node.write({FLAGS: flags_file(ENDPOINT), name: before})
    node.run("apply --to 1.34")
    assert node.read(name) == after


FLAG_PIECES = ["--one-output ", "--log-dir=a ", "--provider-id=b ", "'--provider-id=c d' ", '--log-dir "e f" ']
PIECES = strategies.sampled_from([*FLAG_PIECES * 2, " ", "\t", '"', "'", '\\"', "\\\n", "\\\r\n"])


def test_removing_a_flag_leaves_the_others_as_they_were_or_is_refused(node):
    outcomes = []

    @settings(derandomize=True, max_examples=200, deadline=None, database=None)
    @given(strategies.sampled_from(["", '"', "'"]), strategies.lists(PIECES, min_size=2, max_size=6))
    def check(quote, pieces):
        node.write({EXTRA: f"KUBELET_EXTRA_ARGS={quote}{''.join(pieces)}{quote}\n"})
        draft = Draft(NodeRoot(node.root))
        with contextlib.suppress(UpgradeError):
            kept = [word for word in KubeletSetup(draft).arguments if word.startswith(("--config", "--prov"))]
            fit_to_target(draft, Target(34), Findings(), keeps_dockershim=False)
            assert KubeletSetup(draft).arguments == kept
            outcomes.append(bool(draft.changes()))

    check()
    assert outcomes.count(True) > 30


SAVED = {
    "UTF-8 with a mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))
def test_files_are_saved_the_way_they_were(node, save):
    def files(flags, gates):
        return {
            EXTRA: save(f"# é\nKUBELET_EXTRA_ARGS=-v2{flags}\n"),
            CONFIG: save(f"# é\n{HEAD}featureGates:\n{gates}  MemoryQoS: true\n"),
        }

    node.write(files(" --one-output", "  CSIMigration: true\n"))
    node.run("apply --to 1.34")
    assert {name: (node.root / name).read_bytes() for name in (EXTRA, CONFIG)} == files("", "")


def test_json_drop_ins_links_and_modes(node):
    config = yaml.safe_load(HEAD) | {"featureGates": {"MemoryQoS": True, "CSIMigration": True}}
    node.write({"srv/gates": json.dumps(config, indent="\t"), "etc/k.d/skipped.bak": "{"})
    (node.root / "srv/gates").chmod(0o640)
    (node.root / "etc/k.d/10.conf").symlink_to("/srv/gates")
    node.set_flags("--config-dir /etc/k.d")
    node.run("apply --to 1.34")
    del config["featureGates"]["CSIMigration"]
    assert node.read("srv/gates") == json.dumps(config, indent="\t")
    assert (node.root / "etc/k.d/10.conf").is_symlink()
    assert (node.root / "srv/gates").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("target", ["{outside}", "../../../outside"])
def test_a_link_does_not_lead_out_of_the_copy(node, tmp_path, target):
    outside = tmp_path / "outside"
    outside.write_text("KUBELET_EXTRA_ARGS=--one-output\n")
    (node.root / EXTRA).parent.mkdir(parents=True)
    (node.root / EXTRA).symlink_to(target.format(outside=outside))
    assert node.plan("--to 1.34")["changes"] == []


def test_going_back_to_an_older_kubelet_moves_the_endpoint_into_flags(node):
    node.write({CONFIG: f"{HEAD}containerRuntimeEndpoint: {CONTAINERD}\n", FLAGS: flags_file("--fail-cgroupv1")})
    assert "containerRuntimeEndpoint exists only from 1.27" in node.run("apply --to 1.23")
    assert node.read(FLAGS) == flags_file(f"{ENDPOINT} --container-runtime=remote")


OBSTACLES = [
    ({EXTRA: "KUBELET_EXTRA_ARGS=--one-output '--provider-id=a b'\n"}, "kubelet:1: cannot edit this safely"),
    ({EXTRA: '# a\nKUBELET_EXTRA_ARGS="--v=2\n'}, 'default/kubelet:2: a " is never closed'),
    ({EXTRA: "KUBELET_EXTRA_ARGS=--v=2\n  --max-pods=3\n"}, "default/kubelet:2: expected NAME=VALUE"),
    ({EXTRA: 'KUBELET_EXTRA_ARGS="--v=2" # loud\n'}, "default/kubelet:1: systemd takes this comment"),
    ({EXTRA: "\nKUBELET_EXTRA_ARGS=--max-pod=3\n"}, "kubelet:2: unknown flag '--max-pod'. Did you mean"),
    ({EXTRA: "KUBELET_EXTRA_ARGS=--cloud-provider=aws\n"}, "kubelet:1: --cloud-provider cannot be aws from 1.27"),
    ({EXTRA: "KUBELET_EXTRA_ARGS=" + "-v2 " * 1001}, "over 1000 words"),
    ({LOCAL_DROP_IN: "[Service]\nNice=1\n--v=2\n"}, "20-mine.conf:3: expected [Section]"),
    ({CONFIG: f"{HEAD}port: [\n"}, "config.yaml:3: the file is not valid YAML"),
    ({CONFIG: f"{HEAD}featureGates: {{NodeSwapp: true}}\n"}, "config.yaml:3: 'NodeSwapp' is not a feature gate"),
    ({CONFIG: f"{HEAD}memorySwap:\n  swapBehavior: UnlimitedSwap\n"}, "config.yaml:4: memorySwap.swapBehavior"),
    ({CONFIG: f"{HEAD}a: &a {{CSIMigration: true}}\nfeatureGates: *a\n"}, "config.yaml:3: cannot edit this safely"),
    ({"sys/fs/cgroup/memory/tasks": ""}, "This node has cgroup v1"),
]


@pytest.mark.parametrize("files, expected", OBSTACLES, ids=[expected for _, expected in OBSTACLES])
def test_an_obstacle_stops_it_before_any_write(node, files, expected):
    node.write({FLAGS: flags_file(PAUSE), **files})
    before = snapshot(node.root)
    with pytest.raises(PodwrightError, match=re.escape(expected)):
        node.run("apply --to 1.35")
    assert snapshot(node.root) == before
    assert not (node.root / "var/lib/podwright").exists()


def test_a_plan_gives_a_diff_and_reasons_and_writes_nothing(node):
    node.set_flags(f"--manifest-url-header='Auth: a secret' --container-runtime=remote {ENDPOINT}")
    before = snapshot(node.root)
    plan, text = node.plan("--to 1.27"), node.run("plan --to 1.27")
    assert snapshot(node.root) == before
    (change,) = plan["changes"]
    assert (change["path"], change["action"], plan["runtimeEndpoint"]) == (f"/{FLAGS}", "edit", CONTAINERD)
    assert change["reasons"][0].startswith("--container-runtime was removed in 1.27 (by documents).")
    assert f"+{flags_file(f'--manifest-url-header=<masked> {ENDPOINT}')}" in change["diff"]
    assert change["diff"] in text
    assert "secret" not in text
    assert "not checked: Version skew" in text


def test_without_a_target_the_units_kubelet_is_asked(node):
    with pytest.raises(PodwrightError, match="Name one with --to"):
        node.plan("")
    node.write({"usr/bin/kubelet": "#!/bin/sh\necho Kubernetes v1.30.3-eks-1552ad0\n"})
    (node.root / "usr/bin/kubelet").chmod(0o755)
    assert node.plan("")["target"] == "1.30"


def test_a_copy_without_units_is_read_as_kubeadm_would_have_it(node):
    for name in (UNIT, DROP_IN):
        (node.root / name).unlink()
    node.write({FLAGS: flags_file(PAUSE), CONFIG: f"{HEAD}featureGates: {{CSIMigration: true}}\n"})
    assert [change["path"] for change in node.plan("--to 1.35")["changes"]] == [f"/{FLAGS}", f"/{CONFIG}"]


@pytest.mark.parametrize("server, allowed", [(26, {24, 25, 26}), (27, {25, 26, 27}), (28, {25, 26, 27, 28})])
def test_skew_both_ways(node, server, allowed):
    assert {kubelet for kubelet in range(23, 36) if not skew_problem(kubelet, server)} == allowed
    assert "Upgrade the control plane first" in node.plan(f"--to 1.29 --server-version 1.{server}")["errors"][0]
    assert node.status == 1
