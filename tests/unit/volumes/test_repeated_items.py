"""Items that repeat a large annotation are refused before they are all in memory."""

import tracemalloc

import pytest

from podwright.volumes import content
from podwright.volumes.base import VolumeError
from support.fakes import make_pod


async def test_the_limit_holds_while_the_files_are_made(monkeypatch):
    monkeypatch.setattr(content, "MOST_BYTES", 2**20)
    pod = make_pod(metadata={"annotations": {"a": "x" * 200_000}})
    items = [{"path": str(index), "fieldRef": {"fieldPath": "metadata.annotations['a']"}} for index in range(200)]
    tracemalloc.start()
    try:
        with pytest.raises(VolumeError, match="exceed 1 MiB"):
            await content.gather_content(pod, "downwardAPI", {"items": items}, None, {})
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()
