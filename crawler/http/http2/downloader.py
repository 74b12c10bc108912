"""A downloader that offers HTTP/2 to https sites.

Only the messages on a connection differ from the default downloader's. The sockets, proxies, TLS,
deadlines and the reading of bodies are the same code, so every guard and limit holds for both.
"""

from typing import Any

from crawler.http.adapter import Adapter
from crawler.http.connections import HTTP1_ONLY, TlsSettings, current_attempt
from crawler.http.downloader import HttpDownloader
from crawler.http.failures import FETCH_ERRORS, original_error
from crawler.http.http2.connection import Http2Connection
from crawler.http.http2.protocol import Http1Required
from crawler.http.urllib3_internals import POOL_CLASSES, TLSPool


class _Pool(TLSPool):
    ConnectionCls = Http2Connection


class _Adapter(Adapter):
    usual_tls_settings = TlsSettings(protocols=("h2", *HTTP1_ONLY))
    pool_classes = POOL_CLASSES | {"https": _Pool}

    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().send(request, *args, **kwargs)
        except FETCH_ERRORS as error:
            if not isinstance(original_error(error), Http1Required):
                raise
        route = current_attempt.get().route
        assert route.tls_settings
        self._remember((route.host, route.port), route.tls_settings._replace(protocols=HTTP1_ONLY))
        return super().send(request, *args, **kwargs)


class Http2Downloader(HttpDownloader):
    adapter_class = _Adapter
