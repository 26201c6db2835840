import asyncio
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from podwright.cli import upgrade
from podwright.model.errors import PodwrightError
from podwright.upgrade.draft import Change
from podwright.upgrade.journal import Journal
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.transaction import Transactions
from support.node_files import CONFIG, EXTRA, FLAGS, HEAD, flags_file, snapshot

JOURNAL = "var/lib/podwright/upgrade"
FIXTURE = Path(__file__).parents[2] / "fixtures" / "formats" / "upgrade-journal-1.json"
APPLY = "apply --to 1.34"


@pytest.fixture
def docker_node(node):
    """Its upgrade makes directories and new files, and edits three."""
    node.set_flags("--network-plugin=cni")
    node.write({EXTRA: "KUBELET_EXTRA_ARGS=--one-output\n", CONFIG: f"{HEAD}logging: {{sanitization: true}}\n"})
    return node


def killed_at(step, root, command):
    """Run the command in a child that is killed just before its `step`th change to the disk."""
    child = os.fork()
    if child == 0:
        steps = itertools.count()

        def count(event, _):
            changes = event in ("os.mkdir", "os.chmod", "os.rename", "os.remove", "os.rmdir", "tempfile.mkstemp")
            if changes and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        status = 1
        try:
            sys.addaudithook(count)
            status = upgrade.main([*command.split(), "--root", str(root)])
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.mark.parametrize("killed, then", [(APPLY, APPLY), (APPLY, "rollback"), ("rollback", "rollback")])
def test_a_kill_at_any_step_loses_nothing(docker_node, tmp_path, killed, then):
    node, start = docker_node, tmp_path / "start"
    old = snapshot(node.root)
    shutil.copytree(node.root, start)
    node.run(APPLY)
    new = snapshot(node.root)
    if killed == "rollback":
        start = shutil.copytree(node.root, tmp_path / "upgraded")

    for step in itertools.count():
        node.root = shutil.copytree(start, tmp_path / str(step))
        if not killed_at(step, node.root, killed):
            break
        for name, found in snapshot(node.root).items():
            assert name.endswith(".tmp") or found in (old.get(name), new.get(name)), f"{name} is torn"
        if then == APPLY or any((node.root / JOURNAL).glob("*.json")):
            node.run(then)
        assert snapshot(node.root) == (new if then == APPLY else old), f"killed at step {step}"
    assert step > 15


class FakeKubelet:
    def __init__(self, node, healthy_on):
        self.started_on = []
        self._node, self._healthy_on = node, healthy_on

    async def stop_units(self, paths):
        pass

    async def restart(self):
        self.started_on.append(self._node.read(FLAGS))
        if self.started_on[-1] not in self._healthy_on:
            raise UpgradeError("It exits.")


@pytest.mark.parametrize(
    "healthy_on, message", [({"old"}, "rolled back. It exits.$"), (set(), "install the old version again")]
)
def test_an_unhealthy_kubelet_gets_its_old_files_back(node, healthy_on, message):
    node.write({FLAGS: "old"})
    kubelet, journal = FakeKubelet(node, healthy_on), Journal(NodeRoot(node.root), "upgrade")
    with pytest.raises(UpgradeError, match=message):
        asyncio.run(Transactions(journal, kubelet, print).apply("Up", [Change(f"/{FLAGS}", b"old", b"new")]))
    assert (kubelet.started_on, journal.latest()) == (["new", "old"], None)


def test_a_file_edited_while_planning_is_not_overwritten(node):
    transactions = Transactions(Journal(NodeRoot(node.root), "upgrade"), None, print)
    with pytest.raises(UpgradeError, match="changed while the plan was made"):
        asyncio.run(transactions.apply("Up", [Change(f"/{FLAGS}", b"stale", b"new")]))
    assert node.read(FLAGS) == flags_file("")


def test_rollback_does_not_lose_a_later_edit(docker_node):
    docker_node.run(APPLY)
    docker_node.write({EXTRA: "# mine\n"})
    with pytest.raises(PodwrightError, match="kubelet changed after the upgrade"):
        docker_node.run("rollback")
    docker_node.run("rollback --force")
    assert docker_node.read(EXTRA) == "KUBELET_EXTRA_ARGS=--one-output\n"
    assert docker_node.read(f"{EXTRA}.before-rollback") == "# mine\n"


def test_two_runs_do_not_overlap(docker_node):
    with Journal(NodeRoot(docker_node.root), "upgrade").locked(), pytest.raises(PodwrightError, match="another"):
        docker_node.run(APPLY)


def test_a_version_1_journal_can_be_rolled_back(node):
    node.write({f"{JOURNAL}/1.json": FIXTURE.read_bytes(), "etc/new/file": "new\n"})
    node.run("rollback")
    assert node.read(FLAGS) == flags_file("--one-output")
    assert not (node.root / "etc/new").exists()


@pytest.mark.parametrize("content", ["{", '{"version": 1}', '{"version": 2}'])
def test_a_bad_journal_is_named(docker_node, content):
    docker_node.write({f"{JOURNAL}/1.json": content})
    with pytest.raises(PodwrightError, match=r"1\.json"):
        docker_node.run(APPLY)
