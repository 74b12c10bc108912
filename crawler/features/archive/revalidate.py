"""Conditional GET: ask the site for a page only if it differs from the archived one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from crawler.features.archive.recording import stored_headers, stored_response
from crawler.features.archive.vary import is_same_variant, variant_of
from crawler.http.downloader import default_headers
from crawler.http.headers import FRAMING_HEADERS
from crawler.model.capture import Capture
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.options import Options

# A 304 may update any stored header except those that describe the stored body (RFC 9111, section 3.2).
# Vary is kept too, because some servers leave part of it out of a 304.
_BODY_HEADERS = FRAMING_HEADERS | {"content-type", "vary"}


@dataclass(frozen=True)
class RevalidatingDownloader:
    """Wraps another downloader, and answers with the stored response when the site says 304.

    It also notes which variant each response is, for the next run to compare.
    """

    inner: Downloader
    stored: Capture | None
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        headers = (*default_headers(self.options).items(), *request.headers.items())
        sent = {name.lower(): value for name, value in headers}
        if self.stored and is_same_variant(self.stored, sent):
            response = self._revalidate(self.stored, request)
        else:
            response = self.inner.fetch(request)
        return replace(response, variant=variant_of(request.url, sent, response.headers))

    def _revalidate(self, stored: Capture, request: HttpRequest) -> Response:
        conditions = _conditional_headers(stored, request.headers)
        fresh = self.inner.fetch(replace(request, headers={**request.headers, **conditions}))
        if not conditions or fresh.status != 304:
            return fresh
        response = stored_response(stored, request.url, request.wants)
        updates = [
            (name, value) for name, value in fresh.headers.items() if name.lower() not in _BODY_HEADERS
        ]
        for name, _ in updates:
            response.headers.discard(name)
        response.headers.extend(updates)
        return replace(response, seconds=fresh.seconds, revalidated=True)


def _conditional_headers(stored: Capture, request_headers: Mapping[str, str]) -> dict[str, str]:
    """If-None-Match and If-Modified-Since for the stored response, or nothing if a 304 would not be safe."""
    if any(name == "Range" or name.startswith("If-") for name in request_headers):
        return {}
    # A 304 need not set cookies again, such as the session cookie that a stored form's token belongs to.
    sent_cookies = {pair.partition("=")[0].strip() for pair in request_headers.get("Cookie", "").split(";")}
    if not sent_cookies.issuperset(stored.cookies):
        return {}
    headers, conditions = stored_headers(stored), {}
    if etags := headers.getlist("ETag"):
        conditions["If-None-Match"] = etags[0]
    # A page that was changed in the very second of its fetch may have changed again within that second.
    if (dates := headers.getlist("Last-Modified")) and dates[0] != headers.get("Date"):
        conditions["If-Modified-Since"] = dates[0]
    return conditions
