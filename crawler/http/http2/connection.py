"""A connection for urllib3's pool that speaks HTTP/2 if the server chose it, and HTTP/1.1 if not."""

import io
import ssl
from collections.abc import Mapping
from typing import Any, cast

import urllib3
from urllib3.util import SKIP_HEADER

from crawler.http.bodies import HTTP2_VERSION
from crawler.http.connections import current_attempt
from crawler.http.http2.protocol import Http2Client
from crawler.http.urllib3_internals import TLSConnection

# HTTP/1.1 requests with these methods state a length even if they have no body, and servers expect it.
_METHODS_WITH_BODY = frozenset({"POST", "PUT", "PATCH"})


class Http2Connection(TLSConnection):
    _client: Http2Client | None = None

    def connect(self) -> None:
        super().connect()
        sock = cast(ssl.SSLSocket, self.sock)
        self._client = Http2Client(sock) if sock.selected_alpn_protocol() == "h2" else None

    def is_reusable(self) -> bool:
        return self._client.is_reusable() if self._client else super().is_reusable()

    def request(  # type: ignore[override]
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, Any], **options: Any
    ) -> None:
        if not self._client:
            super().request(method, url, body, headers, **options)
            return
        attempt, self._request_method = current_attempt.get(), method
        fields = {name.lower().encode(): value for name, value in headers.items() if value is not SKIP_HEADER}
        if method in _METHODS_WITH_BODY:
            fields.setdefault(b"content-length", b"0")
        self._client.send_request(method, attempt.target, fields, body or b"", attempt.deadline)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        if not self._client:
            return super().getresponse()
        status, headers = self._client.read_head()
        self.keep_tls_session()
        body: Any = _Body(self._client)
        return urllib3.HTTPResponse(
            body,
            headers,
            status,
            HTTP2_VERSION,
            "HTTP/2",
            preload_content=False,
            decode_content=False,
            original_response=body,
            request_method=self._request_method,
        )


class _Body(io.BufferedIOBase):
    """What urllib3 needs of http.client's response. Once this is closed, the connection may be pooled."""

    def __init__(self, client: Http2Client) -> None:
        self._client = client

    def read1(self, size: int = -1, /) -> bytes:
        data = self._client.read_body(size)
        if self._client.is_body_fully_read:
            self.close()
        return data

    def isclosed(self) -> bool:
        return self.closed
