"""Real kubelets under real systemd, on files that were planned for them.

Each plan is made on a copy, which has no sockets to dial, and then carried out on the guest itself.
"""

import tempfile
from pathlib import Path

import pytest

from podwright.app import upgrade
from podwright.config.knowledge import knowledge
from support import kubelets, lab
from support.node_files import CONFIG, DROP_IN, EXTRA, FLAGS, HEAD, UNIT_FILES, flags_file, write_files

pytestmark = pytest.mark.long

PROGRAM = "/var/tmp/kubelet"
MY_CONFIG = "etc/default/kubelet.yaml"  # The lab's own files stay as they are.
MY_DROP_IN = "etc/systemd/system/kubelet.service.d/10-kubeadm.conf"
OLD_FLAGS = (
    "--network-plugin=cni --container-runtime=remote --pod-infra-container-image=lab.local/pause:1 "
    "--container-runtime-endpoint=/run/containerd/containerd.sock --root-dir=/var/tmp/kubelet-root"
)
OLD_EXTRA = """# The operator's own.
KUBELET_EXTRA_ARGS="--logtostderr --node-labels='a=b' \\
  --experimental-kernel-memcg-notification=false --iptables-drop-bit 15 \\
  --register-schedulable --keep-terminated-pod-volumes=false --master-service-namespace=default \\
  --feature-gates=CSIMigration=true,RotateKubeletServerCertificate=true"
"""
OLD_CONFIG = f"""{HEAD}cgroupDriver: systemd
failSwapOn: false
imageGCHighThresholdPercent: 100
authentication: {{webhook: {{enabled: false}}}}
authorization: {{mode: AlwaysAllow}}
logging:
  sanitization: false
featureGates:
"""
CARRY_OUT = """
import asyncio, pathlib, sys
from podwright.upgrade.journal import Journal
from podwright.upgrade.root import NodeRoot, UpgradeError
from podwright.upgrade.systemd import SystemdKubelet
from podwright.upgrade.transaction import Transactions

planned = Journal(NodeRoot(pathlib.Path(sys.argv[1])), "upgrade").latest()
guest = NodeRoot(pathlib.Path("/"))
transactions = Transactions(Journal(guest, "upgrade"), SystemdKubelet(guest, int(sys.argv[2]), print), print)
try:
    asyncio.run(transactions.apply(planned.title, planned.changes))
    print("healthy")
except UpgradeError as error:
    print(error)
"""


def old_files(gates):
    drop_in = UNIT_FILES[DROP_IN].replace("/usr/bin/kubelet", PROGRAM).replace(CONFIG, MY_CONFIG)
    return {
        MY_DROP_IN: f"[Unit]\nConditionPathExists=\n{drop_in}",
        FLAGS: flags_file(OLD_FLAGS),
        EXTRA: OLD_EXTRA,
        MY_CONFIG: OLD_CONFIG + "".join(f"  {name}: {str(on).lower()}\n" for name, on in gates.items()),
    }


@pytest.fixture(scope="module", autouse=True)
def borrowed_unit():
    was_running = lab.run("lab-agent", "pid", check=False).strip().isdecimal()
    lab.run("lab-agent", "stop")
    yield
    lab.on_node("systemctl", "stop", "kubelet")
    lab.on_node("rm", "-f", PROGRAM, *(f"/{name}" for name in old_files({})))
    lab.on_node("systemctl", "daemon-reload")
    if was_running:
        lab.run("lab-agent", "start")


@pytest.fixture
def copy():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # The guest sees /tmp.
        yield Path(directory)


def set_up_node(copy, version, files):
    """The node as it is just after the kubelet's package was replaced."""
    write_files(copy, files)
    write_files(copy, {PROGRAM[1:]: kubelets.binary(version).read_bytes()})
    lab.on_node(
        "sh",
        "-ec",
        f"systemctl stop kubelet; cd {copy}; cp --parents {' '.join(files)} /; install .{PROGRAM} {PROGRAM}; "
        "systemctl daemon-reload; systemctl reset-failed; systemctl start kubelet",
    )


def upgrade_node(copy, version, timeout_s=120):
    assert upgrade.main(["apply", "--to", version, "--root", str(copy)]) == 0
    return lab.on_node("python3", "-c", CARRY_OUT, copy, timeout_s).strip()


@pytest.mark.parametrize("version", kubelets.VERSIONS)
def test_each_kubelet_runs_on_the_files_planned_for_it(copy, version):
    """With every gate that ever was, so that one which the table wrongly keeps stops the kubelet."""
    gates = {name: gate.default is not False for name, gate in knowledge().gates.items()}
    set_up_node(copy, version, old_files(gates | kubelets.listed_gates(version)))
    assert upgrade_node(copy, version).endswith("\nhealthy"), lab.agent_log()[-1500:]


def test_files_that_the_kubelet_rejects_are_rolled_back(copy):
    """Planned for 1.35, they lack the --container-runtime without which 1.23 looks for Docker."""
    files = old_files({"CSIMigration": True})
    set_up_node(copy, kubelets.VERSIONS[0], files)
    said = upgrade_node(copy, "1.35", timeout_s=40)
    assert "failed and was rolled back. The kubelet was not healthy" in said
    assert "does not run on them" not in said
    assert lab.on_node("cat", *(f"/{name}" for name in files)) == "".join(files.values())


def test_install_and_uninstall_switch_the_running_agent(copy):
    def running():
        return lab.on_node("sh", "-c", "ps -o args= -p $(systemctl show --value --property=MainPID kubelet)")

    version = kubelets.VERSIONS[-1]
    set_up_node(copy, version, old_files({"MemoryQoS": False}))
    assert upgrade_node(copy, version).endswith("\nhealthy")
    try:
        lab.on_node("podwright", "install")
        assert "/podwright --config=" in running()
    finally:
        lab.on_node("podwright", "uninstall")
    assert running().startswith(f"{PROGRAM} --config=")
