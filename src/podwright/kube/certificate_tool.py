"""All that needs the cryptography library: a job's name and JSON in, JSON out.

kube/pem.py runs this as a process of its own, whenever a key or a certificate is new, so that the library's 8 MiB do
not stay in the agent. A job that refuses its input ends with status 2, and says why.
"""

import base64
import ipaddress
import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


def describe(pem: str) -> dict[str, object]:
    certificate = x509.load_pem_x509_certificate(pem.encode())
    extensions = (each.value for each in certificate.extensions)
    alt_names = [name for each in extensions if isinstance(each, x509.SubjectAlternativeName) for name in each]
    return {
        "not_before": certificate.not_valid_before_utc.timestamp(),
        "not_after": certificate.not_valid_after_utc.timestamp(),
        "names": [str(name.value) for name in alt_names if isinstance(name, x509.DNSName | x509.IPAddress)],
    }


def self_signed(node: str) -> dict[str, str]:
    key = rsa.generate_private_key(65537, 2048)  # As the Go kubelet's, for cipher lists that name only RSA.
    start = datetime.now(UTC) - timedelta(hours=1)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{node[:48]}@{start.timestamp():.0f}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(node)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return {
        "key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        "certificate": certificate.public_bytes(Encoding.PEM).decode(),
    }


def _alt_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def signing_request(node: str, names: list[str], key_pem: str) -> dict[str, str]:
    """Uses `key_pem` if it is a key of ours, so that a request outlives a restart."""
    try:
        kept = load_pem_private_key(key_pem.encode(), None)
    except (ValueError, TypeError):
        kept = None
    key = kept if isinstance(kept, ec.EllipticCurvePrivateKey) else ec.generate_private_key(ec.SECP256R1())
    subject = [
        x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"),
        # A node's name may pass X.509's 64 characters, and Kubernetes accepts that.
        x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{node}", _validate=False),
    ]
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name(subject))
    if names:
        request = request.add_extension(x509.SubjectAlternativeName(map(_alt_name, names)), critical=False)
    return {
        "key": key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode(),
        "request": request.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
    }


def pod_key(key_type: str, pod_uid: str) -> dict[str, str]:
    """A key for a podCertificate source, and the fields of a PodCertificateRequest that prove its possession."""
    curves = {"ECDSAP256": ec.SECP256R1(), "ECDSAP384": ec.SECP384R1(), "ECDSAP521": ec.SECP521R1()}
    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
    digest, message = hashes.SHA256(), pod_uid.encode()
    if key_type in ("RSA3072", "RSA4096"):
        key = rsa.generate_private_key(65537, int(key_type.removeprefix("RSA")))
        proof = key.sign(message, padding.PSS(padding.MGF1(digest), digest.digest_size), digest)
    elif key_type in curves:
        key = ec.generate_private_key(curves[key_type])
        proof = key.sign(message, ec.ECDSA(digest))
    elif key_type == "ED25519":
        key = ed25519.Ed25519PrivateKey.generate()
        proof = key.sign(message)
    else:
        raise ValueError(f"unknown key type {key_type!r}")
    stub = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    fields = {
        "stubPKCS10Request": stub.sign(key, None if key_type == "ED25519" else digest).public_bytes(Encoding.DER),
        "pkixPublicKey": key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
        "proofOfPossession": proof,
    }
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return {"key": pem} | {name: base64.b64encode(value).decode() for name, value in fields.items()}


_JOBS: dict[str, Callable[..., object]] = {
    job.__name__: job for job in (describe, self_signed, signing_request, pod_key)
}

if __name__ == "__main__":
    try:
        json.dump(_JOBS[sys.argv[1]](**json.load(sys.stdin)), sys.stdout)
    except (ValueError, x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
