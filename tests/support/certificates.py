"""Certificates with any dates and names, signed by an authority of the test's or the lab's."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

_PEM = serialization.Encoding.PEM


def _key_pem(key):
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _build(subject, issuer, public_key, from_s, until_s):
    now = datetime.now(UTC)
    dates = (now + timedelta(seconds=from_s), now + timedelta(seconds=until_s))
    return x509.CertificateBuilder(issuer, subject, public_key, x509.random_serial_number(), *dates)


class Authority:
    def __init__(self, directory=None):
        """With `directory`, the authority whose ca.crt and ca.key are there."""
        if directory:
            self._key = serialization.load_pem_private_key(Path(directory, "ca.key").read_bytes(), None)
            self._certificate = x509.load_pem_x509_certificate(Path(directory, "ca.crt").read_bytes())
        else:
            self._key = ec.generate_private_key(ec.SECP256R1())
            name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "test authority")])
            unsigned = _build(name, name, self._key.public_key(), -3600, 3600)
            unsigned = unsigned.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            self._certificate = unsigned.sign(self._key, hashes.SHA256())
        self.pem = self._certificate.public_bytes(_PEM)

    def pair(self, name, group="system:nodes", *, hosts=(), from_s=-60, until_s=3600):
        """A certificate and its key in one PEM. The times count from now."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group), x509.NameAttribute(NameOID.COMMON_NAME, name)]
        unsigned = _build(x509.Name(subject), self._certificate.subject, key.public_key(), from_s, until_s)
        if hosts:
            names = [x509.DNSName(h) if h[-1].isalpha() else x509.IPAddress(ipaddress.ip_address(h)) for h in hosts]
            unsigned = unsigned.add_extension(x509.SubjectAlternativeName(names), critical=False)
        return unsigned.sign(self._key, hashes.SHA256()).public_bytes(_PEM) + _key_pem(key)

    def for_key(self, public_key, not_before, not_after):
        serial = x509.random_serial_number()
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "pod")])
        unsigned = x509.CertificateBuilder(self._certificate.subject, name, public_key, serial, not_before, not_after)
        return unsigned.sign(self._key, hashes.SHA256()).public_bytes(_PEM)

    def sign(self, request_pem, *, from_s=-60, until_s=3600):
        request = x509.load_pem_x509_csr(request_pem)
        unsigned = _build(request.subject, self._certificate.subject, request.public_key(), from_s, until_s)
        for extension in request.extensions:
            unsigned = unsigned.add_extension(extension.value, extension.critical)
        return unsigned.sign(self._key, hashes.SHA256()).public_bytes(_PEM)
