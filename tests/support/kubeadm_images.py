"""The images that kubeadm names, made from local binaries."""

import os
import shutil
from pathlib import Path

from podwright.host.image_archive import Directory, Symlink, with_libraries, write_image
from support import lab

CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_EXTENSIONS_OF_IPTABLES = Path("/usr/lib/x86_64-linux-gnu/xtables")


def component_of(image):
    return image.rpartition("/")[2].partition(":")[0]


def older_binaries():
    assert "OLDER_KUBERNETES" in os.environ, (
        "set OLDER_KUBERNETES to the binaries of the minor version before the lab's"
    )
    return Path(os.environ["OLDER_KUBERNETES"])


def write(archive, image, binaries):
    """`binaries` is the directory of the image's version. Every version gets the same etcd and CoreDNS."""
    name = component_of(image)
    if name == "pause":  # An upgrade checks the cluster with a Job that prints this image's version.
        lab.busybox_archive(archive, image, entrypoint=["/bin/true"])
        return
    if name == "coredns":
        write_image(archive, image, with_libraries(older_binaries() / name, "/coredns"), ["/coredns"])
        return
    program = Path(lab.env("LAB_KUBERNETES_BIN") if name == "etcd" else binaries, name)
    files = with_libraries(program, f"/usr/local/bin/{name}") | {"/tmp": Directory(0o1777)}
    write_image(archive, image, files | (_firewall_programs() if name == "kube-proxy" else {}))


def _firewall_programs():
    files = with_libraries(Path(shutil.which("xtables-nft-multi")), "/sbin/xtables-nft-multi")
    files |= with_libraries(Path(shutil.which("conntrack")), "/sbin/conntrack")
    for extension in _EXTENSIONS_OF_IPTABLES.glob("lib[xi]*.so"):
        files |= with_libraries(extension, str(extension))
    names = [f"{family}tables{action}" for family in ("ip", "ip6") for action in ("", "-save", "-restore")]
    return files | {f"/sbin/{name}": Symlink("xtables-nft-multi") for name in names}
