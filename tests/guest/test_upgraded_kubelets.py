"""Real kubelets under real systemd, on files that were planned for them.

Each plan is made on a copy, which has no sockets to dial, and its result is then put on the guest.
"""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from podwright.cli import upgrade
from podwright.config.knowledge import knowledge
from podwright.model.errors import PodwrightError
from support import kubelets, lab
from support.gated_settings import CASES
from support.node_files import CONFIG, DROP_IN, EXTRA, FLAGS, HEAD, UNIT, UNIT_FILES, flags_file, write_files

pytestmark = pytest.mark.long

PROGRAM = "/var/tmp/kubelet"
MY_CONFIG = "etc/default/kubelet.yaml"  # The lab's own files stay as they are.
MY_DROP_IN = "etc/systemd/system/kubelet.service.d/10-kubeadm.conf"
DROP_INS_ON = "KUBELET_CONFIG_DROPIN_DIR_ALPHA=on"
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
AWAIT_HEALTH = r"""
while systemctl is-active --quiet kubelet; do
  { printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && tail -1 <&3 | grep -x ok; } 3<>/dev/tcp/127.0.0.1/10248 && exit
  sleep 1
done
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


def start_upgraded(copy, version, files):
    """Plan the files for a version, and start that kubelet on them."""
    write_files(copy, files)
    assert upgrade.main(["apply", "--to", version, "--root", str(copy)]) == 0
    shutil.copy(kubelets.binary(version), copy / "kubelet")
    lab.on_node(
        "sh",
        "-ec",
        f"systemctl stop kubelet; cd {copy}; cp --parents {' '.join(files)} /; install kubelet {PROGRAM}; "
        "systemctl daemon-reload; systemctl reset-failed; systemctl start kubelet",
    )
    state = lab.on_node("bash", "-c", AWAIT_HEALTH, check=False)
    assert state.strip() == "ok", lab.agent_log()[-1000:]


def running():
    return lab.on_node("sh", "-c", "cat /proc/$(systemctl show --value --property=MainPID kubelet)/cmdline")


@pytest.mark.parametrize("version", kubelets.VERSIONS)
def test_each_kubelet_runs_on_the_files_planned_for_it(copy, version):
    """With every gate that ever was, so that one which the table wrongly keeps stops the kubelet."""
    gates = {name: gate.default is not False for name, gate in knowledge().gates.items()}
    start_upgraded(copy, version, old_files(gates | kubelets.listed_gates(version)))


@pytest.mark.parametrize("version", ["1.29.4", kubelets.VERSIONS[-1]])
def test_a_plan_is_blocked_exactly_when_the_kubelet_refuses_the_files(copy, version):
    """A port of 0 ends each kubelet at its validation, which reports every error and not only that one."""
    # Policy options are checked only later in a start.
    cases = {name: files for name, (_, files, _) in CASES.items() if "PolicyOptions" not in files[CONFIG]}
    blocked, script = set(), ""
    for number, (name, files) in enumerate(cases.items()):
        root = copy / str(number)
        unit = UNIT_FILES[UNIT].replace("[Service]", f"[Service]\nEnvironment={DROP_INS_ON}")
        write_files(root, UNIT_FILES | {UNIT: unit} | files)
        try:
            upgrade.main(["apply", "--to", version, "--root", str(root)])
        except PodwrightError:
            blocked.add(name)
        flags = (root / FLAGS).read_text().split('"')[1].replace("/etc/k.d", f"{root}/etc/k.d")
        script += f"{DROP_INS_ON} {PROGRAM} --config={root}/{CONFIG} {flags} --port=0 >{root}/said 2>&1\n"
    shutil.copy(kubelets.binary(version), copy / "kubelet")
    lab.on_node("sh", stdin=f"systemctl stop kubelet; install {copy}/kubelet {PROGRAM}\n{script}true", timeout_s=600)
    said = {name: (copy / f"{number}/said").read_text() for number, name in enumerate(cases)}
    only_the_port = r"error: invalid configuration: port \(--port\) 0 must be between 1 and 65535, inclusive, path"
    assert {name for name, text in said.items() if not re.search(only_the_port, text)} == blocked, said


def test_files_that_the_kubelet_rejects_are_rolled_back(copy):
    files = old_files({"MemoryQoS": False})
    start_upgraded(copy, kubelets.VERSIONS[-1], files)
    working = "".join((copy / name).read_text() for name in files)
    assert upgrade.main(["apply", "--to", "1.23", "--root", str(copy)]) == 0  # Adds --container-runtime.
    said = lab.on_node("python3", "-c", CARRY_OUT, copy, 30)
    assert "failed and was rolled back. The kubelet was not healthy" in said
    assert lab.on_node("cat", *(f"/{name}" for name in files)) == working
    assert lab.on_node("bash", "-c", AWAIT_HEALTH).strip() == "ok"


def test_install_and_uninstall_switch_the_running_agent(copy):
    start_upgraded(copy, kubelets.VERSIONS[-1], old_files({"MemoryQoS": False}))
    try:
        lab.on_node("podwright", "install")
        assert running().startswith("podwright/kubelet\0--config=")
    finally:
        lab.on_node("podwright", "uninstall")
    assert running().startswith(f"{PROGRAM}\0--config=")
