"""Who calls the HTTPS API, and whether they may."""

import asyncio
import hashlib
import logging
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec.json
from aiohttp import web

from podwright.aio.clock import now
from podwright.config.settings import Settings
from podwright.config.version import is_on
from podwright.kube.api import Api
from podwright.model.errors import PodwrightError
from podwright.model.objects import Obj
from podwright.server.served import RefusedError

log = logging.getLogger(__name__)

_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_CACHED_REVIEWS = 2048
_AUTHENTICATED = "system:authenticated"

# A GET that upgrades to a WebSocket is still a "get": the API server, not the node, asks its users for "create".
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
# By the first part of a path. Any one of them is enough; other paths need "proxy".
_SUBRESOURCES = {
    "stats": ("stats",),
    "metrics": ("metrics",),
    "logs": ("log",),
    "checkpoint": ("checkpoint",),
    "statusz": ("statusz",),
    "flagz": ("configz",),
    "pods": ("pods", "proxy"),
    "runningpods": ("pods", "proxy"),
    "healthz": ("healthz", "proxy"),
    "configz": ("configz", "proxy"),
}


@dataclass(frozen=True)
class User:
    name: str
    groups: tuple[str, ...]
    uid: str = ""
    extra: Obj = field(default_factory=dict)


_ANONYMOUS = User("system:anonymous", ("system:unauthenticated",))


class _ReviewCache:
    """The results of recent TokenReviews or SubjectAccessReviews. The key is a digest, so that no token is kept."""

    def __init__(self, api: Api, path: str, kind: str, verdict: str, ttls_s: tuple[float, float]) -> None:
        self._api = api
        self._path = path
        self._head = {"apiVersion": "/".join(path.split("/")[2:4]), "kind": kind}
        self._verdict = verdict
        self._yes_ttl_s, self._no_ttl_s = ttls_s
        self._known: dict[bytes, tuple[float, Obj]] = {}

    async def status(self, spec: Obj) -> Obj:
        loop = asyncio.get_running_loop()
        key = hashlib.sha256(msgspec.json.encode(spec)).digest()
        expires, status = self._known.pop(key, (0.0, {}))
        if loop.time() >= expires:
            answer = await self._api.request("POST", self._path, {**self._head, "spec": spec})
            status = answer.get("status") or {}
            expires = loop.time() + (self._yes_ttl_s if status.get(self._verdict) else self._no_ttl_s)
        self._known[key] = expires, status
        if len(self._known) > _CACHED_REVIEWS:
            del self._known[next(iter(self._known))]
        return status


class Auth:
    """Lets a request through, or raises RefusedError. Whatever cannot be checked is refused."""

    def __init__(self, settings: Settings, api: Api | None) -> None:
        self._settings = settings
        self._tokens = self._access = None
        if api and settings.authentication_webhook:
            ttl_s = settings.authentication_webhook_cache_ttl_s
            self._tokens = _ReviewCache(api, _TOKEN_REVIEWS, "TokenReview", "authenticated", (ttl_s, ttl_s))
        if api:
            ttls_s = (
                settings.authorization_webhook_cache_authorized_ttl_s,
                settings.authorization_webhook_cache_unauthorized_ttl_s,
            )
            self._access = _ReviewCache(api, _ACCESS_REVIEWS, "SubjectAccessReview", "allowed", ttls_s)

    async def admit(self, request: web.BaseRequest) -> None:
        user = await self._authenticate(request)
        if user is None:
            raise RefusedError(401, "Unauthorized")
        if self._settings.authorization_mode != "AlwaysAllow":
            await self._authorize(user, _VERBS.get(request.method, ""), request.path)

    async def _authenticate(self, request: web.BaseRequest) -> User | None:
        certificate = request.get_extra_info("peercert")  # The handshake has checked its chain.
        if certificate and (user := _certificate_user(certificate)):
            return user
        scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() == "bearer" and token and self._tokens:
            return await self._token_user(self._tokens, token) if token.isascii() else None
        return _ANONYMOUS if self._settings.anonymous_auth and not certificate else None

    async def _token_user(self, tokens: _ReviewCache, token: str) -> User | None:
        try:
            status = await tokens.status({"token": token})
        except PodwrightError as error:
            log.warning("cannot check a caller's token: %s", error)
            return None
        user = status.get("user") or {}
        if status.get("authenticated") is not True or not user.get("username"):
            return None
        groups = tuple(dict.fromkeys([*(user.get("groups") or ()), _AUTHENTICATED]))
        return User(user["username"], groups, user.get("uid", ""), user.get("extra") or {})

    async def _authorize(self, user: User, verb: str, path: str) -> None:
        subresources = list(self._subresources(path))
        caller = f"user={user.name}, verb={verb}, resource=nodes"
        asked = f"{caller}, subresource(s)=[{' '.join(subresources)}]"
        if self._access is None:
            raise RefusedError(
                403,
                f"Forbidden ({asked}): authorization.mode is Webhook, but this node has no API server to ask. "
                "Give it a kubeconfig, or set the mode to AlwaysAllow.",
            )
        who = {"user": user.name, "groups": user.groups, "uid": user.uid, "extra": user.extra}
        what = {"verb": verb, "version": "v1", "resource": "nodes", "name": self._settings.node_name}
        for subresource in subresources:
            spec = {**who, "resourceAttributes": {**what, "subresource": subresource}}
            try:
                if (await self._access.status(spec)).get("allowed") is True:
                    return
            except PodwrightError as error:
                log.warning("cannot check a caller's rights: %s", error)
                raise RefusedError(500, f"Authorization error ({caller}, subresource={subresource})") from error
        raise RefusedError(403, f"Forbidden ({asked})")

    def _subresources(self, path: str) -> Iterator[str]:
        known = _SUBRESOURCES.get(path.removeprefix("/").partition("/")[0], ("proxy",))
        yield from known if is_on("KubeletFineGrainedAuthz", self._settings.feature_gates) else known[-1:]


def _certificate_user(certificate: Obj) -> User | None:
    """None for one with no name, or that has expired since the connection was made."""
    subject = [pair for name in certificate.get("subject", ()) for pair in name]
    names = [value for key, value in subject if key == "commonName"]
    if not names or ssl.cert_time_to_seconds(certificate["notAfter"]) < now():
        return None
    return User(names[-1], (*(value for key, value in subject if key == "organizationName"), _AUTHENTICATED))
