"""The shim's settings. The defaults are cri-dockerd's."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ShimSettings:
    docker_endpoint: str = "unix:///var/run/docker.sock"
    root: Path = Path("/var/lib/cri-dockerd")
    sandbox_image: str = "registry.k8s.io/pause:3.10"
    pull_stall_s: float = 60
    request_timeout_s: float = 120
    streaming_address: tuple[str, int] = ("127.0.0.1", 0)
    use_cni: bool = True  # Otherwise pods are on Docker's own bridge.
    cni_conf_dir: Path = Path("/etc/cni/net.d")
    cni_bin_dirs: tuple[Path, ...] = (Path("/opt/cni/bin"),)
    cni_cache_dir: Path = Path("/var/lib/cni/cache")
    pod_cidr: str = ""
    dual_stack: bool = False
    legacy_check_s: float = 10
    network_check_s: float = 300  # How often CNI plugins are asked to CHECK and GC.

    @property
    def state(self) -> Path:
        """Our own files, which cri-dockerd does not read."""
        return self.root / "podwright"
