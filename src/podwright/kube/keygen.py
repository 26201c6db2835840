"""Makes a key with its signing request or a self-signed certificate: JSON in, JSON out.

It runs as a process of its own, a few times a year, so the agent never holds the cryptography library.
"""

import ipaddress
import json
import sys
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


def _alt_names(names: list[str]) -> x509.SubjectAlternativeName:
    def typed(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name)

    return x509.SubjectAlternativeName(map(typed, names))


def _pem(key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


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
        request = request.add_extension(_alt_names(names), critical=False)
    return {"key": _pem(key), "public": request.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()}


def self_signed(node: str, names: list[str]) -> dict[str, str]:
    """RSA, as the Go kubelet's is: a configured list of cipher suites may allow nothing else."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    now = datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{node[:48]}@{now.timestamp():.0f}")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(_alt_names(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return {"key": _pem(key), "public": certificate.public_bytes(Encoding.PEM).decode()}


if __name__ == "__main__":
    order = json.load(sys.stdin)
    if order["self_signed"]:
        json.dump(self_signed(order["node"], order["names"]), sys.stdout)
    else:
        json.dump(signing_request(order["node"], order["names"], order["key"]), sys.stdout)
