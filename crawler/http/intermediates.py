"""Fetching the intermediate certificates that a server leaves out, as browsers do.

A certificate says where its issuer's is, in its Authority Information Access (RFC 5280, section 4.2.2.1).
Nothing that is fetched is trusted; tls.py still requires the chain to end at a known authority.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from cachetools import TTLCache
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID

from crawler.errors import PageError
from crawler.http.connections import Attempt
from crawler.http.failures import status_error
from crawler.http.proxies import Proxy
from crawler.model.download import HttpRequest, Response, redirect_target
from crawler.model.urls import host_of, resolve
from crawler.reasons import Reason

# The most addresses that are tried for one chain, and the limits for each of them.
MAX_ADDRESSES = 5
MAX_REDIRECTS = 3
MAX_BYTES = 64 * 1024
MAX_SECONDS = 10.0

_CACHED_ADDRESSES = 128
_CACHE_SECONDS = 3600
_UNREADABLE = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
)
_FORMATS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
)


class IntermediateFetcher:
    """Fetches for one crawl, through its downloader, and so through its proxies and its address guard."""

    def __init__(
        self, fetch: Callable[[HttpRequest, float, Proxy | None], Response], allow_private: bool
    ) -> None:
        self._fetch = fetch
        self._allow_private = allow_private
        self._lock = threading.Lock()
        self._cache: TTLCache[str, list[x509.Certificate]] = TTLCache(_CACHED_ADDRESSES, _CACHE_SECONDS)

    def completions(self, chain: list[bytes], attempt: Attempt) -> Iterator[frozenset[bytes]]:
        """Yield ever larger sets of intermediates to try. Then raise PageError if a fetch has failed."""
        known = [certificate for der in chain for certificate in _read_certificates(der)]
        urls = _missing_issuers(known, known)
        tried: set[str] = set()
        failure = None
        while len(tried) < MAX_ADDRESSES and (url := next((url for url in urls if url not in tried), None)):
            tried.add(url)
            try:
                new = [each for each in self._certificates_at(url, attempt) if each not in known]
            except PageError as error:
                detail = f"the server left out an intermediate certificate, and {url} did not give it"
                failure = PageError(Reason.TLS, f"{detail} ({error})", retryable=error.retryable)
                continue
            if new:
                known += new
                urls += _missing_issuers(new, known)
                # The server's own intermediates go in too: after one of ours, OpenSSL no longer tries them.
                yield frozenset(each.public_bytes(Encoding.DER) for each in known[1:])
        if failure:
            raise failure

    def _certificates_at(self, url: str, attempt: Attempt) -> list[x509.Certificate]:
        with self._lock:
            certificates = self._cache.get(url)
        if certificates is None:
            certificates = _read_certificates(self._download(url, attempt))
            with self._lock:
                self._cache[url] = certificates
        return certificates

    def _download(self, url: str, attempt: Attempt) -> bytes:
        route = attempt.route
        # An http:// URL would otherwise be looked up here if only HTTPS_PROXY is set.
        proxy = route.proxy if route.proxy and route.proxy.hides_names else None
        for _ in range(MAX_REDIRECTS + 1):
            # The guard's exception for a private seed covers that host alone.
            is_private_seed = route.allow_private and host_of(url).strip("[]") == route.host
            request = HttpRequest(
                url,
                headers={"Accept": "*/*"},
                allow_private=self._allow_private or is_private_seed,
                truncate_at=MAX_BYTES + 1,
            )
            # Half of the time is left for another address, and for the page itself.
            response = self._fetch(request, min(MAX_SECONDS, attempt.deadline.remaining() / 2), proxy)
            if len(response.body) > MAX_BYTES:
                raise PageError(Reason.TOO_LARGE, f"it is larger than {MAX_BYTES // 1024} KiB")
            if response.status == 200:
                return response.body
            if not 300 <= response.status < 400:
                raise status_error(response)
            url = redirect_target(response) or ""
            if not _is_plain_http(url):
                raise PageError(Reason.BAD_REDIRECT, "it does not lead to an http:// URL")
        raise PageError(Reason.TOO_MANY_REDIRECTS)


def _read_certificates(data: bytes) -> list[x509.Certificate]:
    """The certificates in DER, PEM or PKCS #7, without roots, which could only serve by being trusted."""
    for read in _FORMATS:
        with suppress(*_UNREADABLE):
            return [each for each in read(data) if each.subject != each.issuer]
    return []


def _missing_issuers(certificates: Iterable[x509.Certificate], known: list[x509.Certificate]) -> list[str]:
    """The addresses that these certificates give for issuers that are not among the known ones."""
    subjects = {each.subject for each in known}
    return [url for each in certificates if each.issuer not in subjects for url in _issuer_urls(each)]


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        entries = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    except (x509.ExtensionNotFound, *_UNREADABLE):
        return []
    urls = [
        resolve(entry.access_location.value) or ""
        for entry in entries
        if entry.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        and isinstance(entry.access_location, x509.UniformResourceIdentifier)
    ]
    return list(filter(_is_plain_http, urls))


def _is_plain_http(url: str) -> bool:
    # An https server might lack an intermediate in turn. Chromium does not fetch from one either.
    return url.startswith("http://")
