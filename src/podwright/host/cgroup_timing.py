"""Timing a cgroup driver's work, under the Go kubelet's metric name."""

from collections.abc import Callable

from prometheus_client.metrics import Histogram

from podwright.host.cgroup_drivers import CgroupDriver
from podwright.host.cgroup_limits import Limits
from podwright.host.cgroups import CgroupTree
from podwright.model.buckets import DEFAULT_BUCKETS_S

_SECONDS = Histogram(
    "kubelet_cgroup_manager_duration_seconds",
    "How long it took to make, change or remove a cgroup.",
    ["operation_type"],
    buckets=DEFAULT_BUCKETS_S,
)


class TimedDriver:
    """It makes the driver at its first use, since systemd's takes a while to load."""

    def __init__(self, make: Callable[[], CgroupDriver], tree: CgroupTree) -> None:
        self._make, self._tree = make, tree
        self._driver: CgroupDriver | None = None

    async def apply(self, cgroup: str, limits: Limits) -> None:
        driver = self._made()
        with _SECONDS.labels("update" if self._tree.exists(cgroup) else "create").time():
            await driver.apply(cgroup, limits)

    async def remove(self, cgroup: str) -> None:
        driver = self._made()
        with _SECONDS.labels("destroy").time():
            await driver.remove(cgroup)

    def close(self) -> None:
        if self._driver:
            self._driver.close()

    def _made(self) -> CgroupDriver:
        self._driver = self._driver or self._make()
        return self._driver
