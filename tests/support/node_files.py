"""Copies of a kubeadm node's files, for the upgrade tool's --root."""

from pathlib import Path

FLAGS = "var/lib/kubelet/kubeadm-flags.env"
CONFIG = "var/lib/kubelet/config.yaml"
EXTRA = "etc/default/kubelet"
UNIT = "usr/lib/systemd/system/kubelet.service"
DROP_IN = "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
CONTAINERD = "unix:///run/containerd/containerd.sock"

UNIT_FILES = {
    UNIT: "[Unit]\nDescription=kubelet\n\n[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n",
    DROP_IN: """[Service]
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
""",
}


def flags_file(flags):
    return f'KUBELET_KUBEADM_ARGS="{flags}"\n'


def write_files(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(root):
    """Every path but the journals', with its mode and bytes."""
    return {
        name: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in Path(root).rglob("*")
        if not (name := str(path.relative_to(root))).startswith("var/lib/podwright")
    }
