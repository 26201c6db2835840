"""Timing a cgroup driver's work, under the Go kubelet's metric name."""

from prometheus_client import Histogram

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
    def __init__(self, driver: CgroupDriver, tree: CgroupTree) -> None:
        self._driver, self._tree = driver, tree

    async def apply(self, cgroup: str, limits: Limits) -> None:
        with _SECONDS.labels("update" if self._tree.exists(cgroup) else "create").time():
            await self._driver.apply(cgroup, limits)

    async def remove(self, cgroup: str) -> None:
        with _SECONDS.labels("destroy").time():
            await self._driver.remove(cgroup)

    def close(self) -> None:
        self._driver.close()
