"""The pod's service account, as a credential provider with `tokenAttributes` is shown it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from podwright.images.record_files import Account
from podwright.model.errors import UnavailableError
from podwright.model.pod import Pod
from podwright.model.protocols import Objects

_REQUIRED, _OPTIONAL = "requiredServiceAccountAnnotationKeys", "optionalServiceAccountAnnotationKeys"
_FIELDS = {"serviceAccountTokenAudience", "cacheType", "requireServiceAccount", _REQUIRED, _OPTIONAL}


class NotEntitledError(Exception):
    """The plugin is not to be run for this pod."""


@dataclass(frozen=True)
class Identity:
    account: Account
    annotations: dict[str, str]
    token: str = field(repr=False)
    cache_key: Hashable = field(repr=False)  # Pods with an equal one may share the plugin's answer.


@dataclass(frozen=True)
class TokenAttributes:
    audience: str
    cached_by_token: bool
    needs_account: bool
    required_keys: list[str]
    optional_keys: list[str]

    async def identity(self, pod: Pod, objects: Objects) -> Identity | None:
        """None if the plugin is to run without one. Raises NotEntitledError or UnavailableError."""
        name = "" if pod.static else pod.spec.get("serviceAccountName")
        if not name and self.needs_account:
            raise NotEntitledError("it requires a service account, and the pod has none")
        if not name:
            return None
        found = await objects.get("ServiceAccount", pod.namespace, name)
        if found is None:
            raise UnavailableError(f"service account {pod.namespace}/{name} does not exist")
        present = found["metadata"].get("annotations") or {}
        if missing := [key for key in self.required_keys if key not in present]:
            raise NotEntitledError(f"service account {pod.namespace}/{name} lacks the annotation {missing[0]}")
        annotations = {key: present[key] for key in self.required_keys + self.optional_keys if key in present}
        account = Account(found["metadata"]["uid"], pod.namespace, name)
        token = (await objects.token(pod, self.audience, None)).text
        return Identity(account, annotations, token, (account, *annotations.items(), self.cached_by_token and token))


def read_token_attributes(raw: Any) -> TokenAttributes:
    """Raises ValueError, which names a field of `tokenAttributes`. Kubernetes 1.33 had no cacheType."""
    if not isinstance(raw, dict) or not isinstance(needs_account := raw.get("requireServiceAccount"), bool):
        raise ValueError("requireServiceAccount must be true or false")
    if unknown := raw.keys() - _FIELDS:
        raise ValueError(f"{min(map(str, unknown))} is an unknown field")
    if not (isinstance(audience := raw.get("serviceAccountTokenAudience"), str) and audience):
        raise ValueError("serviceAccountTokenAudience must name the audience of the token")
    if (cache_type := raw.get("cacheType") or "Token") not in ("Token", "ServiceAccount"):
        raise ValueError("cacheType must be Token or ServiceAccount")
    required, optional = raw.get(_REQUIRED) or [], raw.get(_OPTIONAL) or []
    for name, keys in ((_REQUIRED, required), (_OPTIONAL, optional)):
        if not (isinstance(keys, list) and all(isinstance(key, str) for key in keys)):
            raise ValueError(f"{name} must list strings")
    if required and not needs_account:
        raise ValueError(f"{_REQUIRED} needs requireServiceAccount: true")
    if both := set(required) & set(optional):
        raise ValueError(f"{_OPTIONAL} must not have {min(both)}, which is required")
    return TokenAttributes(audience, cache_type == "Token", needs_account, required, optional)
