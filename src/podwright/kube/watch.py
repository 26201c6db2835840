"""List, then watch, for ever."""

import asyncio
import contextlib
import logging
import random
from collections.abc import AsyncGenerator, Mapping
from typing import TypeAlias

import msgspec

from podwright.aio.backoff import Backoff
from podwright.kube.api import Api, ForbiddenError, GoneError, ThrottledError, error_for
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj, dig

log = logging.getLogger(__name__)

PAGE_SIZE = 500
# The resource versions that ask a list for the latest state, and for whatever the API server's cache holds.
LATEST, CACHED = "", "0"
_HEALTHY_AFTER_S = 15.0  # Longer than a connection may take to open.
_QUIET_REFUSALS = 5  # They take about a second, which the Node authorizer may need to learn of a new pod.


class Listed(msgspec.Struct, frozen=True):
    """The whole set, in place of all that came before."""

    items: list[Obj]


class Changed(msgspec.Struct, frozen=True):
    item: Obj
    deleted: bool = False


class Failed(msgspec.Struct, frozen=True):
    """What came before still stands, and another try follows."""

    error: PodwrightError


Update: TypeAlias = Listed | Changed | Failed


def slim(item: Obj) -> Obj:
    """Drop the record of field managers, which is often most of an object and which no kubelet reads."""
    item["metadata"].pop("managedFields", None)
    return item


async def list_all(api: Api, path: str, selector: Mapping[str, str], since: str = LATEST) -> tuple[list[Obj], str]:
    """Every item, no older than the version `since`, and the version to watch from."""
    items: list[Obj] = []
    # A list at an exact version with a limit would be read from etcd. For CACHED, the cache ignores the limit.
    params = {**selector, "limit": str(PAGE_SIZE)} if since in (LATEST, CACHED) else dict(selector)
    if since:
        params["resourceVersion"] = since
    while True:
        try:
            page = await api.request("GET", path, params=params)
        except GoneError:
            if "continue" in params:
                items, params = [], dict(selector)  # Paging was too slow once, and would be again.
                continue
            if since:
                return await list_all(api, path, selector)
            raise
        version = dig(page, "metadata", "resourceVersion")
        if version is None or "items" not in page:
            raise UnavailableError(f"the answer for {path} is not a list")
        items += map(slim, page["items"] or ())
        if not page["metadata"].get("continue"):
            return items, version
        params = {**selector, "limit": str(PAGE_SIZE), "continue": page["metadata"]["continue"]}


async def follow(
    api: Api,
    path: str,
    selector: Mapping[str, str],
    since: str = LATEST,
    *,
    logs_outages: bool = True,
    first_list_from: Api | None = None,
) -> AsyncGenerator[Update, None]:
    """A list and then each change, through outages and expired versions. Use `contextlib.aclosing`.

    The first list is no older than `since`, and each later one no older than the last version seen.
    `first_list_from` is a faster way to the same server, for a caller who waits for that list.
    """
    loop = asyncio.get_running_loop()
    version, must_list = since, True
    backoff, logged = Backoff(0.05, 10, jitter=0.3), ""
    while True:
        asked_s = 0.0
        began: float | None = None
        try:
            if must_list:
                items, version = await list_all(first_list_from or api, path, selector, version)
                must_list, first_list_from = False, None
                yield Listed(items)
                del items
            params = {
                **selector,
                "resourceVersion": version,
                "allowWatchBookmarks": "true",
                "timeoutSeconds": str(random.randint(300, 600)),
            }
            began = loop.time()
            async with contextlib.aclosing(api.watch(path, params)) as events:
                async for event in events:
                    item = event["object"]
                    if event["type"] == "ERROR":
                        must_list = item.get("code") != 429  # Then a list would only add to the load.
                        retry_after = dig(item, "details", "retryAfterSeconds")
                        raise error_for(item.get("code", 500), item.get("message", ""), retry_after)
                    version = item["metadata"]["resourceVersion"]
                    backoff.reset()
                    if event["type"] != "BOOKMARK":
                        yield Changed(slim(item), deleted=event["type"] == "DELETED")
        except GoneError as error:
            must_list = True
            if error.status != 410:  # The server is behind our version, as after etcd was restored.
                version = LATEST
        except PodwrightError as error:
            if isinstance(error, ThrottledError):
                asked_s = error.retry_after_s
            early = isinstance(error, ForbiddenError) and backoff.failures < _QUIET_REFUSALS
            if str(error) != logged and not early and (logs_outages or not isinstance(error, UnavailableError)):
                logged = str(error)
                log.warning("cannot follow %s: %s", path, error)
            yield Failed(error)
        if began is not None and loop.time() - began > _HEALTHY_AFTER_S:
            backoff.reset()
            logged = ""
        await backoff.sleep(at_least_s=asked_s)
