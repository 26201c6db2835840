"""What the two sources share: finding their API, and writing PEM."""

import base64
import contextlib
import re
import ssl
from collections.abc import Iterable

from podwright.kube.api import Api, NotFoundError
from podwright.volumes.base import VolumeError

GROUP = "/apis/certificates.k8s.io"
_VERSIONS = ("v1", "v1beta1", "v1alpha1")
_BLOCK = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----")


async def served_version(api: Api, kind: str, plural: str) -> str:
    """The newest version in which the API server has the kind. It changes with the server's version and gates."""
    for version in _VERSIONS:
        with contextlib.suppress(NotFoundError):
            listed = await api.request("GET", f"{GROUP}/{version}")
            if any(each["name"] == plural for each in listed.get("resources") or ()):
                return version
    raise VolumeError(
        f"the API server does not serve {plural}",
        f"Turn on its feature gate {kind}, and that version of certificates.k8s.io in its --runtime-config.",
    )


def certificates_in(pem: str) -> list[bytes]:
    """The DER of each certificate. What lies between them is dropped, as not every reader of PEM skips it."""
    return [base64.b64decode(block) for block in _BLOCK.findall(pem)]


def as_pem(certificates: Iterable[bytes]) -> bytes:
    return "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode()
