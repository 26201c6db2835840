import asyncio
import contextlib

import pytest

from podwright.kube.api import GoneError
from podwright.kube.watch import Changed, Failed, Listed, follow, list_all

pytestmark = pytest.mark.looptime


def thing(version):
    return {"metadata": {"resourceVersion": version}}


async def test_an_expired_page_token_starts_the_list_again_in_one_piece():
    class Api:
        async def request(self, method, path, params, timeout_s):
            if "continue" in params:
                raise GoneError(410, "the token is too old")
            if "limit" in params:
                return {"metadata": {"resourceVersion": "1", "continue": "next"}, "items": [thing("1")]}
            return thing("3") | {"items": [thing("2"), thing("3")]}

    assert await list_all(Api(), "/things", {}) == ([thing("2"), thing("3")], "3")


async def test_a_429_inside_a_watch_is_waited_out_and_causes_no_list():
    loop, opened = asyncio.get_running_loop(), []

    class Api:
        async def request(self, *_, **__):
            return thing("1") | {"items": []}

        async def watch(self, path, params):
            opened.append(loop.time())
            if len(opened) == 1:
                yield {"type": "ERROR", "object": {"code": 429, "details": {"retryAfterSeconds": 7}}}
            yield {"type": "ADDED", "object": thing("2")}

    async with contextlib.aclosing(follow(Api(), "/things", {})) as updates:
        assert [type(await anext(updates)) for _ in range(3)] == [Listed, Failed, Changed]
    assert opened[1] - opened[0] == pytest.approx(7)
