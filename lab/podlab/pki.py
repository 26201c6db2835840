"""The lab's certificate authority, and the certificates and kubeconfigs that it signs."""

import base64
import datetime
import ipaddress
import json
from collections.abc import Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from podlab import layout


class Authority:
    """Writes NAME.crt and NAME.key into the lab's PKI directory, beginning with its own, `ca`."""

    def __init__(self) -> None:
        layout.PKI.mkdir(parents=True)
        self._key = new_key("ca")
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "lab-ca")])
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # All signing.
        self._sign("ca", self._name, self._key, [x509.BasicConstraints(ca=True, path_length=None), usage])

    def issue_client(self, name: str, user: str, *groups: str) -> None:
        attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        subject = x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, user)])
        self._sign(name, subject, new_key(name), [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])])

    def issue_server(self, name: str, hosts: Sequence[str], addresses: Sequence[str]) -> None:
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        names = [*map(x509.DNSName, hosts), *(x509.IPAddress(ipaddress.ip_address(a)) for a in addresses)]
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        self._sign(name, subject, new_key(name), [usage, x509.SubjectAlternativeName(names)])

    def _sign(
        self,
        name: str,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        extensions: list[x509.ExtensionType],
    ) -> None:
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(hours=1),
            not_valid_after=now + datetime.timedelta(days=365),
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ]
        for extension in [*extensions, *identifiers]:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        certificate = builder.sign(self._key, hashes.SHA256())
        (layout.PKI / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def new_key(name: str) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (layout.PKI / f"{name}.key").write_bytes(pem)
    return key


def kubeconfig(name: str) -> str:
    """A self-contained kubeconfig for the client certificate `name`."""

    def data(file: str) -> str:
        return base64.b64encode((layout.PKI / file).read_bytes()).decode()

    cluster = {"server": layout.API_SERVER, "certificate-authority-data": data("ca.crt")}
    user = {"client-certificate-data": data(f"{name}.crt"), "client-key-data": data(f"{name}.key")}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
        "current-context": "lab",
    }
    return json.dumps(document, indent=2)
