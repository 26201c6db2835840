import pytest

from support.engine_contract import handling
from support.fake_docker_node import cri, node  # noqa: F401


@pytest.fixture
async def docker(node):  # noqa: F811
    async with handling(node.docker.endpoint) as docker:
        yield docker
