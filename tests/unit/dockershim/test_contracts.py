"""The suites that tests/docker runs on the real Engine."""

from pathlib import Path

from support.cri_contract import CriContract
from support.engine_contract import EngineContract
from support.shim_contract import ShimContract


class TestFakeEngine(EngineContract):
    async def read_on_node(self, path):
        return Path(path).read_text()


class TestShim(CriContract, ShimContract):
    pass
