"""The TLS settings, and the certificate authorities that are trusted."""

import os
import ssl
from functools import lru_cache
from pathlib import Path
from typing import Any

from requests.utils import DEFAULT_CA_BUNDLE_PATH

from crawler.errors import CrawleryError
from crawler.http.connections import current_attempt

_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
# ssl.OP_LEGACY_SERVER_CONNECT, which has no name before Python 3.12.
_LEGACY_SERVER_CONNECT = 0x4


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
def tls_context(ca_pem: str | None) -> ssl.SSLContext:
    """Trust Mozilla's authorities, the system's, those that environment variables name, and `ca_pem`.

    The context is cached, because loading them takes as long as fetching a hundred pages.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH, ssl.get_default_verify_paths().capath)
    for path in {os.environ.get(name, "") for name in _BUNDLE_VARIABLES}:
        if os.path.isdir(path):
            context.load_verify_locations(capath=path)
        elif os.path.isfile(path):
            context.load_verify_locations(cafile=path)
    if ca_pem:
        context.load_verify_locations(cadata=ca_pem)
    context.sslsocket_class = _WatchedSocket
    # Like browsers, talk to servers that predate secure renegotiation, which OpenSSL 3 refuses.
    context.options |= _LEGACY_SERVER_CONNECT
    return context


class _WatchedSocket(ssl.SSLSocket):
    def do_handshake(self, *args: Any, **kwargs: Any) -> None:
        # This object has just replaced the plain socket that the deadline was watching.
        current_attempt.get().deadline.watch(self)
        super().do_handshake(*args, **kwargs)
