"""Service account tokens, bound to their pods."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable

import msgspec

from podwright.aio import clock
from podwright.kube.api import ApiError, path_of
from podwright.model.errors import UnavailableError
from podwright.model.objects import Obj
from podwright.model.pod import Pod
from podwright.model.protocols import Token
from podwright.model.times import parse_time

log = logging.getLogger(__name__)

_MOST_AGE_S = 24 * 3600
_RETRY_S = 30


class _Entry(msgspec.Struct):
    token: Token | None = None
    expires_at: float = 0
    fetching: asyncio.Task[Token] | None = None


class Tokens:
    """A token is replaced at 80% of its life. While that fails, the old one serves until it expires.

    A request outlives a caller that stops waiting, as a volume's update does, so a slow answer serves the next try.
    """

    def __init__(self, request: Callable[[str, str, Obj], Awaitable[Obj]]) -> None:
        self._request = request
        self._by_pod: dict[str, dict[tuple[str | None, int | None], _Entry]] = {}

    def forget(self, uid: str) -> None:
        for entry in self._by_pod.pop(uid, {}).values():
            if entry.fetching:
                entry.fetching.cancel()

    def close(self) -> None:
        for uid in list(self._by_pod):
            self.forget(uid)

    async def get(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        entry = self._by_pod.setdefault(pod.uid, {}).setdefault((audience, expiration_s), _Entry())
        if entry.token and clock.now() < entry.token.refresh_at:
            return entry.token
        if entry.fetching is None or entry.fetching.done():
            entry.fetching = asyncio.create_task(self._fetch(entry, pod, audience, expiration_s))
            # A failure that no caller waited for is dropped, since the next call asks again.
            entry.fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.wait([fetching := entry.fetching])
        if fetching.cancelled():
            raise UnavailableError("failed to fetch token: the pod or the agent is stopping")
        return fetching.result()

    async def _fetch(self, entry: _Entry, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        account = pod.spec.get("serviceAccountName") or "default"
        spec = {
            "audiences": [audience] if audience else [],
            "expirationSeconds": expiration_s,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid},
        }
        path = path_of("ServiceAccount", pod.namespace, account, "token")
        try:
            reply = await self._request("POST", path, {"spec": spec})
        except (ApiError, UnavailableError) as error:
            if entry.token is None or clock.now() >= entry.expires_at:
                raise UnavailableError(f"failed to fetch token: {error}") from None
            log.warning("cannot refresh a token of pod %s, so it keeps the old one: %s", pod, error)
            entry.token = Token(entry.token.text, min(clock.now() + _RETRY_S, entry.expires_at))
        else:
            now = clock.now()
            # The granted life, where the server states it, does not depend on the two clocks agreeing.
            life_s = reply["spec"].get("expirationSeconds")
            life_s = life_s or parse_time(reply["status"]["expirationTimestamp"]) - now
            age_s = max(min(life_s * 0.8, _MOST_AGE_S) - random.uniform(0, 10), 1)
            entry.token, entry.expires_at = Token(reply["status"]["token"], now + age_s), now + life_s
        return entry.token
