"""Certificate chains whose members say where their issuers are, for servers that leave some out."""

import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from tests.support.server import authority


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def der(self):
        return self.certificate.public_bytes(Encoding.DER)

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)


def trusted_root():
    """The authority of `ca_pem()`."""
    key = load_pem_private_key(authority().private_key_pem.bytes(), None)
    return Issued(x509.load_pem_x509_certificate(authority().cert_pem.bytes()), key)


def issue(name, issuer=None, *issuer_urls, address=None, days=30, key=None):
    """A certificate for the site at `address`, or else for an authority. With no issuer, it is a root."""
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=9),
        now + timedelta(days=days),
    ).add_extension(x509.BasicConstraints(ca=not address, path_length=None), critical=True)
    if address:
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
        builder = builder.add_extension(names, critical=False)
    if issuer_urls:
        method = x509.AuthorityInformationAccessOID.CA_ISSUERS
        entries = [x509.AccessDescription(method, x509.UniformResourceIdentifier(url)) for url in issuer_urls]
        builder = builder.add_extension(x509.AuthorityInformationAccess(entries), critical=False)
    return Issued(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def sending(own, *others):
    """The context of a server that sends just these certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(own.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(b"".join(each.pem for each in (own, *others)))
        file.flush()
        context.load_cert_chain(file.name)
    return context
