"""The suites that tests/unit/dockershim runs on the fake Engine."""

from support import lab
from support.cri_contract import CriContract
from support.engine_contract import EngineContract
from support.shim_contract import ShimContract


class TestEngine(EngineContract):
    async def read_on_node(self, path):
        return lab.on_node("cat", path)


class TestShim(CriContract, ShimContract):
    pass
