"""A signer's part in a PodCertificateRequest."""

import base64
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from podwright.model.times import format_time

SIGNER = "lab.local/pods"


def public_key_of(request):
    spec = request["spec"]
    if spec.get("stubPKCS10Request"):
        stub = x509.load_der_x509_csr(base64.b64decode(spec["stubPKCS10Request"]))
        assert stub.is_signature_valid
        return stub.public_key()
    return serialization.load_der_public_key(base64.b64decode(spec["pkixPublicKey"]))


def issued(request, authority, from_s, refresh_after_s=1800):
    """The status with a certificate for an hour. `from_s` is in Unix seconds."""
    from_s = int(from_s)
    dates = (datetime.fromtimestamp(each, UTC) for each in (from_s, from_s + 3600))
    return {
        **answered("Issued", from_s),
        "certificateChain": authority.for_key(public_key_of(request), *dates).decode(),
        "notBefore": format_time(from_s),
        "beginRefreshAt": format_time(from_s + refresh_after_s),
        "notAfter": format_time(from_s + 3600),
    }


def answered(outcome, now):
    condition = {"type": outcome, "status": "True", "reason": "Policy", "message": "so it is"}
    return {"conditions": [condition | {"lastTransitionTime": format_time(now)}]}


def serial_of(bundle):
    """The serial number in a credential bundle, whose key must come first and belong to the certificate."""
    assert bundle.startswith(b"-----BEGIN PRIVATE KEY-----")
    certificate = x509.load_pem_x509_certificate(bundle)
    assert serialization.load_pem_private_key(bundle, None).public_key() == certificate.public_key()
    return certificate.serial_number
