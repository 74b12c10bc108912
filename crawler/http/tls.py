"""The TLS settings, and the certificate authorities that are trusted."""

import os
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from requests.utils import DEFAULT_CA_BUNDLE_PATH

from crawler.errors import CrawleryError
from crawler.http.connections import TlsSettings, current_attempt

_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
# ssl.OP_LEGACY_SERVER_CONNECT, which has no name before Python 3.12.
_LEGACY_SERVER_CONNECT = 0x4
# The TLS 1.2 ciphers that Chromium offers and Python does not.
_OLDER_CIPHERS = (
    *("ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA"),
    *("AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA", "AES256-SHA"),
)
# OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT and X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY.
_ISSUER_NOT_FOUND = (2, 20)


USUAL_SETTINGS = TlsSettings()


class IssuerNotFound(ssl.SSLCertVerificationError):
    """The server's chain stops short of a trusted authority."""

    # The certificates that it sent, in DER, with its own first.
    chain: list[bytes]


def read_ca_bundle(path: str) -> str:
    """Return a PEM file's certificates as text to send to workers, without any private key in it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
    try:
        text = Path(path).expanduser().read_text("ascii", "ignore")
        pem = "".join(f"{begin}{block.partition(end)[0]}{end}\n" for block in text.split(begin)[1:])
        context.load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise CrawleryError(f'"{path}" holds no valid certificate; --ca-bundle takes a PEM file') from None
    except OSError as error:
        raise CrawleryError(f'cannot read the CA bundle "{path}": {error.strerror}') from None
    return pem


@lru_cache(maxsize=8)
def usual_context(ca_pem: str | None) -> ssl.SSLContext:
    """Cached, because loading the authorities takes as long as fetching a hundred pages."""
    return _new_context(ca_pem, USUAL_SETTINGS)


def context_for(ca_pem: str | None, settings: TlsSettings) -> ssl.SSLContext:
    return usual_context(ca_pem) if settings == USUAL_SETTINGS else _unusual_context(ca_pem, settings)


@lru_cache(maxsize=32)
def _unusual_context(ca_pem: str | None, settings: TlsSettings) -> ssl.SSLContext:
    """Each set of intermediates has its own context, so that one site's cannot spoil another's chain."""
    return _new_context(ca_pem, settings)


def _new_context(ca_pem: str | None, settings: TlsSettings) -> ssl.SSLContext:
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    ciphers = [cipher["name"] for cipher in context.get_ciphers()]
    context.set_ciphers(":".join([*ciphers, *_OLDER_CIPHERS]))
    # Like browsers, talk to servers that predate secure renegotiation, which OpenSSL 3 refuses.
    context.options |= _LEGACY_SERVER_CONNECT
    if settings.verifies:
        _load_authorities(context, ca_pem)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # Python can only put intermediates beside the authorities. Without this flag, OpenSSL still follows a
    # chain up to a self-signed certificate, and `_checked_handshake` sees that it is none of these.
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    context.intermediates, context.protocols = settings.intermediates, settings.protocols
    for certificate in settings.intermediates:
        with suppress(ssl.SSLError):
            context.load_verify_locations(cadata=certificate)
    return context


def _load_authorities(context: ssl.SSLContext, ca_pem: str | None) -> None:
    """Trust Mozilla's authorities, the system's, those that environment variables name, and `ca_pem`."""
    system = ssl.get_default_verify_paths()
    context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH, system.capath)
    named = {os.path.realpath(path) for name in _BUNDLE_VARIABLES if (path := os.environ.get(name))}
    for path in named:
        if os.path.isdir(path):
            context.load_verify_locations(capath=path)
        elif os.path.isfile(path):
            context.load_verify_locations(cafile=path)
    if os.path.realpath(system.openssl_cafile) not in named:
        # Some systems have no such file, or an empty one.
        with suppress(OSError):
            context.load_verify_locations(cafile=system.openssl_cafile)
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem)


@contextmanager
def _checked_handshake(connection: Any) -> Iterator[None]:
    """Tell which chain was incomplete, and refuse one that only an intermediate vouches for.

    The methods of `_sslobj` are used because the public ones that wrap them need Python 3.13.
    """
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        if error.verify_code not in _ISSUER_NOT_FOUND:
            raise
        incomplete = IssuerNotFound(*error.args)
        incomplete.verify_message = error.verify_message
        incomplete.chain = [_as_der(each) for each in connection._sslobj.get_unverified_chain() or ()]
        raise incomplete from None
    if connection.session_reused:
        # Its chain was checked in the handshake that began the session.
        return
    intermediates = connection.context.intermediates
    if intermediates and _as_der(connection._sslobj.get_verified_chain()[-1]) in intermediates:
        untrusted = ssl.SSLCertVerificationError()
        untrusted.verify_message = "self-signed certificate in certificate chain"
        raise untrusted


def _as_der(certificate: Any) -> bytes:
    return ssl.PEM_cert_to_DER_cert(certificate.public_bytes())


class _Socket(ssl.SSLSocket):
    def do_handshake(self, *args: Any, **kwargs: Any) -> None:
        # This object has just replaced the plain socket that the deadline was watching.
        current_attempt.get().deadline.watch(self)
        with _checked_handshake(self):
            super().do_handshake(*args, **kwargs)


class _TunnelledConnection(ssl.SSLObject):
    """TLS inside the TLS connection to a proxy."""

    def do_handshake(self) -> None:
        with _checked_handshake(self):
            super().do_handshake()


class _Context(ssl.SSLContext):
    sslsocket_class = _Socket
    sslobject_class = _TunnelledConnection
    intermediates: frozenset[bytes]
    protocols: tuple[str, ...]

    def wrap_socket(self, *args: Any, **kwargs: Any) -> ssl.SSLSocket:
        """urllib3 has no way to pass a session."""
        kwargs["session"] = current_attempt.get().tls_session
        return super().wrap_socket(*args, **kwargs)

    def set_alpn_protocols(self, _: Iterable[str]) -> None:
        """urllib3 calls this for each connection, with one list for the whole process."""
        super().set_alpn_protocols(self.protocols)
