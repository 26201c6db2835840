"""An NFS server, an iSCSI target and a SCSI disk, all in the guest, which needs `--packages` for them."""

import contextlib

from support import lab

PACKAGES = "nfs-common,nfs-kernel-server,open-iscsi,tgt,udev,multipath-tools"
HOME = "/var/tmp/storage"
EXPORT = f"{HOME}/export"
GUARDED, OPEN = "iqn.2026-01.local.lab:guarded", "iqn.2026-01.local.lab:open"
INITIATOR = "iqn.2026-01.local.lab:pod"  # The only one that the guarded target admits.
CHAP = {"node.session.auth.username": "pod", "node.session.auth.password": "twelve-letters"}

_START = f"""
mkdir -p {EXPORT} && chmod 777 {EXPORT} && cd {HOME}
modprobe -a nfsd nfsv3 nfsv4 iscsi_tcp sd_mod dm_multipath dm_service_time
daemon() {{ "$@" </dev/null >>daemons.log 2>&1; }}
daemon /lib/systemd/systemd-udevd --daemon

grep -q ' nfsd ' /proc/mounts || mount -t nfsd nfsd /proc/fs/nfsd
mkdir -p /run/rpcbind && daemon rpcbind
exportfs -o rw,no_root_squash,no_subtree_check '*:{EXPORT}'
daemon rpc.mountd
daemon rpc.nfsd --grace-time 10 --lease-time 10 4

echo InitiatorName=iqn.2026-01.local.lab:node >/etc/iscsi/initiatorname.iscsi
printf 'defaults {{\\nfind_multipaths yes\\n}}\\n' >/etc/multipath.conf
daemon iscsid
daemon multipathd
daemon tgtd
admin() {{ tgtadm --lld iscsi "$@"; }}
until admin --mode target --op show; do sleep 0.2; done
lun() {{ truncate -s 16M $1-$2.img; admin --mode logicalunit --op new --tid $1 --lun $2 -b {HOME}/$1-$2.img; }}
admin --mode target --op new --tid 1 --targetname {GUARDED}
admin --mode target --op bind --tid 1 --initiator-name {INITIATOR}
admin --mode account --op new --user pod --password twelve-letters
admin --mode account --op bind --tid 1 --user pod
admin --mode target --op new --tid 2 --targetname {OPEN}
admin --mode target --op bind --tid 2 --initiator-address ALL
lun 1 1; lun 2 1; lun 2 2

modprobe scsi_debug dev_size_mb=16
until ls /dev/disk/by-id/scsi-3* 2>/dev/null; do sleep 0.2; done
"""


def start():
    """Returns the WWID of the SCSI disk, which stands in for a Fibre Channel LUN. All of it ends with the guest."""
    assert lab.GUEST, f"the kernel's NFS and iSCSI run only in a guest: use lab/run --packages {PACKAGES}"
    return (
        lab.on_node("timeout", lab.PATIENCE_S, "sh", "-exc", _START).split()[-1].removeprefix("/dev/disk/by-id/scsi-")
    )


def rescan():
    """Bring back the SCSI disk, which the release of an fc volume takes from the kernel."""
    lab.on_node("sh", "-c", "echo '- - -' | tee /sys/bus/pseudo/drivers/scsi_debug/*/host*/scsi_host/*/scan")


def sessions():
    """The target of each iSCSI session."""
    return sorted(lab.on_node("sh", "-c", "cat /sys/class/iscsi_session/*/targetname", check=False).split())


@contextlib.contextmanager
def unreachable(address):
    """Packets to the address vanish, as they do when a server has died."""
    lab.on_node("iptables", "--wait", "--insert", "OUTPUT", "--destination", address, "--jump", "DROP")
    try:
        yield
    finally:
        lab.on_node("iptables", "--wait", "--delete", "OUTPUT", "--destination", address, "--jump", "DROP")
