"""List, then watch, for ever."""

import asyncio
import contextlib
import logging
import random
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from podwright.kube.api import Api, ForbiddenError, GoneError, ThrottledError, error_for
from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj, dig

log = logging.getLogger(__name__)

PAGE_SIZE = 500
_LIST_TIMEOUT_S = 60
_FIRST_PAUSE_S = 0.05
_MOST_PAUSE_S = 10.0
_HEALTHY_AFTER_S = 15.0  # Longer than a watch may take to open.
_QUIET_REFUSAL_S = 1.0  # The Node authorizer may need this long to learn of a new pod.


@dataclass(frozen=True)
class Listed:
    """The whole set, in place of all that came before."""

    items: list[Obj]


@dataclass(frozen=True)
class Changed:
    item: Obj
    deleted: bool = False


@dataclass(frozen=True)
class Failed:
    """What came before still stands, and another try follows."""

    error: PodwrightError


Update: TypeAlias = Listed | Changed | Failed


def slim(item: Obj) -> Obj:
    """Drop the record of field managers, which is often most of an object and which no kubelet reads."""
    item["metadata"].pop("managedFields", None)
    return item


async def list_all(api: Api, path: str, selector: Mapping[str, str]) -> tuple[list[Obj], str]:
    """Every item, and the version to watch from. The read is consistent: a stale one could end a live pod."""
    items: list[Obj] = []
    params = {**selector, "limit": str(PAGE_SIZE)}
    while True:
        try:
            page = await api.request("GET", path, params=params, timeout_s=_LIST_TIMEOUT_S)
        except GoneError:
            if "continue" not in params:
                raise
            items, params = [], dict(selector)  # Paging was too slow once, and would be again.
            continue
        version = dig(page, "metadata", "resourceVersion")
        if version is None or "items" not in page:
            raise UnavailableError(f"the answer for {path} is not a list")
        items += map(slim, page["items"] or ())
        if not page["metadata"].get("continue"):
            return items, version
        params["continue"] = page["metadata"]["continue"]


async def follow(
    api: Api, path: str, selector: Mapping[str, str], *, logs_outages: bool = True
) -> AsyncGenerator[Update, None]:
    """A list and then each change, through outages and expired versions. Use `contextlib.aclosing`."""
    loop = asyncio.get_running_loop()
    version: str | None = None
    pause_s, logged = _FIRST_PAUSE_S, ""
    while True:
        asked_s = 0.0
        began: float | None = None
        try:
            if version is None:
                items, version = await list_all(api, path, selector)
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
                        if item.get("code") != 429:  # A list would only add to the load.
                            version = None
                        retry_after = dig(item, "details", "retryAfterSeconds")
                        raise error_for(item.get("code", 500), item.get("message", ""), retry_after)
                    version, pause_s = item["metadata"]["resourceVersion"], _FIRST_PAUSE_S
                    if event["type"] != "BOOKMARK":
                        yield Changed(slim(item), deleted=event["type"] == "DELETED")
        except GoneError:
            version = None
        except PodwrightError as error:
            if isinstance(error, ThrottledError):
                asked_s = error.retry_after_s
            early = isinstance(error, ForbiddenError) and pause_s < _QUIET_REFUSAL_S
            if str(error) != logged and not early and (logs_outages or not isinstance(error, UnavailableError)):
                logged = str(error)
                log.warning("cannot follow %s: %s", path, error)
            yield Failed(error)
        if began is not None and loop.time() - began > _HEALTHY_AFTER_S:
            pause_s, logged = _FIRST_PAUSE_S, ""
        await asyncio.sleep(max(asked_s, pause_s * random.uniform(0.7, 1)))
        pause_s = min(pause_s * 2, _MOST_PAUSE_S)
