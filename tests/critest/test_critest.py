"""Upstream's critest against the lab's runtime. docs/docker.md has the results, and how to run it.

CRITEST is the path of the binary. CRITEST_FLAGS adds flags, such as a --ginkgo.focus.
"""

import collections
import json
import os
import shlex
import shutil

import pytest

from support import critest_images, lab
from support.registry import running_registry

BY_DIGEST = "public image with digest"  # No stand-in can have the digest that the case names.
# Side by side in the guest, where one alone leaves a CPU idle.
HALVES = [["--ginkgo.focus=Security Context"], ["--ginkgo.skip=Security Context"]]
# Words from the name of each case that cannot pass.
KNOWN_FAILURES = {
    "containerd": [
        BY_DIGEST,
        "StopPodSandbox should not return an error if not found",
        "StopContainer should not return an error if not found",
    ],
    "docker": [BY_DIGEST],
}


def write_hosts_files(directory, registry):
    for host in critest_images.HOSTS:
        file = f"{directory}/{host}/hosts.toml"
        lab.on_node("install", "-D", "/dev/stdin", file, stdin=f'server = "http://{registry.address}"\n')


def answer_for_public_registries(registry):
    """critest's image names are fixed, so the throwaway node is told that their hosts are the lab's registry."""
    if lab.env("LAB_RUNTIME") == "docker":  # It allows plain HTTP to any name that resolves to loopback.
        lab.on_node("tee", "--append", "/etc/hosts", stdin=f"127.0.0.2 {' '.join(critest_images.HOSTS)}\n")
        rule = f"-t nat -I OUTPUT -d 127.0.0.2 -p tcp --dport 80 -j DNAT --to {registry.address}"
        lab.on_node("iptables", *rule.split())
        write_hosts_files("/etc/docker/certs.d", registry)  # The containerd image store does not, and reads these.
        lab.run("lab-shim", "start")
        return
    if lab.env("LAB_CONTAINERD") == "2":
        write_hosts_files("/etc/containerd/certs.d", registry)
        return
    table = '\n[plugins."io.containerd.grpc.v1.cri".registry.mirrors."{}"]\nendpoint = ["http://{}"]\n'
    mirrors = "".join(table.format(host, registry.address) for host in critest_images.HOSTS)
    lab.on_node("tee", "--append", "/etc/containerd/config.toml", stdin=mirrors)
    lab.run("lab-runtime", "restart")


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_only_the_known_cases_fail(tmp_path):
    binary = os.environ.get("CRITEST", "")
    assert os.path.isfile(binary), "set CRITEST to the path of a critest binary (cri-tools 1.36)"
    shutil.copy(binary, tmp_path / "critest")
    endpoint, more = lab.env("LAB_RUNTIME_ENDPOINT"), shlex.split(os.environ.get("CRITEST_FLAGS", ""))
    command = [str(tmp_path / "critest"), f"--runtime-endpoint={endpoint}", f"--image-endpoint={endpoint}"]
    command += ["--ginkgo.no-color", "--ginkgo.v"]
    parts = HALVES if lab.GUEST and not more else [more]
    outputs = [tmp_path / f"critest-{number}" for number in range(len(parts))]
    commands = [
        f"{shlex.join([*command, *part])} --ginkgo.json-report={output}.json >{output}.log 2>&1 &"
        for part, output in zip(parts, outputs, strict=True)
    ]
    with running_registry(tmp_path) as registry:
        critest_images.push_all(registry, tmp_path)
        answer_for_public_registries(registry)
        lab.on_node("sh", "-c", " ".join([*commands, "wait"]), timeout_s=3500)
    for file in tmp_path.glob("critest-*"):
        shutil.copy(file, lab.env("LAB_LOGS"))
    states = {}
    for output in outputs:
        for case in json.loads(output.with_suffix(".json").read_text())[0]["SpecReports"]:
            if case["LeafNodeType"] == "It":
                name = " ".join([*case["ContainerHierarchyTexts"], case["LeafNodeText"]])
                key = name, case["LeafNodeLocation"]["LineNumber"]
                if states.get(key, "skipped") == "skipped":
                    states[key] = case["State"]
    print(counts := collections.Counter(states.values()))
    failed = [name for (name, _), state in states.items() if state not in ("passed", "skipped")]
    known = KNOWN_FAILURES[lab.env("LAB_RUNTIME")]
    assert counts["passed"] and [name for name in failed if not any(words in name for words in known)] == []
