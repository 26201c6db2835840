"""What the layers above know of the API server: two calls, typed errors and the paths of objects."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, Protocol
from urllib.parse import quote

from podwright.model.errors import PodwrightError, UnavailableError
from podwright.model.objects import Obj

# The API server itself gives up on a request after 60 s, which may all go to its queues and to admission webhooks.
REQUEST_TIMEOUT_S = 65.0

_COLLECTIONS = {
    "CertificateSigningRequest": ("/apis/certificates.k8s.io/v1", "certificatesigningrequests"),
    "ConfigMap": ("/api/v1", "configmaps"),
    "CSIDriver": ("/apis/storage.k8s.io/v1", "csidrivers"),
    "CSINode": ("/apis/storage.k8s.io/v1", "csinodes"),
    "Event": ("/api/v1", "events"),
    "Lease": ("/apis/coordination.k8s.io/v1", "leases"),
    "Node": ("/api/v1", "nodes"),
    "PersistentVolume": ("/api/v1", "persistentvolumes"),
    "PersistentVolumeClaim": ("/api/v1", "persistentvolumeclaims"),
    "Pod": ("/api/v1", "pods"),
    "ResourceClaim": ("/apis/resource.k8s.io/v1", "resourceclaims"),
    "ResourceSlice": ("/apis/resource.k8s.io/v1", "resourceslices"),
    "RuntimeClass": ("/apis/node.k8s.io/v1", "runtimeclasses"),
    "Secret": ("/api/v1", "secrets"),
    "Service": ("/api/v1", "services"),
    "ServiceAccount": ("/api/v1", "serviceaccounts"),
    "VolumeAttachment": ("/apis/storage.k8s.io/v1", "volumeattachments"),
}


class Api(Protocol):
    """Both calls raise ApiError for a refusal, and UnavailableError where trying again may do."""

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        params: Mapping[str, str] | None = None,
        timeout_s: float = REQUEST_TIMEOUT_S,
    ) -> Obj:
        """A PATCH is a strategic merge patch."""

    def watch(self, path: str, params: Mapping[str, str]) -> AsyncGenerator[Obj, None]:
        """The events of one watch, until the server ends it. Use `contextlib.aclosing`."""


class ApiError(PodwrightError):
    """The API server understood the request and refused it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ForbiddenError(ApiError):
    """Often temporary: the Node authorizer learns of a new pod a moment after we do."""


class NotFoundError(ApiError):
    """No such object."""


class ConflictError(ApiError):
    """The object exists already, or a precondition failed."""


class GoneError(ApiError):
    """The resource version or the page token has expired, or the server has not got that far."""


class InvalidError(ApiError):
    """The object failed validation."""


class ServerError(UnavailableError):
    """A 500, or the API server's own timeout: it is there, and the fault may lie with this one request."""


class ThrottledError(UnavailableError):
    """The API server asks for a pause."""

    def __init__(self, message: str, retry_after_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ImproperReplyError(ConnectionError):
    """From the transport to the client: a reply that is not HTTP, or a proxy's refusal."""


class NoMoreWatchesError(UnavailableError):
    """Each watch takes a connection of its own, and the limit of those is reached."""


MOST_PAUSE_S = 60
_AHEAD_OF_SERVER = "Too large resource version"  # The API's documented mark. It comes after etcd is restored.
_REFUSALS = {403: ForbiddenError, 404: NotFoundError, 409: ConflictError, 410: GoneError, 422: InvalidError}


def error_for(status: int, message: str, retry_after: object = None) -> PodwrightError:
    """`retry_after` is the header, or else the Status's retryAfterSeconds."""
    if status == 504 and _AHEAD_OF_SERVER in message:
        return GoneError(status, message)
    if status == 429 or (status >= 500 and retry_after is not None):
        pause_s = min(float(str(retry_after)), MOST_PAUSE_S) if str(retry_after).isdecimal() else 1
        return ThrottledError(f"the API server is busy: {message}", pause_s)
    if status in (401, 408) or status >= 500:
        own_fault = status == 500 or (status == 504 and message.startswith("Timeout: "))
        return (ServerError if own_fault else UnavailableError)(f"the API server answered {status}: {message}")
    return _REFUSALS.get(status, ApiError)(status, message)


def path_of(kind: str, namespace: str = "", name: str = "", subresource: str = "") -> str:
    """The path of a collection or an object. A name stays one segment, whatever it holds."""
    group, plural = _COLLECTIONS[kind]
    segments = [*(("namespaces", namespace) if namespace else ()), plural, name, subresource]
    return "/".join([group, *(quote(segment, safe="") for segment in segments if segment)])


def selecting(field: str, value: str) -> dict[str, str]:
    """The parameters that narrow a list or a watch to one value of one field."""
    escaped = value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return {"fieldSelector": f"{field}={escaped}"}


def replacing(items: Iterable[Mapping[str, object]]) -> list[Mapping[str, object]]:
    """A list that takes the stored one's place, where a patch would otherwise merge the two."""
    return [*items, {"$patch": "replace"}]


def is_older(candidate: Mapping[str, Any], known: Mapping[str, Any]) -> bool:
    """Whether `candidate` is an earlier version of `known`. A watch and a reply to a write can cross."""
    ours, theirs = (each["metadata"].get("resourceVersion", "") for each in (candidate, known))
    return bool(ours.isdigit() and theirs.isdigit() and int(ours) < int(theirs))
