"""Writes a self-signed serving certificate. A process of its own, so the agent does not hold `cryptography`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from podwright.host.files import write_atomic


def self_sign(node: str, certificate_path: Path, key_path: Path) -> None:
    key = rsa.generate_private_key(65537, 2048)  # As the Go kubelet's, for cipher lists that name only RSA.
    start = datetime.now(UTC) - timedelta(hours=1)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{node[:48]}@{start.timestamp():.0f}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(node)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    certificate_path.parent.mkdir(parents=True, exist_ok=True)
    certificate_path.unlink(missing_ok=True)  # It is written last, so a crash leaves no mismatched pair.
    write_atomic(key_path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_atomic(certificate_path, certificate.public_bytes(Encoding.PEM), mode=0o644)


if __name__ == "__main__":
    try:
        self_sign(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
