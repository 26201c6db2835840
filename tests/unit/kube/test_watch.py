import asyncio
import contextlib

import pytest

from podwright.kube.api import GoneError
from podwright.kube.watch import CACHED, Changed, Failed, Listed, follow, list_all

pytestmark = pytest.mark.looptime


def thing(version):
    return {"metadata": {"resourceVersion": version}}


async def test_an_expired_page_token_starts_the_list_again_in_one_piece():
    class Api:
        async def request(self, method, path, params):
            if "continue" in params:
                raise GoneError(410, "the token is too old")
            if "limit" in params:
                return {"metadata": {"resourceVersion": "1", "continue": "next"}, "items": [thing("1")]}
            return thing("3") | {"items": [thing("2"), thing("3")]}

    assert await list_all(Api(), "/things", {}) == ([thing("2"), thing("3")], "3")


RELISTS = {  # How the watch ends, the versions that a list is refused at, and the versions that lists ask for.
    "an expired watch lists from the cache": ({"code": 410}, (), ["0", "7"]),
    "a failed watch does too": ({"code": 500}, (), ["0", "7"]),
    "an expired list is followed by a consistent one": ({"code": 410}, ("7",), ["0", "7", None]),
    "a restored etcd is read at once": ({"code": 504, "message": "Too large resource version"}, (), ["0", None]),
}


@pytest.mark.parametrize("end, refused, expected", RELISTS.values(), ids=list(RELISTS))
async def test_no_list_is_older_than_what_was_seen(end, refused, expected):
    asked = []

    class Api:
        async def request(self, method, path, params):
            asked.append(params.get("resourceVersion"))
            assert not (asked[-1] == "7" and "limit" in params), "that would be read from etcd"
            if asked[-1] in refused:
                raise GoneError(410, "too old")
            return thing("1") | {"items": []}

        async def watch(self, path, params):
            yield {"type": "BOOKMARK", "object": thing("7")}
            yield {"type": "ERROR", "object": end}

    async with contextlib.aclosing(follow(Api(), "/things", {}, CACHED)) as updates:
        lists = (update async for update in updates if isinstance(update, Listed))
        await anext(lists), await anext(lists)
    assert asked == expected


async def test_a_later_page_names_no_version():
    class Api:
        async def request(self, method, path, params):
            assert ("continue" in params) != ("resourceVersion" in params)
            more = "" if "continue" in params else "next"
            return {"metadata": {"resourceVersion": "3", "continue": more}, "items": [thing("1")]}

    assert await list_all(Api(), "/things", {}, CACHED) == ([thing("1")] * 2, "3")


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
