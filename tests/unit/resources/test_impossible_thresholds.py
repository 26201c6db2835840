"""A threshold above all that the node has would evict every pod."""

import pytest

from podwright.config.settings import Level, Settings, Threshold
from podwright.host.machine import Machine
from podwright.model.errors import ConfigError
from podwright.resources.allocatable import allocatable_of
from support.resources import topology

CASES = [
    ("eviction_soft", "memory.available", "evictionSoft"),
    ("eviction_soft", "nodefs.available", "evictionSoft"),
    ("eviction_hard", "pid.available", "evictionHard"),
]


@pytest.mark.parametrize("field, signal, setting", CASES)
def test_it_is_refused_by_name(field, signal, setting):
    def allocatable(level):
        settings = Settings(**{"eviction_hard": (), field: (Threshold(signal, Level(level)),)})
        capacity = dict.fromkeys(("memory", "ephemeral-storage", "pid"), 1000)
        return allocatable_of(settings, Machine(cpus=topology(cores=2), memory_bytes=1000), capacity)

    assert allocatable(999)["memory"] == 1000
    with pytest.raises(ConfigError, match=f"{setting} asks for more {signal}"):
        allocatable(1001)
