"""The kinds of volume that the node supports. A new kind is a subclass of `Plugin` and a row here."""

from podwright.volumes.csi.volumes import CsiVolumes
from podwright.volumes.disks.fc import FibreChannelVolumes
from podwright.volumes.disks.iscsi import IscsiVolumes
from podwright.volumes.empty_dir import EmptyDirs
from podwright.volumes.flex import FlexVolumes
from podwright.volumes.host_path import HostPaths
from podwright.volumes.image import ImageVolumes
from podwright.volumes.local import LocalVolumes
from podwright.volumes.nfs import NfsVolumes
from podwright.volumes.plugin import Kind
from podwright.volumes.projected import ProjectedVolumes

_ROWS = (
    Kind("emptyDir", "kubernetes.io/empty-dir", EmptyDirs, node_owns_files=True),
    Kind("configMap", "kubernetes.io/configmap", ProjectedVolumes, follows_objects=True, node_owns_files=True),
    Kind("secret", "kubernetes.io/secret", ProjectedVolumes, follows_objects=True, node_owns_files=True),
    Kind("downwardAPI", "kubernetes.io/downward-api", ProjectedVolumes, follows_objects=True, node_owns_files=True),
    Kind("projected", "kubernetes.io/projected", ProjectedVolumes, follows_objects=True, node_owns_files=True),
    Kind("hostPath", "kubernetes.io/host-path", HostPaths, volume_modes=("Filesystem",), measured=False),
    Kind("local", "kubernetes.io/local-volume", LocalVolumes, in_pod=False, volume_modes=("Filesystem", "Block")),
    Kind("csi", "kubernetes.io/csi", CsiVolumes, volume_modes=("Filesystem", "Block")),
    Kind("image", "kubernetes.io/image", ImageVolumes, measured=False),
    Kind("nfs", "kubernetes.io/nfs", NfsVolumes, volume_modes=("Filesystem",)),
    Kind("iscsi", "kubernetes.io/iscsi", IscsiVolumes, volume_modes=("Filesystem", "Block")),
    Kind("fc", "kubernetes.io/fc", FibreChannelVolumes, volume_modes=("Filesystem", "Block")),
    Kind("flexVolume", "kubernetes.io/flexvolume", FlexVolumes, volume_modes=("Filesystem",)),
)
KINDS = {kind.field: kind for kind in _ROWS}
