"""Where a kubelet keeps each thing on disk. The Go kubelet must find them in the same places."""

from pathlib import Path

import msgspec

from podwright.model.pod import Pod


class Layout(msgspec.Struct, frozen=True):
    root: Path = Path("/var/lib/kubelet")
    pod_logs: Path = Path("/var/log/pods")
    container_logs: Path = Path("/var/log/containers")

    @property
    def pods(self) -> Path:
        return self.root / "pods"

    @property
    def state(self) -> Path:
        """Our own files, which no other kubelet reads."""
        return self.root / "podwright"

    @property
    def remembered(self) -> Path:
        """What --remember-pods keeps."""
        return self.state / "remembered"

    def pod_dir(self, uid: str) -> Path:
        return self.pods / uid

    def volume_dir(self, uid: str, plugin: str, name: str) -> Path:
        """`plugin` is a name such as kubernetes.io/empty-dir."""
        return self.pod_dir(uid) / "volumes" / plugin.replace("/", "~") / name

    def container_dir(self, uid: str, container: str) -> Path:
        return self.pod_dir(uid) / "containers" / container

    def etc_hosts(self, uid: str) -> Path:
        return self.pod_dir(uid) / "etc-hosts"

    def log_dir(self, pod: Pod) -> Path:
        """A pod's name may be longer than a directory's."""
        stem = f"{pod.namespace}_{pod.name}"
        return self.pod_logs / f"{stem[: 254 - len(pod.uid)]}_{pod.uid}"

    def log_link(self, pod: Pod, container: str, container_id: str) -> Path:
        stem = f"{pod.name}_{pod.namespace}_{container}-{container_id}"
        return self.container_logs / f"{stem[:251]}.log"
