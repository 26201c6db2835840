"""The few calls that the lab makes to its API server, as the administrator."""

import http.client
import json
import ssl
import urllib.parse
from typing import Any

from podlab import layout
from podlab.errors import LabError


def get(path: str) -> bytes | None:
    """The body, or None while the server or the object is not there."""
    try:
        status, body = _request("GET", path)
    except (OSError, http.client.HTTPException):
        return None
    return body if status == 200 else None


def create(path: str, resource: dict[str, Any]) -> None:
    status, body = _request("POST", path, json.dumps(resource))
    if status not in (201, 409):
        raise LabError(f"the API server refused POST {path}: {body.decode()}")


def _request(method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
    tls = ssl.create_default_context(cafile=layout.PKI / "ca.crt")
    tls.load_cert_chain(layout.PKI / "admin.crt", layout.PKI / "admin.key")
    address = urllib.parse.urlsplit(layout.API_SERVER).netloc
    connection = http.client.HTTPSConnection(address, context=tls, timeout=30)
    try:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
