import asyncio
import contextlib
import gzip
import re

import pytest

from podwright.config.settings import Settings
from podwright.cri.methods import REOPEN_CONTAINER_LOG
from podwright.rpc.calls import Code, RpcError
from podwright.rpc.direct import DirectChannel
from podwright.runtime.rotation import rotate_logs
from podwright.wire import cri_pb2 as pb
from support.directory import FakeDirectory, running_state
from support.fakes import make_pod

SETTINGS = Settings(container_log_max_size_bytes=10, container_log_max_files=4, container_log_monitor_interval_s=0.01)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "0.log"


@contextlib.asynccontextmanager
async def rotating(path, failures=0):
    """Yields a queue that gets, at each ReopenContainerLog, the content of the rotated files."""
    calls = asyncio.Queue()

    async def reopen(request):
        nonlocal failures
        assert request.container_id == "web-app"
        calls.put_nowait([each.read_bytes() for each in sorted(path.parent.iterdir())])
        if (failures := failures - 1) >= 0:
            raise RpcError(Code.UNKNOWN, "not now")
        path.touch()
        return pb.ReopenContainerLogResponse()

    pods = FakeDirectory(running_state(make_pod(), log_path=str(path)))
    task = asyncio.create_task(rotate_logs(SETTINGS, DirectChannel({REOPEN_CONTAINER_LOG: reopen}), pods))
    yield calls
    task.cancel()
    await asyncio.wait([task])


async def test_a_write_past_the_size_rotates_prunes_and_compresses(path):
    path.write_bytes(b"short")
    for name in ("20200101-000000.gz", "20200102-000000.gz", "20200102-000000", "20200103-000000", "1.tmp"):
        path.with_name(f"0.log.{name}").write_bytes(name.encode())
    async with rotating(path) as calls:
        await asyncio.sleep(0.05)
        assert calls.empty()
        path.write_bytes(b"long enough now")
        await calls.get()
    live, older, old, newest = sorted(path.parent.iterdir())
    assert (live, older.name, old.name) == (path, "0.log.20200102-000000.gz", "0.log.20200103-000000.gz")
    assert gzip.decompress(old.read_bytes()) == b"20200103-000000"
    assert re.fullmatch(r"0\.log\.\d{8}-\d{6}", newest.name)
    assert newest.read_bytes() == b"long enough now"


async def test_a_refused_reopening_is_undone_and_tried_again(path):
    path.write_bytes(b"long enough now")
    async with rotating(path, failures=1) as calls:
        assert await calls.get() == await calls.get() == [b"long enough now"]


async def test_a_log_lost_in_a_crash_is_reopened(path):
    async with rotating(path) as calls:
        assert await calls.get() == []
    assert path.exists()


async def test_a_directory_that_is_made_again_is_watched_again(tmp_path):
    path = tmp_path / "app/0.log"
    path.parent.mkdir()
    path.touch()
    async with rotating(path) as calls:
        await asyncio.sleep(0.05)
        path.unlink()
        path.parent.rmdir()
        path.parent.mkdir()
        path.touch()
        await asyncio.sleep(0.05)
        path.write_bytes(b"long enough now")
        assert await calls.get() == [b"long enough now"]
