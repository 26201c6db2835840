"""The options of the static CPU policy."""

from collections.abc import Sequence

from podwright.config.settings import Settings
from podwright.host.machine import Cpu
from podwright.model.errors import ConfigError

WHOLE_CORES = "full-pcpus-only"
STRICT_RESERVATION = "strict-cpu-reservation"
BY_SOCKET = "align-by-socket"
BY_CACHE = "prefer-align-cpus-by-uncorecache"
ACROSS_CORES = "distribute-cpus-across-cores"
ACROSS_NUMA = "distribute-cpus-across-numa"

TRUTHS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)  # In lower case.
_KNOWN = (WHOLE_CORES, STRICT_RESERVATION, BY_SOCKET, BY_CACHE, ACROSS_CORES, ACROSS_NUMA)
_CONTRADICTIONS = (
    (ACROSS_CORES, WHOLE_CORES),
    (ACROSS_CORES, ACROSS_NUMA),
    (ACROSS_CORES, BY_CACHE),
    (ACROSS_NUMA, BY_CACHE),
)


def enabled_options(settings: Settings, topology: Sequence[Cpu]) -> frozenset[str]:
    """Raises ConfigError."""
    options = settings.cpu_manager_policy_options
    for name, value in options.items():
        if name not in _KNOWN or value.lower() not in TRUTHS:
            raise ConfigError(
                f"cpuManagerPolicyOptions has {name[:80]}={value[:80]}. "
                f"Set any of {', '.join(_KNOWN)} to true or false."
            )
    enabled = frozenset(name for name, value in options.items() if TRUTHS[value.lower()])
    for one, other in _CONTRADICTIONS:
        if {one, other} <= enabled:
            raise ConfigError(f"cpuManagerPolicyOptions has {one} and {other}, which exclude each other. Keep one.")
    if BY_SOCKET in enabled and settings.topology_manager_policy == "single-numa-node":
        raise ConfigError(
            f"cpuManagerPolicyOptions has {BY_SOCKET}, which topologyManagerPolicy single-numa-node excludes. "
            "Remove the option, or choose restricted."
        )
    if BY_SOCKET in enabled and len({cpu.socket for cpu in topology}) > len({cpu.numa_node for cpu in topology}):
        raise ConfigError(
            f"cpuManagerPolicyOptions has {BY_SOCKET}, but this machine has more sockets than NUMA nodes. Remove it."
        )
    return enabled
