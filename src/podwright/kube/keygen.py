"""Makes a key and its certificate signing request: JSON in, JSON out.

It runs as a process of its own, a few times a year, so the cryptography library does not stay in memory.
"""

import ipaddress
import json
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import NameOID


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


if __name__ == "__main__":
    json.dump(signing_request(**json.load(sys.stdin)), sys.stdout)
