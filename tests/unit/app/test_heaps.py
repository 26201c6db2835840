import subprocess
import sys

import pytest

THREADS_THAT_ALLOCATE = """
import asyncio, ctypes, threading
from podwright.app.process import run_to_the_end

async def main():
    together = threading.Barrier(4)
    await asyncio.gather(*(asyncio.to_thread(lambda: (bytearray(4096), together.wait())) for _ in range(4)))
    ctypes.CDLL(None).malloc_stats()

{run}(main())
"""


@pytest.mark.parametrize("run, heaps", [("run_to_the_end", 1), ("asyncio.run", 5)])
def test_the_threads_of_a_command_share_one_heap(run, heaps):
    command = [sys.executable, "-c", THREADS_THAT_ALLOCATE.format(run=run)]
    report = subprocess.run(command, env={}, capture_output=True, text=True, check=True, timeout=60).stderr
    assert report.count("Arena ") == heaps
