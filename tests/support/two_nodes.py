"""The two guests of `lab/run --second-guest`, as bare machines on which kubeadm makes a cluster."""

import dataclasses
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from support import kubeadm_images, lab, manual

STEP_TIMEOUT_S = 1200
_REBOOT = "systemctl reboot\n"
_OF_THE_LAB = "/etc/systemd/system/kubelet.service /etc/systemd/system/multi-user.target.wants/kubelet.service"
_OF_THE_LAB += " /usr/local/bin/kubelet /usr/local/bin/podwright /usr/sbin/policy-rc.d"


@dataclasses.dataclass(frozen=True)
class Machine:
    name: str
    shell: str
    reboot: tuple[str, ...]
    journal: str

    def sh(self, script, **options):
        """In root's home directory."""
        return lab.run(self.shell, "sh", "-ec", f"cd; {script}", timeout_s=STEP_TIMEOUT_S, **options).strip()

    def log(self):
        return Path(lab.env("LAB_LOGS"), self.journal).read_text(errors="replace")

    def agent_pid(self):
        return int(self.sh("systemctl show --value --property=MainPID kubelet"))


CONTROL_PLANE = Machine("lab", "lab-node", ("lab-reboot",), "journal.log")
WORKER = Machine("second", "lab-second", ("lab-reboot", "--second"), "second-journal.log")
BOTH = (CONTROL_PLANE, WORKER)
_PLACES = {"# On the control plane": [CONTROL_PLANE], "# On the worker": [WORKER], "# On every node": BOTH}


def on_each(machines, action):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(action, machines))


class Manual:
    """What the steps print is kept in steps.log, beside the lab's other logs."""

    def __init__(self, page):
        self.left = manual.steps_of(page)

    def follow(self, heading):
        """The steps must be taken in the manual's order."""
        assert heading == next(iter(self.left))
        for place, commands in self.left.pop(heading):
            on_each(_PLACES[place], lambda machine, commands=commands: self._run(machine, commands))

    @staticmethod
    def _run(machine, commands):
        said = machine.sh(f"exec 2>&1; {commands.removesuffix(_REBOOT)}")
        with Path(lab.env("LAB_LOGS"), "steps.log").open("a") as log:
            print(f"{machine.name}# {commands}{said}\n", file=log)
        if commands.endswith(_REBOOT):  # The lab's link to the machine must be made again.
            lab.run(*machine.reboot)


def strip(package):
    """Leave each machine with containerd and the package's file, and with no kubelet and no podwright."""
    script = f"rm {_OF_THE_LAB}; systemctl daemon-reload; cp {package} ."
    on_each(BOTH, lambda machine: machine.sh(script))


def provide_version(binaries, scratch):
    """Give both machines the kubeadm of a directory, and its images. Returns its version, such as v1.34.3."""
    version = lab.run(binaries / "kubeadm", "version", "--output=short").strip()
    scratch = scratch / version  # The guests see /tmp.
    scratch.mkdir()
    shutil.copy(binaries / "kubeadm", scratch)
    (config := scratch / "kubeadm.yaml").write_text(kubeadm_config(version))
    images = lab.run(binaries / "kubeadm", "config", "images", "list", "--config", config).split()
    for image in images:
        kubeadm_images.write(scratch / kubeadm_images.component_of(image), image, binaries)

    def provide(machine):
        machine.sh(f"install {scratch}/kubeadm /usr/local/bin")
        for name in map(kubeadm_images.component_of, images):
            if machine is CONTROL_PLANE or name not in kubeadm_images.CONTROL_PLANE:
                machine.sh(f"ctr images import {scratch / name}")

    on_each(BOTH, provide)
    return version


def kubeadm_config(version):
    """kubeadm's defaults, but for the lab's images and an emulated machine's speed."""
    header = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    etcd_version = lab.run(Path(lab.env("LAB_KUBERNETES_BIN"), "etcd"), "--version").split()[2]
    no_election = {"extraArgs": [{"name": "leader-elect", "value": "false"}]}
    init = {"kind": "InitConfiguration", "nodeRegistration": {"taints": []}}
    settings = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": version,
        "imageRepository": "lab.local",
        "networking": {"podSubnet": "10.244.0.0/16", "serviceSubnet": "10.96.0.0/16"},
        "etcd": {"local": {"imageTag": f"{etcd_version}-0"}},
        "controllerManager": no_election,
        "scheduler": no_election,
    }
    return yaml.safe_dump_all([header | init, header | settings])
