import asyncio

import pytest

from podwright.aio.sharing import Shared
from podwright.testing.virtual_time import run_on_virtual_time

# Each caller is (when it comes, when it gives up, the key). The work takes 10 s, and a result is kept for 5.
CASES = {
    "those who come meanwhile get the same result": ([(0, 99, "a"), (9, 99, "a")], [1, 1]),
    "so do those who come soon after": ([(0, 99, "a"), (14, 99, "a"), (16, 99, "a")], [1, 1, 2]),
    "another key has its own work": ([(0, 99, "a"), (1, 99, "b")], [1, 2]),
    "if the first leaves, the others share anew": ([(0, 3, "a"), (1, 99, "a"), (2, 99, "a")], [None, 2, 2]),
    "one who leaves takes nothing from the others": ([(0, 99, "a"), (1, 3, "a"), (2, 99, "a")], [1, None, 1]),
    "a failure is shared, and not kept": ([(0, 99, "bad"), (1, 99, "bad"), (11, 99, "bad")], [-1, -1, -2]),
    "fresh work replaces a kept result": ([(0, 99, "a"), (11, 99, "a!"), (16, 99, "a")], [1, 2, 2]),
}


@pytest.mark.parametrize("callers, expected", CASES.values(), ids=list(CASES))
def test_sharing(callers, expected):
    shared, runs = Shared(keep_s=5), []

    async def work(key):
        runs.append(number := len(runs) + 1)
        await asyncio.sleep(10)
        if key == "bad":
            raise ValueError(-number)
        return number

    async def call(at_s, until_s, key):
        await asyncio.sleep(at_s)
        try:
            async with asyncio.timeout(until_s - at_s):
                return await shared.get(key.rstrip("!"), lambda: work(key), fresh=key.endswith("!"))
        except TimeoutError:
            return None
        except ValueError as error:
            return error.args[0]

    async def main():
        results = await asyncio.gather(*(call(*caller) for caller in callers))
        await asyncio.sleep(6)
        return results

    assert run_on_virtual_time(main()) == expected
    assert not shared._runs
