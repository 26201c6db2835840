"""The parts of lab/run that need no host: its queue, its options and the merging of --config."""

import contextlib
import threading

import pytest

from support.lab import wait_for


def test_runs_take_turns_in_the_order_they_came(podlab, tmp_path):
    turns, order, runs = podlab("turns"), [], []

    def run(number):
        with turns.turn(tmp_path, alone=True):
            order.append(number)

    (tmp_path / "0.ticket").touch()  # What a killed run leaves.
    with turns.turn(tmp_path, alone=True):
        for number in range(5):
            runs.append(threading.Thread(target=run, args=[number]))
            runs[-1].start()
            wait_for(lambda: len(list(tmp_path.glob("*.ticket"))) == len(runs))
        assert order == []
    for each in runs:
        each.join()
    assert order == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "running, alone",
    [([False] * 5, False), ([False], True), ([True], False)],
    ids=["a sixth confined host", "a guest beside a confined host", "a confined host beside a guest"],
)
def test_a_run_waits_until_there_is_room(podlab, tmp_path, capsys, running, alone):
    turns, started = podlab("turns"), threading.Event()

    def run():
        with turns.turn(tmp_path, alone=alone):
            started.set()

    with contextlib.ExitStack() as hosts:
        for each in running:
            hosts.enter_context(turns.turn(tmp_path, alone=each))
        threading.Thread(target=run).start()
        wait_for(lambda: "waiting for other runs" in capsys.readouterr().err)
        assert not started.is_set()
    wait_for(started.is_set)


@pytest.mark.parametrize("option", ["--agent=go", "--runtime=docker", "--runtime=docker28", "--packages=tgt", "--numa"])
def test_what_needs_a_kernel_of_its_own_always_gets_the_guest_and_runs_alone(podlab, option):
    chosen = podlab("options").parse([option, "--", "true"])
    assert chosen.guest and chosen.alone


def test_a_config_merges_mappings_replaces_lists_and_removes_nulls(podlab):
    base = {"evictionHard": {"a": 1, "b": 2}, "clusterDNS": ["x"], "failSwapOn": False}
    overrides = {"evictionHard": {"b": 3}, "clusterDNS": ["y"], "failSwapOn": None}
    merged = podlab("agent_config").merged(base, overrides)
    assert merged == {"evictionHard": {"a": 1, "b": 3}, "clusterDNS": ["y"]}


def test_a_directory_of_binaries_gives_the_version_and_gets_only_the_callers_gates(podlab, tmp_path, capsys):
    def parse():
        return podlab("options").parse(["--cluster", f"--kubernetes={tmp_path}", "--feature-gates=A=true", "true"])

    with pytest.raises(SystemExit):
        parse()
    assert f"{tmp_path} has no kube-apiserver" in capsys.readouterr().err
    for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"):
        (tmp_path / name).write_text("#!/bin/sh\necho Kubernetes v1.36.2\n")
        (tmp_path / name).chmod(0o755)
    assert (parse().kubernetes, parse().control_plane_bin) == ("1.36.2", tmp_path)
    assert podlab("control_plane_features").chosen(parse()) == ("A=true", "")
