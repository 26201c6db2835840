"""Service account tokens, bound to their pods."""

import logging
import random
from collections.abc import Awaitable, Callable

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


class Tokens:
    """A token is replaced at 80% of its life. While that fails, the old one serves until it expires."""

    def __init__(self, request: Callable[[str, str, Obj], Awaitable[Obj]]) -> None:
        self._request = request
        self._by_pod: dict[str, dict[tuple[str | None, int | None], tuple[Token, float]]] = {}

    def forget(self, uid: str) -> None:
        self._by_pod.pop(uid, None)

    async def get(self, pod: Pod, audience: str | None, expiration_s: int | None) -> Token:
        tokens = self._by_pod.setdefault(pod.uid, {})
        key = (audience, expiration_s)
        old, expires_at = tokens.get(key, (None, 0.0))
        if old and clock.now() < old.refresh_at:
            return old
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
            if old is None or clock.now() >= expires_at:
                raise UnavailableError(f"failed to fetch token: {error}") from None
            log.warning("cannot refresh a token of pod %s, so it keeps the old one: %s", pod, error)
            tokens[key] = Token(old.text, min(clock.now() + _RETRY_S, expires_at)), expires_at
        else:
            now = clock.now()
            # The granted life, where the server states it, does not depend on the two clocks agreeing.
            life_s = reply["spec"].get("expirationSeconds")
            life_s = life_s or parse_time(reply["status"]["expirationTimestamp"]) - now
            age_s = max(min(life_s * 0.8, _MOST_AGE_S) - random.uniform(0, 10), 1)
            tokens[key] = Token(reply["status"]["token"], now + age_s), now + life_s
        return tokens[key][0]
